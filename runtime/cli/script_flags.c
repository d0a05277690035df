#include "cli/script_flags.h"

#include <lauxlib.h>

enum { HOST_UPVALUE = 1, FLAGS_UPVALUE };

static int has(lua_State *L) {
  lua_pushboolean(L, flags_has(luaL_checkstring(L, 1)));
  return 1;
}

/* The words come from the command line and not from `arg`, or a sandboxed script could add --as. */
static int take(lua_State *L) {
  klua_host *host = lua_touserdata(L, lua_upvalueindex(HOST_UPVALUE));
  flags *f = lua_touserdata(L, lua_upvalueindex(FLAGS_UPVALUE));
  const flags before = *f;
  if (!flags_take_rest(f))
    return 0;
  klua_set_flag(host, KLUA_LOG_REQUESTS, f->verbose);
  bool has_changed = f->namespace != before.namespace || f->as != before.as ||
                     f->request_timeout != before.request_timeout;
  if (has_changed &&
      (klua_set_option(host, KLUA_NAMESPACE, f->namespace) ||
       klua_set_option(host, KLUA_AS, f->as) || klua_set_request_timeout(host, f->request_timeout)))
    return luaL_error(L, "%s", klua_error(host));
  lua_newtable(L);
  for (int i = 0; i < f->argument_count; i++) {
    lua_pushstring(L, f->arguments[i]);
    lua_rawseti(L, -2, i);
  }
  lua_pushinteger(L, f->flaggable_count - 1);
  lua_pushboolean(L, has_changed);
  return 3;
}

/* Its arguments become the upvalues. */
static int offer(lua_State *L) {
  static const luaL_Reg functions[] = {{"has", has}, {"take", take}, {NULL, NULL}};
  lua_newtable(L);
  lua_insert(L, 1);
  luaL_setfuncs(L, functions, FLAGS_UPVALUE);
  lua_getglobal(L, "kube");
  lua_setfield(L, -2, "kube");
  lua_setfield(L, LUA_REGISTRYINDEX, "klua.script_flags");
  return 0;
}

klua_status script_flags_offer(klua_host *host, flags *f) {
  lua_State *L = klua_state(host);
  lua_pushcfunction(L, offer);
  lua_pushlightuserdata(L, host);
  lua_pushlightuserdata(L, f);
  return klua_run_function(host, 2);
}
