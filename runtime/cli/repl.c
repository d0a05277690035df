/* The loop of the prompt. What an entry means is up to the session, klua.command.repl. */
#include "cli/repl.h"

#include "cli/repl_editor.h"
#include "cli/repl_history.h"
#include "cli/signals.h"
#include "data/text.h"

#include <lua.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct repl {
  klua_host *host;
  repl_editor *editor;
  repl_history history;
  char *entry; /* the lines so far; NULL at the first prompt */
  bool done;
  int exit_status;
  /* The call that is being made, and its first two results. */
  const char *method, *arguments[2], *results[2];
  int stack_base;
} repl;

static int return_results(lua_State *L, int status, lua_KContext unused) {
  (void)L, (void)status, (void)unused;
  return 2;
}

/* Runs as the host's foreground task. The session is kept in the registry, under the repl. */
static int call_session(lua_State *L) {
  const repl *r = lua_touserdata(L, 1);
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, r) == LUA_TNIL) {
    lua_getfield(L, LUA_REGISTRYINDEX, "klua.require");
    lua_pushliteral(L, "klua.command.repl");
    lua_call(L, 1, 1);
    lua_getfield(L, -1, "open");
    lua_pushglobaltable(L);
    lua_call(L, 1, 1);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, r);
  }
  lua_getfield(L, -1, r->method);
  lua_insert(L, -2);
  lua_pushstring(L, r->arguments[0]);
  lua_pushstring(L, r->arguments[1]);
  lua_callk(L, 3, 2, 0, return_results);
  return 2;
}

static void stop(repl *r, int exit_status) {
  r->exit_status = r->done ? r->exit_status : exit_status;
  r->done = true;
}

/* The text of a result, "" for true, and NULL for nil or false. */
static const char *result_at(lua_State *L, int index) {
  if (!lua_toboolean(L, index))
    return NULL;
  return lua_type(L, index) == LUA_TSTRING ? lua_tostring(L, index) : "";
}

/* The results stay on the stack until the next call. A call that fails has none. */
static klua_status call(repl *r, const char *method, const char *first, const char *second) {
  lua_State *L = klua_state(r->host);
  lua_settop(L, r->stack_base);
  r->method = method;
  r->arguments[0] = first;
  r->arguments[1] = second;
  lua_pushcfunction(L, call_session);
  lua_pushlightuserdata(L, r);
  klua_status status = klua_run_function(r->host, 1);
  lua_settop(L, r->stack_base + 2);
  r->results[0] = result_at(L, -2);
  r->results[1] = result_at(L, -1);
  if (status == KLUA_EXITED)
    stop(r, klua_exit_code(r->host));
  return status;
}

static bool ask(repl *r, const char *method, const char *text) {
  call(r, method, text, NULL);
  return r->results[0] != NULL;
}

/* Calls a method that runs the user's code, and returns a message if that fails. */
static void run(repl *r, const char *method, const char *text) {
  klua_status status = call(r, method, text, NULL);
  const char *problem = status == KLUA_OK ? r->results[0] : klua_error(r->host);
  fflush(stdout);
  /* The terminal has echoed ^C. */
  if (signals_received() == SIGINT && isatty(STDERR_FILENO))
    fputc('\n', stderr);
  if (problem && status != KLUA_EXITED)
    fprintf(stderr, "%s\n", status == KLUA_INTERRUPTED ? "interrupted" : problem);
}

/* The entry so far with one more line. The caller frees it. */
static char *with_line(const repl *r, const char *line, size_t size) {
  char *text;
  int length =
      asprintf(&text, "%s%s%.*s", r->entry ? r->entry : "", r->entry ? "\n" : "", (int)size, line);
  return length < 0 ? NULL : text;
}

static void complete(void *user, const char *before, const char *after) {
  repl *r = user;
  char *text = with_line(r, before, strlen(before));
  if (text && call(r, "complete", text, after) == KLUA_OK && r->results[0]) {
    if (r->results[1])
      repl_editor_show(r->editor, r->results[1]);
    repl_editor_insert(r->editor, r->results[0]);
  }
  free(text);
}

static void drop_entry(repl *r) {
  free(r->entry);
  r->entry = NULL;
}

static void submit(repl *r) {
  if (ask(r, "may_remember", r->entry))
    repl_history_add(&r->history, r->entry);
  if (ask(r, "is_goodbye", r->entry))
    stop(r, EXIT_SUCCESS);
  else if (!r->done && !signals_received())
    run(r, "run", r->entry);
  drop_entry(r);
}

static void forget_credentials(repl *r) {
  while (ask(r, "take_credential", NULL))
    repl_history_forget(&r->history, r->results[0]);
}

static void take_signal(repl *r) {
  if (signals_received() == SIGINT) {
    signals_forget();
    drop_entry(r);
  } else if (signals_received()) {
    stop(r, 128 + signals_received());
  }
}

static void take_line(repl *r, const char *line, size_t size) {
  size_t mark = strlen(BYTE_ORDER_MARK);
  mark = strncmp(line, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;
  char *longer = with_line(r, line + mark, size - mark);
  drop_entry(r);
  if (!(r->entry = longer))
    fputs("not enough memory\n", stderr);
  else if (!longer[strspn(longer, " \t\r\n")])
    drop_entry(r);
  else if (!ask(r, "is_unfinished", longer))
    submit(r);
}

static void read_and_run(repl *r) {
  char prompt[512] = "... ";
  if (!r->entry)
    snprintf(prompt, sizeof prompt, "%s", ask(r, "prompt", NULL) ? r->results[0] : "> ");
  take_signal(r);
  if (r->done)
    return;
  const char *line;
  size_t size;
  repl_input input = repl_editor_read(r->editor, prompt, &line, &size);
  if (input == REPL_LINE)
    take_line(r, line, size);
  else if (input == REPL_EXITED)
    stop(r, klua_exit_code(r->host));
  else if (input == REPL_END && r->entry)
    submit(r); /* which says what is missing */
  else if (input == REPL_END)
    stop(r, EXIT_SUCCESS);
  take_signal(r);
  forget_credentials(r);
}

int repl_run(klua_host *host) {
  repl r = {.host = host, .stack_base = lua_gettop(klua_state(host))};
  if (!repl_history_open(&r.history, isatty(STDIN_FILENO)) ||
      !(r.editor = repl_editor_new(host, r.history.entries, complete, &r))) {
    fputs("klua: cannot start the prompt: out of memory or file descriptors\n", stderr);
    stop(&r, EXIT_FAILURE);
  } else if (call(&r, "greeting", NULL, NULL) != KLUA_OK && !r.done) {
    fprintf(stderr, "klua: %s\n", klua_error(host));
  } else if (r.results[0] && isatty(STDIN_FILENO)) {
    fprintf(stderr, "%s\n", r.results[0]);
  }
  while (!r.done)
    read_and_run(&r);
  run(&r, "close", NULL);

  repl_editor_free(r.editor);
  repl_history_close(&r.history);
  drop_entry(&r);
  lua_settop(klua_state(host), r.stack_base);
  return r.exit_status;
}
