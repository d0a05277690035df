/* klua.native.diff */
#include "value/value.h"

#include "data/diff.h"

static span check_span(lua_State *L, int index) {
  span text;
  text.bytes = luaL_checklstring(L, index, &text.size);
  return text;
}

static int diff_hunks(lua_State *L) {
  span from = check_span(L, 1), to = check_span(L, 2);
  bool has_headings = lua_toboolean(L, 3);
  value_box *box = value_box_push(L);
  diff_write_hunks(&box->bytes, from, to, has_headings);
  return value_box_push_bytes(L, box);
}

NATIVE_FUNCTIONS(diff) = {{"hunks", diff_hunks}, {NULL, NULL}};
