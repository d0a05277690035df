/* The life of a run: its task, the tasks that it spawns, and how it ends. The static functions that
 * take a run expect its quota to be in force. */
#include "host/host.h"

#include "data/text.h"

/* After the memory limit, globals may still fill the state. This lets a later run drop them. */
enum { RECOVERY_BYTES = 1 << 20 };

/* Limits */

void host_limit_memory(klua_host *host, bool limited) {
  size_t max_bytes = SIZE_MAX;
  if (limited && host->max_memory) {
    host->filled_up &= host->limits.budget.used + RECOVERY_BYTES > host->max_memory;
    max_bytes = host->max_memory + (host->filled_up ? RECOVERY_BYTES : 0);
  }
  limits_set(&host->limits, NEVER, max_bytes);
}

static double or_never(double seconds) {
  return seconds > 0 ? seconds : NEVER;
}

void run_renew_quota(const klua_host *host, host_run *run) {
  run->max_time = host->max_time;
  run->max_cpu_time = host->max_cpu_time;
  run->quota = UNLIMITED;
  run->quota.deadline = loop_now() + or_never(run->max_time);
  run->quota.cpu_left = or_never(run->max_cpu_time);
}

klua_status run_fail_at_limit(klua_host *host, const host_run *run) {
  const char *where = run->quota.where, *separator = *where ? ": " : "";
  if (run->quota.reached == LIMIT_MEMORY) {
    host_fail(host, KLUA_MEMORY_LIMIT, "%s%sreached the memory limit of %zu KiB", where, separator,
              host->max_memory / 1024);
  } else {
    bool is_cpu = run->quota.reached == LIMIT_CPU_TIME;
    char seconds[FLOAT_TEXT_SIZE];
    float_format(is_cpu ? run->max_cpu_time : run->max_time, seconds);
    host_fail(host, KLUA_TIME_LIMIT, "%s%sreached the %s limit of %s s", where, separator,
              is_cpu ? "CPU time" : "time", seconds);
  }
  host_locate_error(host, where, strlen(where));
  return host->error.status;
}

/* A limit that was reached overrides `status`, and ends every task of the run. */
static klua_status lift_quota(klua_host *host, host_run *run, klua_status status) {
  lua_State *L = host->L;
  bool reached = (run->quota.reached || host->limits.budget.exceeded) && limits_reached(L);
  if (reached) {
    group_abort(L, run->tasks);
    while (group_take_failure(L, run->tasks))
      lua_pop(L, 1);
    status = run_fail_at_limit(host, run);
    host->filled_up |= status == KLUA_MEMORY_LIMIT;
  }
  host->plan.is_incomplete |= status != KLUA_OK && (status != KLUA_EXITED || run->exit_code);
  run->quota = UNLIMITED;
  /* Many jobs may run out of time together, and a collection for each would hold up the rest. */
  if (reached && (status == KLUA_MEMORY_LIMIT || run == &host->run)) {
    host_limit_memory(host, false);
    lua_gc(L, LUA_GCCOLLECT);
    host_limit_memory(host, true);
  }
  return status;
}

/* Outcomes */

/* Pops a task that has failed, and makes its error the host's. */
static klua_status fail_with_task(klua_host *host) {
  lua_State *L = host->L;
  lua_getiuservalue(L, -1, TASK_OUTCOME);
  lua_getiuservalue(L, -2, TASK_TRACEBACK);
  klua_status status = host_fail_with_value(host);
  if (lua_getiuservalue(L, -1, TASK_POSITION) == LUA_TSTRING)
    host_locate_error(host, lua_tostring(L, -1), lua_rawlen(L, -1));
  lua_pop(L, 2);
  return status;
}

/* Pops a task that has failed. Keeps the host's error as it is. */
static void warn_of_failure(klua_host *host) {
  host_error kept = host_swap_error(host, (host_error){0});
  fail_with_task(host);
  context_log(host->context, LOG_LEVEL_WARNING, "a task failed: %s", klua_error(host));
  host_clear_error(host);
  host->error = kept;
}

static void warn_of_unjoined_failures(klua_host *host, host_run *run) {
  for (task *t; !run->quota.reached && (t = group_take_failure(host->L, run->tasks));) {
    host->plan.is_incomplete = true;
    if (t->warned)
      lua_pop(host->L, 1);
    else
      warn_of_failure(host);
  }
}

void run_free_results(host_run *run) {
  buffer_free(&run->result);
  buffer_free(&run->results);
}

