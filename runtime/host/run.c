/* The life of a run: its task, the tasks that it spawns, and how it ends. */
#include "host/host.h"

#include "data/text.h"

#include <limits.h>

/* After the memory limit, globals may still fill the state. This lets a later run drop them. */
enum { RECOVERY_BYTES = 1 << 20 };

static void impose_limits(klua_host *host) {
  size_t max_bytes = host->max_memory ? host->max_memory : SIZE_MAX;
  host->filled_up = host->filled_up && host->limits.budget.used + RECOVERY_BYTES > max_bytes;
  limits_set(&host->limits, host->max_time > 0 ? loop_now() + host->max_time : NEVER,
             max_bytes + (host->filled_up ? RECOVERY_BYTES : 0));
}

static klua_status fail_at_limit(klua_host *host) {
  const char *where = host->limits.where, *separator = *where ? ": " : "";
  if (host->limits.reached == LIMIT_MEMORY)
    return host_fail(host, KLUA_MEMORY_LIMIT, "%s%sreached the memory limit of %zu KiB", where,
                     separator, host->max_memory / 1024);
  char seconds[FLOAT_TEXT_SIZE];
  float_format(host->max_time, seconds);
  return host_fail(host, KLUA_TIME_LIMIT, "%s%sreached the time limit of %s s", where, separator,
                   seconds);
}

/* A limit that was reached overrides `status`, and ends every task. */
static klua_status lift_limits(klua_host *host, klua_status status) {
  lua_State *L = host->L;
  bool reached = host->limits.reached || host->limits.budget.exceeded;
  if (reached && limits_reached(L)) {
    scheduler_abort_all(L, host->context);
    while (scheduler_take_failure(L, host->context))
      lua_pop(L, 1);
    status = fail_at_limit(host);
    host->filled_up |= status == KLUA_MEMORY_LIMIT;
  }
  limits_set(&host->limits, NEVER, SIZE_MAX);
  if (reached)
    lua_gc(L, LUA_GCCOLLECT);
  return status;
}

/* Pops a task that has failed, and makes its error the host's. */
static klua_status fail_with_task(klua_host *host) {
  lua_State *L = host->L;
  lua_getiuservalue(L, -1, TASK_OUTCOME);
  lua_getiuservalue(L, -2, TASK_TRACEBACK);
  lua_remove(L, -3);
  return host_fail_with_value(host);
}

/* Pops a task that has failed. Keeps the host's error as it is. */
static void warn_of_failure(klua_host *host) {
  host_error kept = host->error;
  host->error = (host_error){0};
  fail_with_task(host);
  context_log(host->context, LOG_LEVEL_WARNING, "a task failed: %s", klua_error(host));
  host_clear_error(host);
  host->error = kept;
}

static void warn_of_unjoined_failures(klua_host *host) {
  for (task *t; !host->limits.reached && (t = scheduler_take_failure(host->L, host->context));) {
    if (t->warned)
      lua_pop(host->L, 1);
    else
      warn_of_failure(host);
  }
}

static int deliver_results(lua_State *L) {
  klua_host *host = host_of(L);
  lua_settop(L, 0);
  lua_rawgeti(L, LUA_REGISTRYINDEX, host->run.anchor);
  lua_getiuservalue(L, 1, TASK_OUTCOME);
  lua_getfield(L, 2, "n");
  int count = (int)lua_tointeger(L, -1);
  luaL_checkstack(L, count + LUA_MINSTACK, "too many results");
  for (int i = 1; i <= count; i++)
    lua_rawgeti(L, 2, i);
  if (host->run.is_call)
    buffer_add_text(&host->result, lua_tostring(L, -1));
  if (host->result.failed)
    luaL_error(L, "not enough memory");
  return host->run.keeps_results ? count : 0;
}

