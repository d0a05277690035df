/* klua.native.lookup: what needs the server's discovery or OpenAPI documents. */
#include "cluster/cluster.h"

#include "data/schema/schema.h"
#include "kube/discovery/resolve.h"

static int lookup_release(lua_State *L) {
  lookup_work *work = lua_touserdata(L, 1);
  kube_schema_free(&work->schema);
  discovery_free(&work->found);
  buffer_free(&work->type_texts);
  kube_lookup_end(&work->lookup);
  wait_list_close(&work->waiters);
  return 0;
}

static const binding_type lookup_type = {
    .name = "klua.Lookup", .release = lookup_release, .closable = true};

lookup_work *lookup_push(lua_State *L, kube_client *client, double deadline) {
  lookup_work *work = binding_new(L, &lookup_type, sizeof *work, 0);
  lua_toclose(L, -1);
  wait_list_init(&work->waiters);
  kube_lookup_begin(&work->lookup, client, deadline, &work->waiters.waker);
  return work;
}

bool lookup_is_done(lua_State *L, lookup_work *work, kube_progress progress, lua_CFunction resume) {
  if (progress == KUBE_FAILED)
    request_raise(L, 2, work->lookup.client, &work->lookup.fault);
  if (progress == KUBE_PENDING)
    task_wait(L, WAIT_IO, &work->waiters, NEVER, resume);
  return progress == KUBE_DONE;
}

/* The stack is a Client or Resource, the name, the Resource to fill in, and the lookup. */
static int resolve_finish(lua_State *L) {
  lookup_work *work = lua_touserdata(L, 4);
  kube_type_name name = {
      .text = binding_text_field(L, 2, "text"),
      .group = binding_text_field(L, 2, "group"),
      .version = binding_text_field(L, 2, "version"),
      .name = binding_text_field(L, 2, "name"),
  };
  luaL_argcheck(L, name.text || (name.group && name.name), 2, "no name");
  kube_type type;
  kube_progress progress;
  do
    progress = kube_resolve(&work->lookup, &name, &type, &work->type_texts);
  while (!lookup_is_done(L, work, progress, resolve_finish));
  resource_set_type(L, 3, type);
  lua_pushvalue(L, 3);
  return 1;
}

static int lookup_resolve(lua_State *L) {
  lua_settop(L, 2);
  lookup_push(L, resource_push(L, 1)->client, binding_number_field(L, 2, "deadline", 0));
  return resolve_finish(L);
}

static int lookup_refresh(lua_State *L) {
  lua_settop(L, 2);
  lua_pushvalue(L, 1);
  kube_lookup *lookup =
      &lookup_push(L, resource_check(L, 1)->client, binding_number_field(L, 2, "deadline", 0))
           ->lookup;
  kube_lookup_distrust_cache(lookup);
  return resolve_finish(L);
}

/* The stack is the Client, a nil, and the lookup. */
static int discover_finish(lua_State *L) {
  lookup_work *work = lua_touserdata(L, 3);
  do
    discovery_free(&work->found);
  while (!lookup_is_done(L, work, discover_all(&work->lookup, &work->found), discover_finish));

  lua_newtable(L);
  for (size_t i = 0, count = 0; i < discovery_count(&work->found); i++) {
    if (discovery_is_preferred(&work->found, i)) {
      kube_type type;
      if (!served_type_describe(discovery_at(&work->found, i), &type, &work->type_texts))
        binding_raise_no_memory(L);
      resource_push(L, 1);
      resource_set_type(L, -1, type);
      lua_rawseti(L, -2, (lua_Integer)++count);
    }
  }
  lua_pushstring(L, work->found.unavailable.data);
  return 2;
}

static int lookup_discover(lua_State *L) {
  double deadline = luaL_optnumber(L, 2, 0);
  lua_settop(L, 1);
  lua_pushnil(L);
  kube_lookup *lookup = &lookup_push(L, client_check(L, 1), deadline)->lookup;
  kube_lookup_distrust_cache(lookup);
  return discover_finish(L);
}

static shape_rules rules_of(lua_State *L) {
  return (shape_rules){.json_patch = binding_flag_field(L, 2, "json_patch"),
                       .apply = binding_flag_field(L, 2, "apply")};
}

static int push_body(lua_State *L, value_box *box, const shape_rules *rules) {
  if (!shape_settle(box->tree, rules))
    binding_raise_no_memory(L);
  json_write(&box->bytes, box->tree, 0);
  return value_box_push_bytes(L, box);
}

/* The stack is the value, the request, the Resource, the box and the lookup. */
static int encode_finish(lua_State *L) {
  const resource *r = lua_touserdata(L, 3);
  lookup_work *work = lua_touserdata(L, 5);
  while (!lookup_is_done(L, work, kube_schema_of(&work->lookup, &r->type, &work->schema),
                         encode_finish)) {
  }
  shape_rules rules = rules_of(L);
  rules.schema = work->schema.root;
  rules.components = work->schema.components;
  return push_body(L, lua_touserdata(L, 4), &rules);
}

static int lookup_encode(lua_State *L) {
  lua_settop(L, 3);
  value_box *box = value_box_push(L);
  box->is_for_write = true;
  shape_rules rules = rules_of(L);
  if (!value_to_tree(L, 1, box) || lua_isnil(L, 3) || !shape_needs_schema(box->tree, &rules))
    return push_body(L, box, &rules);
  if (lua_istable(L, 3)) {
    value_box *given = value_box_push(L);
    value_to_tree(L, 3, given);
    rules.schema = given->tree;
    return push_body(L, box, &rules);
  }
  lookup_push(L, resource_check(L, 3)->client, binding_number_field(L, 2, "deadline", 0));
  return encode_finish(L);
}

static int lookup_settling_pause(lua_State *L) {
  lua_pushnumber(L, settling_pause((int)luaL_checkinteger(L, 1)));
  return 1;
}

NATIVE_MODULE(lookup) {
  static const luaL_Reg functions[] = {
      {"resolve", lookup_resolve},
      {"refresh", lookup_refresh},
      {"discover", lookup_discover},
      {"encode", lookup_encode},
      {"settling_pause", lookup_settling_pause},
      {NULL, NULL},
  };
  luaL_newlib(L, functions);
  lua_pushnumber(L, SETTLING_TAKE_UP_S);
  lua_setfield(L, -2, "TAKE_UP");
  lua_pushnumber(L, SETTLING_PATIENCE_S);
  lua_setfield(L, -2, "PATIENCE");
  return 1;
}
