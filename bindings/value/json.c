/* klua.native.json, with base64, which is how an object holds bytes. */
#include "data/text.h"
#include "value/value.h"

static int json_encode(lua_State *L) {
  int indent = (int)luaL_optinteger(L, 2, 0);
  lua_settop(L, 1);
  value_box *box = value_box_push(L);
  value_to_tree(L, 1, box);
  json_write(&box->bytes, box->tree, indent);
  return value_box_push_bytes(L, box);
}

static void push_parsed(lua_State *L, const value_box *box, const packed *value) {
  if (!value)
    binding_raise(L, &box->fault);
  value_unpack(L, value, true);
}

static int json_decode(lua_State *L) {
  size_t size;
  const char *text = binding_check_bytes(L, 1, "JSON text", &size);
  const char *name = luaL_optstring(L, 2, NULL);
  packed_choice choice = {.drop_managed_fields = lua_toboolean(L, 3)};
  value_box *box = value_box_push(L);
  box->reader.name = name;
  push_parsed(L, box, packed_parse(&box->reader, (span){text, size}, choice, &box->bytes));
  return 1;
}

static int json_decode_next(lua_State *L) {
  size_t size;
  const char *text = binding_check_bytes(L, 1, "JSON text", &size);
  size_t offset = (size_t)luaL_checkinteger(L, 2);
  luaL_argcheck(L, offset <= size, 2, "past the end");
  const char *name = luaL_optstring(L, 3, NULL);
  value_box *box = value_box_push(L);
  box->reader.name = name;
  push_parsed(L, box, packed_parse_next(&box->reader, (span){text, size}, &offset, &box->bytes));
  lua_pushinteger(L, (lua_Integer)offset);
  return 2;
}

static int encode_base64(lua_State *L) {
  size_t size;
  const char *bytes = binding_check_bytes(L, 1, "what klua.base64.encode takes", &size);
  value_box *box = value_box_push(L);
  base64_encode(&box->bytes, bytes, size);
  return value_box_push_bytes(L, box);
}

static int decode_base64(lua_State *L) {
  size_t size;
  const char *text = binding_check_bytes(L, 1, "what klua.base64.decode takes", &size);
  value_box *box = value_box_push(L);
  if (!base64_decode(&box->bytes, text, size) && !box->bytes.failed)
    failure_raise(L, "Invalid", "the text is not padded base64 in the standard alphabet");
  return value_box_push_bytes(L, box);
}

NATIVE_MODULE(json) {
  static const luaL_Reg functions[] = {
      {"encode", json_encode},           {"decode", json_decode},
      {"decode_next", json_decode_next}, {"encode_base64", encode_base64},
      {"decode_base64", decode_base64},  {NULL, NULL},
  };
  luaL_newlib(L, functions);
  value_push_null(L);
  lua_setfield(L, -2, "null");
  value_push_shape(L, JSON_ARRAY);
  lua_setfield(L, -2, "array_shape");
  value_push_shape(L, JSON_OBJECT);
  lua_setfield(L, -2, "object_shape");
  return 1;
}
