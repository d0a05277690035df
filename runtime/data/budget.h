/* A memory limit shared by everything that works for one script. NULL means no limit. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct budget {
  size_t used, limit;
  bool exceeded; /* set by a refusal; the owner clears it */
} budget;

static inline bool budget_take(budget *b, size_t bytes) {
  if (!b)
    return true;
  if (b->used > b->limit || bytes > b->limit - b->used) {
    b->exceeded = true;
    return false;
  }
  b->used += bytes;
  return true;
}

static inline void budget_give(budget *b, size_t bytes) {
  if (b)
    b->used -= bytes;
}
