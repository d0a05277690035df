/* klua.native.cel: one expression, evaluated on Lua values. */
#include "value/value.h"

#include "data/cel/library/library.h"

enum { MOST_STEPS = 10000000, MOST_RESULT_BYTES = 256 << 20 };

typedef struct evaluation {
  arena memory; /* of the program and the variables' list */
  cel_machine *machine;
  buffer text;
  size_t result_bytes;
} evaluation;

static int evaluation_release(lua_State *L) {
  evaluation *e = lua_touserdata(L, 1);
  arena_free(&e->memory);
  buffer_free(&e->text);
  cel_machine_free(e->machine);
  e->machine = NULL;
  return 0;
}

static const binding_type evaluation_type = {
    .name = "klua.Evaluation", .release = evaluation_release, .closable = true};

static void push_value(lua_State *L, evaluation *e, cel_value v, int depth);

static void push_list(lua_State *L, evaluation *e, const cel_list *list, int depth) {
  lua_newtable(L);
  for (size_t i = 0; i < list->count; i++) {
    push_value(L, e, list->items[i], depth + 1);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  value_push_shape(L, JSON_ARRAY);
  lua_setmetatable(L, -2);
}

static void push_map(lua_State *L, evaluation *e, const cel_map *map, int depth) {
  lua_newtable(L);
  for (size_t i = 0; i < map->count; i++) {
    push_value(L, e, map->entries[i].key, depth + 1);
    push_value(L, e, map->entries[i].value, depth + 1);
    lua_rawset(L, -3);
  }
  value_push_shape(L, JSON_OBJECT);
  lua_setmetatable(L, -2);
}

static span text_of(evaluation *e, cel_value v) {
  if (v.kind == CEL_TYPE || v.kind == CEL_SEMVER)
    return span_of(v.kind == CEL_TYPE ? cel_kind_name(v.type) : v.version->text);
  if (v.kind != CEL_IP && v.kind != CEL_CIDR)
    return v.text;
  buffer_truncate(&e->text, 0);
  cel_write_network(&e->text, v);
  return (span){buffer_text(&e->text), e->text.size};
}

/* Values share their parts, so a small one may unfold into a huge table. */
static void charge(lua_State *L, evaluation *e, size_t bytes, int depth) {
  if (depth > JSON_MAX_DEPTH || (e->result_bytes += bytes) > MOST_RESULT_BYTES)
    failure_raise(L, "Failed", "the result is over the limit of 512 levels or 256 MiB");
}

static void push_text(lua_State *L, evaluation *e, span text) {
  charge(L, e, text.size, 0);
  if (e->text.failed)
    binding_raise_no_memory(L);
  lua_pushlstring(L, text.bytes, text.size);
}

static void push_value(lua_State *L, evaluation *e, cel_value v, int depth) {
  charge(L, e, JSON_NODE_COST, depth);
  luaL_checkstack(L, 8, NULL);
  while (v.kind == CEL_OPTIONAL)
    v = v.held ? *v.held : (cel_value){.kind = CEL_NULL};
  if (v.kind == CEL_NULL)
    value_push_null(L);
  else if (v.kind == CEL_BOOL)
    lua_pushboolean(L, v.boolean);
  else if (v.kind == CEL_INT || (v.kind == CEL_UINT && v.natural <= INT64_MAX))
    lua_pushinteger(L, v.integer);
  else if (v.kind == CEL_UINT || v.kind == CEL_DOUBLE)
    lua_pushnumber(L, v.kind == CEL_UINT ? (double)v.natural : v.real);
  else if (v.kind == CEL_TIMESTAMP)
    value_push_seconds(L, v.time.seconds, v.time.nanoseconds);
  else if (v.kind == CEL_DURATION)
    value_push_seconds(L, v.integer / CEL_SECOND, v.integer % CEL_SECOND);
  else if (v.kind == CEL_QUANTITY)
    value_push_decimal(L, &v.quantity->value);
  else if (v.kind == CEL_LIST)
    push_list(L, e, v.list, depth);
  else if (v.kind == CEL_MAP)
    push_map(L, e, v.map, depth);
  else
    push_text(L, e, text_of(e, v));
}

static void check_result(lua_State *L, cel_result result) {
  if (result.outcome == CEL_NO_MEMORY)
    binding_raise_no_memory(L);
  if (result.outcome == CEL_GAVE_UP)
    failure_raise(L, "Failed", "the expression was given up: %s", result.problem);
  if (result.outcome == CEL_FAILED)
    failure_raise(L, "Invalid", "the expression fails: %s", result.problem);
}

static int evaluate(lua_State *L) {
  span source;
  source.bytes = binding_check_bytes(L, 1, "a CEL expression", &source.size);
  lua_settop(L, 2);
  value_box *box = value_box_push(L);
  value_to_tree(L, 2, box);
  evaluation *e = binding_new(L, &evaluation_type, sizeof *e, 0);
  lua_toclose(L, -1);
  e->memory.budget = e->text.budget = box->reader.budget;
  cel_variable *variables = arena_take(&e->memory, json_count(box->tree) * sizeof *variables);
  if (!variables || !(e->machine = cel_machine_new(box->reader.budget)))
    binding_raise_no_memory(L);
  size_t count = 0;
  JSON_EACH (member, json_type_of(box->tree) == JSON_OBJECT ? box->tree : NULL)
    variables[count++] = (cel_variable){.name = json_key(member), .value = member};

  const cel_program *program = cel_compile(&e->memory, source, variables, count, &box->fault);
  if (!program && text_is(box->fault.reason, "Unsupported"))
    fault_set_reason(&box->fault, "Invalid");
  if (!program)
    binding_raise(L, &box->fault);
  check_result(L, cel_bind(e->machine, variables, count));
  cel_result result = cel_evaluate(e->machine, program, MOST_STEPS);
  check_result(L, result);
  if (result.value->kind == CEL_OPTIONAL && !result.value->held)
    lua_pushnil(L);
  else
    push_value(L, e, *result.value, 0);
  return 1;
}

NATIVE_FUNCTIONS(cel) = {{"evaluate", evaluate}, {NULL, NULL}};
