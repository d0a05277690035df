/* Packed JSON to Lua values. */
#include "value/value.h"

typedef struct unpacker {
  lua_State *L;
  int array_shape, object_shape; /* stack slots */
  bool warns_of_repeats;
} unpacker;

static void push_container(const unpacker *u, const packed *value);

static inline void push_string(lua_State *L, const packed *value) {
  span string = packed_string(value);
  lua_pushlstring(L, string.bytes, string.size);
}

static inline void push_value(const unpacker *u, const packed *value) {
  json_type type = packed_type(value);
  if (type == JSON_STRING)
    push_string(u->L, value);
  else if (type >= JSON_ARRAY)
    push_container(u, value);
  else if (type == JSON_INTEGER)
    lua_pushinteger(u->L, packed_integer(value));
  else if (type == JSON_BOOLEAN)
    lua_pushboolean(u->L, packed_boolean(value));
  else if (type == JSON_FLOAT)
    lua_pushnumber(u->L, packed_float(value));
  else
    value_push_null(u->L);
}

static void push_array(const unpacker *u, const packed *array) {
  uint32_t count = packed_count(array);
  lua_createtable(u->L, (int)count, 0);
  const packed *item = packed_first(array);
  for (uint32_t position = 1; position <= count; position++, item = packed_next(item)) {
    push_value(u, item);
    lua_rawseti(u->L, -2, position);
  }
  lua_pushvalue(u->L, u->array_shape);
  lua_setmetatable(u->L, -2);
}

/* The key is on top, and the table below it. */
static void warn_if_repeated(lua_State *L) {
  lua_pushvalue(L, -1);
  if (lua_rawget(L, -3) != LUA_TNIL)
    context_log(context_of(L), LOG_LEVEL_WARNING,
                "JSON key \"%s\" is repeated; the last value wins", lua_tostring(L, -2));
  lua_pop(L, 1);
}

/* Takes the members that are klua.null out of the table on top, and pushes a shape that has them.
 */
static void move_nulls_to_shape(lua_State *L) {
  int table = lua_gettop(L), nulls = table + 2;
  value_push_own_shape(L, JSON_OBJECT);
  lua_newtable(L);
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
    if (lua_type(L, -1) != LUA_TUSERDATA)
      continue;
    lua_pushvalue(L, -2);
    lua_pushboolean(L, true);
    lua_rawset(L, nulls);
    lua_pushvalue(L, -2);
    lua_pushnil(L);
    lua_rawset(L, table);
  }
  lua_setfield(L, -2, "__nulls");
}

static void push_object(const unpacker *u, const packed *object) {
  lua_State *L = u->L;
  lua_createtable(L, 0, (int)packed_count(object));
  bool has_nulls = false;
  for (const packed *key = packed_first(object), *end = packed_next(object); key != end;) {
    const packed *value = packed_next(key);
    push_string(L, key);
    if (u->warns_of_repeats)
      warn_if_repeated(L);
    push_value(u, value);
    lua_rawset(L, -3);
    has_nulls |= packed_type(value) == JSON_NULL;
    key = packed_next(value);
  }
  if (has_nulls)
    move_nulls_to_shape(L);
  else
    lua_pushvalue(L, u->object_shape);
  lua_setmetatable(L, -2);
}

static void push_container(const unpacker *u, const packed *value) {
  luaL_checkstack(u->L, 12, NULL);
  if (packed_type(value) == JSON_ARRAY)
    push_array(u, value);
  else
    push_object(u, value);
}

void value_unpack(lua_State *L, const packed *value, bool warns_of_repeats) {
  luaL_checkstack(L, 8, NULL);
  value_push_shape(L, JSON_ARRAY);
  value_push_shape(L, JSON_OBJECT);
  unpacker u = {L, lua_gettop(L) - 1, lua_gettop(L), warns_of_repeats};
  push_value(&u, value);
  lua_replace(L, u.array_shape);
  lua_pop(L, 1);
}
