/* Memory that is taken piece by piece and given back at once. A zeroed arena is empty and valid. */
#pragma once

#include "data/budget.h"

typedef struct arena {
  struct arena_block *newest;
  size_t used;    /* of the newest block */
  size_t size;    /* of all blocks */
  budget *budget; /* charged for that */
} arena;

/* Zeroed, and aligned for any type. NULL when out of memory. */
void *arena_take(arena *a, size_t size);
/* Leaves the arena empty and usable, with its budget. */
void arena_free(arena *a);
