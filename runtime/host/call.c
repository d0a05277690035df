/* A script's functions, as the program calls them. */
#include "host/host.h"

enum { NAME_SLOT = 1, ARGUMENTS_SLOT };

static void push_named_function(lua_State *L, const char *name) {
  lua_pushglobaltable(L);
  for (const char *part = name;; part++) {
    size_t size = strcspn(part, ".");
    lua_pushlstring(L, part, size);
    lua_gettable(L, -2);
    lua_remove(L, -2);
    part += size;
    if (!*part && lua_isfunction(L, -1))
      return;
    if (!*part || !lua_istable(L, -1))
      failure_raise(L, "Invalid", "the script has no function '%s'", name);
  }
}

/* Replaces the value on top with its JSON, or with "null" if JSON cannot hold it. */
static void encode_if_possible(lua_State *L) {
  host_push_private(L, "klua.native.json", "encode");
  lua_insert(L, -2);
  if (lua_pcall(L, 1, 1, 0) == LUA_OK)
    return;
  if (!failure_has_reason(L, -1, "Invalid"))
    failure_throw(L);
  lua_pop(L, 1);
  lua_pushliteral(L, "null");
}

/* A caller that reads only the first result must not fail because of the others. */
static int encode_results(lua_State *L, int status, lua_KContext unused) {
  (void)status, (void)unused;
  int count = lua_gettop(L) - ARGUMENTS_SLOT;
  luaL_checkstack(L, LUA_MINSTACK, "too many results");
  for (int i = 1; i <= count; i++) {
    lua_pushvalue(L, ARGUMENTS_SLOT + i);
    if (i == 1)
      host_encode(L);
    else
      encode_if_possible(L);
    lua_replace(L, ARGUMENTS_SLOT + i);
  }
  return count;
}

/* Takes the function's name and the arguments' JSON. */
static int call_by_name(lua_State *L) {
  const char *text = lua_tostring(L, ARGUMENTS_SLOT);
  if (text[strspn(text, " \t\r\n")] != '[')
    failure_raise(L, "Invalid", "the arguments must be a JSON array");
  host_decode(L, "the arguments");
  push_named_function(L, lua_tostring(L, NAME_SLOT));
  int count = (int)lua_rawlen(L, ARGUMENTS_SLOT);
  luaL_checkstack(L, count + LUA_MINSTACK, "too many arguments");
  for (int i = 1; i <= count; i++) {
    lua_rawgeti(L, ARGUMENTS_SLOT, i);
    host_turn_null_to_nil(L);
  }
  lua_callk(L, count, LUA_MULTRET, 0, encode_results);
  return encode_results(L, LUA_OK, 0);
}

int host_prepare_call(lua_State *L) {
  const host_call *c = host_pop_data(L);
  host_current_run(host_of(L))->is_call = true;
  lua_pushcfunction(L, call_by_name);
  lua_pushstring(L, c->function);
  lua_pushstring(L, c->arguments ? c->arguments : "[]");
  return host_spawn(L);
}

klua_status klua_start_call(klua_host *host, const char *function, const char *arguments) {
  if (!function)
    return host_fail(host, KLUA_MISUSE, "the function's name is NULL");
  return host_start(host, host_prepare_call, 0, &(host_call){function, arguments});
}

klua_status klua_call(klua_host *host, const char *function, const char *arguments) {
  return host_complete(host, klua_start_call(host, function, arguments));
}

const char *klua_result(const klua_host *host) {
  return host->run.result.data;
}

const char *klua_results(const klua_host *host) {
  return host->run.results.data;
}

static int prepare_function(lua_State *L) {
  host_pop_data(L);
  host_of(L)->run.keeps_results = true;
  return host_spawn(L);
}

klua_status klua_run_function(klua_host *host, int argument_count) {
  if (argument_count < 0 || argument_count >= lua_gettop(host->L))
    return host_fail(host, KLUA_MISUSE, "the stack holds no function with %d arguments",
                     argument_count);
  return host_complete(host, host_start(host, prepare_function, argument_count + 1, NULL));
}
