/* klua.native.units. Both compute on decimal digits, so "0.1Gi" is rounded only once. */
#include "value/value.h"

#include "data/duration.h"

void value_push_decimal(lua_State *L, const decimal *d) {
  int64_t integer;
  if (decimal_to_integer(d, &integer))
    lua_pushinteger(L, integer);
  else
    lua_pushnumber(L, decimal_to_float(d));
}

void value_push_seconds(lua_State *L, int64_t seconds, int64_t nanoseconds) {
  decimal fraction = decimal_from_integer(nanoseconds), sum;
  fraction.exponent = -9;
  decimal_add(decimal_from_integer(seconds), fraction, &sum);
  value_push_decimal(L, &sum);
}

/* Empty for a string with a NUL in it. */
static const char *check_text(lua_State *L) {
  const char *text = luaL_checkstring(L, 1);
  return strlen(text) == lua_rawlen(L, 1) ? text : "";
}

static int read_quantity(lua_State *L) {
  quantity parsed;
  if (!quantity_parse_field(check_text(L), &parsed))
    return 0;
  value_push_decimal(L, &parsed.value);
  return 1;
}

static int read_duration(lua_State *L) {
  duration parsed;
  if (!duration_parse(check_text(L), DURATION_SCRIPT, &parsed))
    return 0;
  int sign = parsed.negative ? -1 : 1;
  value_push_seconds(L, sign * parsed.seconds, sign * parsed.nanoseconds);
  return 1;
}

NATIVE_FUNCTIONS(units) = {{"quantity", read_quantity}, {"duration", read_duration}, {NULL, NULL}};
