#include "task/context.h"

#include "data/json/log.h"
#include "data/text.h"
#include "task/failure.h"

#include <errno.h>
#include <lauxlib.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

enum { LOG_LINE_SIZE = 4096 };

static const char context_key = 0;

void context_log_to_stderr(void *user, log_level level, const char *line) {
  (void)user;
  fprintf(stderr, "klua: %s%s\n", level == LOG_LEVEL_WARNING ? "warning: " : "", line);
}

/* Finalizers run newest first, so all that uses the loop has gone before this. */
static int context_close(lua_State *L) {
  context *c = lua_touserdata(L, 1);
  http_free(c->http);
  http_free(c->outside_http);
  loop_free(c->loop);
  c->http = c->outside_http = NULL;
  c->loop = NULL;
  return 0;
}

static context *context_create(lua_State *L) {
  context *c = lua_newuserdatauv(L, sizeof *c, 0);
  *c = (context){.log = context_log_to_stderr, .pause_at = NEVER};
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, context_close);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  if (!(c->loop = loop_new()) || !(c->http = http_new(c->loop)) ||
      !(c->outside_http = http_new(c->loop)))
    luaL_error(L, "klua cannot start its event loop: %s", strerror(errno));
  lua_rawsetp(L, LUA_REGISTRYINDEX, &context_key);
  return c;
}

context *context_of(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &context_key);
  context *c = lua_touserdata(L, -1);
  lua_pop(L, 1);
  if (c && !c->loop)
    luaL_error(L, "klua is closed");
  return c ? c : context_create(L);
}

void context_log(const context *c, log_level level, const char *format, ...) {
  if (!c->log || (level == LOG_LEVEL_REQUEST && !c->log_requests))
    return;
  char raw[LOG_LINE_SIZE], line[LOG_LINE_SIZE];
  PRINT_ARGUMENTS(raw, format);
  copy_printable(line, sizeof line, raw, strlen(raw));
  if (c->progress_shown)
    fputs(ERASE_LINE, stderr);
  if (c->log_as_json)
    json_log(level == LOG_LEVEL_WARNING ? "warn" : "info", line, "");
  else
    c->log(c->log_user, level, line);
}

void context_print(lua_State *L, const char *bytes, size_t size) {
  context *c = context_of(L);
  FILE *output = c->output ? c->output : stdout;
  if (c->progress_shown && !c->output && isatty(STDOUT_FILENO))
    context_show_progress(c, "");
  if (fwrite(bytes, 1, size, output) == size && fflush(output) == 0)
    return;
  if (errno != EPIPE || !c->current)
    failure_raise(L, "Failed", "cannot write to stdout: %s", strerror(errno));
  if (!c->tasks.interrupted)
    loop_interrupt(c->loop);
}

bool context_can_show_progress(const context *c) {
  return (c->log == context_log_to_stderr || c->log_is_stderr) && isatty(STDERR_FILENO);
}

void context_show_progress(context *c, const char *text) {
  fprintf(stderr, ERASE_LINE "%s", text);
  c->progress_shown = *text != '\0';
}
