#include "data/arena.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

enum { SMALLEST_BLOCK = 960, LARGEST_SHARED_BLOCK = 64 << 10 };

typedef struct arena_block {
  struct arena_block *older;
  size_t size;
  max_align_t bytes[];
} arena_block;

static bool add_block(arena *a, size_t wanted) {
  size_t size = MAX(wanted, MIN(a->size + SMALLEST_BLOCK, LARGEST_SHARED_BLOCK));
  if (!budget_take(a->budget, size))
    return false;
  arena_block *block = malloc(sizeof *block + size);
  if (!block) {
    budget_give(a->budget, size);
    return false;
  }
  *block = (arena_block){a->newest, size};
  ASAN_POISON_MEMORY_REGION(block->bytes, size);
  a->newest = block;
  a->used = 0;
  a->size += size;
  return true;
}

void *arena_take(arena *a, size_t size) {
  if (size > SIZE_MAX / 2)
    return NULL;
  /* At least a byte lies between two pieces, where a sanitizer sees an overrun. */
  size_t room = roundup(size + 1, alignof(max_align_t));
  if ((!a->newest || room > a->newest->size - a->used) && !add_block(a, room))
    return NULL;
  char *piece = (char *)a->newest->bytes + a->used;
  a->used += room;
  ASAN_UNPOISON_MEMORY_REGION(piece, size);
  return memset(piece, 0, size);
}

void arena_free(arena *a) {
  for (arena_block *block = a->newest, *older; block; block = older) {
    older = block->older;
    free(block);
  }
  budget_give(a->budget, a->size);
  *a = (arena){.budget = a->budget};
}
