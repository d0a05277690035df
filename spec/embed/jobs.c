/* Jobs, deferred replies, the step budget, and what a call reports. None needs a cluster. */
#include "check.h"

#include <lua.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>

#define CHECK_JOB(job, wanted) check_job(job, wanted, __FILE__, __LINE__)

static void check_job(klua_job *job, klua_status wanted, const char *file, int line) {
  klua_status status = klua_job_wait(job);
  check(status == wanted, *klua_job_error(job) ? klua_job_error(job) : klua_status_text(status),
        file, line);
}

static klua_status step(klua_host *host) {
  poll(&(struct pollfd){.fd = klua_fd(host), .events = POLLIN}, 1, klua_timeout_ms(host));
  return klua_step(host);
}

/* `later(...)` leaves its reply here. */
typedef struct desk {
  klua_pending *replies[8];
  int count, cancellations;
} desk;

static void count_cancellation(void *user, klua_pending *pending) {
  CHECK(klua_pending_cancelled(pending));
  ((desk *)user)->cancellations++;
}

static void later(void *user, const char *arguments, klua_reply *reply) {
  (void)arguments;
  desk *d = user;
  klua_reply_on_cancel(reply, count_cancellation, d);
  d->replies[d->count++] = klua_reply_defer(reply);
  klua_reply_string(reply, "ignored");
}

static void at_once(void *user, const char *arguments, klua_reply *reply) {
  (void)user;
  klua_resolve_json(klua_reply_defer(reply), arguments);
}

static void resolve_when_cancelled(void *user, klua_pending *pending) {
  ++*(int *)user;
  klua_resolve_json(pending, NULL);
}

static void never(void *user, const char *arguments, klua_reply *reply) {
  (void)arguments;
  klua_reply_defer(reply);
  klua_reply_on_cancel(reply, resolve_when_cancelled, user);
}

static void deferred(void) {
  desk d = {0};
  klua_host *host = klua_new_sandbox();
  klua_register(host, "later", later, &d);
  klua_register(host, "at_once", at_once, NULL);
  klua_status status = klua_start_string(
      host,
      "local got, failed = klua.map({ 1, 2, 3, 4 }, later, { on_error = 'collect' }) "
      "assert(got[1].a == 1 and got[2] == 'two' and failed[3].reason == 'Mine' and failed[4]) "
      "assert(at_once(5)[1] == 5)",
      NULL);
  while (d.count < 4)
    CHECK(step(host) == KLUA_PENDING);
  CHECK(klua_timeout_ms(host) == -1 && !klua_pending_cancelled(d.replies[0]));
  klua_resolve_json(d.replies[3], "{");
  klua_resolve_error(d.replies[2], "Mine", "on request");
  klua_resolve_string(d.replies[1], "two");
  klua_resolve_json(d.replies[0], "{\"a\":1}");
  while (status == KLUA_PENDING)
    status = step(host);
  CHECK_OK(host, status);
  CHECK(d.cancellations == 0);
  klua_free(host);
}

static void cancelled_replies(void) {
  int notices = 0;
  klua_host *host = klua_new_sandbox();
  klua_register(host, "never", never, &notices);
  CHECK_RUN(host, "local t = klua.spawn(never) klua.sleep(0) t:cancel()", KLUA_OK);
  CHECK(notices == 1);
  klua_start_string(host, "table.sort({ 1, 2 }, never)", NULL);
  CHECK(klua_step(host) == KLUA_FAILED && notices == 2);
  CHECK_HAS(klua_error(host), "without blocking the host");
  klua_set_max_time(host, 0.2);
  CHECK_RUN(host, "never()", KLUA_TIME_LIMIT);
  CHECK(notices == 3);
  klua_set_max_time(host, 0);
  klua_start_string(host, "never()", NULL);
  CHECK(klua_step(host) == KLUA_PENDING && notices == 3);
  klua_free(host);
  CHECK(notices == 4);
}

static const char functions[] =
    "function twice(n) klua.sleep(0) return n * 2 end\n"
    "function fail() klua.spawn(klua.sleep, 3600) error 'boom' end\n"
    "function child_fails() klua.spawn(error, 'child', 0) end\n"
    "function nap() klua.spawn(klua.sleep, 3600) klua.sleep(3600) end\n"
    "function leave_child() klua.spawn(later) return 1 end\n"
    "function spin() while true do pcall(function() while true do end end) end end\n"
    "function hoard() local all while true do all = { all } end end\n"
    "function quit() os.exit(3) end\n"
    "function stuck() local me me = klua.spawn(function() klua.spawn(me.join, me):join() end) end";

