/* Variables: JSON becomes values, of the types that its shapes give. */
#include "data/cel/library/library.h"

#include "data/duration.h"

static cel_value convert(cel_machine *m, const json *node, const cel_shape *shape);

static cel_value convert_text(cel_machine *m, const char *text) {
  span bytes;
  bytes.bytes = json_bytes(text, &bytes.size, &m->text);
  return bytes.bytes == text ? cel_string(bytes) : cel_end_text(m);
}

/* The format "byte" wants the standard alphabet, yet for CEL the server decodes that of URLs. */
static cel_value convert_bytes(cel_machine *m, const char *text) {
  if (strpbrk(text, "+/") || !base64_decode(cel_begin_text(m), text, strlen(text))) {
    if (m->text.failed)
      cel_out_of_memory(m);
    return cel_error("the server cannot read bytes whose base64 has '+' or '/'");
  }
  return (cel_value){CEL_BYTES, .text = cel_end_text(m).text};
}

static cel_value convert_string(cel_machine *m, const char *text, cel_shape_kind kind) {
  int64_t nanoseconds;
  char midnight[32];
  switch (kind) {
  case CEL_SHAPE_BYTES:
    return convert_bytes(m, text);
  case CEL_SHAPE_DURATION:
    if (!duration_parse_loosely(text, &nanoseconds))
      return cel_fail_on(m, "not a duration", span_of(text));
    return cel_duration(nanoseconds);
  case CEL_SHAPE_DATE:
    snprintf(midnight, sizeof midnight, "%.16sT00:00:00Z", text);
    return cel_parse_timestamp(m, midnight);
  case CEL_SHAPE_TIMESTAMP:
    return cel_parse_timestamp(m, text);
  default:
    return convert_text(m, text);
  }
}

static cel_value convert_list(cel_machine *m, const json *array, const cel_shape *shape) {
  cel_list *list = cel_new_list(m, json_count(array));
  list->shape = shape;
  JSON_EACH (item, array)
    list->items[list->count++] = convert(m, item, shape ? shape->element : NULL);
  return cel_list_value(list);
}

static cel_value convert_map(cel_machine *m, const json *object, const cel_shape *shape) {
  cel_map *map = cel_new_map(m, json_count(object));
  map->shape = shape;
  JSON_EACH (member, object) {
    const cel_shape *inner = shape ? shape->element : NULL;
    if (cel_is_object(map))
      inner = cel_field_shape(shape, json_key(member));
    cel_entry *entry = &map->entries[map->count++];
    entry->key = convert_text(m, json_key(member));
    entry->value = convert(m, member, inner);
    entry->is_hidden = cel_is_object(map) && (!inner || json_type_of(member) == JSON_NULL);
  }
  return cel_finish_map(m, map);
}

/* A whole float is sent as an integer, so only a shape tells the two apart. */
static cel_value convert_number(const json *number, const cel_shape *shape) {
  int64_t integer = json_integer(number);
  bool is_integer =
      json_type_of(number) == JSON_INTEGER || float_to_integer(json_number(number), &integer);
  if (is_integer && !(shape && shape->kind == CEL_SHAPE_DOUBLE))
    return cel_int(integer);
  return cel_double(json_number(number));
}

/* An update may keep a value of a type that its schema no longer takes. */
static bool fits(const json *node, const cel_shape *shape) {
  json_type type = json_type_of(node);
  if (type == JSON_FLOAT && float_to_integer(json_number(node), &(int64_t){0}))
    type = JSON_INTEGER;
  return !shape || !shape->json_types || (shape->json_types & 1U << type);
}

static cel_value convert(cel_machine *m, const json *node, const cel_shape *shape) {
  if (node && !fits(node, shape))
    return cel_fail(m, "its schema takes no %s", json_type_name(json_type_of(node)));
  switch (json_type_of(node)) {
  case JSON_BOOLEAN:
    return cel_bool(json_is_true(node));
  case JSON_INTEGER:
  case JSON_FLOAT:
    return convert_number(node, shape);
  case JSON_STRING:
    return convert_string(m, json_text(node), shape ? shape->kind : CEL_SHAPE_AS_WRITTEN);
  case JSON_ARRAY:
    return convert_list(m, node, shape);
  case JSON_OBJECT:
    return convert_map(m, node, shape);
  default:
    return (cel_value){.kind = CEL_NULL};
  }
}

typedef struct binding {
  const cel_variable *variables;
  size_t count;
} binding;

static cel_value bind(cel_machine *m, const void *task) {
  const binding *b = task;
  m->variables = b->count ? cel_take(m, b->count * sizeof *m->variables) : NULL;
  for (size_t i = 0; i < b->count; i++) {
    const cel_variable *variable = &b->variables[i];
    m->variables[i] = convert(m, variable->value, variable->shape);
    if (variable->is_optional)
      m->variables[i] = variable->value ? cel_some(m, m->variables[i]) : cel_none();
  }
  return (cel_value){.kind = CEL_NULL};
}

cel_result cel_bind(cel_machine *m, const cel_variable *variables, size_t count) {
  arena_free(&m->inputs);
  m->memory = &m->inputs;
  m->most_steps = SIZE_MAX;
  return cel_protect(m, bind, &(binding){variables, count});
}
