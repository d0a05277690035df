/* klua.native.resource: the Resource userdata. */
#include "cluster/cluster.h"

#include "data/text.h"

enum { CLIENT_VALUE = 1, TEXTS_VALUE };

static const binding_type resource_type;

resource *resource_check(lua_State *L, int index) {
  resource *self = binding_check(L, index, &resource_type);
  /* A finalizer can keep a Resource past its Client's. */
  lua_getiuservalue(L, index, CLIENT_VALUE);
  self->client = client_check(L, -1);
  lua_pop(L, 1);
  return self;
}

resource *resource_push(lua_State *L, int client_index) {
  client_index = lua_absindex(L, client_index);
  resource *self = binding_new(L, &resource_type, sizeof *self, TEXTS_VALUE);
  self->client = client_check(L, client_index);
  lua_pushvalue(L, client_index);
  lua_setiuservalue(L, -2, CLIENT_VALUE);
  lua_newtable(L);
  lua_setiuservalue(L, -2, TEXTS_VALUE);
  return self;
}

/* Returns a copy that the table on top holds. It holds each text once. */
static const char *keep_text(lua_State *L, const char *text) {
  if (lua_getfield(L, -1, text) == LUA_TNIL) {
    lua_pop(L, 1);
    lua_pushstring(L, text);
    lua_pushvalue(L, -1);
    lua_setfield(L, -3, text);
  }
  const char *kept = lua_tostring(L, -1);
  lua_pop(L, 1);
  return kept;
}

void resource_set_type(lua_State *L, int index, kube_type type) {
  resource *self = lua_touserdata(L, index);
  lua_getiuservalue(L, index, TEXTS_VALUE);
  const char **texts[KUBE_TYPE_TEXT_COUNT] = KUBE_TYPE_TEXTS(&type);
  for (size_t i = 0; i < KUBE_TYPE_TEXT_COUNT; i++)
    *texts[i] = *texts[i] ? keep_text(L, *texts[i]) : "";
  lua_pop(L, 1);
  self->type = type;
}

void resource_push_api_version(lua_State *L, const kube_type *type) {
  lua_pushfstring(L, "%s%s%s", type->group, *type->group ? "/" : "", type->version);
}

/* Of each word, what comes before a comma. */
static void push_words(lua_State *L, const char *words) {
  lua_newtable(L);
  for (lua_Integer count = 0; *(words += strspn(words, " ")); words += strcspn(words, " ")) {
    lua_pushlstring(L, words, strcspn(words, " ,"));
    lua_rawseti(L, -2, ++count);
  }
  value_push_shape(L, JSON_ARRAY);
  lua_setmetatable(L, -2);
}

static bool push_resource_field(lua_State *L, const char *key) {
  const kube_type *type = &((resource *)lua_touserdata(L, 1))->type;
  const char *text = text_is(key, "kind")      ? type->kind
                     : text_is(key, "group")   ? type->group
                     : text_is(key, "version") ? type->version
                     : text_is(key, "plural")  ? type->plural
                                               : NULL;
  const char *words = text_is(key, "verbs")          ? type->verbs
                      : text_is(key, "short_names")  ? type->short_names
                      : text_is(key, "categories")   ? type->categories
                      : text_is(key, "subresources") ? type->subresources
                                                     : NULL;
  if (text_is(key, "api_version"))
    resource_push_api_version(L, type);
  else if (text)
    lua_pushstring(L, text);
  else if (words)
    push_words(L, words);
  else if (text_is(key, "namespaced"))
    lua_pushboolean(L, type->namespaced);
  else if (text_is(key, "client"))
    lua_getiuservalue(L, 1, CLIENT_VALUE);
  else
    return false;
  return true;
}

static int resource_tostring(lua_State *L) {
  const kube_type *type = &((resource *)lua_touserdata(L, 1))->type;
  resource_push_api_version(L, type);
  lua_pushfstring(L, "%s/%s", lua_tostring(L, -1), type->kind);
  return 1;
}

static int resource_equals(lua_State *L) {
  const resource *a = luaL_testudata(L, 1, resource_type.name);
  const resource *b = luaL_testudata(L, 2, resource_type.name);
  lua_pushboolean(L, a && b && a->client == b->client && text_is(a->type.group, b->type.group) &&
                         text_is(a->type.version, b->type.version) &&
                         text_is(a->type.plural, b->type.plural));
  return 1;
}

static const binding_type resource_type = {
    .name = "klua.Resource",
    .metamethods = (const luaL_Reg[]){{"__tostring", resource_tostring},
                                      {"__eq", resource_equals},
                                      {NULL, NULL}},
    .script_methods =
        (const script_function[]){
            {"apply", "klua.resource.write"},     {"blame", "klua.resource.blame"},
            {"cache", "klua.resource.cache"},     {"create", "klua.resource.write"},
            {"delete", "klua.resource.delete"},   {"delete_all", "klua.resource.delete"},
            {"each", "klua.resource.read"},       {"edit", "klua.change.edit"},
            {"explain", "klua.resource.schema"},  {"find", "klua.resource.read"},
            {"get", "klua.resource.read"},        {"is", "klua.resource.read"},
            {"list", "klua.resource.read"},       {"new", "klua.resource.write"},
            {"overlay", "klua.change.overlay"},   {"patch", "klua.resource.patch"},
            {"replace", "klua.resource.write"},   {"restart", "klua.workload.restart"},
            {"scale", "klua.resource.patch"},     {"update", "klua.resource.update"},
            {"validate", "klua.resource.schema"}, {"wait", "klua.resource.wait"},
            {"watch", "klua.resource.watch"},     {NULL, NULL},
        },
    .push_field = push_resource_field,
};

static int resource_check_argument(lua_State *L) {
  resource_check(L, 1);
  return 0;
}

static int resource_is(lua_State *L) {
  lua_pushboolean(L, luaL_testudata(L, 1, resource_type.name) != NULL);
  return 1;
}

static int resource_subresource(lua_State *L) {
  const char *words = resource_check(L, 1)->type.subresources;
  const char *prefix = lua_pushfstring(L, "%s,", luaL_checkstring(L, 2));
  for (; *(words += strspn(words, " ")); words += strcspn(words, " ")) {
    if (text_starts_with(words, prefix)) {
      const char *api_version = words + strlen(prefix);
      size_t size = strcspn(api_version, ",");
      const char *kind = api_version + size + (api_version[size] != '\0');
      lua_pushlstring(L, api_version, size);
      lua_pushlstring(L, kind, strcspn(kind, " "));
      return 2;
    }
  }
  return 0;
}

static int resource_is_builtin_group(lua_State *L) {
  lua_pushboolean(L, group_is_builtin(luaL_checkstring(L, 1)));
  return 1;
}

NATIVE_FUNCTIONS(resource) = {
    {"check", resource_check_argument},
    {"is", resource_is},
    {"is_builtin_group", resource_is_builtin_group},
    {"subresource", resource_subresource},
    {NULL, NULL},
};
