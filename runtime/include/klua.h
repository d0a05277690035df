/* libklua: run Lua scripts against Kubernetes from a C or C++ program.
 *
 * A host is one Lua state with the globals `klua` and `kube`. Strings passed in are copied. Strings
 * returned belong to the host, and last until its next run starts or another call on it fails.
 * Times are seconds.
 *
 * Threads: one thread at a time uses a host and its jobs, and every callback runs on that thread.
 * Hosts share nothing. Any other thread may call these, and nothing else:
 *   - klua_interrupt, until klua_free starts; also from a signal handler;
 *   - klua_resolve_* and klua_pending_cancelled, even after klua_free.
 *
 * Callbacks must return. A C++ exception or a longjmp that leaves one ruins the host: catch it
 * inside, as samples/embed/exceptions.cc does. */
#ifndef KLUA_H
#define KLUA_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Of this header; klua_version gives the library's. The number is 0xMMmmpp, for #if. */
#define KLUA_VERSION "0.2.0"
#define KLUA_VERSION_NUMBER 0x000200

#define KLUA_API __attribute__((visibility("default")))

struct lua_State;
typedef struct klua_host klua_host;

typedef enum klua_status {
  KLUA_OK,
  KLUA_PENDING,     /* the run has not ended: go on with klua_step or klua_wait */
  KLUA_FAILED,      /* the script could not be loaded or raised, or a task nobody joined did */
  KLUA_INTERRUPTED, /* by klua_interrupt */
  KLUA_EXITED,      /* the script called os.exit: see klua_exit_code */
  KLUA_TIME_LIMIT,
  KLUA_MEMORY_LIMIT,
  KLUA_NO_MEMORY, /* the system has none left */
  KLUA_MISUSE,    /* a wrong argument, or a run started during another */
} klua_status;

/* Both return static text. */
KLUA_API const char *klua_version(void);
KLUA_API const char *klua_status_text(klua_status status);

/* Hosts */

/* Reads no configuration and opens no connection. NULL when out of memory or descriptors. */
KLUA_API klua_host *klua_new(void);
/* The same, for scripts that get no files, processes, environment or credentials. */
KLUA_API klua_host *klua_new_sandbox(void);
/* Cancels the jobs and tasks that still run, and waits up to 5 s for their cleanup. Takes NULL. Not
 * for use inside a callback. */
KLUA_API void klua_free(klua_host *host);

/* Settings */

/* The defaults of klua.connect. Setting one makes `kube` a new client. Clients, Resources and
 * caches that a script has kept go on as the old user, until klua_revoke_clients.
 *
 * Jobs share `kube`. While one is in flight, each call that would make it a new client changes
 * nothing and returns KLUA_MISUSE. Use a host for each identity. */
typedef enum klua_option {
  KLUA_KUBECONFIG,
  KLUA_CONTEXT,
  KLUA_NAMESPACE,
  KLUA_SERVER,
  KLUA_TOKEN,
  KLUA_CA_FILE,
  KLUA_AS,
  KLUA_FIELD_MANAGER,
  KLUA_KUBECONFIG_DATA, /* a kubeconfig's text. It can name files to read and programs to run */
  KLUA_CA_DATA,         /* PEM */
  KLUA_CLIENT_CERTIFICATE_DATA, /* PEM; with the key, it replaces the kubeconfig's user */
  KLUA_CLIENT_KEY_DATA,         /* PEM */
} klua_option;

/* NULL unsets the option. "" is KLUA_MISUSE, which leaves the earlier value in force, and so the
 * earlier credentials: check the status. */
KLUA_API klua_status klua_set_option(klua_host *host, klua_option option, const char *value);
/* For each request, retries included. 0 restores the default. Makes `kube` a new client. */
KLUA_API klua_status klua_set_request_timeout(klua_host *host, double seconds);
/* Every client made so far, and all that came from one, raises Forbidden instead of sending a
 * request. Its watches, caches and logs end. Makes `kube` a new client. */
KLUA_API klua_status klua_revoke_clients(klua_host *host);

/* Gives the bearer token for each request, or NULL to fail that with Unauthorized. The text is
 * copied at once. After a 401, `was_refused` is true and the request is sent once more. The host
 * waits for the source, which may not use it. */
