/* The inside of a klua_host. */
#pragma once

#include "klua.h"

#include "data/buffer.h"
#include "kube/options.h"
#include "task/failure.h"
#include "task/limits.h"
#include "task/spares.h"
#include "task/task.h"

#include <lauxlib.h>
#include <pthread.h>

enum { OPTION_COUNT = KLUA_CLIENT_KEY_DATA + 1 };

typedef enum error_field {
  ERROR_REASON,
  ERROR_MESSAGE,
  ERROR_WHERE,
  ERROR_VERB,
  ERROR_OBJECT,
  ERROR_CONTEXT,
  ERROR_CAUSES,
  ERROR_TRACEBACK,
  ERROR_FIELD_COUNT,
} error_field;

typedef struct host_error {
  klua_status status;
  int code;
  buffer text, fields[ERROR_FIELD_COUNT];
} host_error;

/* A task, the tasks that it spawns, and how they end. The host has one, and so has each job. */
typedef struct host_run {
  task *task; /* NULL unless it is in progress */
  int anchor;
  task_group *tasks;
  quota quota;
  double max_time, max_cpu_time; /* the host's when it started */
  bool is_call, keeps_results;
  bool cut_short; /* an interrupt came after the script's own code had ended */
  bool exited;
  int exit_code;
  double abort_at; /* NEVER until the remaining tasks have been cancelled */
  buffer result, results;
} host_run;

typedef struct host_plan {
  bool is_on, exists, is_incomplete;
  buffer json;
} host_plan;

struct klua_host {
  lua_State *L;
  context *context;
  spares spares;
  limits limits;

  char *options[OPTION_COUNT];
  kube_options defaults;
  double max_time, max_cpu_time, step_budget;
  size_t max_memory;
  bool sandboxed, dry_run, keep_tasks, step_may_block, log_to_stderr;

  kube_policy policy;
  buffer namespaces; /* each followed by a space */
  klua_review *review;
  void *review_user;
  host_plan plan;
  kube_token_source token_source;
  klua_guard *guard;
  klua_output *output;
  klua_log *log;
  void *guard_user, *output_user, *log_user;
  FILE *capture; /* feeds `output` */
  luaL_Stream *lua_stdout;
  buffer lua_warning; /* the pieces of a warn() so far */

  lua_CFunction stock_execute, stock_popen; /* see shell.c */
  bool warned_of_shell;

  host_run run; /* between runs, its group holds the kept tasks */
  /* Jobs in flight are the context's other groups. These have something new; those have ended. */
  chain due_jobs, ended_jobs;
  struct mailbox *mailbox;  /* see pending.c; NULL until a reply is deferred */
  _Atomic pthread_t thread; /* the one that is stepping the host, or 0 */
  bool busy;                /* Lua code is running, so this is a callback */
  bool closing;             /* klua_free has started */
  bool filled_up;           /* a run has reached the memory limit */
  buffer script_folder;
  host_error error;
};

/* Works on every thread of the state. */
static inline klua_host *host_of(lua_State *L) {
  return *(klua_host **)lua_getextraspace(L);
}

/* host.c */

/* Calls `function` in protected mode, with the `count` values on top and then `data` as a light
 * userdata. A failure becomes the host's error, and leaves nothing on the stack. */
klua_status host_protect(klua_host *host, lua_CFunction function, int count, const void *data);
/* Pops that light userdata. */
void *host_pop_data(lua_State *L);
/* Pushes a member of one of the library's private modules. */
void host_push_private(lua_State *L, const char *module, const char *name);
/* Pops a value into a global, whatever metatable a script has given to the globals. */
void host_set_global(lua_State *L, const char *name);
/* Replaces the value on top with its JSON text. */
void host_encode(lua_State *L);
/* Replaces the JSON text on top with its value. `what` names it in an error. */
void host_decode(lua_State *L, const char *what);
void host_turn_null_to_nil(lua_State *L);
/* Makes `kube` a client that will read the present defaults. */
int host_renew_client(lua_State *L);

