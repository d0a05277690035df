/* int(), string() and their kin. Numbers are read and written as Go does. */
#include "data/cel/library/library.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

static cel_value same(const cel_call *call) {
  return call->args[0];
}

static cel_value type_of(const cel_call *call) {
  return (cel_value){CEL_TYPE, .type = call->args[0].kind};
}

static cel_value parse_integer(const cel_call *call) {
  const char *text = cel_c_string(call->m, call->args[0].text);
  bool is_signed = call->variant == CEL_INT;
  const char *digits = text + (is_signed && (*text == '+' || *text == '-'));
  errno = 0;
  cel_value parsed =
      is_signed ? cel_int(strtoll(text, NULL, 10)) : cel_uint(strtoull(text, NULL, 10));
  if (errno || !*digits || digits[strspn(digits, DIGITS)])
    return cel_fail_on(call->m, is_signed ? "not an int" : "not a uint", call->args[0].text);
  return parsed;
}

static cel_value to_int(const cel_call *call) {
  cel_value v = call->args[0];
  if (v.kind == CEL_TIMESTAMP)
    return cel_int(v.time.seconds);
  if (v.kind == CEL_DOUBLE && v.real > -0x1p63 && v.real < 0x1p63)
    return cel_int((int64_t)v.real);
  if (v.kind == CEL_DOUBLE || (v.kind == CEL_UINT && v.natural > INT64_MAX))
    return cel_error("integer overflow");
  return cel_int(v.integer);
}

static cel_value to_uint(const cel_call *call) {
  cel_value v = call->args[0];
  if (v.kind == CEL_DOUBLE && v.real >= 0 && v.real < 0x1p64)
    return cel_uint((uint64_t)v.real);
  if (v.kind == CEL_DOUBLE || v.integer < 0)
    return cel_error("unsigned integer overflow");
  return cel_uint(v.natural);
}

static cel_value to_double(const cel_call *call) {
  cel_value v = call->args[0];
  return cel_double(v.kind == CEL_INT ? (double)v.integer : (double)v.natural);
}

/* An underscore may stand between two digits. */
static const char *without_separators(cel_machine *m, span given) {
  const char *text = cel_c_string(m, given),
             *digits = strpbrk(text, "xX") ? "xX" HEX_DIGITS : DIGITS;
  char *plain = cel_take(m, given.size + 1), *end = plain;
  for (const char *c = text; *c; c++)
    if (*c != '_' || c == text || !c[1] || !strchr(digits, c[-1]) || !strchr(digits, c[1]))
      *end++ = *c;
  return plain;
}

/* Otherwise Go takes less than C: no space, no sign or payload on NaN, no hexadecimal without
 * exponent. */
static cel_value parse_double(const cel_call *call) {
  const char *text = without_separators(call->m, call->args[0].text);
  char *end;
  double value = float_parse(text, &end);
  bool is_sound = end > text && !*end && !strpbrk(text, " \t\n\v\f\r") &&
                  (!strpbrk(text, "xX") || strpbrk(text, "pP")) &&
                  (!isnan(value) || strlen(text) == strlen("nan")) &&
                  (!isinf(value) || !strpbrk(text, DIGITS));
  return is_sound ? cel_double(value) : cel_fail_on(call->m, "not a double", call->args[0].text);
}

static cel_value parse_bool(const cel_call *call) {
  const char *text = cel_c_string(call->m, call->args[0].text);
  bool is_true = text_has_word("1 t T true True TRUE", text);
  if (is_true || text_has_word("0 f F false False FALSE", text))
    return cel_bool(is_true);
  return cel_fail_on(call->m, "not a bool", call->args[0].text);
}

static cel_value to_bytes(const cel_call *call) {
  return (cel_value){CEL_BYTES, .text = call->args[0].text};
}

/* The fewest digits that read back to the same number. */
static void write_shortest(buffer *out, double value, bool may_have_exponent) {
  size_t start = out->size;
  int decimals = -1;
  do {
    buffer_truncate(out, start);
    float_print(out, 'e', ++decimals, value);
  } while (!out->failed && float_parse(out->data + start, NULL) != value);
  int exponent = out->failed ? 0 : (int)strtol(strrchr(out->data, 'e') + 1, NULL, 10);
  if (may_have_exponent && (exponent < -4 || exponent >= 6))
    return;
  buffer_truncate(out, start);
  float_print(out, 'f', MAX(decimals - exponent, 0), value);
}

