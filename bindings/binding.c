#include "binding.h"

#include <string.h>

/* Upvalues: the methods, and the type. */
static int index_object(lua_State *L) {
  const binding_type *type = lua_touserdata(L, lua_upvalueindex(2));
  lua_settop(L, 2);
  lua_pushvalue(L, 2);
  if (lua_rawget(L, lua_upvalueindex(1)) == LUA_TNIL && lua_type(L, 2) == LUA_TSTRING &&
      !type->push_field(L, lua_tostring(L, 2)))
    lua_pushnil(L);
  return 1;
}

static int refuse_assignment(lua_State *L) {
  luaL_getmetafield(L, 1, "__name");
  const char *type = lua_tostring(L, -1);
  failure_raise(L, "Invalid", "cannot set '%s': the fields of a %s are read-only",
                luaL_tolstring(L, 2, NULL), type);
}

static void set_function(lua_State *L, const char *name, lua_CFunction function) {
  if (function) {
    lua_pushcfunction(L, function);
    lua_setfield(L, -2, name);
  }
}

void binding_push_metatable(lua_State *L, const binding_type *type) {
  luaL_checkstack(L, 8, NULL);
  if (luaL_getmetatable(L, type->name) == LUA_TTABLE)
    return;
  lua_pop(L, 1);
  context_of(L); /* created first, so finalized last */
  binding_open_hold(L);
  lua_newtable(L);
  lua_pushstring(L, type->name);
  lua_pushvalue(L, -1);
  lua_setfield(L, -3, "__name");
  lua_setfield(L, -2, "__metatable");
  set_function(L, "__gc", type->release);
  set_function(L, "__close", type->closable ? type->release : NULL);
  set_function(L, "__newindex", refuse_assignment);
  if (type->metamethods)
    luaL_setfuncs(L, type->metamethods, 0);

  lua_newtable(L);
  if (type->methods)
    luaL_setfuncs(L, type->methods, 0);
  if (type->script_methods)
    library_set_functions(L, type->script_methods);
  lua_pushvalue(L, -1);
  lua_setfield(L, -3, "methods");
  if (type->push_field) {
    lua_pushlightuserdata(L, (void *)type);
    lua_pushcclosure(L, index_object, 2);
  }
  lua_setfield(L, -2, "__index");
  /* Registered last: running out of memory above must not leave half a type behind. */
  lua_pushvalue(L, -1);
  lua_setfield(L, LUA_REGISTRYINDEX, type->name);
}

void *binding_new(lua_State *L, const binding_type *type, size_t size, int user_values) {
  binding_push_metatable(L, type);
  /* The last user value is hold.c's. */
  void *object = memset(lua_newuserdatauv(L, size, user_values + 1), 0, size);
  lua_insert(L, -2);
  lua_setmetatable(L, -2);
  return object;
}

void *binding_check(lua_State *L, int index, const binding_type *type) {
  void *object = luaL_testudata(L, index, type->name);
  if (!object)
    failure_raise(L, "Invalid", "expected a %s, got %s%s", type->name, luaL_typename(L, index),
                  index == 1 ? "; call methods with ':', not '.'" : "");
  return object;
}

const char *binding_check_bytes(lua_State *L, int index, const char *what, size_t *size) {
  if (lua_type(L, index) != LUA_TSTRING)
    failure_raise(L, "Invalid", "%s must be a string, got %s", what, luaL_typename(L, index));
  return lua_tolstring(L, index, size);
}

static int push_raw_field(lua_State *L, int index, const char *key) {
  index = lua_absindex(L, index);
  if (!lua_istable(L, index)) {
    lua_pushnil(L);
    return LUA_TNIL;
  }
  lua_pushstring(L, key);
  return lua_rawget(L, index);
}

const char *binding_text_field(lua_State *L, int index, const char *key) {
  size_t size = 0;
  const char *text =
      push_raw_field(L, index, key) == LUA_TNIL ? NULL : binding_check_bytes(L, -1, key, &size);
  if (text && strlen(text) != size)
    failure_raise(L, "Invalid", "%s cannot hold a NUL character", key);
  lua_pop(L, 1);
  return text;
}

bool binding_flag_field(lua_State *L, int index, const char *key) {
  push_raw_field(L, index, key);
  bool flag = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return flag;
}

double binding_number_field(lua_State *L, int index, const char *key, double fallback) {
  double number = push_raw_field(L, index, key) == LUA_TNUMBER ? lua_tonumber(L, -1) : fallback;
  lua_pop(L, 1);
  return number;
}

void binding_push_fault(lua_State *L, const fault *f) {
  lua_pushstring(L, f->message);
  failure_wrap(L, f->reason);
  if (f->code) {
    lua_pushinteger(L, f->code);
    lua_setfield(L, -2, "code");
  }
}

void binding_raise(lua_State *L, const fault *f) {
  binding_push_fault(L, f);
  failure_throw(L);
}

void binding_raise_no_memory(lua_State *L) {
  failure_raise(L, "Failed", "not enough memory");
}
