#include "value/value.h"

static const binding_type document_type;

static int document_release(lua_State *L) {
  document *d = lua_touserdata(L, 1);
  if (binding_postpone_release(L, POSTPONE_IF_HELD))
    return 0;
  d->node = NULL;
  value_box_clear(&d->box);
  buffer_free(&d->box.scratch);
  return 0;
}

document *document_new(lua_State *L) {
  document *d = binding_new(L, &document_type, sizeof *d, 1);
  d->box.scratch.budget = d->box.reader.budget = context_of(L)->budget;
  return d;
}

json *document_test(lua_State *L, int index) {
  document *d = luaL_testudata(L, index, document_type.name);
  if (d && (!d->node || (d->whole && !d->whole->node)))
    failure_raise(L, "Invalid", "the document is closed");
  return d ? d->node : NULL;
}

static document *check_open(lua_State *L) {
  document_test(L, 1);
  return binding_check(L, 1, &document_type);
}

static json *item_at(const json *array, lua_Integer position) {
  JSON_EACH (item, array)
    if (position-- == 0)
      return item;
  return NULL;
}

/* Follows the steps that are the arguments after the first. */
static json *descend(lua_State *L, json *node) {
  for (int index = 2; index <= lua_gettop(L); index++)
    node = json_type_of(node) == JSON_ARRAY && lua_isnumber(L, index)
               ? item_at(node, lua_tointeger(L, index))
               : json_get(node, luaL_checkstring(L, index));
  return node;
}

static int document_value(lua_State *L) {
  document *d = check_open(L);
  const json *node = descend(L, d->node);
  binding_hold(L);
  value_push(L, &d->box, node);
  return 1;
}

static int document_line(lua_State *L) {
  lua_pushinteger(L, json_line(descend(L, check_open(L)->node)));
  return 1;
}

static int document_type_name(lua_State *L) {
  lua_pushstring(L, json_type_name(json_type_of(descend(L, check_open(L)->node))));
  return 1;
}

static int document_parts(lua_State *L) {
  document *d = check_open(L);
  const json *array = descend(L, d->node);
  binding_hold(L);
  lua_Integer count = 0;
  lua_newtable(L);
  JSON_EACH (item, array) {
    document *part = document_new(L);
    part->node = item;
    part->whole = d->whole ? d->whole : d;
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, 1);
    lua_rawseti(L, -2, ++count);
  }
  return 1;
}

static const binding_type document_type = {
    .name = "klua.Document",
    .release = document_release,
    .closable = true,
    .methods = (const luaL_Reg[]){{"value", document_value},
                                  {"line", document_line},
                                  {"type", document_type_name},
                                  {"parts", document_parts},
                                  {"close", document_release},
                                  {NULL, NULL}},
};
