/* What a watch has reported so far, so that after a relist it can report exactly the difference.
 * It keeps each object's identity, labels and owners, not the object. */
#pragma once

#include "data/json/packed.h"
#include "net/wake.h"

typedef struct seen_object {
  const char *name, *namespace; /* inside what is kept of the object, which follows the struct */
  unsigned round;               /* the last list that had it */
  chain link;
} seen_object;

/* Starts zeroed, but for the budget, and must not move. */
typedef struct seen_objects {
  budget *budget;
  void *tree;     /* for tsearch */
  chain by_round; /* the oldest first */
  buffer scratch;
} seen_objects;

/* An object with nothing but that metadata. */
static inline const packed *seen_remains(const seen_object *entry) {
  return (const packed *)(entry + 1);
}

/* A member of an object's metadata that is text, or NULL. */
static inline const char *metadata_text(const packed *object, const char *key) {
  return packed_get_text(packed_get(object, "metadata"), key);
}

/* NULL when the object is new. */
seen_object *seen_find(seen_objects *seen, const packed *object);
/* Adds the object or replaces its entry. False when out of memory. */
bool seen_put(seen_objects *seen, const packed *object, unsigned round);
/* Notes that `round` has the object, unchanged. */
void seen_keep(seen_objects *seen, seen_object *entry, unsigned round);
void seen_remove(seen_objects *seen, seen_object *entry);
/* An entry that `round`, the latest, did not have, or NULL. */
seen_object *seen_missing(const seen_objects *seen, unsigned round);
void seen_free(seen_objects *seen);