/* The task of a call has returned the JSON of each result. */
static void copy_results(lua_State *L, host_run *run, int count) {
  buffer_add_text(&run->result, count ? lua_tostring(L, -count) : "null");
  buffer_add_char(&run->results, '[');
  for (int i = -count; i < 0; i++) {
    buffer_add_text(&run->results, i > -count ? "," : "");
    buffer_add_text(&run->results, lua_tostring(L, i));
  }
  buffer_add_char(&run->results, ']');
  if (run->result.failed || run->results.failed)
    luaL_error(L, "not enough memory");
}

static int deliver_results(lua_State *L) {
  host_run *run = host_pop_data(L);
  lua_rawgeti(L, LUA_REGISTRYINDEX, run->anchor);
  lua_getiuservalue(L, 1, TASK_OUTCOME);
  lua_getfield(L, 2, "n");
  int count = (int)lua_tointeger(L, -1);
  luaL_checkstack(L, count + LUA_MINSTACK, "too many results");
  for (int i = 1; i <= count; i++)
    lua_rawgeti(L, 2, i);
  if (run->is_call)
    copy_results(L, run, count);
  return run->keeps_results ? count : 0;
}

static klua_status fail_with_exit(klua_host *host, const host_run *run) {
  return host_fail(host, KLUA_EXITED, "the script exited with status %d", run->exit_code);
}

static klua_status outcome(klua_host *host, host_run *run) {
  if (run->exited)
    return fail_with_exit(host, run);
  if (run->task->state == TASK_FAILED) {
    lua_rawgeti(host->L, LUA_REGISTRYINDEX, run->anchor);
    klua_status status = fail_with_task(host);
    if (run->tasks->interrupted && text_is(klua_error_field(host, "reason"), "Cancelled"))
      status = host->error.status = KLUA_INTERRUPTED;
    return status;
  }
  if (run->cut_short)
    return host_fail(host, KLUA_INTERRUPTED, "interrupted");
  if (!host->keep_tasks && group_take_failure(host->L, run->tasks))
    return fail_with_task(host);
  return host_protect(host, deliver_results, 0, run);
}

/* Ending */

static klua_status end_run(klua_host *host, host_run *run) {
  lua_State *L = host->L;
  int top = lua_gettop(L);
  klua_status status = run->quota.reached ? KLUA_FAILED : outcome(host, run);
  warn_of_unjoined_failures(host, run);
  status = lift_quota(host, run, status);
  /* Even with KLUA_OK: it may have caught Cancelled, or left tasks that have more to write. */
  host->plan.is_incomplete |= run->tasks->interrupted || !chain_is_alone(&run->tasks->live);
  luaL_unref(L, LUA_REGISTRYINDEX, run->anchor);
  run->task = NULL;
  run->abort_at = NEVER;
  run->tasks->interrupted = false;
  run->tasks->idle = true;
  if (status == KLUA_OK) {
    host_clear_error(host);
  } else {
    lua_settop(L, top);
    run_free_results(run);
  }
  return status;
}

/* Cancels once, so that cleanup may spawn tasks of its own. Returns whether all have ended. */
static bool wind_down(klua_host *host, host_run *run) {
  if (run->abort_at == NEVER || !group_has_work(run->tasks)) {
    run->abort_at = fmin(run->abort_at, loop_now() + TASK_GRACE_S);
    group_cancel(run->tasks);
  }
  /* Aborting runs __close handlers, which must not come between the halves of another's work. */
  const task *paused = host->context->paused;
  if (loop_now() >= run->abort_at && (!paused || paused->group == run->tasks))
    group_abort(host->L, run->tasks);
  return chain_is_alone(&run->tasks->live);
}

static bool has_ended(klua_host *host, host_run *run) {
  if (run->exited)
    return wind_down(host, run);
  if (run->task->state == TASK_RUNNING)
    return host->closing && wind_down(host, run);
  if (host->keep_tasks)
    return true;
  bool interrupted = run->tasks->interrupted;
  bool was_held_to_the_end = run->task->cancel_pending && run->task->held_until != NEVER;
  run->cut_short |= interrupted && (run->task->cancelled_at == NEVER || was_held_to_the_end);
  bool goes_on = run->task->state == TASK_DONE && !interrupted && run->abort_at == NEVER &&
                 group_has_work(run->tasks);
  return !goes_on && wind_down(host, run);
}

