/* klua.native.schema: the schema engine, for a CRD's schema or for one that the server publishes.
 */
#include "cluster/cluster.h"

#include "data/pattern.h"
#include "data/schema/schema.h"
#include "data/text.h"

static const binding_type schema_type;

static int schema_release(lua_State *L) {
  schema **self = binding_check(L, 1, &schema_type);
  if (binding_postpone_release(L, POSTPONE_IF_HELD))
    return 0;
  schema_free(*self);
  *self = NULL;
  return 0;
}

static schema *check_open(lua_State *L) {
  schema **self = binding_check(L, 1, &schema_type);
  if (!*self)
    failure_raise(L, "Invalid", "the schema is closed");
  return *self;
}

static schema_traits read_traits(lua_State *L, int index) {
  const char *names = binding_text_field(L, index, "names");
  return (schema_traits){
      .api_version = binding_text_field(L, index, "api_version"),
      .kind = binding_text_field(L, index, "kind"),
      .spec_replicas = binding_text_field(L, index, "spec_replicas"),
      .status_replicas = binding_text_field(L, index, "status_replicas"),
      .names = text_is(names, "label")     ? NAME_LABEL
               : text_is(names, "segment") ? NAME_PATH_SEGMENT
               : text_is(names, "none")    ? NAME_NONE
                                           : NAME_SUBDOMAIN,
      .namespaced = binding_flag_field(L, index, "namespaced"),
      .has_status = binding_flag_field(L, index, "has_status"),
      .keeps_unknown = binding_flag_field(L, index, "keeps_unknown"),
      .builtin = binding_flag_field(L, index, "builtin"),
  };
}

static schema **push_empty(lua_State *L) {
  return binding_new(L, &schema_type, sizeof(schema *), 0);
}

static int schema_from_table(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  lua_settop(L, 3);
  schema_traits traits = read_traits(L, 2);
  value_box *box = value_box_push(L), *components = value_box_push(L);
  value_to_tree(L, 1, box);
  if (!lua_isnil(L, 3))
    value_to_tree(L, 3, components);
  schema **self = push_empty(L);
  if (!(*self = schema_new(box->tree, components->tree, &traits, box->reader.budget)))
    binding_raise_no_memory(L);
  return 1;
}

/* A CRD's schema is published under its reversed group, its version and its kind. */
static bool is_of_crd(const kube_schema *found, const kube_type *type) {
  const char *name = json_key(found->root);
  if (!found->components)
    return true;
  for (size_t size = strlen(type->group); size > 0;) {
    const char *dot = memrchr(type->group, '.', size), *part = dot ? dot + 1 : type->group;
    size_t length = (size_t)(type->group + size - part);
    if (strncmp(name, part, length) != 0 || name[length] != '.')
      return false;
    name += length + 1;
    size = dot ? (size_t)(dot - type->group) : 0;
  }
  return text_starts_with(name, type->version);
}

/* The stack is the Resource, the traits, the Schema to fill in, and the lookup. */
static int fetch_finish(lua_State *L) {
  const resource *r = lua_touserdata(L, 1);
  schema **self = lua_touserdata(L, 3);
  lookup_work *work = lua_touserdata(L, 4);
  schema_traits traits = read_traits(L, 2);
  budget *memory = context_of(L)->budget;
  while (!lookup_is_done(L, work, kube_schema_of(&work->lookup, &r->type, &work->schema),
                         fetch_finish)) {
  }
  if (json_type_of(work->schema.root) != JSON_OBJECT)
    return 0;
  traits.builtin = !is_of_crd(&work->schema, &r->type);
  if (!(*self = schema_new(work->schema.root, work->schema.components, &traits, memory)))
    binding_raise_no_memory(L);
  lua_pushvalue(L, 3);
  lua_pushstring(L, traits.builtin ? json_key(work->schema.root) : NULL);
  return 2;
}

static int schema_fetch(lua_State *L) {
  lua_settop(L, 2);
  push_empty(L);
  lookup_push(L, resource_check(L, 1)->client, binding_number_field(L, 2, "deadline", 0));
  return fetch_finish(L);
}

static int schema_pattern_problem(lua_State *L) {
  size_t size;
  const char *source = luaL_checklstring(L, 1, &size);
  char problem[PATTERN_PROBLEM_SIZE];
  pattern *compiled;
  pattern_result result = pattern_compile(source, size, &compiled, problem);
  pattern_free(compiled);
  if (result == PATTERN_NO_MEMORY)
    binding_raise_no_memory(L);
  lua_pushstring(L, result == PATTERN_INVALID ? problem : NULL);
  return 1;
}

static schema_mode check_mode(lua_State *L) {
  static const char *const modes[] = {"create", "patch", "verbatim", NULL};
  return (schema_mode)luaL_checkoption(L, 3, "create", modes);
}

/* A document's own tree, or that of a Lua value in a box that it pushes. */
static json *tree_at(lua_State *L, int index) {
  json *tree = document_test(L, index);
  if (tree)
    return tree;
  value_box *box = value_box_push(L);
  value_to_tree(L, index, box);
  return box->tree;
}

/* Hands a result to the box, which frees it. */
static void keep_result(lua_State *L, value_box *box, bool ok, const schema_result *result) {
  box->tree = result->problems;
  box->reader.charged = result->charged;
  if (!ok)
    binding_raise_no_memory(L);
}

static int method_validate(lua_State *L) {
  schema_mode mode = check_mode(L);
  lua_settop(L, 4);
  binding_hold(L);
  value_box *box = value_box_push(L);
  json *value = tree_at(L, 2), *old = lua_isnil(L, 4) ? NULL : tree_at(L, 4);
  schema_result result;
  keep_result(L, box, schema_validate(check_open(L), value, old, mode, &result), &result);
  value_push(L, box, box->tree);
  lua_pushinteger(L, (lua_Integer)result.unchecked);
  return 2;
}

static int method_normalize(lua_State *L) {
  schema_mode mode = check_mode(L);
  lua_settop(L, 2);
  binding_hold(L);
  value_box *box = value_box_push(L);
  json *value = tree_at(L, 2);
  schema_result result;
  keep_result(L, box, schema_normalize(check_open(L), value, mode, &result), &result);
  value_push(L, box, value);
  return 1;
}

static int method_check_rules(lua_State *L) {
  value_box *box = value_box_push(L);
  schema_result result;
  keep_result(L, box, schema_check_rules(check_open(L), &result), &result);
  value_push(L, box, box->tree);
  return 1;
}

static int method_source(lua_State *L) {
  check_open(L);
  binding_hold(L);
  value_box *box = value_box_push(L);
  value_push(L, box, schema_source(check_open(L)));
  return 1;
}

static const binding_type schema_type = {
    .name = "klua.Schema",
    .release = schema_release,
    .closable = true,
    .methods = (const luaL_Reg[]){{"validate", method_validate},
                                  {"normalize", method_normalize},
                                  {"check_rules", method_check_rules},
                                  {"source", method_source},
                                  {NULL, NULL}},
};

NATIVE_FUNCTIONS(schema) = {{"new", schema_from_table},
                            {"fetch", schema_fetch},
                            {"pattern_problem", schema_pattern_problem},
                            {NULL, NULL}};
