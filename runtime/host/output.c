/* Where a script's results and the log go. */
#include "host/host.h"

#include "data/json/json.h"
#include "data/json/log.h"

enum { LONGEST_WARNING = 4096 };

static ssize_t forward_output(void *user, const char *bytes, size_t size) {
  const klua_host *host = user;
  if (host->output)
    host->output(host->output_user, bytes, size);
  return (ssize_t)size;
}

/* A stream of our own catches io.write as well as print. */
klua_status klua_set_output(klua_host *host, klua_output *output, void *user) {
  if (output && !host->capture) {
    host->capture = fopencookie(host, "w", (cookie_io_functions_t){.write = forward_output});
    if (!host->capture)
      return host_fail(host, KLUA_NO_MEMORY, "not enough memory");
    setvbuf(host->capture, NULL, _IONBF, 0);
  }
  host->output = output;
  host->output_user = user;
  host->context->output = output ? host->capture : NULL;
  host->lua_stdout->f = output ? host->capture : stdout;
  return KLUA_OK;
}

static void forward_log(void *user, log_level level, const char *line) {
  static const klua_log_level levels[] = {
      [LOG_LEVEL_WARNING] = KLUA_LOG_WARNING,
      [LOG_LEVEL_NOTICE] = KLUA_LOG_NOTICE,
      [LOG_LEVEL_REQUEST] = KLUA_LOG_REQUEST,
  };
  const klua_host *host = user;
  if (host->log)
    host->log(host->log_user, levels[level], line);
  else if (host->log_to_stderr)
    context_log_to_stderr(NULL, level, line);
}

void klua_set_log(klua_host *host, klua_log *log, void *user) {
  host->log = log;
  host->log_user = user;
  host->context->log_is_stderr = host->log_to_stderr && !log;
}

void klua_log_error_as_json(const klua_host *host) {
  const char *traceback = klua_error_field(host, "traceback");
  buffer members = {0};
  if (traceback) {
    buffer_add_text(&members, "\"traceback\":");
    json_write_text(&members, traceback);
  }
  json_log("error", klua_error(host), members.failed ? "" : buffer_text(&members));
  buffer_free(&members);
}

static void forward_lua_warning(void *user, const char *piece, int continues) {
  klua_host *host = user;
  buffer *warning = &host->lua_warning;
  bool is_control = !warning->size && !continues && *piece == '@';
  if (warning->size < LONGEST_WARNING)
    buffer_add(warning, piece, strnlen(piece, LONGEST_WARNING));
  if (continues)
    return;
  if (!is_control)
    context_log(host->context, LOG_LEVEL_WARNING, "%s", buffer_text(warning));
  buffer_free(warning);
}

static int print(lua_State *L) {
  int count = lua_gettop(L);
  luaL_Buffer line;
  luaL_buffinit(L, &line);
  for (int i = 1; i <= count; i++) {
    if (i > 1)
      luaL_addchar(&line, '\t');
    luaL_tolstring(L, i, NULL);
    luaL_addvalue(&line);
  }
  luaL_addchar(&line, '\n');
  limits_check(L);
  context_print(L, luaL_buffaddr(&line), luaL_bufflen(&line));
  return 0;
}

void host_open_output(lua_State *L) {
  klua_host *host = host_of(L);
  host->context->log = forward_log;
  host->context->log_user = host;
  lua_setwarnf(L, forward_lua_warning, host);
  lua_register(L, "print", print);
  lua_getglobal(L, "io");
  lua_getfield(L, -1, "stdout");
  host->lua_stdout = lua_touserdata(L, -1);
  luaL_ref(L, LUA_REGISTRYINDEX);
  lua_pop(L, 1);
}
