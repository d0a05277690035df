#include "kube/watch/seen.h"

#include <search.h>
#include <stdlib.h>

static const char *field(const json *object, const char *key) {
  const char *text = json_get_text(json_get(object, "metadata"), key);
  return text ? text : "";
}

static int by_name(const void *left, const void *right) {
  const seen_object *a = left, *b = right;
  int order = strcmp(a->name, b->name);
  return order ? order : strcmp(a->namespace, b->namespace);
}

seen_object *seen_find(seen_objects *seen, const json *object) {
  seen_object wanted = {.namespace = field(object, "namespace"), .name = field(object, "name")};
  seen_object **found = tfind(&wanted, &seen->tree, by_name);
  return found ? *found : NULL;
}

static void write_metadata(buffer *out, const json *metadata) {
  static const char *const kept[] = {"name",   "namespace",       "uid", "resourceVersion",
                                     "labels", "ownerReferences", NULL};
  char separator = '{';
  for (const char *const *key = kept; *key; key++) {
    const json *value = json_get(metadata, *key);
    if (value) {
      buffer_add_char(out, separator);
      json_write_text(out, *key);
      buffer_add_char(out, ':');
      json_write(out, value, 0);
      separator = ',';
    }
  }
  buffer_add_text(out, separator == '{' ? "{}" : "}");
}

/* Returns where the text starts. */
static size_t add_terminated(buffer *out, const char *text) {
  size_t start = out->size;
  buffer_add(out, text, strlen(text) + 1);
  return start;
}

static void free_entry(seen_objects *seen, seen_object *entry) {
  chain_remove(&entry->link);
  budget_give(seen->budget, entry->size);
  free(entry);
}

bool seen_put(seen_objects *seen, const json *object, unsigned round) {
  buffer *texts = &seen->scratch;
  buffer_truncate(texts, 0);
  size_t name = add_terminated(texts, field(object, "name"));
  size_t namespace = add_terminated(texts, field(object, "namespace"));
  size_t uid = add_terminated(texts, field(object, "uid"));
  size_t version = add_terminated(texts, field(object, "resourceVersion"));
  size_t metadata = texts->size;
  write_metadata(texts, json_get(object, "metadata"));

  size_t size = sizeof(seen_object) + texts->size + 1;
  if (texts->failed || !budget_take(seen->budget, size))
    return false;
  seen_object *entry = malloc(size);
  if (!entry) {
    budget_give(seen->budget, size);
    return false;
  }
  const char *copy = memcpy(entry + 1, texts->data, texts->size + 1);
  *entry = (seen_object){copy + name,    copy + namespace, copy + uid,
                         copy + version, copy + metadata,  .size = size};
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
    budget_give(seen->budget, CONTAINER_OF(link, seen_object, link)->size);
  tdestroy(seen->tree, free);
  buffer_free(&seen->scratch);
  *seen = (seen_objects){0};
}
