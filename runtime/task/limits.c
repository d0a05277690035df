#include "task/limits.h"

#include "task/context.h"
#include "task/failure.h"

#include <stdint.h>

enum {
  BLOCK_OVERHEAD = 16, /* malloc's own, which matters for small objects */
  LONGEST_STRIDE = 1000,
  BYTES_PER_STRIDE = 8 << 20,
  LARGE_BLOCK = 64 << 10,
  SOURCE_PIECE = 1024,
};

static void *allocate_within(void *user, void *block, size_t old_size, size_t size);
static void hook(lua_State *L, lua_Debug *event);

static limits *limits_of(lua_State *L) {
  void *user;
  return lua_getallocf(L, &user) == allocate_within ? user : NULL;
}

static bool has_bounds(const limits *l) {
  return l->deadline != NEVER || l->budget.limit != SIZE_MAX;
}

/* Instructions between two looks at the clock. One instruction may read a whole string or table,
 * so the larger those get, the sooner the next look. */
static int stride(const limits *l) {
  if (l->reached || l->budget.exceeded)
    return 1;
  size_t count = l->deadline == NEVER ? LONGEST_STRIDE : BYTES_PER_STRIDE / (l->largest_block + 1);
  return count < LONGEST_STRIDE ? (int)count + 1 : LONGEST_STRIDE;
}

static int call_mask(lua_State *thread) {
  return lua_gethook(thread) == hook ? lua_gethookmask(thread) & LUA_MASKCALL : 0;
}

static void set_stride(lua_State *thread, int count) {
  if (lua_gethook(thread) != hook || lua_gethookcount(thread) != count)
    lua_sethook(thread, hook, LUA_MASKCOUNT | call_mask(thread), count);
}

void limits_hook_calls(lua_State *thread, bool wanted) {
  int mask = wanted ? LUA_MASKCALL : 0;
  if (lua_gethook(thread) == hook && call_mask(thread) != mask)
    lua_sethook(thread, hook, LUA_MASKCOUNT | mask, lua_gethookcount(thread));
}

static size_t cost_of(size_t size) {
  return size ? size + BLOCK_OVERHEAD : 0;
}

/* Blocks from before the limits were attached were charged only roughly. */
static void refund(limits *l, size_t bytes) {
  budget_give(&l->budget, bytes < l->budget.used ? bytes : l->budget.used);
}

static bool is_overdue(budget *b) {
  limits *l = CONTAINER_OF(b, limits, budget);
  if (!l->reached && l->deadline != NEVER && loop_now() >= l->deadline) {
    l->reached = LIMIT_TIME;
    set_stride(l->running, 1);
  }
  return l->reached;
}

static bool charge(limits *l, const void *block, size_t size, size_t growth) {
  /* The only way to stop C code that runs long while it grows something. */
  if (size >= LARGE_BLOCK && is_overdue(&l->budget))
    return false;

  /* Refused once, Lua collects garbage and asks again. Only a second refusal is final. */
  bool is_retry = l->refused.size == size && l->refused.block == block;
  bool was_exceeded = l->budget.exceeded && !is_retry;
  /* A state that is all but full would collect again for every few bytes. */
  size_t margin = is_retry && l->budget.limit != SIZE_MAX ? l->budget.limit / 64 : 0;
  bool granted = budget_take(&l->budget, growth + margin);
  if (granted)
    budget_give(&l->budget, margin);
  l->budget.exceeded = was_exceeded || !granted;
  l->refused.block = block;
  l->refused.size = granted || was_exceeded || is_retry ? 0 : size;

  bool is_largest = granted && size > l->largest_block;
  if (is_largest)
    l->largest_block = size;
  if (has_bounds(l) && (l->budget.exceeded || is_largest || l->budget.used > l->collect_at))
    set_stride(l->running, 1);
  return granted;
}

