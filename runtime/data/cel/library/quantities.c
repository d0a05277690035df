/* Quantities. How the server holds one shows in its results, so that is followed here. */
#include "data/cel/library/library.h"

#include <math.h>
#include <sys/param.h>

#define TOO_LONG "a quantity is over the limit of 380 digits"

enum { NANO = -9, SMALL_DECIMAL_DIGITS = 18, SMALL_BINARY_DIGITS = 14, STEPS_TO_COMPUTE = 5 };

static cel_value keep(cel_machine *m, const cel_quantity *q) {
  cel_spend(m, STEPS_TO_COMPUTE);
  return (cel_value){CEL_QUANTITY, .quantity = cel_keep(m, q, sizeof *q)};
}

static bool is_written_small(const quantity *q) {
  int whole_digits = MAX(q->whole_digits, 1);
  if (q->power_of_1024)
    return !q->fraction_digits && whole_digits + 3 * q->power_of_1024 <= SMALL_BINARY_DIGITS;
  return whole_digits + q->fraction_digits <= SMALL_DECIMAL_DIGITS && q->value.exponent >= NANO;
}

/* One that is not small is rounded up to nanos, and if binary, capped at the largest int. */
static cel_value parse(const cel_call *call) {
  quantity written;
  quantity_result result = quantity_parse(cel_c_string(call->m, call->args[0].text), &written);
  if (result == QUANTITY_TOO_LONG)
    cel_give_up(call->m, TOO_LONG);
  cel_quantity q = {written.value, .is_small = is_written_small(&written)};
  if (result == QUANTITY_INVALID || (!q.is_small && !written.has_digits))
    return cel_parsed(call, cel_fail_on(call->m, "not a quantity", call->args[0].text));
  if (!q.is_small && q.value.count && !decimal_set_exponent(&q.value, NANO))
    cel_give_up(call->m, TOO_LONG);
  decimal cap = decimal_from_integer(q.value.negative ? -INT64_MAX : INT64_MAX);
  if (written.power_of_1024 && decimal_compare(&q.value, &cap) == decimal_sign(&cap))
    q.value = cap;
  return cel_parsed(call, keep(call->m, &q));
}

/* Whether its digits fit an int, once it has this exponent. */
static bool has_small_digits(decimal d, int64_t exponent) {
  d.exponent -= exponent;
  return decimal_to_integer(&d, &(int64_t){0});
}

/* The variant is the sign of the second one, which may be an int. */
static cel_value add(const cel_call *call) {
  cel_value operand = call->args[1];
  cel_quantity a = *call->args[0].quantity, b = {.is_small = true}, sum = {.is_sum = true};
  if (operand.kind == CEL_INT)
    b.value = decimal_from_integer(operand.integer);
  else
    b = *operand.quantity;
  /* The server negates a small one in 64 bits, where the lowest stays as it is. */
  bool are_small = a.is_small && b.is_small;
  bool is_lowest = operand.kind == CEL_INT && operand.integer == INT64_MIN;
  bool stays =
      is_lowest && are_small && (!a.value.count || (!a.value.negative && !a.value.exponent));
  if (call->variant < 0 && !stays)
    b.value.negative = !b.value.negative;

  if (are_small && (!a.value.count || !b.value.count))
    sum.value = b.value.count ? b.value : a.value;
  else if (!decimal_add(a.value, b.value, &sum.value))
    cel_give_up(call->m, TOO_LONG);
  int64_t exponent = sum.value.exponent;
  sum.is_small = are_small && has_small_digits(a.value, exponent) &&
                 has_small_digits(b.value, exponent) && has_small_digits(sum.value, exponent);
  return keep(call->m, &sum);
}

/* 1000m and 1.5Gi are whole, but to the server they are no integers. */
static cel_value as_integer(const cel_call *call) {
  const cel_quantity *q = call->args[0].quantity;
  int64_t integer;
  if (q->is_small && q->value.exponent >= 0 && decimal_to_integer(&q->value, &integer))
    return cel_parsed(call, cel_int(integer));
  return cel_parsed(call, cel_error("the quantity is not held as an integer"));
}

/* Go multiplies two entries of its tables, which is not always the nearest float. */
static double power_of_ten(int64_t exponent) {
  if (exponent > 308 || exponent < -323)
    return exponent > 0 ? INFINITY : 0;
  decimal coarse = decimal_from_integer(1), fine = coarse;
  coarse.exponent = exponent / 32 * 32;
  fine.exponent = exponent < 0 ? -exponent % 32 : exponent % 32;
  if (exponent < 0)
    return decimal_to_float(&coarse) / decimal_to_float(&fine);
  return decimal_to_float(&coarse) * decimal_to_float(&fine);
}

static cel_value as_approximate_float(const cel_call *call) {
  decimal digits = call->args[0].quantity->value;
  double scale = power_of_ten(digits.exponent);
  digits.exponent = 0;
  return cel_double(decimal_to_float(&digits) * scale);
}

static cel_value sign(const cel_call *call) {
  return cel_int(decimal_sign(&call->args[0].quantity->value));
}

static cel_value compare(const cel_call *call) {
  return cel_compared(
      call, decimal_compare(&call->args[0].quantity->value, &call->args[1].quantity->value));
}

const cel_function cel_quantity_functions[] = {
    {"quantity", GLOBAL, {CEL_STRING}, parse, PARSE},
    {"isQuantity", GLOBAL, {CEL_STRING}, parse, TEST},
    {"sign", GLOBAL, {CEL_QUANTITY}, sign, 0},
    {"asInteger", METHOD, {CEL_QUANTITY}, as_integer, PARSE},
    {"isInteger", METHOD, {CEL_QUANTITY}, as_integer, TEST},
    {"asApproximateFloat", METHOD, {CEL_QUANTITY}, as_approximate_float, 0},
    {"add", METHOD, {CEL_QUANTITY, CEL_QUANTITY}, add, 1},
    {"add", METHOD, {CEL_QUANTITY, CEL_INT}, add, 1},
    {"sub", METHOD, {CEL_QUANTITY, CEL_QUANTITY}, add, -1},
    {"sub", METHOD, {CEL_QUANTITY, CEL_INT}, add, -1},
    {"compareTo", METHOD, {CEL_QUANTITY, CEL_QUANTITY}, compare, COMPARE},
    {"isLessThan", METHOD, {CEL_QUANTITY, CEL_QUANTITY}, compare, IS_LESS},
    {"isGreaterThan", METHOD, {CEL_QUANTITY, CEL_QUANTITY}, compare, IS_GREATER},
    {0},
};
