/* The operators that evaluate all their operands, and size(). Those of time are in time.c. */
#include "data/cel/library/library.h"

#define OVERFLOW "integer overflow"

static cel_value compute_signed(cel_value a, int operation, int64_t b) {
  cel_value result = {.kind = a.kind};
  bool overflows;
  if (operation == '+')
    overflows = __builtin_add_overflow(a.integer, b, &result.integer);
  else if (operation == '-')
    overflows = __builtin_sub_overflow(a.integer, b, &result.integer);
  else if (operation == '*')
    overflows = __builtin_mul_overflow(a.integer, b, &result.integer);
  else if (!(overflows = a.integer == INT64_MIN && b == -1))
    result.integer = operation == '/' ? a.integer / b : a.integer % b;
  return overflows ? cel_error(OVERFLOW) : result;
}

static cel_value compute_unsigned(uint64_t a, int operation, uint64_t b) {
  uint64_t result;
  bool overflows = false;
  if (operation == '+')
    overflows = __builtin_add_overflow(a, b, &result);
  else if (operation == '-')
    overflows = __builtin_sub_overflow(a, b, &result);
  else if (operation == '*')
    overflows = __builtin_mul_overflow(a, b, &result);
  else
    result = operation == '/' ? a / b : a % b;
  return overflows ? cel_error("unsigned " OVERFLOW) : cel_uint(result);
}

static cel_value compute_real(double a, int operation, double b) {
  switch (operation) {
  case '+':
    return cel_double(a + b);
  case '-':
    return cel_double(a - b);
  case '*':
    return cel_double(a * b);
  case '/':
    return cel_double(a / b);
  default:
    return cel_no_overload();
  }
}

cel_value cel_compute(cel_value a, int operation, cel_value b) {
  bool takes_durations = operation == '+' || operation == '-';
  if (a.kind != b.kind || !(cel_is_number(a) || (a.kind == CEL_DURATION && takes_durations)))
    return cel_mismatch(b);
  if (a.kind == CEL_DOUBLE)
    return compute_real(a.real, operation, b.real);
  if ((operation == '/' || operation == '%') && b.integer == 0)
    return cel_error(operation == '/' ? "division by zero" : "modulus by zero");
  if (a.kind == CEL_UINT)
    return compute_unsigned(a.natural, operation, b.natural);
  return compute_signed(a, operation, b.integer);
}

static cel_value compute(const cel_call *call) {
  return cel_compute(call->args[0], call->variant, call->args[1]);
}

static cel_value negate(const cel_call *call) {
  cel_value operand = call->args[0];
  if (operand.kind == CEL_BOOL)
    return cel_bool(!operand.boolean);
  if (operand.kind == CEL_DOUBLE)
    return cel_double(-operand.real);
  return compute_signed((cel_value){.kind = operand.kind}, '-', operand.integer);
}

static cel_value add_texts(const cel_call *call) {
  span a = call->args[0].text, b = call->args[1].text;
  char *sum = cel_take(call->m, a.size + b.size);
  memcpy(mempcpy(sum, a.bytes, a.size), b.bytes, b.size);
  return (cel_value){call->args[0].kind, .text = {sum, a.size + b.size}};
}

static bool is_same_item(cel_machine *m, const cel_shape *shape, cel_value a, cel_value b) {
  if (shape->is_set || a.kind != CEL_MAP || b.kind != CEL_MAP)
    return cel_is_true(cel_equal(m, a, b));
  JSON_EACH (name, shape->list_keys) {
    cel_value key = cel_string(span_of(json_text(name) ? json_text(name) : ""));
    if (!cel_is_true(cel_equal(m, cel_map_get(m, a.map, key), cel_map_get(m, b.map, key))))
      return false;
  }
  return true;
}

/* With a set on the left it is a union, and with a list that is a map, a merge. */
static cel_value add_lists(const cel_call *call) {
  const cel_list *a = call->args[0].list, *b = call->args[1].list;
  cel_list *sum = cel_new_list(call->m, a->count + b->count);
  memcpy(sum, a, sizeof *a + a->count * sizeof *a->items);
  for (size_t i = 0; i < b->count; i++) {
    size_t place = cel_is_unordered(a) ? 0 : sum->count;
    while (place < sum->count && !is_same_item(call->m, a->shape, sum->items[place], b->items[i]))
      place++;
    sum->items[place] = b->items[i];
    sum->count += place == sum->count;
  }
  return cel_list_value(sum);
}

