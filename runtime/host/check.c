/* klua_check. It compiles in a state of its own, so that nothing that runs meets its limits. */
#include "host/host.h"

static int compile(lua_State *L) {
  host_load_script(L, host_pop_data(L));
  return 0;
}

static int raise_text(lua_State *L) {
  lua_pushstring(L, host_pop_data(L));
  return lua_error(L);
}

klua_status klua_check(klua_host *host, const char *code, const char *name) {
  if (!code)
    return host_fail(host, KLUA_MISUSE, "the code is NULL");
  lua_State *L = luaL_newstate();
  if (!L)
    return host_fail(host, KLUA_NO_MEMORY, "not enough memory");
  host_script script = {.code = code, .size = strlen(code), .name = name ? name : "script"};
  limits own = {0};
  host_run bounds = {0};
  limits_attach(L, &own);
  limits_set(&own, NEVER, host->max_memory ? host->max_memory : SIZE_MAX);
  run_renew_quota(host, &bounds);
  limits_apply(L, &bounds.quota);
  lua_pushcfunction(L, compile);
  lua_pushlightuserdata(L, &script);
  bool has_failed = lua_pcall(L, 1, 0, 0) != LUA_OK;
  klua_status status = KLUA_OK;
  if (has_failed && limits_reached(L)) {
    status = run_fail_at_limit(host, &bounds);
  } else if (has_failed) {
    status = host_protect(host, raise_text, 0, lua_tostring(L, -1));
    host_locate_error(host, klua_error(host), failure_position_length(klua_error(host)));
  }
  lua_close(L);
  return status;
}