static klua_host *with_functions(klua_host *host, desk *d) {
  klua_register(host, "later", later, d);
  CHECK_RUN(host, functions, KLUA_OK);
  return host;
}

/* Runs one job to its end, and frees it. */
static void check_outcome(klua_host *host, const char *function, klua_status status,
                          const char *error) {
  klua_job *job = klua_submit(host, function, NULL);
  CHECK_JOB(job, status);
  CHECK_HAS(klua_job_error(job), error);
  CHECK(!klua_job_result(job) && !klua_job_results(job));
  klua_job_free(job);
}

static void outcomes(void) {
  desk d = {0};
  klua_host *host = with_functions(klua_new(), &d);
  klua_job *bystander = klua_submit(host, "later", NULL);
  klua_job *failing = klua_submit(host, "fail", NULL), *working = klua_submit(host, "twice", "[4]");
  CHECK(klua_job_status(working) == KLUA_PENDING && !klua_job_result(working));
  CHECK_JOB(failing, KLUA_FAILED);
  CHECK_JOB(working, KLUA_OK);
  CHECK_TEXT(klua_job_error_field(failing, "where"), "case:2");
  CHECK_TEXT(klua_job_error(working), "");

  check_outcome(host, "absent", KLUA_FAILED, "no function 'absent'");
  check_outcome(host, "child_fails", KLUA_FAILED, "child");
  check_outcome(host, "quit", KLUA_EXITED, "status 3");
  klua_set_max_time(host, 0.05);
  check_outcome(host, "nap", KLUA_TIME_LIMIT, "reached the time limit of 0.05 s");
  check_outcome(host, "spin", KLUA_TIME_LIMIT, "reached the time limit");
  klua_set_max_time(host, 0);
  klua_set_max_cpu_time(host, 0.02);
  check_outcome(host, "spin", KLUA_TIME_LIMIT, "case:6: reached the CPU time limit of 0.02 s");
  CHECK_RUN(host, "klua.sleep(0.05)", KLUA_OK);
  klua_set_max_cpu_time(host, 0);
  klua_set_max_memory(host, 2 << 20);
  check_outcome(host, "hoard", KLUA_MEMORY_LIMIT, "memory limit");
  CHECK_TEXT(klua_error(host), "");
  CHECK_RUN(host, "klua.spawn(nap) klua.sleep(0) hoard()", KLUA_MEMORY_LIMIT);

  CHECK(klua_step(host) == KLUA_PENDING && d.cancellations == 0);
  klua_resolve_string(d.replies[0], "still here");
  CHECK_OK(host, klua_wait(host));
  CHECK_TEXT(klua_job_result(bystander), "\"still here\"");
  check_outcome(host, "stuck", KLUA_FAILED, "deadlock");
  klua_free(host);
  CHECK_TEXT(klua_job_result(working), "8");
  CHECK_TEXT(klua_job_error(failing), "case:2: boom");
  klua_job_free(bystander);
  klua_job_free(failing);
  klua_job_free(working);
}

static void foreign_resume(void) {
  desk d = {0};
  klua_host *host = with_functions(klua_new_sandbox(), &d);
  CHECK_RUN(host,
            "function wait() thread = coroutine.running() later() end "
            "function meddle(value) coroutine.resume(thread, value or kube) end",
            KLUA_OK);
  for (int i = 0; i < 2; i++) {
    klua_job *waiting = klua_submit(host, "wait", NULL);
    CHECK_OK(host, klua_call(host, "meddle", i ? "[42]" : "[]"));
    CHECK_JOB(waiting, KLUA_FAILED);
    CHECK_HAS(klua_job_error(waiting), "resumed or closed by the script");
    klua_job_free(waiting);
    klua_resolve_json(d.replies[i], "1");
  }
  CHECK(d.cancellations == 2);
  klua_free(host);
}

