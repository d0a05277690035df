/* From an address and a message to a kube_request, and from a failed one to an error. */
#include "cluster/cluster.h"

static const char metadata_shape_key = 0, only_shape_key = 0;

static void copy_field(lua_State *L, int from, const char *key) {
  if (lua_istable(L, from)) {
    lua_getfield(L, from, key);
    lua_setfield(L, -2, key);
  }
}

static void push_error(lua_State *L, int index, const kube_client *client, const fault *f,
                       bool unrouted) {
  binding_push_fault(L, f);
  lua_pushstring(L, client ? client->connection->settings.context.data : NULL);
  lua_setfield(L, -2, "context");
  copy_field(L, index, "verb");
  copy_field(L, index, "object");
  if (unrouted) {
    lua_pushboolean(L, true);
    lua_setfield(L, -2, "unrouted");
  }
}

/* An error that ends a coroutine closes nothing, so these end their holds themselves. */
void request_push_error(lua_State *L, int index, const kube_client *client, const fault *f,
                        bool unrouted) {
  index = lua_absindex(L, index);
  int hold = binding_hold(L);
  push_error(L, index, client, f, unrouted);
  lua_closeslot(L, hold);
}

void request_raise(lua_State *L, int index, const kube_client *client, const fault *f) {
  request_push_error(L, index, client, f, false);
  failure_throw(L);
}

void request_raise_call(lua_State *L, int index, const kube_client *client, const kube_call *call) {
  index = lua_absindex(L, index);
  int hold = binding_hold(L);
  value_box *box = value_box_new(L);
  push_error(L, index, client, &call->fault, kube_call_was_unrouted(call));
  const json *message = json_get(call->status, "message");
  const json *causes = json_get(json_get(call->status, "details"), "causes");
  if (json_text(message) && *json_text(message) && !call->may_be_done) {
    value_push(L, box, message);
    lua_setfield(L, -2, "message");
  }
  if (json_type_of(causes) == JSON_ARRAY) {
    value_push(L, box, causes);
    lua_setfield(L, -2, "causes");
  }
  lua_closeslot(L, hold);
  failure_throw(L);
}

/* Calls `add` for each name and value of the flat array in the message's field `key`. */
static void read_pairs(lua_State *L, const char *key, buffer *out,
                       bool (*add)(buffer *, const char *, const char *, fault *)) {
  int top = lua_gettop(L);
  bool present = lua_getfield(L, MESSAGE_SLOT, key) == LUA_TTABLE;
  for (lua_Integer i = 1; present && lua_rawgeti(L, top + 1, i) != LUA_TNIL; i += 2) {
    size_t name_size, value_size;
    const char *name = binding_check_bytes(L, -1, key, &name_size);
    lua_rawgeti(L, top + 1, i + 1);
    const char *value = binding_check_bytes(L, -1, key, &value_size);
    fault f;
    if (strlen(name) != name_size || strlen(value) != value_size)
      failure_raise(L, "Invalid", "%s: \"%s\" cannot hold a NUL character", key, name);
    if (!add(out, name, value, &f))
      request_raise(L, ADDRESS_SLOT, NULL, &f);
    lua_pop(L, 2);
  }
  lua_settop(L, top);
}

static bool add_parameter(buffer *query, const char *name, const char *value, fault *f) {
  query_add(query, name, value);
  return !query->failed || fault_no_memory(f);
}

static const char *read_path(lua_State *L, buffer *path) {
  if (lua_getfield(L, ADDRESS_SLOT, "resource") == LUA_TNIL) {
    lua_pop(L, 1);
    return binding_text_field(L, ADDRESS_SLOT, "path");
  }
  const resource *r = resource_check(L, lua_gettop(L));
  fault f;
  if (!kube_type_path(path, &r->type, binding_text_field(L, ADDRESS_SLOT, "namespace"),
                      binding_text_field(L, ADDRESS_SLOT, "name"),
                      binding_text_field(L, ADDRESS_SLOT, "subresource"), &f))
    request_raise(L, ADDRESS_SLOT, r->client, &f);
  lua_pop(L, 1);
  return path->data;
}

static void read_selector(lua_State *L, const char *key, const char *parameter, buffer *query) {
  const char *selector = binding_text_field(L, ADDRESS_SLOT, key);
  if (selector)
    query_add(query, parameter, selector);
}