typedef const char *klua_token_source(void *user, bool was_refused);
/* Replaces KLUA_TOKEN and the kubeconfig's user; NULL unsets it. Makes `kube` a new client. An
 * earlier source is never called again, and its clients fail. */
KLUA_API klua_status klua_set_token_source(klua_host *host, klua_token_source *source, void *user);

/* All are off at first. */
typedef enum klua_flag {
  KLUA_DRY_RUN,        /* binds every client, also those that exist */
  KLUA_READ_ONLY,      /* likewise */
  KLUA_LOG_REQUESTS,   /* log a line for each request */
  KLUA_LOG_TO_STDERR,  /* with no log callback, use stderr, and draw progress if it is a terminal */
  KLUA_KEEP_TASKS,     /* a run ends with its own code; its tasks go on in later runs and steps */
  KLUA_STEP_MAY_BLOCK, /* in klua_step, a wait where Lua cannot yield blocks instead of raising */
  KLUA_PLAN,           /* scripts see their writes, but nothing is stored: see klua_changes */
  KLUA_LOG_AS_JSON,    /* the log goes to stderr as lines of JSON, and to no callback */
} klua_flag;

KLUA_API klua_status klua_set_flag(klua_host *host, klua_flag flag, bool on);

/* Sets the global `arg`, with values[0] as arg[0]. The others are also each script's `...`. */
KLUA_API klua_status klua_set_arguments(klua_host *host, int count, const char *const *values);

/* Limits and guards */

/* Wall time for each run or job that starts from now on, waits included. 0 means no limit. */
KLUA_API klua_status klua_set_max_time(klua_host *host, double seconds);
/* The same for the CPU time of its own tasks and their callbacks. Also gives KLUA_TIME_LIMIT. */
KLUA_API klua_status klua_set_max_cpu_time(klua_host *host, double seconds);
/* For the Lua state and the requests and replies that it holds. It ends the run or job that asks
 * for more. 0 means no limit. */
KLUA_API klua_status klua_set_max_memory(klua_host *host, size_t bytes);

/* After the first call, requests outside the namespaces so named are refused. That includes
 * cluster-scoped objects and lists across all namespaces. */
KLUA_API klua_status klua_allow_namespace(klua_host *host, const char *name);

/* No member is NULL, and all last only for the callback. Later versions may add members. */
typedef struct klua_request {
  const char *verb; /* get, list, watch, create, update, patch, delete or deletecollection */
  const char *group, *version, *resource, *subresource;
  const char *namespace_name; /* empty for cluster-scoped objects, and for all namespaces */
  const char *name;
  const char *path; /* says what is asked for when `resource` is empty */
  bool dry_run;
} klua_request;

/* Sees each request, other than for discovery, that the other guards allow. False refuses it. */
typedef bool klua_guard(void *user, const klua_request *request);
KLUA_API void klua_set_guard(klua_host *host, klua_guard *guard, void *user);

/* Reviews and plans */

/* Sees each write's whole object as JSON: as it is, and as the server would store it. `before` is
 * NULL for a create, and `after` for a delete; both last only for the callback. Returns NULL to
 * allow the write, or else why not, which is copied at once and raised in the script as Forbidden.
 * If somebody else writes the object meanwhile, the write is reviewed again. `request->dry_run` is
 * true for a dry run and under a plan. */
typedef const char *klua_review(void *user, const klua_request *request, const char *before,
                                const char *after);
/* Binds every client, also those that exist; NULL unsets it. A write that cannot be reviewed, such
 * as an exec, is refused. After a failure, so is every write. */
KLUA_API klua_status klua_set_review(klua_host *host, klua_review *review, void *user);

/* The plan of the last run and the jobs since, as JSON: {"version":1,"changes":[...]}. It has
 * "incomplete":true if one of them failed, was cancelled or left tasks running. It lasts until this
 * is called again. NULL, with the cause in klua_error: if the last of them was not under KLUA_PLAN,
 * while one is in progress, inside a callback, or if working it out reaches the host's limits.
 *
 * KLUA_PLAN cannot change while a run, a job or a kept task lives. Give a plan a host of its own,
 * and the real run a fresh one, since globals stay. */
KLUA_API const char *klua_changes(klua_host *host);

/* Compiles the code within the host's limits, and runs nothing. Fails as klua_run_string would. It
 * may be called during a run. */
KLUA_API klua_status klua_check(klua_host *host, const char *code, const char *name);

/* Output */