static void wording_errors(void) {
  klua_host *host = klua_new_sandbox();
  CHECK_RUN(host,
            "local function raise(fn, value) error(setmetatable({}, { __tostring = function()"
            "  return tostring(select(2, pcall(fn, value))) end })) end "
            "function spawns() raise(klua.spawn, print) end "
            "function waits() raise(klua.sleep, 0.01) end",
            KLUA_OK);
  check_outcome(host, "spawns", KLUA_FAILED, "cannot spawn a task inside");
  check_outcome(host, "waits", KLUA_FAILED, "cannot wait inside");
  CHECK_RUN(host, "klua.spawn(klua.sleep, 0):join()", KLUA_OK);
  klua_free(host);
}

/* Jobs that share a journal take turns in it. */
static void turns(void) {
  klua_host *host = klua_new();
  lua_getfield(klua_state(host), LUA_REGISTRYINDEX, "klua.require");
  lua_setglobal(klua_state(host), "private");
  CHECK_RUN(host,
            "local turns = private('klua.native.task').turns() "
            "function hold(seconds) local _ <close> = turns:take() klua.sleep(seconds) end",
            KLUA_OK);
  klua_set_max_time(host, 0.1);
  klua_job *holder = klua_submit(host, "hold", "[3600]");
  klua_set_max_time(host, 0);
  klua_job *next = klua_submit(host, "hold", "[0]");
  CHECK_JOB(holder, KLUA_TIME_LIMIT);
  CHECK_JOB(next, KLUA_OK);
  klua_job_free(holder);
  klua_job_free(next);
  klua_free(host);
}

static void cancelling(void) {
  desk d = {0};
  klua_host *host = with_functions(klua_new_sandbox(), &d);
  klua_job *unstarted = klua_submit(host, "later", NULL);
  klua_job_cancel(unstarted);
  klua_job *parent = klua_submit(host, "leave_child", NULL), *nap = klua_submit(host, "nap", NULL);
  klua_job *dropped = klua_submit(host, "later", NULL);
  while (d.count < 2)
    step(host);
  CHECK(klua_next_ended_job(host) == unstarted && !klua_next_ended_job(host));
  CHECK(klua_job_status(unstarted) == KLUA_INTERRUPTED);

  klua_job_free(dropped);
  klua_job_cancel(parent);
  CHECK_JOB(parent, KLUA_INTERRUPTED);
  CHECK(d.cancellations == 2 && klua_job_status(nap) == KLUA_PENDING);
  CHECK(klua_next_ended_job(host) == parent && !klua_next_ended_job(host));

  klua_interrupt(host);
  klua_job *next = klua_submit(host, "twice", "[1]");
  CHECK_JOB(nap, KLUA_INTERRUPTED);
  CHECK_JOB(next, KLUA_OK);
  klua_job *last = klua_submit(host, "nap", NULL);
  klua_step(host);
  klua_free(host);
  CHECK(klua_job_status(last) == KLUA_INTERRUPTED);
  for (klua_job **job = (klua_job *[]){unstarted, parent, nap, next, last, NULL}; *job; job++)
    klua_job_free(*job);
  for (int i = 0; i < d.count; i++)
    klua_resolve_json(d.replies[i], "1");
}

static void whoami(void *host, const char *arguments, klua_reply *reply) {
  (void)arguments;
  CHECK(!klua_submit(host, "whoami", NULL));
  klua_job *job = klua_current_job(host);
  klua_reply_string(reply, job ? klua_job_user(job) : "the host");
}

static void kept_tasks(void) {
  desk d = {0};
  klua_host *host = with_functions(klua_new_sandbox(), &d);
  klua_register(host, "whoami", whoami, host);
  klua_set_flag(host, KLUA_KEEP_TASKS, true);
  CHECK_RUN(host,
            "function keep() kept = klua.spawn(function()"
            "  later() later() return whoami() end) return klua.spawn(whoami):join() end",
            KLUA_OK);
  klua_job *keeper = klua_submit(host, "keep", NULL);
  klua_job_set_user(keeper, "the keeper");
  CHECK_JOB(keeper, KLUA_OK);
  CHECK_TEXT(klua_job_result(keeper), "\"the keeper\"");
  klua_job_free(keeper);

  /* The kept task runs in the same step as a job that uses up all of its time, and after it. */
  klua_set_max_time(host, 0.2);
  klua_resolve_json(d.replies[0], "1");
  check_outcome(host, "spin", KLUA_TIME_LIMIT, "time limit");
  klua_set_max_time(host, 0);
  CHECK(d.count == 2 && d.cancellations == 0);
  klua_resolve_json(d.replies[1], "1");
  CHECK_RUN(host, "assert(kept:join() == 'the host')", KLUA_OK);
  klua_free(host);
}