/* error.c */

const char *error_text(const host_error *error);
const char *error_field_text(const host_error *error, const char *name);
void error_free(host_error *error);
void host_clear_error(klua_host *host);
/* Takes the error out of the host, and puts `replacement` there. */
host_error host_swap_error(klua_host *host, host_error replacement);
/* Gives the error this `where`, unless it has one. */
void host_locate_error(klua_host *host, const char *where, size_t size);
/* Both return the status. */
klua_status host_fail(klua_host *host, klua_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Pops an error value and a traceback or nil. */
klua_status host_fail_with_value(klua_host *host);

/* run.c */

/* `prepare` gets what host_protect passes, and returns host_spawn's result. These two return
 * KLUA_PENDING, or how the run has ended. */
klua_status run_start(klua_host *host, host_run *run, lua_CFunction prepare, int count,
                      const void *data);
/* Call it after the run's tasks have had a turn, or its time has come. */
klua_status run_advance(klua_host *host, host_run *run);
/* When run_advance is due, if no task runs before. */
double run_next_due(const host_run *run);
void run_free_results(host_run *run);
/* The run whose code is running or being prepared; with none, the host's. */
host_run *host_current_run(const klua_host *host);
/* Makes the function and arguments that fill the stack the run's task. */
int host_spawn(lua_State *L);
/* Puts the memory limit in force, or lifts it. */
void host_limit_memory(klua_host *host, bool limited);
/* Gives `run` the host's present time limits; words the one that it has reached. */
void run_renew_quota(const klua_host *host, host_run *run);
klua_status run_fail_at_limit(klua_host *host, const host_run *run);
/* With no run in progress, these go before and after each turn of the tasks. */
void host_limit_kept_tasks(klua_host *host);
klua_status host_advance_kept_tasks(klua_host *host);
/* For klua_free: cancels the run and the kept tasks. Returns whether they have all ended. */
bool host_wind_down(klua_host *host);

/* step.c */

/* Starts the host's own run. */
klua_status host_start(klua_host *host, lua_CFunction prepare, int count, const void *data);
/* Waits for the run if it has started. */
static inline klua_status host_complete(klua_host *host, klua_status started) {
  return started == KLUA_PENDING ? klua_wait(host) : started;
}
/* Waits for something to do, and does it. Returns what klua_step does. */
klua_status host_wait_once(klua_host *host);
/* Ends the run, the jobs and every task, with time to clean up. */
void host_drain(klua_host *host);

/* job.c */

static inline bool host_has_jobs(const klua_host *host) {
  return !chain_is_alone(&host->context->other_groups);
}
/* Whether neither a run nor a job is in progress. */
static inline bool host_is_idle(const klua_host *host) {
  return !host->run.task && !host_has_jobs(host);
}
void host_advance_jobs(klua_host *host);
void host_cancel_jobs(klua_host *host);
/* Lets the jobs that have ended outlive the host. */
void host_disown_jobs(klua_host *host);

/* call.c: a `prepare` whose data is a host_call. */

typedef struct host_call {
  const char *function, *arguments;
} host_call;

int host_prepare_call(lua_State *L);

/* Each of these sets up part of a new state, and may raise. */
void host_open_output(lua_State *L);
void host_open_script_modules(lua_State *L);
void host_open_exit(lua_State *L);
void host_open_shell(lua_State *L);

/* guard.c: the host's kube_policy.allow. */
bool host_allows(void *user, const kube_action *action, fault *f);

/* script.c */

typedef struct host_script {
  const char *code, *name;
  size_t size;
  bool is_file;
} host_script;

/* Pushes the compiled script, or raises. */
void host_load_script(lua_State *L, const host_script *s);

/* plan.c */

klua_status host_set_planning(klua_host *host, bool on);
/* Unless a run or job is in progress: drops the last plan, and under KLUA_PLAN begins another.
 * Under KLUA_PLAN a job adds to the plan that there is. */
klua_status host_renew_plan(klua_host *host, bool is_for_job);