klua_status run_advance(klua_host *host, host_run *run) {
  lua_State *L = host->L;
  quota *outer = limits_apply(L, &run->quota);
  /* The clock comes last: the run may have ended in time, and another have used the rest. */
  bool ended = run->quota.reached || has_ended(host, run) || limits_reached(L);
  while (!ended && group_take_overdue_failure(L, run->tasks)) {
    warn_of_failure(host);
    ended = run->quota.reached;
  }
  klua_status status = ended ? end_run(host, run) : KLUA_PENDING;
  limits_apply(L, outer);
  return status;
}

double run_next_due(const host_run *run) {
  return fmin(run->quota.deadline, run->abort_at);
}

bool host_wind_down(klua_host *host) {
  host_run *run = &host->run;
  quota *outer = limits_apply(host->L, &run->quota);
  if (limits_reached(host->L))
    lift_quota(host, run, KLUA_OK);
  bool ended = wind_down(host, run);
  if (ended)
    warn_of_unjoined_failures(host, run);
  limits_apply(host->L, outer);
  return ended;
}

/* Kept tasks. They get the time limits anew for each step, unless the last one paused them. */

static bool is_paused(const klua_host *host) {
  return host->context->paused && host->context->paused->group == host->run.tasks;
}

void host_limit_kept_tasks(klua_host *host) {
  host_run *run = &host->run;
  run->exited = false;
  if (is_paused(host) && quota_is_timed(&run->quota))
    return;
  run_renew_quota(host, run);
  /* Time that jobs take in the same step is not theirs. */
  run->quota.wall_left = or_never(run->max_time);
}

klua_status host_advance_kept_tasks(klua_host *host) {
  host_run *run = &host->run;
  quota *outer = limits_apply(host->L, &run->quota);
  warn_of_unjoined_failures(host, run);
  run->tasks->interrupted = false;
  if ((run->quota.reached || !is_paused(host)) && lift_quota(host, run, KLUA_OK) != KLUA_OK)
    context_log(host->context, LOG_LEVEL_WARNING, "a task failed: %s", klua_error(host));
  limits_apply(host->L, outer);
  return run->exited ? fail_with_exit(host, run) : KLUA_OK;
}

/* Starting */

host_run *host_current_run(const klua_host *host) {
  quota *q = host->limits.quota;
  return CONTAINER_OF(q == &host->limits.own ? host->context->tasks.quota : q, host_run, quota);
}

int host_spawn(lua_State *L) {
  host_run *run = host_current_run(host_of(L));
  /* Taken first: nothing may fail once the task exists. */
  lua_pushboolean(L, false);
  run->anchor = luaL_ref(L, LUA_REGISTRYINDEX);
  run->task = run->tasks->foreground = task_spawn(L, lua_gettop(L) - 1);
  run->tasks->idle = false;
  group_add(run->tasks, run->task);
  task_acknowledge(L, run->task);
  lua_rawseti(L, LUA_REGISTRYINDEX, run->anchor);
  return 0;
}

klua_status run_start(klua_host *host, host_run *run, lua_CFunction prepare, int count,
                      const void *data) {
  /* An interrupt that has come is for what is in progress already. */
  scheduler_take_interrupt(host->context);
  /* The arguments may be the last run's result or error, so those go only afterwards. */
  host_run last = *run;
  *run = (host_run){.tasks = last.tasks, .anchor = LUA_NOREF, .abort_at = NEVER};
  run_renew_quota(host, run);
  host_limit_memory(host, true);
  quota *outer = limits_apply(host->L, &run->quota);
  klua_status status = host_renew_plan(host, run != &host->run);
  if (status == KLUA_OK)
    status = host_protect(host, prepare, count, data);
  else
    lua_pop(host->L, count);
  run_free_results(&last);
  if (status == KLUA_OK) {
    host_clear_error(host);
    status = KLUA_PENDING;
  } else {
    /* A syntax error has its position only in its text. */
    host_locate_error(host, klua_error(host), failure_position_length(klua_error(host)));
    luaL_unref(host->L, LUA_REGISTRYINDEX, run->anchor);
    status = lift_quota(host, run, status);
    host_limit_memory(host, !host_is_idle(host));
  }
  limits_apply(host->L, outer);
  return status;
}

/* os.exit */

static int exit_script(lua_State *L) {
  host_run *run = host_current_run(host_of(L));
  int code = lua_isboolean(L, 1) ? !lua_toboolean(L, 1) : (int)luaL_optinteger(L, 1, 0);
  if (!run->exited)
    run->exit_code = code;
  run->exited = true;
  group_cancel(run->tasks);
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
