/* Boxes, shapes, and JSON trees to Lua. The other direction is in encode.c. */
#include "value/value.h"

#include "data/text.h"

static const char array_key = 0, object_key = 0, null_key = 0;

void value_box_clear(value_box *box) {
  json_free(box->tree);
  budget_give(box->reader.budget, box->reader.charged);
  box->tree = NULL;
  box->reader.charged = 0;
}

static int box_release(lua_State *L) {
  value_box *box = lua_touserdata(L, 1);
  if (binding_postpone_release(L, POSTPONE_IF_HELD))
    return 0;
  value_box_clear(box);
  buffer_free(&box->bytes);
  buffer_free(&box->scratch);
  return 0;
}

static const binding_type box_type = {.name = "klua.Box", .release = box_release, .closable = true};

value_box *value_box_new(lua_State *L) {
  value_box *box = binding_new(L, &box_type, sizeof *box, 0);
  box->bytes.budget = box->scratch.budget = box->reader.budget = context_of(L)->budget;
  box->reader.fault = &box->fault;
  return box;
}

value_box *value_box_push(lua_State *L) {
  value_box *box = value_box_new(L);
  lua_toclose(L, -1);
  return box;
}

int value_box_push_bytes(lua_State *L, const value_box *box) {
  if (box->bytes.failed)
    binding_raise_no_memory(L);
  lua_pushlstring(L, buffer_text(&box->bytes), box->bytes.size);
  return 1;
}

static int null_tostring(lua_State *L) {
  lua_pushliteral(L, "null");
  return 1;
}

const binding_type null_type = {
    .name = "klua.Null",
    .metamethods = (const luaL_Reg[]){{"__tostring", null_tostring}, {NULL, NULL}},
};

void value_push_null(lua_State *L) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &null_key) != LUA_TNIL)
    return;
  lua_pop(L, 1);
  binding_new(L, &null_type, 1, 0);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &null_key);
}

void value_push_own_shape(lua_State *L, json_type shape) {
  lua_createtable(L, 0, 2);
  lua_pushstring(L, shape == JSON_ARRAY ? "array" : "object");
  lua_setfield(L, -2, "__jsontype");
}

void value_push_shape(lua_State *L, json_type shape) {
  const char *key = shape == JSON_ARRAY ? &array_key : &object_key;
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, key) != LUA_TNIL)
    return;
  lua_pop(L, 1);
  value_push_own_shape(L, shape);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, key);
}

json_type value_shape_of(lua_State *L, int index) {
  if (luaL_getmetafield(L, index, "__jsontype") == LUA_TNIL)
    return JSON_ABSENT;
  const char *name = lua_tostring(L, -1);
  json_type shape = text_is(name, "array")    ? JSON_ARRAY
                    : text_is(name, "object") ? JSON_OBJECT
                                              : JSON_ABSENT;
  lua_pop(L, 1);
  return shape;
}

typedef struct decoder {
  lua_State *L;
  buffer *scratch;
  int array_shape, object_shape; /* stack slots */
} decoder;

static void push_node(const decoder *d, const json *node, json_type type);

static void push_text(const decoder *d, const char *text) {
  size_t size;
  const char *bytes = json_bytes(text, &size, d->scratch);
  if (!bytes)
    binding_raise_no_memory(d->L);
  lua_pushlstring(d->L, bytes, size);
}

static void push_array(const decoder *d, const json *array) {
  lua_createtable(d->L, (int)json_count(array), 0);
  lua_Integer position = 0;
  JSON_EACH (item, array) {
    push_node(d, item, json_type_of(item));
    lua_rawseti(d->L, -2, ++position);
  }
  lua_pushvalue(d->L, d->array_shape);
  lua_setmetatable(d->L, -2);
}

static void push_shape_with_nulls(const decoder *d, const json *object) {
  value_push_own_shape(d->L, JSON_OBJECT);
  lua_newtable(d->L);
  JSON_EACH (member, object) {
    if (json_type_of(member) == JSON_NULL) {
      push_text(d, json_key(member));
      lua_pushboolean(d->L, true);
      lua_rawset(d->L, -3);
    }
  }
  lua_setfield(d->L, -2, "__nulls");
}

static void push_object(const decoder *d, const json *object) {
  lua_createtable(d->L, 0, (int)json_count(object));
  bool has_nulls = false;
  JSON_EACH (member, object) {
    json_type type = json_type_of(member);
    has_nulls |= type == JSON_NULL;
    if (type != JSON_NULL) {
      push_text(d, json_key(member));
      push_node(d, member, type);
      lua_rawset(d->L, -3);
    }
  }
  if (has_nulls)
    push_shape_with_nulls(d, object);
  else
    lua_pushvalue(d->L, d->object_shape);
  lua_setmetatable(d->L, -2);
}

static void push_node(const decoder *d, const json *node, json_type type) {
  switch (type) {
  case JSON_ABSENT:
    lua_pushnil(d->L);
    break;
  case JSON_NULL:
    value_push_null(d->L);
    break;
  case JSON_BOOLEAN:
    lua_pushboolean(d->L, json_is_true(node));
    break;
  case JSON_INTEGER:
    lua_pushinteger(d->L, json_integer(node));
    break;
  case JSON_FLOAT:
    lua_pushnumber(d->L, json_number(node));
    break;
  case JSON_STRING:
    push_text(d, json_text(node));
    break;
  case JSON_ARRAY:
  case JSON_OBJECT:
    luaL_checkstack(d->L, 8, NULL);
    (type == JSON_ARRAY ? push_array : push_object)(d, node);
    break;
  }
}

void value_push(lua_State *L, value_box *box, const json *node) {
  luaL_checkstack(L, 8, NULL);
  value_push_shape(L, JSON_ARRAY);
  value_push_shape(L, JSON_OBJECT);
  decoder d = {L, &box->scratch, lua_gettop(L) - 1, lua_gettop(L)};
  push_node(&d, node, json_type_of(node));
  lua_replace(L, d.array_shape);
  lua_pop(L, 1);
}
