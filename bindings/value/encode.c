/* Lua values to JSON trees. Each node joins the box's tree at once, so that a raise leaks nothing.
 */
#include "value/value.h"

#include "data/text.h"

enum { MAX_TEXT_BYTES = 1 << 30, LONGEST_KEY_IN_PATH = 64 };

/* Where a value goes: a member when `key` is set, else an item, or with no `outer` the root. */
typedef struct place {
  const struct place *outer;
  json *parent;
  const void *parent_table;
  const char *key;
  size_t key_size;
  lua_Integer position;
  int depth;
} place;

typedef struct encoder {
  lua_State *L;
  value_box *box;
  size_t nodes, text_bytes;
  bool marked;
} encoder;

static void encode(encoder *e, int index, const place *at);

static void write_path(buffer *out, const place *at) {
  static const char word[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
  if (!at->outer)
    return;
  write_path(out, at->outer);
  size_t shown = at->key ? utf8_valid_prefix(at->key, strnlen(at->key, LONGEST_KEY_IN_PATH)) : 0;
  if (!at->key)
    buffer_format(out, "[%lld]", (long long)at->position);
  else if (shown && strspn(at->key, word) == at->key_size)
    buffer_format(out, "%s%.*s", at->outer->outer ? "." : "", (int)shown, at->key);
  else
    buffer_format(out, "[\"%.*s\"]", (int)shown, at->key);
}

static _Noreturn void refuse(encoder *e, const place *at, const char *problem) {
  while (at->outer && at->depth > 32)
    at = at->outer;
  buffer *path = &e->box->scratch;
  buffer_truncate(path, 0);
  write_path(path, at);
  failure_raise(e->L, "Invalid", "cannot encode %s: %s",
                at->outer ? buffer_text(path) : "the value", problem);
}

/* Shared tables and strings can make a small value huge, hence limits on the result. */
static void charge(encoder *e, const place *at, size_t text_bytes) {
  text_bytes += at->key_size;
  if (++e->nodes > JSON_MAX_NODES)
    refuse(e, at, "over the limit of 4,000,000 values in one document");
  if ((e->text_bytes += text_bytes) > MAX_TEXT_BYTES)
    refuse(e, at, "over the limit of 1 GiB of text in one document");
  if (!budget_take(e->box->reader.budget, JSON_NODE_COST + text_bytes))
    binding_raise_no_memory(e->L);
  e->box->reader.charged += JSON_NODE_COST + text_bytes;
}

static json *attach(encoder *e, const place *at, json *node) {
  if (!at->outer)
    e->box->tree = node;
  else if (at->key)
    node = json_add_bytes(at->parent, at->key, at->key_size, node);
  else
    node = json_append(at->parent, node);
  if (!node)
    binding_raise_no_memory(e->L);
  return node;
}

static void mark(encoder *e, json *node, json_mark what) {
  json_set_mark(node, what);
  e->marked = true;
}

/* Makes `member` the place of the string key at `index`. */
static void take_key(encoder *e, int index, place *member) {
  member->key = lua_tolstring(e->L, index, &member->key_size);
  if (utf8_valid_prefix(member->key, member->key_size) != member->key_size)
    refuse(e, member->outer, "a key is not valid UTF-8");
}

static void encode_kept_nulls(encoder *e, int table, place *member) {
  lua_State *L = e->L;
  int top = lua_gettop(L);
  if (luaL_getmetafield(L, table, "__nulls") == LUA_TTABLE) {
    for (lua_pushnil(L); lua_next(L, top + 1); lua_settop(L, top + 2)) {
      lua_pushvalue(L, top + 2);
      if (lua_type(L, -1) != LUA_TSTRING || lua_rawget(L, table) != LUA_TNIL)
        continue;
      take_key(e, top + 2, member);
      charge(e, member, 0);
      mark(e, attach(e, member, json_new_null()), JSON_KEPT_NULL);
    }
  }
  lua_settop(L, top);
}

/* Checks the keys. Returns the table's shape, JSON_ABSENT for a new empty one, and its length. */
static json_type classify(encoder *e, int table, const place *at, lua_Integer *length) {
  lua_State *L = e->L;
  lua_Integer positions = 0, last = 0;
  bool named = false;
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
    lua_Integer position = lua_isinteger(L, -2) ? lua_tointeger(L, -2) : 0;
    if (lua_type(L, -2) == LUA_TSTRING)
      named = true;
    else if (position < 1)
      refuse(e, at,
             lua_pushfstring(L, "the key %s is neither a string nor an array position",
                             luaL_tolstring(L, -2, NULL)));
    positions += position > 0;
    last = position > last ? position : last;
  }
  json_type shape = value_shape_of(L, table);
  if (named && positions)
    refuse(e, at, "a mixed table, with both array items and named fields");
  if (positions != last)
    refuse(e, at, "a sparse array; use klua.null for a gap, or strings as the keys of an object");
  if (shape == (named ? JSON_ARRAY : JSON_OBJECT) && (named || positions))
    refuse(e, at, named ? "an array with named fields" : "an object with array items");
  *length = last;
  return named ? JSON_OBJECT : positions ? JSON_ARRAY : shape;
}

