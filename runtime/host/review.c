/* A host's review of each write. lua/klua/change/policy.lua works out what it is shown. */
#include "host/host.h"

enum { ACTION_SLOT = 1, BEFORE_SLOT, AFTER_SLOT };

/* The action's table keeps the text alive. */
static const char *action_text(lua_State *L, const char *key) {
  lua_getfield(L, ACTION_SLOT, key);
  const char *text = luaL_optstring(L, -1, "");
  lua_pop(L, 1);
  return text;
}

static int ask_review(lua_State *L) {
  const klua_host *host = host_of(L);
  lua_settop(L, AFTER_SLOT);
  lua_getfield(L, ACTION_SLOT, "dry_run");
  bool dry_run = lua_toboolean(L, -1);
  klua_request request = {
      .verb = action_text(L, "verb"),
      .group = action_text(L, "group"),
      .version = action_text(L, "version"),
      .resource = action_text(L, "plural"),
      .subresource = action_text(L, "subresource"),
      .namespace_name = action_text(L, "namespace"),
      .name = action_text(L, "name"),
      .path = "",
      .dry_run = dry_run,
  };
  const char *before = lua_tostring(L, BEFORE_SLOT), *after = lua_tostring(L, AFTER_SLOT);
  limits_check(L);
  lua_pushstring(L, host->review ? host->review(host->review_user, &request, before, after) : NULL);
  return 1;
}

static int tell_library(lua_State *L) {
  host_push_private(L, "klua.change.policy", "set_review");
  if (host_of(L)->review)
    lua_pushcfunction(L, ask_review);
  else
    lua_pushnil(L);
  lua_call(L, 1, 0);
  return 0;
}

klua_status klua_set_review(klua_host *host, klua_review *review, void *user) {
  host->review = review;
  host->review_user = user;
  /* Set first: if the rest fails, the guard refuses every write. */
  host->policy.needs_review = review != NULL;
  return host_protect(host, tell_library, 0, NULL);
}
