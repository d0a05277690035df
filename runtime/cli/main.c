/* The klua command. */
#include "cli/expression.h"
#include "cli/flags.h"
#include "cli/repl.h"
#include "cli/safety.h"
#include "cli/script_flags.h"
#include "cli/signals.h"
#include "cli/stray_flags.h"
#include "data/text.h"

#include <errno.h>
#include <fcntl.h>
#include <lua.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RUN_SUBCOMMAND                                                                             \
  "local tool = debug.getregistry()['klua.require']('klua.command.' .. arg[0]) "                   \
  "os.exit(tool.main { ... } or 0)"
#define START_CLUSTER "cluster = klua.local_cluster() kubeconfig = cluster.kubeconfig"
#define STOP_CLUSTER "if cluster then cluster:stop() end"
/* Named like the library's own chunks, so that errors give no position in them. */
#define OWN_CHUNK "[klua] command"

/* Prints why a run failed, and returns the exit status for it. */
static int report(const klua_host *host, const flags *f, klua_status status, FILE *to) {
  int signal = signals_received();
  if (status == KLUA_OK || status == KLUA_EXITED) {
    /* A script that handles SIGTERM and returns has shut down as asked. */
    bool stopped = signal && signal != SIGTERM;
    return stopped ? 128 + signal : status == KLUA_OK ? EXIT_SUCCESS : klua_exit_code(host);
  }
  if (status != KLUA_INTERRUPTED && signal != SIGPIPE) {
    const char *traceback = klua_error_field(host, "traceback");
    fflush(stdout);
    if (text_is(f->log_format, "json"))
      klua_log_error_as_json(host);
    else
      fprintf(to, "klua: %s\n%s%s", klua_error(host), traceback ? traceback : "",
              traceback ? "\n" : "");
  }
  return signal ? 128 + signal : f->failure_status;
}

/* Most of what a script reads is garbage at once, which suits generations. While the heap grows, as
 * when a cache fills, Lua goes by the pause instead, and by default lets garbage double the heap.
 */
static void tune_collector(lua_State *L) {
  lua_gc(L, LUA_GCSETPAUSE, 150);
  lua_gc(L, LUA_GCGEN, 0, 0);
}

static klua_host *open_host(bool sandbox) {
  klua_host *host = sandbox ? klua_new_sandbox() : klua_new();
  if (host) {
    klua_set_flag(host, KLUA_LOG_TO_STDERR, true);
    tune_collector(klua_state(host));
  } else {
    fputs("klua: cannot start: out of memory or file descriptors\n", stderr);
  }
  signals_direct_to(host);
  return host;
}

static void close_host(klua_host *host) {
  signals_direct_to(NULL);
  klua_free(host);
}

static klua_status configure(klua_host *host, flags *f) {
  klua_set_flag(host, KLUA_DRY_RUN, f->dry_run || f->plan);
  klua_set_flag(host, KLUA_READ_ONLY, f->read_only);
  klua_set_flag(host, KLUA_LOG_REQUESTS, f->verbose);
  klua_set_flag(host, KLUA_LOG_AS_JSON, text_is(f->log_format, "json"));
  klua_set_flag(host, KLUA_KEEP_TASKS, f->interactive);
  klua_set_flag(host, KLUA_STEP_MAY_BLOCK, true);
  bool failed =
      signals_wrap_execute(host) || klua_set_option(host, KLUA_KUBECONFIG, f->kubeconfig) ||
      klua_set_option(host, KLUA_CONTEXT, f->context) ||
      klua_set_option(host, KLUA_NAMESPACE, f->namespace) ||
      klua_set_option(host, KLUA_AS, f->as) || klua_set_request_timeout(host, f->request_timeout) ||
      klua_set_arguments(host, f->argument_count, f->arguments) || safety_begin(host, f) ||
      stray_flags_guard(host, f) || script_flags_offer(host, f) ||
      klua_set_max_time(host, f->max_time) || klua_set_max_memory(host, f->max_memory);
  return failed ? KLUA_FAILED : KLUA_OK;
}

static klua_status start_script(klua_host *host, const flags *f) {
  if (f->subcommand)
    return klua_start_string(host, RUN_SUBCOMMAND, OWN_CHUNK);
  if (f->code)
    return klua_start_string(host, f->code, "-e");
  if (f->expression && !signals_received())
    return expression_print(host, f);
  if (f->script)
    return klua_start_file(host, strcmp(f->script, "-") == 0 ? NULL : f->script);
  return KLUA_OK;
}