static void is_told_to_stop(void *user, const char *arguments, klua_reply *reply) {
  (void)arguments;
  klua_reply_json(reply, *(bool *)user ? "true" : "false");
}

static void step_budget(void) {
  desk d = {0};
  bool stop = false;
  klua_host *host = with_functions(klua_new_sandbox(), &d);
  klua_register(host, "stop", is_told_to_stop, &stop);
  CHECK_RUN(host,
            "function compute() halfway = true while not stop() do end halfway = false end "
            "function look() return halfway end "
            "function sum() local n = 0 for i = 1, 1e5 do n = n + select('#', table.unpack {i, i})"
            "  + #('ab'):gsub('.', function(c) return c .. c end) end return n end",
            KLUA_OK);
  CHECK(klua_set_step_budget(host, -1) == KLUA_MISUSE);
  klua_set_step_budget(host, 1e-4);
  klua_job *computing = klua_submit(host, "compute", NULL), *look = klua_submit(host, "look", NULL);
  klua_set_max_time(host, 0.02);
  klua_job *late = klua_submit(host, "nap", NULL);
  klua_set_max_time(host, 0);
  while (klua_job_status(late) == KLUA_PENDING)
    CHECK(klua_step(host) == KLUA_PENDING && klua_timeout_ms(host) == 0);
  CHECK(klua_job_status(late) == KLUA_TIME_LIMIT && klua_job_status(look) == KLUA_PENDING);
  stop = true;
  while (klua_step(host) == KLUA_PENDING)
    continue;
  CHECK_JOB(computing, KLUA_OK);
  CHECK_TEXT(klua_job_result(look), "false");

  int steps = 1;
  for (klua_start_call(host, "sum", NULL); klua_step(host) == KLUA_PENDING;)
    steps++;
  CHECK(steps > 1);
  CHECK_TEXT(klua_result(host), "600000");

  stop = false;
  klua_start_call(host, "compute", NULL);
  CHECK(klua_step(host) == KLUA_PENDING);
  klua_interrupt(host);
  while (klua_step(host) == KLUA_PENDING)
    continue;
  CHECK_TEXT(klua_error_field(host, "reason"), "Cancelled");

  /* Pausing a kept task does not renew its limit. */
  transcript log = {""};
  klua_set_log(host, record_log, &log);
  klua_set_flag(host, KLUA_KEEP_TASKS, true);
  CHECK_RUN(host, "klua.spawn(spin)", KLUA_OK);
  klua_set_max_cpu_time(host, 0.02);
  while (!*log.text)
    CHECK_OK(host, klua_step(host));
  CHECK_HAS(log.text, "CPU time limit");

  klua_set_max_cpu_time(host, 0);
  klua_job_free(klua_submit(host, "compute", NULL));
  klua_job *paused = klua_submit(host, "compute", NULL);
  klua_step(host);
  klua_step(host);
  klua_free(host);
  CHECK_JOB(paused, KLUA_INTERRUPTED);
  for (klua_job **job = (klua_job *[]){computing, look, late, paused, NULL}; *job; job++)
    klua_job_free(*job);
}

/* The budget is so small that there is a pause wherever there can be one. */
static void paused_coroutines(void) {
  static const char script[] =
      "local function count(n) for i = 1, n do for _ = 1, 999 do end coroutine.yield(i, -i) end "
      "end "
      "local function relay(n) for a, b in coroutine.wrap(function() count(n) end) do"
      "  assert(coroutine.yield(a, b) == 'more') end return 'done' end "
      "function main() local co, sum = coroutine.create(relay), 0"
      "  local _, a, b = coroutine.resume(co, 500)"
      "  while b do sum = sum + a - b _, a, b = assert(coroutine.resume(co, 'more')) end"
      "  table.sort({ 1, 2 }, function() assert(coroutine.wrap(count)(9) == 1) end)"
      "  return sum, a end "
      "function spin() coroutine.wrap(function() while true do end end)() end";
  klua_host *host = klua_new_sandbox();
  CHECK_RUN(host, script, KLUA_OK);
  klua_set_step_budget(host, 1e-9);
  int steps = 1;
  for (klua_start_call(host, "main", NULL); klua_step(host) == KLUA_PENDING;)
    steps++;
  CHECK(steps > 400);
  CHECK_TEXT(klua_results(host), "[250500,\"done\"]");

  klua_job *job = klua_submit(host, "spin", NULL);
  CHECK(klua_step(host) == KLUA_PENDING && klua_step(host) == KLUA_PENDING);
  klua_job_cancel(job);
  while (klua_step(host) == KLUA_PENDING)
    continue;
  CHECK_JOB(job, KLUA_INTERRUPTED);
  klua_job_free(job);
  klua_free(host);
}

