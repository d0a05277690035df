#include "task/limits.h"

#include "task/context.h"
#include "task/failure.h"

#include <stdint.h>
#include <time.h>

enum {
  BLOCK_OVERHEAD = 16, /* malloc's own, which matters for small objects */
  LONGEST_STRIDE = 1000,
  BYTES_PER_STRIDE = 8 << 20,
  LARGE_BLOCK = 64 << 10,
  SOURCE_PIECE = 1024,
  HEAPS_PER_FULL_COLLECTION = 4,
};

static void *allocate_within(void *user, void *block, size_t old_size, size_t size);
static void hook(lua_State *L, lua_Debug *event);

static limits *limits_of(lua_State *L) {
  void *user;
  return lua_getallocf(L, &user) == allocate_within ? user : NULL;
}

static bool has_bounds(const limits *l) {
  return quota_is_timed(l->quota) || l->quota->reached || l->budget.limit != SIZE_MAX;
}

/* Instructions between two looks at the clock. One instruction may read a whole string or table,
 * so the larger those get, the sooner the next look. */
static int stride(const limits *l) {
  if (l->quota->reached || l->budget.exceeded)
    return 1;
  size_t count =
      quota_is_timed(l->quota) ? BYTES_PER_STRIDE / (l->largest_block + 1) : LONGEST_STRIDE;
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

/* Returns the time since the last reading. */
static double read_cpu_clock(limits *l) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  double before = l->cpu_clock;
  l->cpu_clock = (double)now.tv_sec + (double)now.tv_nsec / 1e9;
  return l->cpu_clock - before;
}

/* The clock costs a system call, so the next look is when the time could first have run out. */
static void spend_cpu_time(limits *l) {
  l->quota->cpu_left -= read_cpu_clock(l);
  l->next_cpu_look = loop_now() + l->quota->cpu_left;
}

static void check_time(limits *l) {
  quota *q = l->quota;
  if (q->reached || !quota_is_timed(q))
    return;
  double now = loop_now();
  if (q->cpu_left != NEVER && now >= l->next_cpu_look)
    spend_cpu_time(l);
  if (q->cpu_left <= 0)
    q->reached = LIMIT_CPU_TIME;
  else if (now >= q->deadline)
    q->reached = LIMIT_TIME;
}

static void check_memory(limits *l) {
  if (!l->quota->reached && l->budget.exceeded) {
    l->quota->reached = LIMIT_MEMORY;
    l->budget.limit += l->budget.limit / 8; /* for unwinding */
  }
}

static bool is_overdue(budget *b) {
  limits *l = CONTAINER_OF(b, limits, budget);
  check_time(l);
  if (l->quota->reached)
    set_stride(l->running, 1);
  return l->quota->reached;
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
  l->allocated += growth;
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

/* The generational collector visits old objects only when the heap has doubled. A steady program
 * would keep the files and watches that it has dropped until it had no descriptors left. */
static void collect_old_objects(lua_State *L, limits *l) {
  uint64_t heap = (uint64_t)lua_gc(L, LUA_GCCOUNT) * 1024;
  if (l->allocated < HEAPS_PER_FULL_COLLECTION * heap || lua_gc(L, LUA_GCISRUNNING) != 1)
    return;
  l->allocated = 0;
  /* Only setting the mode tells what it was. Returning to generations is a full collection. */
  if (lua_gc(L, LUA_GCINC, 0, 0, 0) == LUA_GCGEN)
    lua_gc(L, LUA_GCGEN, 0, 0);
}

static void enforce(lua_State *L, limits *l) {
  limits_check(L);
  collect_old_objects(L, l);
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
  l->quota = &l->own;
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
  l->own = UNLIMITED;
  l->own.deadline = deadline;
  l->budget.exceeded = false;
  if (l->budget.limit != max_bytes) {
    l->budget.limit = max_bytes;
    plan_collection(l);
  }
}

static void leave_quota(limits *l) {
  quota *q = l->quota;
  if (q->cpu_left != NEVER)
    spend_cpu_time(l);
  if (q->wall_left != NEVER)
    q->wall_left = q->deadline - loop_now();
  /* The next piece of work is not to blame for this one's refusal. */
  if (q != &l->own) {
    check_memory(l);
    l->budget.exceeded = false;
  }
}

static void enter_quota(limits *l, quota *q) {
  l->quota = q;
  if (q->cpu_left != NEVER) {
    read_cpu_clock(l);
    l->next_cpu_look = loop_now() + q->cpu_left;
  }
  if (q->wall_left != NEVER)
    q->deadline = loop_now() + q->wall_left;
}

quota *limits_apply(lua_State *L, quota *q) {
  limits *l = limits_of(L);
  if (!l || !q || q == l->quota)
    return NULL;
  quota *previous = l->quota;
  leave_quota(l);
  enter_quota(l, q);
  return previous;
}

bool limits_reached(lua_State *L) {
  limits *l = limits_of(L);
  if (!l)
    return false;
  check_memory(l);
  check_time(l);
  return l->quota->reached;
}

void limits_check(lua_State *L) {
  if (!limits_reached(L))
    return;
  quota *q = limits_of(L)->quota;
  if (!q->where[0])
    failure_find_position(L, q->where, sizeof q->where);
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
  return l ? l->quota->deadline : NEVER;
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