static void write_double(buffer *out, double value) {
  if (isnan(value))
    buffer_add_text(out, "NaN");
  else if (isinf(value))
    buffer_add_text(out, value > 0 ? "+Inf" : "-Inf");
  else
    write_shortest(out, value, true);
}

static void write_duration(buffer *out, int64_t nanoseconds) {
  int64_t seconds = nanoseconds / CEL_SECOND;
  write_shortest(out, (double)seconds + (double)(nanoseconds % CEL_SECOND) / 1e9, false);
  buffer_add_char(out, 's');
}

bool cel_write_scalar(buffer *out, cel_value v) {
  switch (v.kind) {
  case CEL_BOOL:
    buffer_add_text(out, v.boolean ? "true" : "false");
    return true;
  case CEL_INT:
    buffer_format(out, "%" PRId64, v.integer);
    return true;
  case CEL_UINT:
    buffer_format(out, "%" PRIu64, v.natural);
    return true;
  case CEL_DOUBLE:
    write_double(out, v.real);
    return true;
  case CEL_STRING:
  case CEL_BYTES:
    buffer_add(out, v.text.bytes, v.text.size);
    return utf8_valid_prefix(v.text.bytes, v.text.size) == v.text.size;
  case CEL_TIMESTAMP:
    cel_write_timestamp(out, v.time);
    return true;
  case CEL_DURATION:
    write_duration(out, v.integer);
    return true;
  case CEL_IP:
  case CEL_CIDR:
    cel_write_network(out, v);
    return true;
  default:
    return false;
  }
}

static cel_value to_string(const cel_call *call) {
  if (cel_write_scalar(cel_begin_text(call->m), call->args[0]))
    return cel_end_text(call->m);
  return call->args[0].kind == CEL_BYTES ? cel_error("the bytes are not UTF-8") : cel_no_overload();
}

const cel_function cel_conversions[] = {
    {"dyn", GLOBAL, {CEL_ANY}, same, 0},
    {"type", GLOBAL, {CEL_ANY}, type_of, 0},
    {"int", GLOBAL, {CEL_INT}, to_int, 0},
    {"int", GLOBAL, {CEL_UINT}, to_int, 0},
    {"int", GLOBAL, {CEL_DOUBLE}, to_int, 0},
    {"int", GLOBAL, {CEL_TIMESTAMP}, to_int, 0},
    {"int", GLOBAL, {CEL_DURATION}, to_int, 0},
    {"int", GLOBAL, {CEL_STRING}, parse_integer, CEL_INT},
    {"uint", GLOBAL, {CEL_UINT}, same, 0},
    {"uint", GLOBAL, {CEL_INT}, to_uint, 0},
    {"uint", GLOBAL, {CEL_DOUBLE}, to_uint, 0},
    {"uint", GLOBAL, {CEL_STRING}, parse_integer, CEL_UINT},
    {"double", GLOBAL, {CEL_DOUBLE}, same, 0},
    {"double", GLOBAL, {CEL_INT}, to_double, 0},
    {"double", GLOBAL, {CEL_UINT}, to_double, 0},
    {"double", GLOBAL, {CEL_STRING}, parse_double, 0},
    {"bool", GLOBAL, {CEL_BOOL}, same, 0},
    {"bool", GLOBAL, {CEL_STRING}, parse_bool, 0},
    {"bytes", GLOBAL, {CEL_BYTES}, same, 0},
    {"bytes", GLOBAL, {CEL_STRING}, to_bytes, 0},
    {"string", GLOBAL, {CEL_STRING}, same, 0},
    {"string", GLOBAL, {CEL_ANY}, to_string, 0},
    {"timestamp", GLOBAL, {CEL_TIMESTAMP}, same, 0},
    {"duration", GLOBAL, {CEL_DURATION}, same, 0},
    {0},
};