static klua_status outcome(klua_host *host) {
  const host_run *run = &host->run;
  if (run->exited)
    return host_fail(host, KLUA_EXITED, "the script exited with status %d", run->exit_code);
  if (run->task->state == TASK_FAILED) {
    lua_rawgeti(host->L, LUA_REGISTRYINDEX, run->anchor);
    klua_status status = fail_with_task(host);
    if (host->context->interrupted && text_is(klua_error_field(host, "reason"), "Cancelled"))
      status = host->error.status = KLUA_INTERRUPTED;
    return status;
  }
  if (run->cut_short)
    return host_fail(host, KLUA_INTERRUPTED, "interrupted");
  if (!host->keep_tasks && scheduler_take_failure(host->L, host->context))
    return fail_with_task(host);
  return host_protect(host, deliver_results, 0, NULL);
}

static klua_status end_run(klua_host *host) {
  lua_State *L = host->L;
  host_run *run = &host->run;
  int top = lua_gettop(L);
  klua_status status = host->limits.reached ? KLUA_FAILED : outcome(host);
  warn_of_unjoined_failures(host);
  if (host->limits.reached)
    scheduler_abort_all(L, host->context);
  luaL_unref(L, LUA_REGISTRYINDEX, run->anchor);
  run->task = NULL;
  run->abort_at = NEVER;
  host->context->interrupted = false;
  status = lift_limits(host, status);
  if (status == KLUA_OK) {
    host_clear_error(host);
  } else {
    lua_settop(L, top);
    buffer_free(&host->result);
  }
  return status;
}

/* Cancels once, so that cleanup may spawn tasks of its own. Returns whether all have ended. */
static bool wind_down(klua_host *host) {
  if (host->run.abort_at == NEVER || !scheduler_has_work(host->context)) {
    host->run.abort_at = fmin(host->run.abort_at, loop_now() + TASK_GRACE_S);
    scheduler_cancel_all(host->context);
  }
  if (loop_now() >= host->run.abort_at)
    scheduler_abort_all(host->L, host->context);
  return chain_is_alone(&host->context->live);
}

static bool has_ended(klua_host *host) {
  const context *c = host->context;
  host_run *run = &host->run;
  if (run->exited)
    return wind_down(host);
  if (run->task->state == TASK_RUNNING)
    return false;
  if (host->keep_tasks)
    return true;
  bool was_held_to_the_end = run->task->cancel_pending && run->task->held_until != NEVER;
  run->cut_short |= c->interrupted && (run->task->cancelled_at == NEVER || was_held_to_the_end);
  bool goes_on = run->task->state == TASK_DONE && !c->interrupted && run->abort_at == NEVER &&
                 scheduler_has_work(c);
  return !goes_on && wind_down(host);
}

static klua_status advance_run(klua_host *host) {
  scheduler_run_ready(host->L, host->context);
  if (limits_reached(host->L) || has_ended(host))
    return end_run(host);
  while (!host->limits.reached && scheduler_take_overdue_failure(host->L, host->context))
    warn_of_failure(host);
  scheduler_break_deadlock(host->context);
  return KLUA_PENDING;
}

static klua_status advance_kept_tasks(klua_host *host) {
  loop_take_interrupt(host->context->loop);
  host->run.exited = false;
  impose_limits(host);
  scheduler_run_ready(host->L, host->context);
  warn_of_unjoined_failures(host);
  host->context->interrupted = false;
  if (lift_limits(host, KLUA_OK) != KLUA_OK)
    context_log(host->context, LOG_LEVEL_WARNING, "a task failed: %s", klua_error(host));
  return host->run.exited ? outcome(host) : KLUA_OK;
}

static double next_due(const klua_host *host) {
  if (scheduler_has_ready(host->context))
    return 0;
  return fmin(loop_next_due(host->context->loop), fmin(host->limits.deadline, host->run.abort_at));
}

