/* The `klua` table. What is written in Lua loads at first use, which keeps the start quick. */
#include "binding.h"
#include "value/value.h"

#include <string.h>

static const script_function functions[] = {
    {"args", "klua.command.args"},
    {"array", "klua.base.values"},
    {"bundle", "klua.bundle"},
    {"certificate", "klua.base.crypto"},
    {"cel", "klua.schema.cel"},
    {"clean", "klua.object.clean"},
    {"condition", "klua.object.conditions"},
    {"connect", "klua.client"},
    {"contexts", "klua.client"},
    {"controller", "klua.controller"},
    {"copy", "klua.base.values"},
    {"diff", "klua.change.review"},
    {"dig", "klua.base.values"},
    {"duration", "klua.base.units"},
    {"http", "klua.system.http"},
    {"load_crds", "klua.crd.load"},
    {"local_cluster", "klua.local.cluster"},
    {"map", "klua.base.map"},
    {"object", "klua.base.values"},
    {"quantity", "klua.base.units"},
    {"query", "klua.base.path"},
    {"random", "klua.base.crypto"},
    {"re", "klua.base.re"},
    {"run", "klua.system.run"},
    {"serve", "klua.system.serve"},
    {"set", "klua.base.set"},
    {"set_condition", "klua.object.conditions"},
    {"sha256", "klua.base.crypto"},
    {"show", "klua.show"},
    {"webhook", "klua.webhook"},
    {"api_version", "klua.object.catalog.names"},
    {NULL, NULL},
};

/* klua.NAME is the whole module. */
static const script_function submodules[] = {
    {"base64", "klua.base.base64"},
    {"catalog", "klua.object.catalog"},
    {"crd", "klua.crd"},
    {"fs", "klua.system.fs"},
    {"health", "klua.object.health"},
    {"json", "klua.base.json"},
    {"log", "klua.base.log"},
    {"time", "klua.base.time"},
    {"yaml", "klua.base.yaml"},
    {NULL, NULL},
};

static int load_submodule(lua_State *L) {
  const char *key = lua_type(L, 2) == LUA_TSTRING ? lua_tostring(L, 2) : "";
  for (const script_function *submodule = submodules; submodule->name; submodule++) {
    if (strcmp(submodule->name, key) == 0) {
      library_require(L, submodule->module);
      lua_pushvalue(L, 2);
      lua_pushvalue(L, -2);
      lua_rawset(L, 1);
      return 1;
    }
  }
  return 0;
}

static int next_member(lua_State *L) {
  lua_settop(L, 2);
  return lua_next(L, 1) ? 2 : 0;
}

static int iterate_members(lua_State *L) {
  for (const script_function *submodule = submodules; submodule->name; submodule++) {
    lua_getfield(L, 1, submodule->name);
    lua_pop(L, 1);
  }
  lua_pushcfunction(L, next_member);
  lua_pushvalue(L, 1);
  return 2;
}

__attribute__((visibility("default"))) int luaopen_klua(lua_State *L);

int luaopen_klua(lua_State *L) {
  luaL_checkversion(L);
  context_of(L);
  library_open(L);
  library_require(L, "klua.native.task");

  lua_newtable(L);
  library_set_functions(L, functions);
  lua_getfield(L, -2, "spawn");
  lua_setfield(L, -2, "spawn");
  lua_getfield(L, -2, "sleep");
  lua_setfield(L, -2, "sleep");
  value_push_null(L);
  lua_setfield(L, -2, "null");
  lua_pushliteral(L, KLUA_VERSION);
  lua_setfield(L, -2, "version");

  static const luaL_Reg metamethods[] = {
      {"__index", load_submodule}, {"__pairs", iterate_members}, {NULL, NULL}};
  luaL_newlib(L, metamethods);
  lua_setmetatable(L, -2);
  return 1;
}
