/* The one place that decides how to wait, and where cancellation lands. */
#include "task/task.h"

#include "task/cleanup.h"
#include "task/failure.h"
#include "task/limits.h"

#include <lauxlib.h>

/* A cancelled task that computes for this long without a wait is stopped by the hook. */
#define HOOK_PATIENCE_S 0.1

typedef struct flag {
  waker waker;
  bool raised;
} flag;

static void raise_flag(waker *self) {
  CONTAINER_OF(self, flag, waker)->raised = true;
}

static bool can_yield(lua_State *L, const task *t) {
  return t && t->thread == L && lua_isyieldable(L);
}

bool task_can_join(lua_State *L) {
  task *t = context_of(L)->current;
  return !t || can_yield(L, t);
}

static _Noreturn void raise_cancelled(lua_State *L, task *t) {
  if (t->cancel_pending)
    t->kill_at = fmin(t->kill_at, loop_now() + TASK_GRACE_S);
  t->cancel_pending = false;
  failure_raise(L, "Cancelled", t->group->interrupted ? "interrupted" : "cancelled");
}

/* A cancellation is there to start the clean-up, so it does not strike one that is running. */
static bool is_cancellation_due(lua_State *L, task *t) {
  if (!t->cancel_pending || !cleanup_is_running(L, t))
    return t->cancel_pending;
  t->held_until = fmin(t->held_until, loop_now() + TASK_GRACE_S);
  return loop_now() >= t->held_until;
}

void task_check_cancelled(lua_State *L) {
  task *t = context_of(L)->current;
  if (t && is_cancellation_due(L, t))
    raise_cancelled(L, t);
}

static _Noreturn void raise_deadlock(lua_State *L) {
  failure_raise(L, "Failed", "deadlock: every task is waiting for another");
}

static int do_nothing(lua_State *L) {
  (void)L;
  return 0;
}

static int log_failure(lua_State *L) {
  lua_getiuservalue(L, 1, TASK_OUTCOME);
  context_log(context_of(L), LOG_LEVEL_WARNING, "a task failed: %s", luaL_tolstring(L, -1, NULL));
  return 0;
}

static void run_tasks_without_host(lua_State *L, context *c) {
  scheduler_run_ready(L, c);
  while (lua_checkstack(L, 2) && group_take_overdue_failure(L, &c->tasks)) {
    lua_pushcfunction(L, log_failure);
    lua_insert(L, -2);
    if (lua_pcall(L, 1, 0, 0) != LUA_OK)
      lua_pop(L, 1);
  }
}

/* Runs the loop from here. Inside a task that means I/O only: nested schedulers would overflow the
 * C stack. */
static void block(lua_State *L, context *c, wait_kind kind, wait_list *on, double deadline) {
  task *t = c->current;
  flag woken = {.waker = {raise_flag}};
  wait_entry entry = {0};
  deadline = fmin(deadline, limits_deadline(L));
  lua_Hook hook = lua_gethook(L);
  bool stuck = false;
  if (on)
    wait_list_join(on, &entry, &woken.waker);
  do {
    if (!t)
      run_tasks_without_host(L, c);
    stuck = !woken.raised && kind == WAIT_TASKS && deadline == NEVER && scheduler_is_stuck(c);
    loop_run(c->loop, woken.raised || stuck || (!t && scheduler_has_ready(c)) ? 0 : deadline);
    scheduler_take_interrupt(c);
  } while (!woken.raised && !stuck && loop_now() < deadline && !(t && t->cancel_pending) &&
           lua_gethook(L) == hook);
  wait_list_leave(&entry);
  if (stuck)
    raise_deadlock(L);
  /* Stock Lua answers Ctrl-C by setting a hook, which needs a call to fire. */
  if (lua_gethook(L) != hook) {
    lua_pushcfunction(L, do_nothing);
    lua_call(L, 0, 0);
  }
}

static int continue_with(lua_State *L, int status, lua_KContext resume) {
  (void)status;
  /* Continuations trust their stack, and coroutine.resume would add its arguments to it. */
  if (!can_yield(L, context_of(L)->current))
    failure_raise(L, "Failed", "the task's coroutine was resumed or closed by the script");
  return resume ? ((lua_CFunction)resume)(L) : 0; // NOLINT(performance-no-int-to-ptr)
}

