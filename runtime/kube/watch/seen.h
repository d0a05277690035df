/* What a watch has reported so far, so that after a relist it can report exactly the difference.
 * It keeps each object's identity, labels and owners, not the object. */
#pragma once

#include "data/json/json.h"

typedef struct seen_object {
  struct seen_object *next;
  unsigned round; /* the last list that had it */
  size_t size;
  const char *uid, *version;
  const char *metadata; /* as JSON */
  char key[];           /* "namespace/name"; the texts above follow it */
} seen_object;

/* Starts zeroed, but for the budget. */
typedef struct seen_objects {
  budget *budget;
  seen_object **buckets;
  size_t bucket_count, count;
  buffer scratch;
} seen_objects;

/* NULL when the object is new. */
seen_object *seen_find(seen_objects *seen, const json *object);
/* Adds the object or replaces its entry. False when out of memory. */
bool seen_put(seen_objects *seen, const json *object, unsigned round);
void seen_remove(seen_objects *seen, seen_object *entry);
/* The next entry that `round` did not have, or NULL. `*bucket` starts at 0. */
seen_object *seen_next_missing(const seen_objects *seen, unsigned round, size_t *bucket);
void seen_free(seen_objects *seen);
