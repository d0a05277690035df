/* os.execute and io.popen pass no guard, so a dry run says that they are real. */
#include "host/host.h"

#include "task/failure.h"

static void warn_once(lua_State *L) {
  klua_host *host = host_of(L);
  if (!host->policy.dry_run || host->warned_of_shell || !lua_isstring(L, 1))
    return;
  host->warned_of_shell = true;
  char where[LUA_IDSIZE + 16] = "";
  bool is_placed = failure_find_position(L, where, sizeof where);
  context_log(host->context, LOG_LEVEL_WARNING,
              "%s%sa dry run does not cover os.execute and io.popen, so their commands really "
              "run; klua.run is covered",
              where, is_placed ? ": " : "");
}

/* Like the stock functions these have no upvalues, so another wrapper may call them in its frame.
 */
static int execute(lua_State *L) {
  warn_once(L);
  return host_of(L)->stock_execute(L);
}

static int open_pipe(lua_State *L) {
  warn_once(L);
  return host_of(L)->stock_popen(L);
}

/* Returns the function that was there. */
static lua_CFunction replace(lua_State *L, const char *library, const char *name,
                             lua_CFunction replacement) {
  lua_getglobal(L, library);
  lua_getfield(L, -1, name);
  lua_CFunction stock = lua_tocfunction(L, -1);
  lua_pushcfunction(L, replacement);
  lua_setfield(L, -3, name);
  lua_pop(L, 2);
  return stock;
}

void host_open_shell(lua_State *L) {
  host_of(L)->stock_execute = replace(L, "os", "execute", execute);
  host_of(L)->stock_popen = replace(L, "io", "popen", open_pipe);
}
