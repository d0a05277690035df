/* klua.native.crd: the Crd userdata. What it knows is a table of the library's, its user value. */
#include "cluster/cluster.h"

#include "data/text.h"

static const binding_type crd_type;

static int crd_state(lua_State *L) {
  binding_check(L, 1, &crd_type);
  lua_getiuservalue(L, 1, 1);
  return 1;
}

static bool push_crd_field(lua_State *L, const char *key) {
  if (!text_has_word("name group version api_version kind plural namespaced", key))
    return false;
  crd_state(L);
  lua_getfield(L, -1, key);
  return true;
}

static int crd_tostring(lua_State *L) {
  return push_crd_field(L, "name");
}

static const binding_type crd_type = {
    .name = "klua.Crd",
    .metamethods = (const luaL_Reg[]){{"__tostring", crd_tostring}, {NULL, NULL}},
    .script_methods = (const script_function[]){{"explain", "klua.crd.methods"},
                                                {"manifest", "klua.crd.methods"},
                                                {"normalize", "klua.crd.methods"},
                                                {"validate", "klua.crd.methods"},
                                                {NULL, NULL}},
    .push_field = push_crd_field,
};

static int crd_new(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  binding_new(L, &crd_type, 1, 1);
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, -2, 1);
  return 1;
}

static int crd_is(lua_State *L) {
  lua_pushboolean(L, luaL_testudata(L, 1, crd_type.name) != NULL);
  return 1;
}

static kube_type read_type(lua_State *L, int index) {
  return (kube_type){
      .group = binding_text_field(L, index, "group"),
      .version = binding_text_field(L, index, "version"),
      .kind = binding_text_field(L, index, "kind"),
      .plural = binding_text_field(L, index, "plural"),
      .namespaced = binding_flag_field(L, index, "namespaced"),
      .verbs = binding_text_field(L, index, "verbs"),
      .short_names = binding_text_field(L, index, "short_names"),
      .categories = binding_text_field(L, index, "categories"),
      .subresources = binding_text_field(L, index, "subresources"),
  };
}

static int crd_unserved_resource(lua_State *L) {
  kube_type type = read_type(L, 2);
  resource_push(L, 1);
  resource_set_type(L, -1, type);
  return 1;
}

static int crd_retype(lua_State *L) {
  resource_check(L, 1);
  resource_set_type(L, 1, read_type(L, 2));
  lua_settop(L, 1);
  return 1;
}

NATIVE_FUNCTIONS(crd) = {
    {"new", crd_new},       {"is", crd_is},
    {"state", crd_state},   {"unserved_resource", crd_unserved_resource},
    {"retype", crd_retype}, {NULL, NULL},
};
