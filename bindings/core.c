/* klua.native.core: errors, logging and clocks for the library's Lua files. */
#include "binding.h"
#include "data/json/log.h"
#include "data/text.h"

static int core_failure(lua_State *L) {
  const char *reason = luaL_checkstring(L, 1);
  luaL_checkstring(L, 2);
  lua_settop(L, 2);
  failure_wrap(L, reason);
  return 1;
}

static int core_is_failure(lua_State *L) {
  lua_pushboolean(L, failure_is(L, 1));
  return 1;
}

static int core_position(lua_State *L) {
  failure_push_position(L);
  return 1;
}

static int core_warn(lua_State *L) {
  context_log(context_of(L), LOG_LEVEL_WARNING, "%s", luaL_checkstring(L, 1));
  return 0;
}

static int core_notice(lua_State *L) {
  context_log(context_of(L), LOG_LEVEL_NOTICE, "%s", luaL_checkstring(L, 1));
  return 0;
}

static int core_log(lua_State *L) {
  const context *c = context_of(L);
  const char *level = luaL_checkstring(L, 1), *message = luaL_checkstring(L, 2),
             *fields = luaL_checkstring(L, 3);
  if (c->log_as_json)
    json_log(level, message, fields);
  else
    context_log(c, text_is(level, "warn") ? LOG_LEVEL_WARNING : LOG_LEVEL_NOTICE, "%s%s%s",
                text_is(level, "error") ? "error: " : "", message, fields);
  return 0;
}

static int core_logs_json(lua_State *L) {
  lua_pushboolean(L, context_of(L)->log_as_json);
  return 1;
}

static int core_now(lua_State *L) {
  lua_pushnumber(L, loop_now());
  return 1;
}

static int core_nearest(lua_State *L) {
  suggestion nearest = {.wanted = luaL_checkstring(L, 1)};
  luaL_checktype(L, 2, LUA_TTABLE);
  for (lua_pushnil(L); lua_next(L, 2); lua_pop(L, 1))
    if (lua_type(L, -2) == LUA_TSTRING)
      suggestion_offer(&nearest, lua_tostring(L, -2));
  lua_pushstring(L, nearest.best);
  return 1;
}

static int core_pending(lua_State *L) {
  context *c = context_of(L);
  lua_Integer tasks = 0;
  CHAIN_EACH (link, &c->live)
    tasks++;
  size_t transfers = http_transfer_count(c->http) + http_transfer_count(c->outside_http);
  lua_pushinteger(L, (lua_Integer)transfers);
  lua_pushinteger(L, tasks);
  return 2;
}

NATIVE_FUNCTIONS(core) = {
    {"failure", core_failure},
    {"is_failure", core_is_failure},
    {"position", core_position},
    {"warn", core_warn},
    {"notice", core_notice},
    {"now", core_now},
    {"nearest", core_nearest},
    {"pending", core_pending},
    {"log", core_log},
    {"logs_json", core_logs_json},
    {NULL, NULL},
};
