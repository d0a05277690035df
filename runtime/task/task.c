#include "task/task.h"

#include "task/failure.h"
#include "task/limits.h"

#include <lauxlib.h>

#if LUA_VERSION_RELEASE_NUM < 50406
#define lua_closethread(thread, from) lua_resetthread(thread)
#endif

/* The bottom of a task's stack. The first is a light userdata: a closable value there would make
 * the task's function look like a __close handler. */
enum { SELF_SLOT = 1, HANDLER_SLOT, FUNCTION_SLOT };

static task *task_of(chain *live_link) {
  return CONTAINER_OF(live_link, task, live_link);
}

static void make_ready(waker *self) {
  task *t = CONTAINER_OF(self, task, waker);
  if (t->state == TASK_RUNNING && chain_is_alone(&t->ready_link))
    chain_append(&t->context->ready, &t->ready_link);
}

static int keep_traceback(lua_State *L) {
  if (!failure_is(L, 1)) {
    luaL_traceback(L, L, NULL, 1);
    lua_setiuservalue(L, lua_upvalueindex(1), TASK_TRACEBACK);
  }
  failure_push_origin(L, 1);
  lua_setiuservalue(L, lua_upvalueindex(1), TASK_POSITION);
  return 1;
}

/* Returns the outcome, and whether it is a success. */
static int body_finish(lua_State *L, int status, lua_KContext unused) {
  (void)unused;
  bool ok = status == LUA_OK || status == LUA_YIELD;
  luaL_checkstack(L, 3, NULL);
  if (ok) {
    int count = lua_gettop(L) - HANDLER_SLOT;
    lua_createtable(L, count, 1);
    lua_insert(L, FUNCTION_SLOT);
    for (int i = count; i > 0; i--)
      lua_rawseti(L, FUNCTION_SLOT, i);
    lua_pushinteger(L, count);
    lua_setfield(L, -2, "n");
  }
  lua_pushboolean(L, ok);
  return 2;
}

/* The protected call lets __close handlers wait while an error unwinds. */
static int body(lua_State *L) {
  task *t = lua_touserdata(L, SELF_SLOT);
  if (t->cancel_pending)
    failure_raise(L, "Cancelled", "cancelled before it started");
  int arguments = lua_gettop(L) - FUNCTION_SLOT;
  return body_finish(L, lua_pcallk(L, arguments, LUA_MULTRET, HANDLER_SLOT, 0, body_finish), 0);
}

const double *task_push_fence(lua_State *L) {
  const task *t = context_of(L)->current;
  if (lua_rawgeti(L, LUA_REGISTRYINDEX, t ? t->anchor : LUA_NOREF) == LUA_TUSERDATA) {
    lua_getiuservalue(L, -1, TASK_FENCE);
    lua_remove(L, -2);
  }
  return lua_touserdata(L, -1);
}

task *task_spawn(lua_State *L, int argument_count) {
  context *c = context_of(L);
  if (c->is_wording_error)
    failure_raise(L, "Failed", "cannot spawn a task inside an error's __tostring");
  luaL_checkstack(L, 6, NULL);
  task *t = lua_newuserdatauv(L, sizeof *t, TASK_FENCE);
  *t = (task){.context = c, .anchor = LUA_NOREF, .cancelled_at = NEVER, .kill_at = NEVER};
  t->held_until = t->due = NEVER;
  t->waker.fire = make_ready;
  wait_list_init(&t->joiners);
  luaL_setmetatable(L, TASK_TYPE);
  t->thread = t->pausable = lua_newthread(L);
  lua_setiuservalue(L, -2, TASK_THREAD);
  task_push_fence(L);
  lua_setiuservalue(L, -2, TASK_FENCE);
  if (!lua_checkstack(t->thread, argument_count + LUA_MINSTACK))
    luaL_error(L, "not enough memory");

  lua_pushcfunction(L, body);
  lua_pushlightuserdata(L, t);
  lua_pushvalue(L, -3);
  lua_pushcclosure(L, keep_traceback, 1);
  lua_xmove(L, t->thread, 3);
  lua_pushvalue(L, -1);
  t->anchor = luaL_ref(L, LUA_REGISTRYINDEX);
  lua_insert(L, -(argument_count + 2));
  lua_xmove(L, t->thread, argument_count + 1);

  chain_append(&c->live, &t->live_link);
  bool has_parent = c->current && c->current->state == TASK_RUNNING;
  group_add(has_parent ? c->current->group : &c->tasks, t);
  make_ready(&t->waker);
  return t;
}

