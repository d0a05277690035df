#include "cli/private.h"

typedef struct private_call {
  const char *module, *function;
  private_arguments *push_arguments;
  const void *data;
} private_call;

static int return_nothing(lua_State *L, int status, lua_KContext unused) {
  (void)L, (void)status, (void)unused;
  return 0;
}

static int make_call(lua_State *L) {
  const private_call *call = lua_touserdata(L, 1);
  lua_getfield(L, LUA_REGISTRYINDEX, "klua.require");
  lua_pushstring(L, call->module);
  lua_call(L, 1, 1);
  lua_getfield(L, -1, call->function);
  lua_callk(L, call->push_arguments(L, call->data), 0, 0, return_nothing);
  return 0;
}

klua_status private_run(klua_host *host, const char *module, const char *function,
                        private_arguments *push_arguments, const void *data) {
  private_call call = {module, function, push_arguments, data};
  lua_pushcfunction(klua_state(host), make_call);
  lua_pushlightuserdata(klua_state(host), &call);
  return klua_run_function(host, 1);
}