kube_client *request_read(lua_State *L, request_text *text, kube_request *request) {
  luaL_checktype(L, MESSAGE_SLOT, LUA_TTABLE);
  read_selector(L, "labels", "labelSelector", &text->query);
  read_selector(L, "fields", "fieldSelector", &text->query);
  read_pairs(L, "query", &text->query, add_parameter);
  read_pairs(L, "headers", &text->headers, header_add);
  if (text->query.failed || text->headers.failed)
    binding_raise_no_memory(L);
  const char *method = binding_text_field(L, MESSAGE_SLOT, "method");
  *request = (kube_request){
      .method = method ? method : "GET",
      .path = read_path(L, &text->path),
      .query = text->query.data,
      .headers = text->headers.data,
      .accept = binding_text_field(L, MESSAGE_SLOT, "accept"),
      .content_type = binding_text_field(L, MESSAGE_SLOT, "content_type"),
      .deadline = binding_number_field(L, ADDRESS_SLOT, "deadline", 0),
      .dry_run = binding_flag_field(L, ADDRESS_SLOT, "dry_run"),
      .repeatable = binding_flag_field(L, MESSAGE_SLOT, "repeatable"),
      .reviewed = binding_flag_field(L, MESSAGE_SLOT, "reviewed"),
      .upgrade = binding_flag_field(L, MESSAGE_SLOT, "upgrade"),
  };
  luaL_argcheck(L, request->path, ADDRESS_SLOT, "neither a resource nor a path");
  if (lua_getfield(L, MESSAGE_SLOT, "body") == LUA_TSTRING)
    request->body = lua_tolstring(L, -1, &request->body_size);
  lua_getfield(L, ADDRESS_SLOT, "client");
  kube_client *client = client_check(L, -1);
  lua_pop(L, 2);
  return client;
}

void request_text_free(request_text *text) {
  buffer_free(&text->path);
  buffer_free(&text->query);
  buffer_free(&text->headers);
}

static void read_only(lua_State *L, buffer *only) {
  const char *text = binding_text_field(L, MESSAGE_SLOT, "only");
  fault f;
  only->budget = context_of(L)->budget;
  if (text && !packed_parse(&(json_reader){.fault = &f}, span_of(text), (packed_choice){0}, only))
    binding_raise(L, &f);
}

void *feed_push(lua_State *L, const binding_type *type, size_t size, kube_request *request) {
  lua_getfield(L, ADDRESS_SLOT, "resource");
  const resource *r = resource_check(L, lua_gettop(L));
  feed *f = binding_new(L, type, size, FEED_SETTINGS_VALUE);
  wait_list_init(&f->waiters);
  f->type = r->type;
  f->metadata_only = binding_flag_field(L, MESSAGE_SLOT, "metadata_only");
  read_only(L, &f->only);
  lua_pushvalue(L, ADDRESS_SLOT);
  lua_setiuservalue(L, -2, FEED_ADDRESS_VALUE);
  lua_pushvalue(L, MESSAGE_SLOT);
  lua_setiuservalue(L, -2, FEED_SETTINGS_VALUE);
  f->client = request_read(L, &f->text, request);
  return f;
}

void feed_release(feed *f) {
  request_text_free(&f->text);
  buffer_free(&f->only);
  wait_list_close(&f->waiters);
}

/* Gives the table on top the shape that says what was left out of it. */
static void mark_partial(lua_State *L, const char *key, const char *option) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, key) == LUA_TNIL) {
    lua_pop(L, 1);
    value_push_own_shape(L, JSON_OBJECT);
    lua_pushstring(L, option);
    lua_setfield(L, -2, "__partial");
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, key);
  }
  lua_setmetatable(L, -2);
}

void object_stamp(lua_State *L, const kube_type *type, bool metadata_only) {
  if (!lua_istable(L, -1))
    failure_raise(L, "Failed", "the server sent a %s in place of a %s", luaL_typename(L, -1),
                  type->kind);
  bool has_kind = lua_getfield(L, -1, "kind") != LUA_TNIL;
  lua_pop(L, 1);
  if (metadata_only || !has_kind) {
    resource_push_api_version(L, type);
    lua_setfield(L, -2, "apiVersion");
    lua_pushstring(L, type->kind);
    lua_setfield(L, -2, "kind");
  }
  if (metadata_only)
    mark_partial(L, &metadata_shape_key, "metadata_only");
}

/* Marks the tables that `only` has chosen from: the value on top, and those inside it. */
static void mark_reduced(lua_State *L, const packed *only) {
  luaL_checkstack(L, 6, NULL);
  json_type shape = lua_istable(L, -1) ? value_shape_of(L, -1) : JSON_ABSENT;
  if (shape == JSON_ARRAY) {
    for (lua_Integer position = (lua_Integer)lua_rawlen(L, -1); position > 0; position--) {
      lua_rawgeti(L, -1, position);
      mark_reduced(L, only);
      lua_pop(L, 1);
    }
  } else if (shape == JSON_OBJECT) {
    mark_partial(L, &only_shape_key, "only");
    const packed *end = packed_next(only);
    for (const packed *key = packed_first(only); key != end; key = packed_next(packed_next(key))) {
      if (packed_type(packed_next(key)) != JSON_OBJECT)
        continue;
      lua_pushlstring(L, packed_string(key).bytes, packed_string(key).size);
      lua_rawget(L, -2);
      mark_reduced(L, packed_next(key));
      lua_pop(L, 1);
    }
  }
}

void feed_push_object(lua_State *L, const feed *f, const packed *object, bool metadata_only) {
  value_unpack(L, object, false);
  object_stamp(L, &f->type, metadata_only || f->metadata_only);
  if (f->only.size)
    mark_reduced(L, (const packed *)f->only.data);
}