static void stop_waiting(task *t) {
  t->parked = t->stuck = false;
  if (t->context->paused == t)
    t->context->paused = NULL;
  chain_remove(&t->ready_link);
  wait_list_leave(&t->entry);
  timer_stop(&t->timer);
}

int task_finalize(lua_State *L) {
  task *t = luaL_checkudata(L, 1, TASK_TYPE);
  t->state = t->state == TASK_RUNNING ? TASK_FAILED : t->state;
  stop_waiting(t);
  chain_remove(&t->live_link);
  chain_remove(&t->group_link);
  wait_list_close(&t->joiners);
  return 0;
}

void task_acknowledge(lua_State *L, task *t) {
  t->joined = true;
  if (t->state == TASK_RUNNING)
    return;
  timer_stop(&t->timer);
  chain_remove(&t->group_link);
  luaL_unref(L, LUA_REGISTRYINDEX, t->anchor);
  t->anchor = LUA_NOREF;
}

/* Called in protected mode, since it allocates. */
static int make_failure(lua_State *L) {
  lua_pushstring(L, lua_touserdata(L, 2));
  failure_wrap(L, lua_touserdata(L, 1));
  lua_pushnil(L);
  lua_setfield(L, -2, "where");
  return 1;
}

static int is_cancellation(lua_State *L) {
  lua_pushboolean(L, failure_has_reason(L, 1, "Cancelled"));
  return 1;
}

/* Pops the outcome. */
static void finish(lua_State *L, task *t, bool ok) {
  task_group *g = t->group;
  t->state = ok ? TASK_DONE : TASK_FAILED;
  stop_waiting(t);
  chain_remove(&t->live_link);
  wait_list_close(&t->joiners);
  if (g->foreground == t)
    g->foreground = NULL;

  bool expected = ok || t->joined;
  if (!expected && t->cancelled_at != NEVER) {
    lua_pushcfunction(L, is_cancellation);
    lua_pushvalue(L, -2);
    expected = lua_pcall(L, 1, 1, 0) == LUA_OK && lua_toboolean(L, -1);
    lua_pop(L, 1);
  }
  lua_rawgeti(L, LUA_REGISTRYINDEX, t->anchor);
  lua_insert(L, -2);
  lua_setiuservalue(L, -2, TASK_OUTCOME);
  lua_pop(L, 1);
  if (expected) {
    task_acknowledge(L, t);
  } else {
    chain_append(&g->unjoined_failures, &t->group_link);
    timer_start(&t->timer, t->context->loop, loop_now() + TASK_JOIN_PATIENCE_S, &g->waker);
  }
}

/* Ends a task that cannot be resumed. Its __close handlers run, but cannot yield. */
static void abort_task(lua_State *L, task *t, const char *reason, const char *message) {
  t->kill_at = t->quitting ? fmin(t->kill_at, loop_now() + TASK_GRACE_S) : 0;
  t->quitting = t->cancel_pending = false;
  t->cancelled_at = fmin(t->cancelled_at, loop_now());
  if (lua_status(t->thread) == LUA_YIELD)
    lua_closethread(t->thread, L);
  if (limits_reached(L)) {
    /* There may be a great many tasks, and no memory. */
    lua_pushboolean(L, false);
  } else {
    lua_pushcfunction(L, make_failure);
    lua_pushlightuserdata(L, (void *)reason);
    lua_pushlightuserdata(L, (void *)message);
    lua_pcall(L, 2, 1, 0);
  }
  finish(L, t, false);
}

