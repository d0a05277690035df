#include "kube/watch/seen.h"

#include <stdlib.h>

static const char *field(const json *object, const char *key) {
  const char *text = json_get_text(json_get(object, "metadata"), key);
  return text ? text : "";
}

/* FNV-1a, in pieces. */
static size_t hash_more(size_t hash, const char *text) {
  for (; *text; text++)
    hash = (hash ^ (unsigned char)*text) * 16777619U;
  return hash;
}

static seen_object **bucket_of(const seen_objects *seen, size_t hash) {
  return &seen->buckets[(hash ^ hash >> 15) % seen->bucket_count];
}

static void link_entry(seen_objects *seen, seen_object *entry) {
  seen_object **bucket = bucket_of(seen, hash_more(0, entry->key));
  entry->next = *bucket;
  *bucket = entry;
}

seen_object *seen_find(seen_objects *seen, const json *object) {
  const char *namespace = field(object, "namespace"), *name = field(object, "name");
  size_t size = strlen(namespace), hash = hash_more(hash_more(hash_more(0, namespace), "/"), name);
  seen_object *entry = seen->count ? *bucket_of(seen, hash) : NULL;
  while (entry && !(strncmp(entry->key, namespace, size) == 0 && entry->key[size] == '/' &&
                    strcmp(entry->key + size + 1, name) == 0))
    entry = entry->next;
  return entry;
}

static bool make_room(seen_objects *seen) {
  if (seen->count < seen->bucket_count)
    return true;
  size_t old_count = seen->bucket_count, count = old_count * 2 + 7;
  seen_object **old = seen->buckets, **buckets = calloc(count, sizeof(seen_object *));
  if (!buckets)
    return false;
  seen->buckets = buckets;
  seen->bucket_count = count;
  for (size_t i = 0; i < old_count; i++) {
    for (seen_object *entry = old[i], *next; entry; entry = next) {
      next = entry->next;
      link_entry(seen, entry);
    }
  }
  free(old);
  return true;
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

static size_t add_terminated(buffer *out, const char *text) {
  buffer_add(out, text, strlen(text) + 1);
  return out->size;
}

bool seen_put(seen_objects *seen, const json *object, unsigned round) {
  buffer *texts = &seen->scratch;
  buffer_truncate(texts, 0);
  buffer_add_text(texts, field(object, "namespace"));
  buffer_add_char(texts, '/');
  size_t uid = add_terminated(texts, field(object, "name"));
  size_t version = add_terminated(texts, field(object, "uid"));
  size_t metadata = add_terminated(texts, field(object, "resourceVersion"));
  write_metadata(texts, json_get(object, "metadata"));

  size_t size = sizeof(seen_object) + texts->size + 1;
  if (texts->failed || !make_room(seen) || !budget_take(seen->budget, size))
    return false;
  seen_object *entry = malloc(size), *old = seen_find(seen, object);
  if (!entry) {
    budget_give(seen->budget, size);
    return false;
  }
  *entry = (seen_object){
      NULL, round, size, entry->key + uid, entry->key + version, entry->key + metadata};
  memcpy(entry->key, texts->data, texts->size + 1);
  if (old)
    seen_remove(seen, old);
  link_entry(seen, entry);
  seen->count++;
  return true;
}

void seen_remove(seen_objects *seen, seen_object *entry) {
  seen_object **link = bucket_of(seen, hash_more(0, entry->key));
  while (*link != entry)
    link = &(*link)->next;
  *link = entry->next;
  seen->count--;
  budget_give(seen->budget, entry->size);
  free(entry);
}

seen_object *seen_next_missing(const seen_objects *seen, unsigned round, size_t *bucket) {
  for (; *bucket < seen->bucket_count; ++*bucket)
    for (seen_object *entry = seen->buckets[*bucket]; entry; entry = entry->next)
      if (entry->round != round)
        return entry;
  return NULL;
}

void seen_free(seen_objects *seen) {
  for (size_t i = 0; i < seen->bucket_count; i++) {
    for (seen_object *entry = seen->buckets[i], *next; entry; entry = next) {
      next = entry->next;
      budget_give(seen->budget, entry->size);
      free(entry);
    }
  }
  free(seen->buckets);
  buffer_free(&seen->scratch);
  *seen = (seen_objects){0};
}