/* Takes what scripts write with print, io.write and klua.show. NULL restores stdout. */
typedef void klua_output(void *user, const char *bytes, size_t size);
KLUA_API klua_status klua_set_output(klua_host *host, klua_output *output, void *user);

typedef enum klua_log_level { KLUA_LOG_WARNING, KLUA_LOG_NOTICE, KLUA_LOG_REQUEST } klua_log_level;

/* `line` has no final newline, and its control characters are escaped. With NULL the log is
 * dropped, unless KLUA_LOG_TO_STDERR is on. */
typedef void klua_log(void *user, klua_log_level level, const char *line);
KLUA_API void klua_set_log(klua_host *host, klua_log *log, void *user);
/* Writes the last error, and its traceback, to stderr in the form of KLUA_LOG_AS_JSON. */
KLUA_API void klua_log_error_as_json(const klua_host *host);

/* Running. A run ends when its code and the tasks it spawned have. Globals stay for the next. */

/* `name` stands for the code in error messages, and may be NULL. */
KLUA_API klua_status klua_run_string(klua_host *host, const char *code, const char *name);
/* A NULL path reads stdin. Outside a sandbox, `require` finds the modules beside the file. */
KLUA_API klua_status klua_run_file(klua_host *host, const char *path);
/* Calls a global function, such as "check" or "hooks.check". `arguments` is a JSON array, or NULL
 * for none. See klua_result. */
KLUA_API klua_status klua_call(klua_host *host, const char *function, const char *arguments);
/* What the function of the last run returned, as JSON; NULL unless that was a call that worked. */
KLUA_API const char *klua_result(const klua_host *host);
/* That is its first result. This is an array of all, such as [null,"why"]. After the first, one
 * that JSON cannot hold is null. */
KLUA_API const char *klua_results(const klua_host *host);
/* What the last run gave to os.exit. */
KLUA_API int klua_exit_code(const klua_host *host);

/* Raises Cancelled in the present run and jobs, which may clean up. Does nothing to later ones. */
KLUA_API void klua_interrupt(klua_host *host);

/* Running from your own event loop */

/* Each returns KLUA_PENDING, having run nothing yet, or the reason why it could not start. */
KLUA_API klua_status klua_start_string(klua_host *host, const char *code, const char *name);
KLUA_API klua_status klua_start_file(klua_host *host, const char *path);
KLUA_API klua_status klua_start_call(klua_host *host, const char *function, const char *arguments);

/* Call klua_step when this descriptor is readable, or after this many milliseconds (-1: never).
 * The descriptor is the host's and never changes; ask for the timeout before each poll. */
KLUA_API int klua_fd(const klua_host *host);
KLUA_API int klua_timeout_ms(const klua_host *host);
/* Does what can be done without waiting, for the run, the jobs and the kept tasks. Returns
 * KLUA_PENDING or the run's status, even if jobs are still in flight. With no run, it logs the
 * failures of kept tasks as warnings, and returns KLUA_PENDING while there are jobs in flight, and
 * otherwise KLUA_OK. */
KLUA_API klua_status klua_step(klua_host *host);
/* Blocks until the run that was started ends; with no run, until every job has. */
KLUA_API klua_status klua_wait(klua_host *host);
/* klua_step returns after about this much computing. The task goes on in the next step, before any
 * other runs. It is not paused inside a C function, such as table.sort. 0 means no budget.
 * Set a limit on CPU time too, or one task can hold up all the others. */
KLUA_API klua_status klua_set_step_budget(klua_host *host, double seconds);

/* Errors. These describe the last failure since a run started. */

/* For people: position, cause and details, with control characters escaped. "" for none. */
KLUA_API const char *klua_error(const klua_host *host);
/* "reason", "message", "where", "verb", "object", "context", "traceback", or "causes" (a JSON
 * array). NULL for a field that the error lacks; each has the first two. */
KLUA_API const char *klua_error_field(const klua_host *host, const char *name);
/* The HTTP status, or 0. */
KLUA_API int klua_error_code(const klua_host *host);

/* Jobs: many calls in flight in one host, beside the run if there is one. They share its globals
 * and memory. Each has its own tasks, time limits and outcome, and ends as a run does. */

typedef struct klua_job klua_job;

/* Takes what klua_call does, and runs nothing yet. NULL when out of memory, with a NULL function,
 * or inside a callback: see klua_error. */