static bool is_reduced(lua_State *L, int table) {
  if (luaL_getmetafield(L, table, "__partial") == LUA_TNIL)
    return false;
  bool is_by_only = text_is(lua_tostring(L, -1), "only");
  lua_pop(L, 1);
  return is_by_only;
}

static void encode_table(encoder *e, int table, const place *at) {
  lua_State *L = e->L;
  place inner = {.outer = at, .parent_table = lua_topointer(L, table), .depth = at->depth + 1};
  for (const place *p = at; p; p = p->outer)
    if (p->parent_table == inner.parent_table)
      refuse(e, at, "a cycle: the table contains itself");
  if (inner.depth > JSON_MAX_DEPTH)
    refuse(e, at, "nesting is over the limit of 512 levels");
  luaL_checkstack(L, 12, NULL);
  if (e->box->is_for_write && is_reduced(L, table))
    refuse(e, at, "it was read with `only`, so writing it would lose the rest");

  lua_Integer length;
  json_type shape = classify(e, table, at, &length);
  inner.parent = attach(e, at, shape == JSON_ARRAY ? json_new_array() : json_new_object());
  if (shape == JSON_ABSENT) {
    mark(e, inner.parent, JSON_UNSHAPED);
  } else if (shape == JSON_ARRAY) {
    for (inner.position = 1; inner.position <= length; inner.position++, lua_pop(L, 1)) {
      lua_rawgeti(L, table, inner.position);
      encode(e, lua_gettop(L), &inner);
    }
  } else {
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
      take_key(e, -2, &inner);
      encode(e, lua_gettop(L), &inner);
    }
    encode_kept_nulls(e, table, &inner);
  }
}

static json *new_number(encoder *e, int index, const place *at) {
  if (lua_isinteger(e->L, index))
    return json_new_integer(lua_tointeger(e->L, index));
  double value = lua_tonumber(e->L, index);
  if (!isfinite(value))
    refuse(e, at, isnan(value) ? "NaN has no JSON form" : "infinity has no JSON form");
  int64_t whole;
  return float_to_integer(value, &whole) ? json_new_integer(whole) : json_new_float(value);
}

static void encode(encoder *e, int index, const place *at) {
  lua_State *L = e->L;
  int type = lua_type(L, index);
  size_t size = 0;
  const char *bytes = type == LUA_TSTRING ? lua_tolstring(L, index, &size) : NULL;
  charge(e, at, size);
  if (bytes && utf8_valid_prefix(bytes, size) != size)
    refuse(e, at, "the string is not valid UTF-8; for binary data use klua.base64.encode");

  if (bytes)
    attach(e, at, json_new_string(bytes, size));
  else if (type == LUA_TTABLE)
    encode_table(e, index, at);
  else if (type == LUA_TNUMBER)
    attach(e, at, new_number(e, index, at));
  else if (type == LUA_TBOOLEAN)
    attach(e, at, json_new_boolean(lua_toboolean(L, index)));
  else if (type <= LUA_TNIL || luaL_testudata(L, index, null_type.name))
    attach(e, at, json_new_null());
  else
    refuse(e, at, lua_pushfstring(L, "a %s has no JSON form", lua_typename(L, type)));
}

bool value_to_tree(lua_State *L, int index, value_box *box) {
  value_box_clear(box);
  encoder e = {.L = L, .box = box};
  encode(&e, lua_absindex(L, index), &(place){0});
  return e.marked;
}
