#include "kube/watch/seen.h"

#include <search.h>
#include <stdlib.h>

static const char *field(const packed *object, const char *key) {
  const char *text = metadata_text(object, key);
  return text ? text : "";
}

static int by_name(const void *left, const void *right) {
  const seen_object *a = left, *b = right;
  int order = strcmp(a->name, b->name);
  return order ? order : strcmp(a->namespace, b->namespace);
}

seen_object *seen_find(seen_objects *seen, const packed *object) {
  seen_object wanted = {.namespace = field(object, "namespace"), .name = field(object, "name")};
  seen_object **found = tfind(&wanted, &seen->tree, by_name);
  return found ? *found : NULL;
}

static void pack_remains(buffer *out, const packed *object) {
  static const char *const kept[] = {"name",   "namespace",       "uid", "resourceVersion",
                                     "labels", "ownerReferences", NULL};
  const packed *metadata = packed_get(object, "metadata");
  size_t root = packed_open(out, JSON_OBJECT);
  packed_add_string(out, span_of("metadata"));
  size_t inner = packed_open(out, JSON_OBJECT);
  uint32_t count = 0;
  for (const char *const *key = kept; *key; key++) {
    const packed *value = packed_get(metadata, *key);
    if (value) {
      packed_add_string(out, span_of(*key));
      buffer_add(out, value, packed_bytes(value).size);
      count++;
    }
  }
  packed_close(out, inner, count);
  packed_close(out, root, 1);
}

static size_t size_of(const seen_object *entry) {
  return sizeof *entry + packed_bytes(seen_remains(entry)).size;
}

static void free_entry(seen_objects *seen, seen_object *entry) {
  chain_remove(&entry->link);
  budget_give(seen->budget, size_of(entry));
  free(entry);
}

bool seen_put(seen_objects *seen, const packed *object, unsigned round) {
  buffer_truncate(&seen->scratch, 0);
  pack_remains(&seen->scratch, object);
  size_t size = sizeof(seen_object) + seen->scratch.size;
  if (seen->scratch.failed || !budget_take(seen->budget, size))
    return false;
  seen_object *entry = malloc(size);
  if (!entry) {
    budget_give(seen->budget, size);
    return false;
  }
  const packed *remains = memcpy(entry + 1, seen->scratch.data, seen->scratch.size);
  *entry = (seen_object){.name = field(remains, "name"), .namespace = field(remains, "namespace")};
  seen_object **place = tsearch(entry, &seen->tree, by_name);
  if (!place) {
    free_entry(seen, entry);
    return false;
  }
  if (*place != entry)
    free_entry(seen, *place);
  *place = entry;
  seen_keep(seen, entry, round);
  return true;
}

void seen_keep(seen_objects *seen, seen_object *entry, unsigned round) {
  entry->round = round;
  chain_append(&seen->by_round, &entry->link);
}

void seen_remove(seen_objects *seen, seen_object *entry) {
  tdelete(entry, &seen->tree, by_name);
  free_entry(seen, entry);
}

seen_object *seen_missing(const seen_objects *seen, unsigned round) {
  if (!seen->tree)
    return NULL;
  seen_object *oldest = CONTAINER_OF(seen->by_round.next, seen_object, link);
  return oldest->round == round ? NULL : oldest;
}

void seen_free(seen_objects *seen) {
  CHAIN_EACH (link, &seen->by_round)
    budget_give(seen->budget, size_of(CONTAINER_OF(link, seen_object, link)));
  tdestroy(seen->tree, free);
  buffer_free(&seen->scratch);
  *seen = (seen_objects){0};
}