static klua_status turn(klua_host *host, double until, bool may_block) {
  if (host->busy)
    return host_fail(host, KLUA_MISUSE, "a callback cannot step its own host");
  if (!lua_checkstack(host->L, LUA_MINSTACK))
    return host_fail(host, KLUA_NO_MEMORY, "not enough memory");
  host->busy = true;
  host->thread = pthread_self();
  host->context->never_block = !may_block;
  loop_run(host->context->loop, until);
  klua_status status = host->run.task ? advance_run(host) : advance_kept_tasks(host);
  host->thread = 0;
  host->busy = false;
  return status;
}

klua_status klua_step(klua_host *host) {
  return turn(host, 0, host->step_may_block);
}

klua_status klua_wait(klua_host *host) {
  if (!host->run.task)
    return host_fail(host, KLUA_MISUSE, "no run has been started");
  klua_status status = KLUA_PENDING;
  while (status == KLUA_PENDING)
    status = turn(host, next_due(host), true);
  return status;
}

int klua_fd(const klua_host *host) {
  return loop_fd(host->context->loop);
}

int klua_timeout_ms(const klua_host *host) {
  double due = next_due(host);
  return due == NEVER ? -1 : (int)fmax(0, fmin(ceil((due - loop_now()) * 1000), INT_MAX));
}

void klua_interrupt(klua_host *host) {
  loop_interrupt(host->context->loop);
  /* From a signal handler: the task may start a __close handler before it learns of this. */
  if (pthread_equal(host->thread, pthread_self()) && host->context->current)
    limits_hook_calls(host->context->current->thread, true);
}

int host_spawn(lua_State *L) {
  klua_host *host = host_of(L);
  /* Taken first: nothing may fail once the task exists. */
  lua_pushboolean(L, false);
  host->run.anchor = luaL_ref(L, LUA_REGISTRYINDEX);
  host->run.task = host->context->foreground = task_spawn(L, lua_gettop(L) - 1);
  task_acknowledge(L, host->run.task);
  lua_rawseti(L, LUA_REGISTRYINDEX, host->run.anchor);
  return 0;
}

klua_status host_start(klua_host *host, lua_CFunction prepare, int count, const void *data) {
  if (host->run.task || host->busy) {
    lua_pop(host->L, count);
    return host_fail(host, KLUA_MISUSE, "the host is already running a script");
  }
  loop_take_interrupt(host->context->loop);
  host->run = (host_run){.anchor = LUA_NOREF, .abort_at = NEVER};
  impose_limits(host);
  /* The arguments may be the last run's result or error, so those go only now. */
  klua_status status = host_protect(host, prepare, count, data);
  buffer_free(&host->result);
  if (status == KLUA_OK) {
    host_clear_error(host);
    return KLUA_PENDING;
  }
  luaL_unref(host->L, LUA_REGISTRYINDEX, host->run.anchor);
  return lift_limits(host, status);
}

void host_drain(klua_host *host) {
  context *c = host->context;
  host->busy = true;
  c->never_block = false;
  impose_limits(host);
  while (!wind_down(host) && !limits_reached(host->L)) {
    loop_run(c->loop, next_due(host));
    scheduler_run_ready(host->L, c);
  }
  warn_of_unjoined_failures(host);
  lift_limits(host, KLUA_OK);
}

static int exit_script(lua_State *L) {
  host_run *run = &host_of(L)->run;
  int code = lua_isboolean(L, 1) ? !lua_toboolean(L, 1) : (int)luaL_optinteger(L, 1, 0);
  if (!run->exited)
    run->exit_code = code;
  run->exited = true;
  scheduler_cancel_all(host_of(L)->context);
  return task_quit(L);
}

void host_open_exit(lua_State *L) {
  lua_getglobal(L, "os");
  lua_pushcfunction(L, exit_script);
  lua_setfield(L, -2, "exit");
  lua_pop(L, 1);
}

int klua_exit_code(const klua_host *host) {
  return host->run.exit_code;
}
