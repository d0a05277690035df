/* klua.native.base64 */
#include "value/value.h"

#include "data/text.h"

static int encode(lua_State *L) {
  size_t size;
  const char *bytes = binding_check_bytes(L, 1, "what klua.base64.encode takes", &size);
  value_box *box = value_box_push(L);
  base64_encode(&box->bytes, bytes, size);
  value_box_push_bytes(L, box);
  return 1;
}

static int decode(lua_State *L) {
  size_t size;
  const char *text = binding_check_bytes(L, 1, "what klua.base64.decode takes", &size);
  value_box *box = value_box_push(L);
  if (!base64_decode(&box->bytes, text, size) && !box->bytes.failed)
    failure_raise(L, "Invalid", "the text is not padded base64 in the standard alphabet");
  value_box_push_bytes(L, box);
  return 1;
}

NATIVE_MODULE(base64) {
  static const luaL_Reg functions[] = {{"encode", encode}, {"decode", decode}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
