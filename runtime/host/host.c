/* Making and freeing hosts. */
#include "host/host.h"

#include "host/pending.h"

#include <lualib.h>
#include <stdlib.h>

const char *klua_version(void) {
  return KLUA_VERSION;
}

struct lua_State *klua_state(const klua_host *host) {
  return host->L;
}

klua_status host_protect(klua_host *host, lua_CFunction function, int count, const void *data) {
  lua_State *L = host->L;
  if (!lua_checkstack(L, LUA_MINSTACK)) {
    lua_pop(L, count);
    return host_fail(host, KLUA_NO_MEMORY, "not enough memory");
  }
  lua_pushcfunction(L, function);
  lua_insert(L, -(count + 1));
  lua_pushlightuserdata(L, (void *)data);
  if (lua_pcall(L, count + 1, LUA_MULTRET, 0) == LUA_OK)
    return KLUA_OK;
  lua_pushnil(L);
  return host_fail_with_value(host);
}

void *host_pop_data(lua_State *L) {
  void *data = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return data;
}

void host_push_private(lua_State *L, const char *module, const char *name) {
  lua_getfield(L, LUA_REGISTRYINDEX, LIBRARY_REQUIRE_KEY);
  lua_pushstring(L, module);
  lua_call(L, 1, 1);
  lua_getfield(L, -1, name);
  lua_remove(L, -2);
}

void host_set_global(lua_State *L, const char *name) {
  lua_pushglobaltable(L);
  lua_pushstring(L, name);
  lua_rotate(L, -3, 2);
  lua_rawset(L, -3);
  lua_pop(L, 1);
}

void host_encode(lua_State *L) {
  host_push_private(L, "klua.native.json", "encode");
  lua_insert(L, -2);
  lua_call(L, 1, 1);
}

void host_decode(lua_State *L, const char *what) {
  host_push_private(L, "klua.native.json", "decode");
  lua_insert(L, -2);
  lua_pushstring(L, what);
  lua_call(L, 2, 1);
}

void host_turn_null_to_nil(lua_State *L) {
  host_push_private(L, "klua.native.json", "null");
  bool is_null = lua_rawequal(L, -1, -2);
  lua_pop(L, is_null ? 2 : 1);
  if (is_null)
    lua_pushnil(L);
}

int host_renew_client(lua_State *L) {
  host_push_private(L, "klua.native.client", "lazy");
  lua_call(L, 0, 1);
  host_set_global(L, "kube");
  return 0;
}

static void enter_sandbox(lua_State *L) {
  host_push_private(L, "klua.sandbox.host", "confine");
  lua_getglobal(L, "klua");
  lua_call(L, 1, 1);
  lua_rawseti(L, LUA_REGISTRYINDEX, LUA_RIDX_GLOBALS);
}

static int open_state(lua_State *L) {
  klua_host *host = host_of(L);
  context *c = host->context = context_of(L);
  c->budget = &host->limits.budget;
  c->defaults = &host->defaults;
  c->policy = &host->policy;
  c->tasks.quota = &host->run.quota;
  c->tasks.idle = true;
  host->run.tasks = &c->tasks;
  luaL_openlibs(L);
  /* The library copies the globals when it opens, so ours go in first. */
  host_open_output(L);
  host_open_exit(L);
  host_open_shell(L);
  host_open_script_modules(L);
  luaL_requiref(L, "klua", luaopen_klua, true);
  if (host->sandboxed)
    enter_sandbox(L);
  return host_renew_client(L);
}

static klua_host *create(bool sandboxed) {
  klua_host *host = calloc(1, sizeof *host);
  if (!host || !(host->L = luaL_newstate())) {
    free(host);
    return NULL;
  }
  *(klua_host **)lua_getextraspace(host->L) = host;
  host->sandboxed = sandboxed;
  host->policy = (kube_policy){.fixed_identity = sandboxed, .allow = host_allows, .user = host};
  host->run = (host_run){.quota = UNLIMITED, .abort_at = NEVER};
  host->limits.chained_hook = task_interrupt_hook;
  spares_attach(host->L, &host->spares);
  limits_attach(host->L, &host->limits);
  if (host_protect(host, open_state, 0, NULL) == KLUA_OK)
    return host;
  klua_free(host);
  return NULL;
}

klua_host *klua_new(void) {
  return create(false);
}

klua_host *klua_new_sandbox(void) {
  return create(true);
}

void klua_free(klua_host *host) {
  if (!host)
    return;
  if (host->context)
    host_drain(host);
  host->busy = true;
  lua_close(host->L);
  spares_free(&host->spares);
  host_disown_jobs(host);
  mailbox_release(host->mailbox);
  if (host->capture)
    fclose(host->capture);
  for (int i = 0; i < OPTION_COUNT; i++)
    free(host->options[i]);
  host_clear_error(host);
  buffer_free(&host->namespaces);
  buffer_free(&host->plan.json);
  buffer_free(&host->lua_warning);
  buffer_free(&host->script_folder);
  run_free_results(&host->run);
  free(host);
}
