/* Keeps finalizers from freeing what a binding is reading. See binding_hold. */
#include "binding.h"

/* One for each state. Its user value is the first postponed object, whose last user value is the
 * next one, and so on until a `false`: postponing must not need memory. */
typedef struct hold {
  bool taken, releasing;
} hold;

static const char hold_key = 0;

static bool is_in_finalizer(lua_State *L) {
  return lua_gc(L, LUA_GCISRUNNING) < 0;
}

static hold *push_hold(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &hold_key);
  return lua_touserdata(L, -1);
}

static int last_user_value(lua_State *L, int index) {
  int top = lua_gettop(L), count = 0;
  while (lua_getiuservalue(L, index, count + 1) != LUA_TNONE)
    count++;
  lua_settop(L, top);
  return count;
}

static int release_postponed(lua_State *L) {
  hold *h = lua_touserdata(L, 1);
  *h = (hold){.releasing = true};
  while (lua_getiuservalue(L, 1, 1) == LUA_TUSERDATA) {
    lua_insert(L, 1);
    lua_getiuservalue(L, 1, last_user_value(L, 1));
    lua_setiuservalue(L, 2, 1);
    lua_pushnil(L);
    lua_setiuservalue(L, 1, last_user_value(L, 1));
    luaL_getmetafield(L, 1, "__gc");
    lua_tocfunction(L, -1)(L);
    lua_settop(L, 2);
    lua_remove(L, 1);
  }
  h->releasing = false;
  return 0;
}

/* A hold inside a finalizer is not the one that the finalizer has interrupted. */
static int end_hold(lua_State *L) {
  lua_settop(L, 1);
  return is_in_finalizer(L) ? 0 : release_postponed(L);
}

void binding_open_hold(lua_State *L) {
  bool exists = push_hold(L) != NULL;
  lua_pop(L, 1);
  if (exists)
    return;
  static const luaL_Reg metamethods[] = {
      {"__close", end_hold}, {"__gc", release_postponed}, {NULL, NULL}};
  *(hold *)lua_newuserdatauv(L, sizeof(hold), 1) = (hold){0};
  lua_pushboolean(L, false);
  lua_setiuservalue(L, -2, 1);
  luaL_newlib(L, metamethods);
  lua_setmetatable(L, -2);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &hold_key);
}

int binding_hold(lua_State *L) {
  hold *h = push_hold(L);
  lua_toclose(L, -1);
  h->taken |= !is_in_finalizer(L);
  return lua_gettop(L);
}

bool binding_postpone_release(lua_State *L, postponement when) {
  if (!is_in_finalizer(L))
    return false;
  int top = lua_gettop(L), link = last_user_value(L, 1);
  const hold *h = push_hold(L);
  bool postponed = !h->releasing && (h->taken || when == POSTPONE_ALWAYS);
  if (postponed && lua_getiuservalue(L, 1, link) == LUA_TNIL) {
    lua_getiuservalue(L, top + 1, 1);
    lua_setiuservalue(L, 1, link);
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, top + 1, 1);
  }
  lua_settop(L, top);
  return postponed;
}

void binding_check_not_held(lua_State *L) {
  if (!is_in_finalizer(L))
    return;
  if (push_hold(L)->taken)
    failure_raise(L, "Failed", "cannot wait inside a __gc finalizer");
  lua_pop(L, 1);
}
