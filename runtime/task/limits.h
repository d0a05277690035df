/* Bounds on the time and memory of Lua code. Once one is reached, every instruction raises, so no
 * pcall can swallow it. */
#pragma once

#include "data/budget.h"
#include "net/loop.h"

#include <lua.h>

typedef enum limit_kind { LIMIT_NONE, LIMIT_TIME, LIMIT_CPU_TIME, LIMIT_MEMORY } limit_kind;

/* The time that one piece of work may take, and the limit that it has met. Memory belongs to the
 * whole state, so that limit is met by whichever quota is in force when memory is refused. */
typedef struct quota {
  double deadline;
  double cpu_left;  /* counts down only while the quota is in force */
  double wall_left; /* likewise; unless it is NEVER, it sets `deadline` */
  limit_kind reached;
  char where[LUA_IDSIZE + 16]; /* the script's line at that moment, if known */
} quota;

#define UNLIMITED ((quota){.deadline = NEVER, .cpu_left = NEVER, .wall_left = NEVER})

static inline bool quota_is_timed(const quota *q) {
  return q->deadline != NEVER || q->cpu_left != NEVER;
}

typedef struct limits {
  budget budget;
  quota *quota; /* in force: `own`, but see limits_apply */
  quota own;
  lua_Hook chained_hook; /* optional; runs while no limit is reached */

  /* Private. */
  double cpu_clock, next_cpu_look;
  lua_Alloc allocate;
  void *allocator_state;
  lua_State *running;
  size_t largest_block, collect_at;
  uint64_t allocated; /* since old objects were last collected */
  struct {
    const void *block;
    size_t size;
  } refused;
} limits;

/* Puts zeroed limits, with no bounds yet, in front of the state's allocator, and hooks the thread.
 * They must outlive the state or be detached. Limits nest: memory counts against each. */
void limits_attach(lua_State *L, limits *l);
/* Restores the allocator, but not the hook. */
void limits_detach(lua_State *L, const limits *l);
/* Sets the memory and the own quota, and forgets a refusal. NEVER and SIZE_MAX mean no bound. */
void limits_set(limits *l, double deadline, size_t max_bytes);

/* These use the innermost limits of the state, and do nothing when it has none. */

/* Puts a quota in force, with NULL for no change. To go back, call it with its result, from the
 * same system thread. */
quota *limits_apply(lua_State *L, quota *q);
bool limits_reached(lua_State *L);
/* Raises if a limit is reached. For C code that may run long. */
void limits_check(lua_State *L);
/* Like luaL_loadbuffer, for text only. Some sources take very long to compile; this one fails once
 * a limit is reached. */
int limits_load(lua_State *L, const char *text, size_t size, const char *chunk_name);
double limits_deadline(lua_State *L);
/* Whether the chained hook also gets the thread's calls. Safe in a signal handler. */
void limits_hook_calls(lua_State *thread, bool wanted);
/* Call before resuming or closing a thread, and afterwards with the result, which is the thread
 * that ran before. Hooks count for each thread, so also check the limits at each switch. */
lua_State *limits_switch(lua_State *thread);