void task_wait(lua_State *L, wait_kind kind, wait_list *on, double deadline, lua_CFunction resume) {
  context *c = context_of(L);
  task *t = c->current;
  if (lua_gc(L, LUA_GCISRUNNING) < 0)
    failure_raise(L, "Failed", "cannot wait inside a __gc finalizer");
  if (c->is_wording_error)
    failure_raise(L, "Failed", "cannot wait inside an error's __tostring");
  limits_check(L);
  if (!t) {
    block(L, c, kind, on, deadline);
    return;
  }
  scheduler_take_interrupt(c);
  task_check_cancelled(L);
  if (t->cancel_pending)
    deadline = fmin(deadline, t->held_until);
  if (t->deadlocked) {
    t->deadlocked = false;
    raise_deadlock(L);
  }
  if (can_yield(L, t)) {
    if (on)
      wait_list_join(on, &t->entry, &t->waker);
    timer_start(&t->timer, c->loop, fmin(deadline, t->kill_at), &t->waker);
    t->parked = true;
    t->stuck = kind == WAIT_TASKS && !t->timer.loop;
    lua_yieldk(L, 0, (lua_KContext)resume, continue_with);
  }
  if (loop_now() >= t->kill_at)
    raise_cancelled(L, t);
  if (kind == WAIT_TASKS || c->never_block)
    failure_raise(L, "Failed",
                  "cannot wait %s from here: inside a coroutine of your own, a callback such as "
                  "table.sort's, or a module being loaded",
                  kind == WAIT_TASKS ? "for another task" : "without blocking the host");
  block(L, c, kind, on, fmin(deadline, t->kill_at));
}

/* Makes the hook raise again as soon as a pcall returns. */
static void hook_every_instruction(lua_State *thread) {
  if (lua_gethook(thread))
    lua_sethook(thread, lua_gethook(thread), LUA_MASKCOUNT, 1);
}

int task_quit(lua_State *L) {
  task *t = context_of(L)->current;
  if (t) {
    t->quitting = true;
    if (can_yield(L, t))
      return lua_yield(L, 0);
    hook_every_instruction(L);
    hook_every_instruction(t->thread);
  }
  failure_raise(L, "Cancelled", "the script exited");
}

/* Yields from the hook. */
static void give_way(lua_State *L, task *t) {
  t->parked = true;
  wake(&t->waker);
  lua_yield(L, 0);
}

/* The task did not ask to wait, so no other may see its work half done. */
static void pause_task(lua_State *L, task *t) {
  context *c = t->context;
  chain_remove(&t->ready_link);
  chain_prepend(&c->ready, &t->ready_link);
  c->paused = t;
  give_way(L, t);
}

static bool can_pause(lua_State *L, const task *t) {
  return t->pausable == L && lua_isyieldable(L);
}

lua_State *task_enter_coroutine(lua_State *L, lua_State *coroutine) {
  task *t = context_of(L)->current;
  if (!t)
    return NULL;
  lua_State *outer = t->pausable;
  t->pausable = can_pause(L, t) ? coroutine : NULL;
  return outer;
}

bool task_leave_coroutine(lua_State *L, lua_State *outer) {
  const context *c = context_of(L);
  if (!c->current)
    return false;
  c->current->pausable = outer;
  return c->paused == c->current;
}

/* Raises in a task that computes instead of taking its cancellation. Returns whether its time to
 * clean up has run out and it has yielded, to be closed. */
static bool press_cancellation(lua_State *L, task *t) {
  double now = loop_now();
  /* This task keeps the interrupted one from running. */
  const task *foreground = t->group->foreground;
  if (foreground && foreground->cancel_pending && now > foreground->cancelled_at + HOOK_PATIENCE_S)
    task_cancel(t);
  if (now >= t->kill_at && can_yield(L, t)) {
    give_way(L, t);
    return true;
  }
  if (now >= t->kill_at) {
    hook_every_instruction(L);
    raise_cancelled(L, t);
  }
  if (now > t->cancelled_at + HOOK_PATIENCE_S && is_cancellation_due(L, t))
    raise_cancelled(L, t);
  return false;
}

void task_interrupt_hook(lua_State *L, lua_Debug *event) {
  context *c = context_of(L);
  task *t = c->current;
  bool is_own_thread = t && t->thread == L;
  if (event->event != LUA_HOOKCOUNT) {
    if (is_own_thread && event->event == LUA_HOOKCALL)
      cleanup_note_call(t);
    return;
  }
  scheduler_take_interrupt(c);
  if (!is_own_thread || !t->cancel_pending)
    limits_hook_calls(L, false);
  if (!t)
    return;
  if (t->due != NEVER && loop_now() >= t->due)
    task_cancel(t);
  if (!t->cancel_pending)
    t->handler_depth = 0;
  if (t->quitting) {
    task_quit(L);
    return;
  }
  if ((t->group->interrupted || t->cancelled_at != NEVER) && press_cancellation(L, t))
    return;
  if (c->pause_at != NEVER && loop_now() >= c->pause_at && can_pause(L, t))
    pause_task(L, t);
}
