/* klua.native.sandbox: standard libraries that cannot outlast the limits, and a call under limits
 * of its own. lua/klua/sandbox/ builds environments from them. */
#include "sandbox/pattern.h"

#include "task/limits.h"

#include <lualib.h>

/* Below this length, a pass over a plain table is too quick to matter. */
enum { SHORT_TABLE = 1 << 14 };

/* A stand-in for a table, which checks the limits at each access. A script never sees one. */

static void unwrap_table(lua_State *L) {
  limits_check(L);
  lua_getiuservalue(L, 1, 1);
  lua_replace(L, 1);
}

static int watched_get(lua_State *L) {
  unwrap_table(L);
  lua_gettable(L, 1);
  return 1;
}

static int watched_set(lua_State *L) {
  unwrap_table(L);
  lua_settable(L, 1);
  return 0;
}

static int watched_length(lua_State *L) {
  unwrap_table(L);
  lua_len(L, 1);
  return 1;
}

static void watch_table(lua_State *L, int index) {
  luaL_checktype(L, index, LUA_TTABLE);
  lua_newuserdatauv(L, 0, 1);
  lua_pushvalue(L, index);
  lua_setiuservalue(L, -2, 1);
  lua_pushvalue(L, lua_upvalueindex(2));
  lua_setmetatable(L, -2);
  lua_replace(L, index);
}

/* The wrappers below have two upvalues: the stock function, and the stand-ins' metatable. The
 * function runs in their frame, so its errors read as usual. */
static int call_stock(lua_State *L) {
  return lua_tocfunction(L, lua_upvalueindex(1))(L);
}

static bool has_metamethod(lua_State *L, const char *name) {
  bool found = luaL_getmetafield(L, 1, name) != LUA_TNIL;
  lua_pop(L, found);
  return found;
}

static int table_pass(lua_State *L) {
  if (!lua_istable(L, 1) || lua_rawlen(L, 1) > SHORT_TABLE || has_metamethod(L, "__index") ||
      has_metamethod(L, "__newindex") || has_metamethod(L, "__len"))
    watch_table(L, 1);
  return call_stock(L);
}

static int table_sort(lua_State *L) {
  watch_table(L, 1);
  return call_stock(L);
}

static int table_move(lua_State *L) {
  lua_settop(L, 5);
  int target = lua_isnil(L, 5) || lua_rawequal(L, 1, 5) ? 1 : 5;
  lua_pushvalue(L, target);
  watch_table(L, 1);
  if (target == 1)
    lua_copy(L, 1, 5);
  call_stock(L);
  lua_settop(L, 6);
  return 1;
}

static int switch_thread(lua_State *L);

static int resume_after_pause(lua_State *L, int status, lua_KContext unused) {
  (void)status, (void)unused;
  return switch_thread(L);
}

/* For coroutine.resume and close. */
static int switch_thread(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTHREAD);
  limits_check(L);
  lua_State *thread = lua_tothread(L, 1);
  lua_pushvalue(L, 1); /* stays below the results, and keeps the thread alive */
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_rotate(L, 1, 2);
  lua_State *previous = limits_switch(thread), *outer = task_enter_coroutine(L, thread);
  int status = lua_pcall(L, lua_gettop(L) - 2, LUA_MULTRET, 0);
  limits_switch(previous);
  if (task_leave_coroutine(L, outer)) {
    lua_settop(L, 1);
    return lua_yieldk(L, 0, 0, resume_after_pause);
  }
  limits_check(L);
  return status == LUA_OK ? lua_gettop(L) - 1 : lua_error(L);
}

/* Replaces functions of the library on top. */
static void wrap_functions(lua_State *L, const luaL_Reg *wrappers) {
  static const luaL_Reg watched[] = {
      {"__index", watched_get}, {"__newindex", watched_set}, {"__len", watched_length}, {0}};
  luaL_newlib(L, watched);
  for (; wrappers->name; wrappers++) {
    lua_getfield(L, -2, wrappers->name);
    lua_pushvalue(L, -2);
    lua_pushcclosure(L, wrappers->func, 2);
    lua_setfield(L, -3, wrappers->name);
  }
  lua_pop(L, 1);
}

static int new_table_library(lua_State *L) {
  static const luaL_Reg wrappers[] = {
      {"concat", table_pass},
      {"insert", table_pass},
      {"remove", table_pass},
      {"unpack", table_pass},
      {"sort", table_sort},
      {"move", table_move},
      {0},
  };
  luaopen_table(L);
  wrap_functions(L, wrappers);
  return 1;
}

static int new_coroutine_library(lua_State *L) {
  static const luaL_Reg wrappers[] = {{"resume", switch_thread}, {"close", switch_thread}, {0}};
  luaopen_coroutine(L);
  wrap_functions(L, wrappers);
  return 1;
}

static int new_string_library(lua_State *L) {
  lua_newtable(L);
  luaL_setfuncs(L, bounded_string_functions, 0);
  return 1;
}

static int load_text(lua_State *L) {
  size_t size;
  const char *text = luaL_checklstring(L, 1, &size), *name = luaL_checkstring(L, 2);
  lua_settop(L, 3);
  if (limits_load(L, text, size, name) != LUA_OK) {
    limits_check(L);
    luaL_pushfail(L);
    lua_insert(L, -2);
    return 2;
  }
  lua_pushvalue(L, 3);
  lua_setupvalue(L, -2, 1);
  return 1;
}

/* Swaps the metatable of strings with the table at `index`. */
static void swap_string_metatable(lua_State *L, int a_string, int index) {
  lua_getmetatable(L, a_string);
  lua_pushvalue(L, index);
  lua_setmetatable(L, a_string);
  lua_replace(L, index);
}

/* Unwinds with hooks on, and cannot yield. */
static int start_protected(lua_State *L) {
  return lua_pcall(L, 0, 1, 0) == LUA_OK ? 1 : lua_error(L);
}

/* The thread of its own keeps the caller's hook as it is. */
static int call_limited(lua_State *L) {
  double deadline = fmin(loop_now() + luaL_checknumber(L, 2), limits_deadline(L));
  size_t max_bytes = (size_t)luaL_checkinteger(L, 3);
  luaL_checktype(L, 4, LUA_TTABLE);
  lua_settop(L, 4);
  lua_pushliteral(L, "");
  lua_State *thread = lua_newthread(L);
  lua_pushcfunction(thread, start_protected);
  lua_pushvalue(L, 1);
  lua_xmove(L, thread, 1);

  limits own = {0};
  swap_string_metatable(L, 5, 4);
  limits_attach(thread, &own);
  limits_set(&own, deadline, own.budget.used + max_bytes);
  int count, status = lua_resume(thread, L, 1, &count);
  limits_reached(thread);
  limits_detach(thread, &own);
  swap_string_metatable(L, 5, 4);

  const quota *q = own.quota;
  lua_pushboolean(L, status == LUA_OK && !q->reached);
  if (q->reached)
    lua_pushstring(L, q->where[0] ? q->where : NULL);
  else
    lua_xmove(thread, L, 1);
  lua_pushstring(L, !q->reached ? NULL : q->reached == LIMIT_TIME ? "time" : "memory");
  return 3;
}

NATIVE_FUNCTIONS(sandbox) = {
    {"new_string", new_string_library},
    {"new_table", new_table_library},
    {"new_coroutine", new_coroutine_library},
    {"new_math", luaopen_math},
    {"new_utf8", luaopen_utf8},
    {"load", load_text},
    {"call_limited", call_limited},
    {NULL, NULL},
};