static void resume(lua_State *L, task *t) {
  stop_waiting(t);
  if (t->started && lua_status(t->thread) != LUA_YIELD) {
    abort_task(L, t, "Failed", "the task's coroutine was resumed or closed by the script");
    return;
  }
  if (loop_now() >= t->kill_at || limits_reached(L)) {
    abort_task(L, t, "Cancelled", "cancelled, and its time to clean up ran out");
    return;
  }
  int arguments = t->started ? 0 : lua_gettop(t->thread) - 1, results;
  t->started = true;
  int status = lua_resume(t->thread, L, arguments, &results);
  if (status == LUA_YIELD) {
    if (t->quitting)
      abort_task(L, t, "Cancelled", "the script exited");
    else if (!t->parked)
      abort_task(L, t, "Failed", "attempt to yield from outside a coroutine");
    return;
  }
  bool ok = status == LUA_OK && lua_toboolean(t->thread, -1);
  if (status == LUA_OK)
    lua_pop(t->thread, 1);
  lua_xmove(t->thread, L, 1);
  finish(L, t, ok);
}

void task_cancel(task *t) {
  if (t->state != TASK_RUNNING || t->cancelled_at != NEVER)
    return;
  t->cancel_pending = true;
  t->cancelled_at = loop_now();
  limits_hook_calls(t->thread, true);
  make_ready(&t->waker);
}

void scheduler_take_interrupt(context *c) {
  if (!loop_take_interrupt(c->loop))
    return;
  if (!c->tasks.idle || (c->current && c->current->group == &c->tasks))
    group_interrupt(&c->tasks);
  CHAIN_EACH (link, &c->other_groups)
    group_interrupt(CONTAINER_OF(link, task_group, link));
}

void scheduler_run_task(lua_State *L, task *t) {
  context *c = t->context;
  task_group *g = t->group;
  c->current = t;
  quota *outer = limits_apply(L, g->quota);
  lua_State *previous = limits_switch(t->thread);
  resume(L, t);
  limits_switch(previous);
  limits_reached(L); /* a last step in C may have taken it past the deadline */
  limits_apply(L, outer);
  c->current = NULL;
  wake(&g->waker);
}

void scheduler_run_ready(lua_State *L, context *c) {
  scheduler_take_interrupt(c);
  if (!lua_checkstack(L, LUA_MINSTACK))
    return;
  /* Tasks that become ready meanwhile wait for the next turn, so that I/O gets its share. */
  chain_append(&c->ready, &c->turn_end);
  while (c->ready.next != &c->turn_end) {
    task *t = CONTAINER_OF(c->ready.next, task, ready_link);
    const quota *q = t->group->quota;
    scheduler_run_task(L, t);
    if ((q && q->reached == LIMIT_MEMORY) || (c->pause_at != NEVER && loop_now() >= c->pause_at))
      break;
  }
  chain_remove(&c->turn_end);
}

bool scheduler_has_ready(const context *c) {
  return !chain_is_alone(&c->ready);
}

void scheduler_wake_all(context *c) {
  CHAIN_EACH (link, &c->live)
    make_ready(&task_of(link)->waker);
}

bool scheduler_is_stuck(const context *c) {
  if (scheduler_has_ready(c))
    return false;
  CHAIN_EACH (link, &c->live)
    if (!task_of(link)->stuck)
      return false;
  return true;
}

void scheduler_break_deadlock(context *c) {
  if (chain_is_alone(&c->live) || !scheduler_is_stuck(c))
    return;
  task *newest = task_of(c->live.previous);
  newest->deadlocked = true;
  make_ready(&newest->waker);
}
