/* klua.native.yaml */
#include "value/value.h"

#include "data/yaml/tree.h"

typedef struct source {
  yaml_stream *stream;
  yaml_reader reader;
  fault fault;
  context *context;
  buffer warnings; /* of the document that is being read, each with its NUL */
} source;

enum { TEXT_VALUE = 1, NAME_VALUE };

static int source_release(lua_State *L) {
  source *s = lua_touserdata(L, 1);
  yaml_stream_free(s->stream);
  s->stream = NULL;
  buffer_free(&s->warnings);
  budget_give(s->reader.budget, s->reader.charged);
  s->reader.charged = 0;
  return 0;
}

static const binding_type source_type = {
    .name = "klua.YamlSource", .release = source_release, .closable = true};

static void warn(void *user, const char *message) {
  source *s = user;
  context_log(s->context, LOG_LEVEL_WARNING, "%s", message);
  buffer_add(&s->warnings, message, strlen(message) + 1);
}

static int next_document(lua_State *L) {
  source *s = binding_check(L, 1, &source_type);
  if (!s->stream)
    return 0;
  document *next = document_new(L);
  if (!yaml_stream_next(s->stream, &next->box.tree)) {
    source_release(L);
    binding_raise(L, &s->fault);
  }
  next->node = next->box.tree;
  next->box.reader.charged = s->reader.charged;
  s->reader.charged = 0;
  if (s->warnings.failed)
    binding_raise_no_memory(L);
  lua_pushlstring(L, s->warnings.data, s->warnings.size);
  buffer_truncate(&s->warnings, 0);
  return next->node ? 2 : 0;
}

static int yaml_documents(lua_State *L) {
  size_t size;
  const char *text = binding_check_bytes(L, 1, "YAML text", &size);
  const char *name = luaL_optstring(L, 2, NULL);
  context *c = context_of(L);
  lua_settop(L, 2);
  lua_pushcfunction(L, next_document);
  source *s = binding_new(L, &source_type, sizeof *s, NAME_VALUE);
  for (int value = TEXT_VALUE; value <= NAME_VALUE; value++) {
    lua_pushvalue(L, value);
    lua_setiuservalue(L, -2, value);
  }
  s->context = c;
  s->warnings.budget = c->budget;
  s->reader =
      (yaml_reader){.name = name, .budget = c->budget, .warn = warn, .user = s, .fault = &s->fault};
  if (!(s->stream = yaml_stream_new(&s->reader, text, size)))
    binding_raise_no_memory(L);
  lua_pushnil(L);
  lua_pushvalue(L, -2);
  return 4;
}

static int yaml_encode(lua_State *L) {
  lua_settop(L, 1);
  value_box *box = value_box_push(L);
  value_to_tree(L, 1, box);
  yaml_write(&box->bytes, box->tree);
  return value_box_push_bytes(L, box);
}

NATIVE_FUNCTIONS(yaml) = {{"documents", yaml_documents}, {"encode", yaml_encode}, {NULL, NULL}};