/* A signal that came before the run started would be lost on it. */
static klua_status complete(klua_host *host, klua_status started) {
  if (!signals_received())
    return started == KLUA_PENDING ? klua_wait(host) : started;
  return KLUA_INTERRUPTED;
}

static int finish(klua_host *host, const flags *f, int exit_status) {
  bool only_differs = exit_status == EXIT_FAILURE && f->failure_status != EXIT_FAILURE;
  bool has_failed = exit_status != EXIT_SUCCESS && !only_differs;
  klua_status status = safety_finish(host, f, has_failed);
  int own_status = status == KLUA_OK ? EXIT_SUCCESS : report(host, f, status, stderr);
  return has_failed || own_status == EXIT_SUCCESS ? exit_status : own_status;
}

static int run(flags *f) {
  klua_host *host = open_host(f->sandbox);
  if (!host)
    return EXIT_FAILURE;
  klua_status status = configure(host, f);
  bool configured = status == KLUA_OK;
  if (configured)
    status = complete(host, start_script(host, f));
  /* The error comes after the plan, which would push it off the screen. */
  char *late_error = NULL;
  size_t size;
  FILE *late = f->plan && !f->interactive ? open_memstream(&late_error, &size) : NULL;
  int exit_status = report(host, f, status, late ? late : stderr);
  if (f->interactive && configured && status != KLUA_EXITED &&
      (!signals_received() || signals_received() == SIGINT)) {
    signals_forget();
    exit_status = repl_run(host);
  }
  if (configured)
    exit_status = finish(host, f, exit_status);
  if (late && fclose(late) == 0) {
    fflush(stdout);
    fputs(late_error, stderr);
  }
  free(late_error);
  close_host(host);
  return exit_status;
}

/* The cluster has a host of its own, out of the reach of the script, its sandbox and its limits. */
static int run_with_local_cluster(flags f) {
  klua_host *keeper = open_host(false);
  if (!keeper)
    return EXIT_FAILURE;
  klua_status status = complete(keeper, klua_start_string(keeper, START_CLUSTER, OWN_CHUNK));
  int exit_status = report(keeper, &f, status, stderr);
  if (status == KLUA_OK && !signals_received()) {
    lua_getglobal(klua_state(keeper), "kubeconfig");
    f.kubeconfig = lua_tostring(klua_state(keeper), -1);
    /* Otherwise a kubectl or helm that the script starts would reach the user's own cluster. */
    if (setenv("KUBECONFIG", f.kubeconfig, true) == 0) {
      exit_status = run(&f);
    } else {
      perror("klua: cannot set KUBECONFIG");
      exit_status = EXIT_FAILURE;
    }
  }
  signals_direct_to(NULL);
  if (klua_run_string(keeper, STOP_CLUSTER, OWN_CHUNK) != KLUA_OK) {
    fprintf(stderr, "klua: %s\n", klua_error(keeper));
    exit_status = exit_status ? exit_status : EXIT_FAILURE;
  }
  close_host(keeper);
  return exit_status;
}

/* Otherwise a socket could become descriptor 1, and get what the script prints. */
static void occupy_standard_descriptors(void) {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
    if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
      exit(EXIT_FAILURE);
}

/* A script rarely looks at what io.write returns. */
static int check_stdout(int exit_status) {
  int error = fflush(stdout) == 0 ? 0 : errno;
  if (exit_status != EXIT_SUCCESS || !ferror(stdout))
    return exit_status;
  if (signals_received() == SIGPIPE)
    return 128 + SIGPIPE;
  fprintf(stderr, "klua: cannot write to stdout%s%s\n", error ? ": " : "",
          error ? strerror(error) : "");
  return EXIT_FAILURE;
}

/* Only the static build defines it. scripts/static.mk writes one line for each library. */
extern const char libraries_inside[] __attribute__((weak));

static void print_version(void) {
  printf("klua %s (%s)\n", klua_version(), LUA_RELEASE);
  if (libraries_inside)
    printf("A static build, with these libraries inside:\n%s", libraries_inside);
}

int main(int argc, char **argv) {
  flags f;
  if (!flags_parse(&f, argc, argv))
    return EXIT_USAGE;
  if (f.help || f.version) {
    if (f.help)
      flags_print_help();
    else
      print_version();
    return check_stdout(EXIT_SUCCESS);
  }
  occupy_standard_descriptors();
  if (!f.script && !f.code && !f.expression && !f.subcommand && !f.interactive) {
    f.interactive = isatty(STDIN_FILENO);
    f.script = f.interactive ? NULL : "-";
  }
  signals_install();
  return check_stdout(f.local ? run_with_local_cluster(f) : run(&f));
}
