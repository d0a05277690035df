/* Optionals. or(), orValue(), optMap() and optFlatMap() are lazy, and so belong to the evaluator.
 */
#include "data/cel/library/library.h"

static cel_value none(const cel_call *call) {
  (void)call;
  return cel_none();
}

static cel_value of(const cel_call *call) {
  return cel_some(call->m, call->args[0]);
}

/* The server's lists and maps of a schema are never zero, even when they are empty. */
static bool is_zero(cel_value v) {
  switch (v.kind) {
  case CEL_NULL:
    return true;
  case CEL_BOOL:
    return !v.boolean;
  case CEL_INT:
  case CEL_UINT:
  case CEL_DURATION:
    return v.integer == 0;
  case CEL_DOUBLE:
    return v.real == 0;
  case CEL_STRING:
  case CEL_BYTES:
    return v.text.size == 0;
  case CEL_TIMESTAMP:
    return v.time.seconds == CEL_FIRST_SECOND && v.time.nanoseconds == 0;
  case CEL_LIST:
    return v.list->count == 0 && !v.list->shape;
  case CEL_MAP:
    return v.map->count == 0 && !v.map->shape;
  default:
    return false;
  }
}

static cel_value of_non_zero_value(const cel_call *call) {
  return is_zero(call->args[0]) ? cel_none() : of(call);
}

static cel_value has_value(const cel_call *call) {
  return cel_bool(call->args[0].held != NULL);
}

static cel_value value(const cel_call *call) {
  return call->args[0].held ? *call->args[0].held : cel_error("optional.none() has no value");
}

static cel_value unwrap(const cel_call *call) {
  const cel_list *optionals = call->args[0].list;
  cel_list *values = cel_new_list(call->m, optionals->count);
  for (size_t i = 0; i < optionals->count; i++) {
    if (optionals->items[i].kind != CEL_OPTIONAL)
      return cel_mismatch(optionals->items[i]);
    if (optionals->items[i].held)
      values->items[values->count++] = *optionals->items[i].held;
  }
  return cel_list_value(values);
}

const cel_function cel_optional_functions[] = {
    {"optional.none", GLOBAL, {CEL_NOTHING}, none, 0},
    {"optional.of", GLOBAL, {CEL_ANY}, of, 0},
    {"optional.ofNonZeroValue", GLOBAL, {CEL_ANY}, of_non_zero_value, 0},
    {"optional.unwrap", GLOBAL, {CEL_LIST}, unwrap, 0},
    {"unwrapOpt", METHOD, {CEL_LIST}, unwrap, 0},
    {"hasValue", METHOD, {CEL_OPTIONAL}, has_value, 0},
    {"value", METHOD, {CEL_OPTIONAL}, value, 0},
    {0},
};
