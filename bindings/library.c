/* Loads the library's own modules. They get a private copy of the globals and a private `require`,
 * so a script that assigns `type` or `table` cannot break them, and cannot reach the private ones.
 */
#include "binding.h"

#include <string.h>

enum { LOADED_UPVALUE = 1, ENVIRONMENT_UPVALUE };

static void push_loader(lua_State *L, const char *name) {
  for (const luaL_Reg *native = native_modules; native->name; native++) {
    if (strcmp(native->name, name) == 0) {
      lua_pushcfunction(L, native->func);
      return;
    }
  }
  const embedded_module *module = embedded_modules;
  while (module->name && strcmp(module->name, name) != 0)
    module++;
  if (!module->name)
    luaL_error(L, "klua has no module '%s'", name);
  const char *chunk_name = lua_pushfstring(L, LIBRARY_CHUNK_PREFIX "%s", name);
  int status = module->code ? luaL_loadbufferx(L, module->code, module->code_size, chunk_name, "b")
                            : luaL_loadbufferx(L, module->source, module->size, chunk_name, "t");
  if (status != LUA_OK)
    lua_error(L);
  lua_remove(L, -2);
  lua_pushvalue(L, lua_upvalueindex(ENVIRONMENT_UPVALUE));
  lua_setupvalue(L, -2, 1);
}

static int require_module(lua_State *L) {
  const char *name = luaL_checkstring(L, 1);
  if (lua_getfield(L, lua_upvalueindex(LOADED_UPVALUE), name) != LUA_TNIL)
    return 1;
  push_loader(L, name);
  lua_call(L, 0, 1);
  lua_pushvalue(L, -1);
  lua_setfield(L, lua_upvalueindex(LOADED_UPVALUE), name);
  return 1;
}

void library_open(lua_State *L) {
  int top = lua_gettop(L), environment = top + 3, globals = top + 4;
  if (lua_getfield(L, LUA_REGISTRYINDEX, LIBRARY_REQUIRE_KEY) == LUA_TNIL) {
    lua_newtable(L);
    lua_newtable(L);
    lua_pushglobaltable(L);
    for (lua_pushnil(L); lua_next(L, globals);) {
      lua_pushvalue(L, -2);
      lua_insert(L, -2);
      lua_rawset(L, environment);
    }
    lua_pushvalue(L, environment - 1);
    lua_pushvalue(L, environment);
    lua_pushcclosure(L, require_module, 2);
    lua_pushvalue(L, -1);
    lua_setfield(L, environment, "require");
    lua_setfield(L, LUA_REGISTRYINDEX, LIBRARY_REQUIRE_KEY);
  }
  lua_settop(L, top);
}

void library_require(lua_State *L, const char *name) {
  lua_getfield(L, LUA_REGISTRYINDEX, LIBRARY_REQUIRE_KEY);
  lua_pushstring(L, name);
  lua_call(L, 1, 1);
}

static int return_results(lua_State *L, int status, lua_KContext unused) {
  (void)status, (void)unused;
  return lua_gettop(L);
}

static int call_script_function(lua_State *L) {
  int arguments = lua_gettop(L);
  library_require(L, lua_tostring(L, lua_upvalueindex(1)));
  lua_getfield(L, -1, lua_tostring(L, lua_upvalueindex(2)));
  lua_insert(L, 1);
  lua_pop(L, 1);
  lua_callk(L, arguments, LUA_MULTRET, 0, return_results);
  return return_results(L, LUA_OK, 0);
}

void library_set_functions(lua_State *L, const script_function *functions) {
  for (; functions->name; functions++) {
    lua_pushstring(L, functions->module);
    lua_pushstring(L, functions->name);
    lua_pushcclosure(L, call_script_function, 2);
    lua_setfield(L, -2, functions->name);
  }
}