static void results(void) {
  klua_host *host = klua_new();
  CHECK_RUN(host,
            "function why() return nil, 'why' end function none() end "
            "function odd() return 1, print, { 2 }, nil end",
            KLUA_OK);
  CHECK(!klua_results(host));
  CHECK_OK(host, klua_call(host, "why", NULL));
  CHECK_TEXT(klua_result(host), "null");
  CHECK_TEXT(klua_results(host), "[null,\"why\"]");
  CHECK_OK(host, klua_call(host, "none", klua_results(host)));
  CHECK_TEXT(klua_results(host), "[]");
  klua_job *job = klua_submit(host, "odd", NULL);
  CHECK_JOB(job, KLUA_OK);
  CHECK_TEXT(klua_job_results(job), "[1,null,[2],null]");
  klua_job_free(job);
  klua_free(host);
}

static void positions(void) {
  static const char *const on_line_two[] = {
      "\nx = = 1",
      "\nlocal n = {} + 1",
      "\nerror 'boom'",
      "\nerror { size = 3 }",
      "\nerror('10.0.0.1:443: refused', 0)",
      "\nstring.rep()",
      "local function f() error('yours', 2) end\nf()",
      "local t = klua.spawn(function()\nerror 'inner' end)\nt:join()",
      "klua.map({ 1 }, function()\nerror 'item'\nend)",
      "klua.spawn(function()\nerror 'unjoined'\nend)",
  };
  klua_host *host = klua_new();
  for (size_t i = 0; i < sizeof on_line_two / sizeof *on_line_two; i++) {
    CHECK_RUN(host, on_line_two[i], KLUA_FAILED);
    const char *where = klua_error_field(host, "where");
    check(where && strcmp(where, "case:2") == 0, on_line_two[i], __FILE__, __LINE__);
  }
  klua_set_max_cpu_time(host, 0.01);
  CHECK_RUN(host, "\nwhile true do end", KLUA_TIME_LIMIT);
  CHECK_TEXT(klua_error_field(host, "where"), "case:2");
  klua_free(host);
}

static void dotted_names(void) {
  klua_host *host = klua_new_sandbox();
  CHECK_OK(host, klua_register(host, "app.lookup", at_once, NULL));
  CHECK_OK(host, klua_register(host, "app.db.find", at_once, NULL));
  CHECK_RUN(host, "assert(app.lookup(1)[1] + app.db.find(2)[1] == 3)", KLUA_OK);
  for (const char **name = (const char *[]){"", ".a", "a.", "a..b", "app.lookup.x", NULL}; *name;
       name++)
    CHECK(klua_register(host, *name, at_once, NULL) == KLUA_MISUSE);
  CHECK_OK(host, klua_call(host, "app.lookup", "[7]"));
  CHECK_TEXT(klua_result(host), "[7]");
  klua_free(host);
}

/* The crowd. Job number n does what n % FATES says. */

enum { CROWD = 1000, WORKERS = 4 };
enum { ANSWERED, REFUSED, CANCELLED, DROPPED, RACES_FREE, OUTLIVES_HOST, FATES };

typedef struct request {
  int number;
  klua_job *job;
  klua_pending *pending;
  int *notices; /* freed by the worker once it has resolved */
} request;

static request requests[CROWD];
static int parked;
static atomic_int notices_in_all;
static pthread_barrier_t phase;

static void note_cancellation(void *user, klua_pending *pending) {
  (void)pending;
  ++*(int *)user;
}

static void park(void *host, const char *arguments, klua_reply *reply) {
  (void)arguments;
  request *r = klua_job_user(klua_current_job(host));
  r->notices = calloc(1, sizeof *r->notices);
  r->pending = klua_reply_defer(reply);
  klua_reply_on_cancel(reply, note_cancellation, r->notices);
  parked++;
}