static cel_value equal(const cel_call *call) {
  return cel_equal(call->m, call->args[0], call->args[1]);
}

static cel_value differ(const cel_call *call) {
  return cel_bool(!cel_is_true(equal(call)));
}

enum { LESS = 1, SAME = 2, GREATER = 4 };

static cel_value compare(const cel_call *call) {
  int order = cel_order(call->args[0], call->args[1]);
  if (order != CEL_UNORDERED)
    return cel_bool(call->variant & 1 << (order + 1));
  if (cel_is_number(call->args[0]) && cel_is_number(call->args[1]))
    return cel_error("NaN values cannot be ordered");
  return cel_no_overload();
}

static cel_value is_in_list(const cel_call *call) {
  cel_spend_on_pairs(call->m, 1, call->args[1].list->count);
  return cel_list_has(call->m, call->args[1].list, call->args[0]);
}

static cel_value is_in_map(const cel_call *call) {
  cel_value found = cel_map_get(call->m, call->args[1].map, call->args[0]);
  return found.kind == CEL_ERROR ? found : cel_bool(found.kind != CEL_NOTHING);
}

static cel_value size(const cel_call *call) {
  cel_value v = call->args[0];
  switch (v.kind) {
  case CEL_STRING:
    return cel_int((int64_t)utf8_length(v.text));
  case CEL_BYTES:
    return cel_int((int64_t)v.text.size);
  case CEL_LIST:
    return cel_int((int64_t)v.list->count);
  case CEL_MAP:
    return cel_int((int64_t)v.map->count);
  default:
    return cel_no_overload();
  }
}

const cel_function cel_operators[] = {
    {"+", GLOBAL, {CEL_STRING, CEL_STRING}, add_texts, 0},
    {"+", GLOBAL, {CEL_BYTES, CEL_BYTES}, add_texts, 0},
    {"+", GLOBAL, {CEL_LIST, CEL_LIST}, add_lists, 0},
    {"+", GLOBAL, {CEL_INT, CEL_INT}, compute, '+'},
    {"+", GLOBAL, {CEL_UINT, CEL_UINT}, compute, '+'},
    {"+", GLOBAL, {CEL_DOUBLE, CEL_DOUBLE}, compute, '+'},
    {"+", GLOBAL, {CEL_DURATION, CEL_DURATION}, compute, '+'},
    {"-", GLOBAL, {CEL_INT, CEL_INT}, compute, '-'},
    {"-", GLOBAL, {CEL_UINT, CEL_UINT}, compute, '-'},
    {"-", GLOBAL, {CEL_DOUBLE, CEL_DOUBLE}, compute, '-'},
    {"-", GLOBAL, {CEL_DURATION, CEL_DURATION}, compute, '-'},
    {"*", GLOBAL, {CEL_ANY, CEL_ANY}, compute, '*'},
    {"/", GLOBAL, {CEL_ANY, CEL_ANY}, compute, '/'},
    {"%", GLOBAL, {CEL_ANY, CEL_ANY}, compute, '%'},
    {"-", GLOBAL, {CEL_INT}, negate, 0},
    {"-", GLOBAL, {CEL_DOUBLE}, negate, 0},
    {"!", GLOBAL, {CEL_BOOL}, negate, 0},
    {"==", GLOBAL, {CEL_ANY, CEL_ANY}, equal, 0},
    {"!=", GLOBAL, {CEL_ANY, CEL_ANY}, differ, 0},
    {"<", GLOBAL, {CEL_ANY, CEL_ANY}, compare, LESS},
    {"<=", GLOBAL, {CEL_ANY, CEL_ANY}, compare, LESS | SAME},
    {">", GLOBAL, {CEL_ANY, CEL_ANY}, compare, GREATER},
    {">=", GLOBAL, {CEL_ANY, CEL_ANY}, compare, GREATER | SAME},
    {"in", GLOBAL, {CEL_ANY, CEL_LIST}, is_in_list, 0},
    {"in", GLOBAL, {CEL_ANY, CEL_MAP}, is_in_map, 0},
    {"size", GLOBAL, {CEL_ANY}, size, 0},
    {"size", METHOD, {CEL_ANY}, size, 0},
    {0},
};
