#include "cli/expression.h"

#include "cli/private.h"

#include <lauxlib.h>

static int push_arguments(lua_State *L, const void *data) {
  const flags *f = data;
  int top = lua_gettop(L);
  luaL_checkstack(L, f->argument_count + LUA_MINSTACK, "too many arguments");
  lua_pushglobaltable(L);
  lua_pushstring(L, f->expression);
  lua_pushstring(L, f->format);
  lua_pushboolean(L, f->all_namespaces);
  for (int i = 1; i < f->argument_count; i++)
    lua_pushstring(L, f->arguments[i]);
  return lua_gettop(L) - top;
}

klua_status expression_print(klua_host *host, const flags *f) {
  return private_run(host, "klua.command.expression", "print", push_arguments, f);
}