static void resolve_share(const request *first, int from_fate, int to_fate) {
  for (int i = first->number; i < CROWD; i += WORKERS) {
    const request *r = &requests[i];
    if (i % FATES < from_fate || i % FATES > to_fate)
      continue;
    char json[16];
    snprintf(json, sizeof json, "%d", i);
    bool was_cancelled = klua_pending_cancelled(r->pending);
    if (i % FATES == REFUSED)
      klua_resolve_error(r->pending, "Refused", json);
    else
      klua_resolve_json(r->pending, json);
    CHECK(*r->notices <= 1 && *r->notices >= was_cancelled);
    CHECK(i % FATES != OUTLIVES_HOST || was_cancelled);
    notices_in_all += *r->notices;
    free(r->notices);
  }
}

static void *work(void *first) {
  resolve_share(first, ANSWERED, DROPPED);
  pthread_barrier_wait(&phase);
  resolve_share(first, RACES_FREE, RACES_FREE);
  pthread_barrier_wait(&phase);
  resolve_share(first, OUTLIVES_HOST, OUTLIVES_HOST);
  return NULL;
}

static void check_fate(const request *r) {
  char number[16];
  snprintf(number, sizeof number, "%d", r->number);
  int fate = r->number % FATES;
  if (fate == REFUSED) {
    CHECK_TEXT(klua_job_error_field(r->job, "reason"), "Refused");
    CHECK_TEXT(klua_job_error_field(r->job, "message"), number);
  } else if (fate == ANSWERED || klua_job_status(r->job) == KLUA_OK) {
    CHECK(fate != OUTLIVES_HOST);
    CHECK_TEXT(klua_job_result(r->job), number);
  } else {
    CHECK_JOB(r->job, KLUA_INTERRUPTED);
  }
}

static void crowd(void) {
  klua_host *host = klua_new_sandbox();
  klua_register(host, "park", park, host);
  klua_set_step_budget(host, 0.001);
  CHECK_RUN(host, "function serve() return klua.spawn(park):join() end", KLUA_OK);
  for (int i = 0; i < CROWD; i++) {
    requests[i] = (request){.number = i, .job = klua_submit(host, "serve", NULL)};
    klua_job_set_user(requests[i].job, &requests[i]);
  }
  while (parked < CROWD)
    CHECK(step(host) == KLUA_PENDING);

  pthread_t workers[WORKERS];
  pthread_barrier_init(&phase, NULL, WORKERS + 1);
  for (int i = 0; i < WORKERS; i++)
    CHECK(pthread_create(&workers[i], NULL, work, &requests[i]) == 0);
  int awaited = 0;
  for (int i = CROWD - 1; i >= 0; i--) {
    awaited += i % FATES <= CANCELLED;
    if (i % FATES == CANCELLED)
      klua_job_cancel(requests[i].job);
    if (i % FATES == DROPPED) {
      klua_job_free(requests[i].job);
      klua_step(host);
    }
  }
  while (awaited) {
    if (klua_next_ended_job(host))
      awaited--;
    else
      step(host);
  }
  pthread_barrier_wait(&phase);
  klua_free(host);
  pthread_barrier_wait(&phase);
  for (int i = 0; i < WORKERS; i++)
    pthread_join(workers[i], NULL);

  CHECK(notices_in_all >= CROWD / FATES);
  for (int i = 0; i < CROWD; i++) {
    if (i % FATES != DROPPED) {
      check_fate(&requests[i]);
      klua_job_free(requests[i].job);
    }
  }
  memset(requests, 0, sizeof requests); /* or LeakSanitizer would count them as reachable */
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      {"deferred", deferred},
      {"cancelled_replies", cancelled_replies},
      {"outcomes", outcomes},
      {"foreign_resume", foreign_resume},
      {"wording_errors", wording_errors},
      {"turns", turns},
      {"cancelling", cancelling},
      {"kept_tasks", kept_tasks},
      {"step_budget", step_budget},
      {"paused_coroutines", paused_coroutines},
      {"results", results},
      {"positions", positions},
      {"dotted_names", dotted_names},
      {"crowd", crowd},
      {0},
  };
  return run_case(cases, argv[argc - 1]);
}
