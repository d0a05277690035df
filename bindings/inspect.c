/* klua.native.inspect: what help and completion need to know of values, without running them. */
#include "binding.h"
#include "data/text.h"

static int inspect_sources(lua_State *L) {
  const char *prefix = luaL_checkstring(L, 1);
  lua_newtable(L);
  for (const embedded_module *module = embedded_modules; module->name; module++) {
    if (text_starts_with(module->name, prefix)) {
      lua_pushlstring(L, module->source, module->size);
      lua_setfield(L, -2, module->name);
    }
  }
  return 1;
}

static int inspect_meta_field(lua_State *L) {
  const char *name = luaL_checkstring(L, 2);
  if (luaL_getmetafield(L, 1, name) == LUA_TNIL)
    lua_pushnil(L);
  return 1;
}

static int inspect_methods(lua_State *L) {
  if (luaL_getmetatable(L, luaL_checkstring(L, 1)) != LUA_TTABLE)
    return 0;
  lua_getfield(L, -1, "methods");
  return 1;
}

static int inspect_origin(lua_State *L) {
  lua_Debug function;
  lua_settop(L, 1);
  if (!lua_isfunction(L, 1) || !lua_getinfo(L, ">S", &function) ||
      !text_starts_with(function.source, LIBRARY_CHUNK_PREFIX))
    return 0;
  lua_pushstring(L, function.source + strlen(LIBRARY_CHUNK_PREFIX));
  lua_pushinteger(L, function.linedefined);
  return 2;
}

NATIVE_FUNCTIONS(inspect) = {
    {"sources", inspect_sources},
    {"meta_field", inspect_meta_field},
    {"methods", inspect_methods},
    {"origin", inspect_origin},
    {NULL, NULL},
};