static void *allocate_within(void *user, void *block, size_t old_size, size_t size) {
  limits *l = user;
  size_t before = block ? cost_of(old_size) : 0, after = cost_of(size);
  if (after > before && !charge(l, block, size, after - before))
    return NULL;
  void *result = l->allocate(l->allocator_state, block, old_size, size);
  if (after > before && !result)
    refund(l, after - before);
  else if (after < before && (result || !size))
    refund(l, before - after);
  return result;
}

/* C buffers cannot make Lua collect, so garbage must not take the room that they need. */
static void plan_collection(limits *l) {
  size_t room = l->budget.limit > l->budget.used ? l->budget.limit - l->budget.used : 0;
  size_t least = l->budget.limit / 16;
  l->collect_at = l->budget.used + (room / 2 > least ? room / 2 : least);
}

static void enforce(lua_State *L, limits *l) {
  limits_check(L);
  if (l->budget.used > l->collect_at) {
    lua_gc(L, LUA_GCCOLLECT);
    plan_collection(l);
  }
  set_stride(L, stride(l));
}

static void hook(lua_State *L, lua_Debug *event) {
  limits *l = limits_of(L);
  if (l && event->event == LUA_HOOKCOUNT)
    enforce(L, l);
  if (l && l->chained_hook)
    l->chained_hook(L, event);
}

void limits_attach(lua_State *L, limits *l) {
  l->allocate = lua_getallocf(L, &l->allocator_state);
  l->running = L;
  l->budget.is_overdue = is_overdue;
  int kilobytes = lua_gc(L, LUA_GCCOUNT);
  l->budget.used = kilobytes > 0 ? (size_t)kilobytes * 1024 : 0;
  limits_set(l, NEVER, SIZE_MAX);
  lua_setallocf(L, allocate_within, l);
  set_stride(L, stride(l));
}

void limits_detach(lua_State *L, const limits *l) {
  lua_setallocf(L, l->allocate, l->allocator_state);
}

void limits_set(limits *l, double deadline, size_t max_bytes) {
  l->deadline = deadline;
  l->budget.limit = max_bytes;
  l->budget.exceeded = false;
  l->reached = LIMIT_NONE;
  l->where[0] = '\0';
  plan_collection(l);
}

bool limits_reached(lua_State *L) {
  limits *l = limits_of(L);
  if (!l)
    return false;
  if (!l->reached && l->budget.exceeded) {
    l->reached = LIMIT_MEMORY;
    l->budget.limit += l->budget.limit / 8; /* for unwinding */
  }
  if (!l->reached && l->deadline != NEVER && loop_now() >= l->deadline)
    l->reached = LIMIT_TIME;
  return l->reached;
}

void limits_check(lua_State *L) {
  if (!limits_reached(L))
    return;
  limits *l = limits_of(L);
  if (!l->where[0])
    failure_find_position(L, l->where, sizeof l->where);
  set_stride(L, 1);
  /* The owner of the limits words the error. This value needs no memory. */
  lua_pushboolean(L, false);
  lua_error(L);
}

typedef struct source {
  const char *text;
  size_t size;
} source;

static const char *read_piece(lua_State *L, void *user, size_t *size) {
  source *rest = user;
  limits_check(L);
  *size = rest->size < SOURCE_PIECE ? rest->size : SOURCE_PIECE;
  rest->text += *size;
  rest->size -= *size;
  return rest->text - *size;
}

int limits_load(lua_State *L, const char *text, size_t size, const char *chunk_name) {
  return lua_load(L, read_piece, &(source){text, size}, chunk_name, "t");
}

double limits_deadline(lua_State *L) {
  const limits *l = limits_of(L);
  return l ? l->deadline : NEVER;
}

lua_State *limits_switch(lua_State *thread) {
  limits *l = limits_of(thread);
  if (!l)
    return thread;
  lua_State *previous = l->running;
  l->running = thread;
  if (has_bounds(l))
    set_stride(thread, stride(l));
  return previous;
}
