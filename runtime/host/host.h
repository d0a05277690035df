/* The inside of a klua_host. */
#pragma once

#include "klua.h"

#include "data/buffer.h"
#include "kube/options.h"
#include "task/failure.h"
#include "task/limits.h"
#include "task/task.h"

#include <lauxlib.h>
#include <pthread.h>

enum { OPTION_COUNT = KLUA_FIELD_MANAGER + 1 };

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

typedef struct host_run {
  task *task; /* NULL between runs */
  int anchor;
  bool is_call, keeps_results;
  bool cut_short; /* an interrupt came after the script's own code had ended */
  bool exited;
  int exit_code;
  double abort_at; /* NEVER until the remaining tasks have been cancelled */
} host_run;

struct klua_host {
  lua_State *L;
  context *context;
  limits limits;

  char *options[OPTION_COUNT];
  kube_options defaults;
  double max_time;
  size_t max_memory;
  bool sandboxed, keep_tasks, step_may_block, log_to_stderr;

  kube_policy policy;
  buffer namespaces; /* each followed by a space */
  klua_guard *guard;
  klua_output *output;
  klua_log *log;
  void *guard_user, *output_user, *log_user;
  FILE *capture; /* feeds `output` */
  luaL_Stream *lua_stdout;
  buffer lua_warning; /* the pieces of a warn() so far */

  lua_CFunction stock_execute, stock_popen; /* see shell.c */
  bool warned_of_shell;

  host_run run;
  _Atomic pthread_t thread; /* the one that is stepping the host, or 0 */
  bool busy;                /* Lua code is running, so this is a callback */
  bool filled_up;           /* a run has reached the memory limit */
  buffer script_folder, result;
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
/* Makes `kube` a client that will read the present defaults. */
int host_renew_client(lua_State *L);

/* error.c */

void host_clear_error(klua_host *host);
/* Both return the status. */
klua_status host_fail(klua_host *host, klua_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Pops an error value and a traceback or nil. */
klua_status host_fail_with_value(klua_host *host);

/* run.c */

/* Starts a run. `prepare` gets what host_protect passes, and returns host_spawn's result. */
klua_status host_start(klua_host *host, lua_CFunction prepare, int count, const void *data);
/* Makes the function and arguments that fill the stack the run's task. */
int host_spawn(lua_State *L);
/* Waits for the run if it has started. */
static inline klua_status host_complete(klua_host *host, klua_status started) {
  return started == KLUA_PENDING ? klua_wait(host) : started;
}
/* Ends the run and every task, with time to clean up. */
void host_drain(klua_host *host);

/* Each of these sets up part of a new state, and may raise. */
void host_open_output(lua_State *L);
void host_open_script_modules(lua_State *L);
void host_open_exit(lua_State *L);
void host_open_shell(lua_State *L);

/* guard.c: the host's kube_policy.allow. */
bool host_allows(void *user, const kube_action *action, fault *f);
