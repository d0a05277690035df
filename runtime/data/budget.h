/* A memory limit shared by everything that works for one script. NULL means no limit. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct budget {
  size_t used, limit;
  bool exceeded;                           /* set by a refusal; the owner clears it */
  bool (*is_overdue)(struct budget *self); /* optional */
} budget;

/* Whether the script's time is up. Work that may run long asks, and gives up as it does when memory
 * is refused. */
static inline bool budget_is_overdue(budget *b) {
  return b && b->is_overdue && b->is_overdue(b);
}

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