KLUA_API klua_job *klua_submit(klua_host *host, const char *function, const char *arguments);
/* KLUA_PENDING until it has ended. */
KLUA_API klua_status klua_job_status(const klua_job *job);
/* Blocks until it has ended, and returns its status. Other jobs go on meanwhile. Not during a run.
 */
KLUA_API klua_status klua_job_wait(klua_job *job);
/* Gives each job that has ended once, oldest first, and then NULL. Ask after each step. */
KLUA_API klua_job *klua_next_ended_job(klua_host *host);
/* As klua_interrupt, for this job alone. It ends in a later step. A script that catches Cancelled
 * may go on for 5 s, writes included, and the job is KLUA_OK if it then returns. */
KLUA_API void klua_job_cancel(klua_job *job);
/* Every job needs this, before or after klua_free. Cancels one that has not ended, which is in
 * flight until it has. Takes NULL. */
KLUA_API void klua_job_free(klua_job *job);

/* As klua_result, klua_error and so on. The strings last until the job is freed. */
KLUA_API const char *klua_job_result(const klua_job *job);
KLUA_API const char *klua_job_results(const klua_job *job);
KLUA_API const char *klua_job_error(const klua_job *job);
KLUA_API const char *klua_job_error_field(const klua_job *job, const char *name);
KLUA_API int klua_job_error_code(const klua_job *job);

/* A pointer of your own, NULL at first. */
KLUA_API void klua_job_set_user(klua_job *job, void *user);
KLUA_API void *klua_job_user(const klua_job *job);
/* Inside a callback, the job whose code caused it. NULL if none did, or that job has been freed.
 * So in a host that writes only from jobs, a review should refuse when this is NULL. */
KLUA_API klua_job *klua_current_job(const klua_host *host);

/* Functions of your own */

typedef struct klua_reply klua_reply;

/* `arguments` is a JSON array. It and `reply` last only for the call. With no reply, the script
 * gets nothing. The function may not start or step a run of the same host. */
typedef void klua_function(void *user, const char *arguments, klua_reply *reply);
/* Defines a global function, such as "lookup" or "app.lookup". Missing tables are made. */
KLUA_API klua_status klua_register(klua_host *host, const char *name, klua_function *function,
                                   void *user);
KLUA_API void klua_reply_json(klua_reply *reply, const char *json);
KLUA_API void klua_reply_string(klua_reply *reply, const char *text);
/* Raises an error table in the script. A NULL reason means "Failed". */
KLUA_API void klua_reply_error(klua_reply *reply, const char *reason, const char *message);

/* Functions that answer later */

typedef struct klua_pending klua_pending;

/* Only the calling task waits for the answer. After this, klua_reply_json, klua_reply_string and
 * klua_reply_error do nothing: to fail, use klua_resolve_error. NULL when out of memory or
 * descriptors: the script then gets an error, and the calls below take NULL. */
KLUA_API klua_pending *klua_reply_defer(klua_reply *reply);
/* Call one of these exactly once, also after a cancellation or klua_free. That frees `pending`. */
KLUA_API void klua_resolve_json(klua_pending *pending, const char *json);
KLUA_API void klua_resolve_string(klua_pending *pending, const char *text);
KLUA_API void klua_resolve_error(klua_pending *pending, const char *reason, const char *message);
/* Whether the task has stopped waiting, so that the answer will be dropped. */
KLUA_API bool klua_pending_cancelled(const klua_pending *pending);

/* Runs at that moment, unless the reply has been resolved; it may resolve it. Other threads' calls
 * above wait for it to return, so do not make them while you hold a lock that it takes. */
typedef void klua_cancelled(void *user, klua_pending *pending);
KLUA_API void klua_reply_on_cancel(klua_reply *reply, klua_cancelled *cancelled, void *user);

/* The Lua API */

/* The host's main thread. Its globals are the script's, also in a sandbox. */
KLUA_API struct lua_State *klua_state(const klua_host *host);
/* Pops a function and its arguments from that stack and runs it. Pushes its results on KLUA_OK,
 * and otherwise nothing. */
KLUA_API klua_status klua_run_function(klua_host *host, int argument_count);
/* Opens the module in a state of your own: luaL_requiref(L, "klua", luaopen_klua, 1). */
KLUA_API int luaopen_klua(struct lua_State *L);

#ifdef __cplusplus
}
#endif

#endif
