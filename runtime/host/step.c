/* Turns of the host's loop: the tasks run, and then each run and job is looked at. */
#include "host/host.h"

#include <limits.h>

static double next_due(const klua_host *host) {
  if (scheduler_has_ready(host->context) || !chain_is_alone(&host->due_jobs))
    return 0;
  return fmin(loop_next_due(host->context->loop), run_next_due(&host->run));
}

static void run_loop(klua_host *host, double until) {
  host_limit_memory(host, true);
  loop_run(host->context->loop, until);
  /* Nothing tells which job a reply was for. If it did not fit, its request fails. */
  if (host_has_jobs(host))
    host->limits.budget.exceeded = false;
}

static klua_status run_tasks(klua_host *host, double seconds) {
  context *c = host->context;
  bool has_run = host->run.task;
  if (!has_run)
    host_limit_kept_tasks(host);
  c->pause_at = seconds > 0 ? loop_now() + seconds : NEVER;
  scheduler_run_ready(host->L, c);
  c->pause_at = NEVER;

  host_advance_jobs(host);
  klua_status status = has_run ? run_advance(host, &host->run) : host_advance_kept_tasks(host);
  if (host_is_idle(host))
    host_limit_memory(host, false);
  else
    scheduler_break_deadlock(c);
  return !has_run && status == KLUA_OK && host_has_jobs(host) ? KLUA_PENDING : status;
}

static klua_status turn(klua_host *host, bool waits) {
  if (host->busy)
    return host_fail(host, KLUA_MISUSE, "a callback cannot step its own host");
  if (!lua_checkstack(host->L, LUA_MINSTACK))
    return host_fail(host, KLUA_NO_MEMORY, "not enough memory");
  host->busy = true;
  host->thread = pthread_self();
  host->context->never_block = !waits && !host->step_may_block;
  run_loop(host, waits ? next_due(host) : 0);
  klua_status status = run_tasks(host, waits ? 0 : host->step_budget);
  host->thread = 0;
  host->busy = false;
  return status;
}

klua_status klua_step(klua_host *host) {
  return turn(host, false);
}

klua_status host_wait_once(klua_host *host) {
  return turn(host, true);
}

klua_status klua_wait(klua_host *host) {
  if (host_is_idle(host))
    return host_fail(host, KLUA_MISUSE, "no run has been started");
  klua_status status = KLUA_PENDING;
  while (status == KLUA_PENDING)
    status = host_wait_once(host);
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

klua_status host_start(klua_host *host, lua_CFunction prepare, int count, const void *data) {
  if (host->run.task || host->busy) {
    lua_pop(host->L, count);
    return host_fail(host, KLUA_MISUSE, "the host is already running a script");
  }
  return run_start(host, &host->run, prepare, count, data);
}

void host_drain(klua_host *host) {
  host->busy = host->closing = true;
  host->context->never_block = false;
  host_limit_kept_tasks(host);
  host->run.quota.wall_left = NEVER; /* the waits of their cleanup count too */
  host_cancel_jobs(host);
  while (!host_wind_down(host) || host_has_jobs(host)) {
    run_loop(host, next_due(host));
    scheduler_run_ready(host->L, host->context);
    host_advance_jobs(host);
  }
  host_limit_memory(host, false);
}
