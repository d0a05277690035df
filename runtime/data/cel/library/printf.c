/* 'text %s'.format([...]) and strings.quote(). Each add_ function appends to the machine's text,
 * and returns false for a value that it does not take. */
#include "data/cel/library/library.h"

#include <math.h>
#include <stdlib.h>

enum { USUAL_PRECISION = 6, MOST_PRECISION = 100 };

/* Writes \n for a line break, and so on. False for a byte that has no such letter. */
static bool add_short_escape(buffer *out, char c) {
  static const char meanings[] = "\a\b\f\n\r\t\v\\\"", letters[] = "abfnrtv\\\"";
  const char *found = c ? strchr(meanings, c) : NULL;
  if (found)
    buffer_format(out, "\\%c", letters[found - meanings]);
  return found != NULL;
}

static cel_value quote(const cel_call *call) {
  span text = call->args[0].text;
  buffer *out = cel_begin_text(call->m);
  buffer_add_char(out, '"');
  for (size_t i = 0; i < text.size; i++)
    if (!add_short_escape(out, text.bytes[i]))
      buffer_add_char(out, text.bytes[i]);
  buffer_add_char(out, '"');
  return cel_end_text(call->m);
}

static bool is_printable(cel_machine *m, span character) {
  if (character.size == 1)
    return *character.bytes >= ' ' && *character.bytes < 0x7F;
  pattern *printable = cel_pattern(m, span_of("[\\pL\\pM\\pN\\pP\\pS]"));
  return cel_matches(m, printable, character);
}

/* As a literal of Go. */
static bool add_literal(cel_machine *m, span text) {
  cel_spend(m, text.size);
  buffer_add_char(&m->text, '"');
  for (size_t size; text.size; text = span_after(text, size)) {
    uint32_t code;
    if (!(size = utf8_decode(text.bytes, text.bytes + text.size, &code)))
      return false;
    if (add_short_escape(&m->text, *text.bytes))
      continue;
    if (is_printable(m, (span){text.bytes, size}))
      buffer_add(&m->text, text.bytes, size);
    else if (size == 1)
      buffer_format(&m->text, "\\x%02x", code);
    else
      buffer_format(&m->text, size < 4 ? "\\u%04x" : "\\U%08x", code);
  }
  buffer_add_char(&m->text, '"');
  return true;
}

/* %s */

static bool add_plain(cel_machine *m, cel_value v);

/* Inside a list or a map, values look more like their literals. */
static bool add_nested(cel_machine *m, cel_value v) {
  buffer *out = &m->text;
  if (v.kind == CEL_STRING || v.kind == CEL_BYTES) {
    buffer_add_text(out, v.kind == CEL_BYTES ? "b" : "");
    return add_literal(m, v.text);
  }
  if (v.kind == CEL_DOUBLE && isfinite(v.real)) {
    float_print(out, 'f', USUAL_PRECISION, v.real);
    return true;
  }
  if (v.kind != CEL_DOUBLE && v.kind != CEL_TIMESTAMP && v.kind != CEL_DURATION)
    return add_plain(m, v);
  if (v.kind != CEL_DOUBLE)
    buffer_add_text(out, v.kind == CEL_TIMESTAMP ? "timestamp(" : "duration(");
  buffer_add_char(out, '"');
  cel_write_scalar(out, v);
  buffer_add_text(out, v.kind == CEL_DOUBLE ? "\"" : "\")");
  return true;
}

static bool add_list(cel_machine *m, const cel_list *list) {
  buffer_add_char(&m->text, '[');
  for (size_t i = 0; i < list->count; i++) {
    buffer_add_text(&m->text, i ? ", " : "");
    if (!add_nested(m, list->items[i]))
      return false;
  }
  buffer_add_char(&m->text, ']');
  return true;
}

/* The entries go in the order of their keys as written, so 10 is before 9. */
static bool add_map(cel_machine *m, const cel_map *map) {
  cel_map *written = cel_new_map(m, map->count);
  for (size_t i = 0, start = m->text.size; i < map->count; i++) {
    cel_value key = map->entries[i].key;
    bool is_key = key.kind == CEL_STRING || key.kind == CEL_BOOL || key.kind == CEL_INT ||
                  key.kind == CEL_UINT;
    if (!is_key || !add_nested(m, key))
      return false;
    span text = {buffer_text(&m->text) + start, m->text.size - start};
    text.bytes = cel_keep(m, text.bytes, text.size);
    buffer_truncate(&m->text, start);
    written->entries[written->count++] =
        (cel_entry){.key = cel_string(text), .value = map->entries[i].value};
  }
  cel_finish_map(m, written);
  buffer_add_char(&m->text, '{');
  for (size_t i = 0; i < written->count; i++) {
    buffer_add_text(&m->text, i ? ", " : "");
    cel_add_text(m, written->entries[i].key.text);
    buffer_add_char(&m->text, ':');
    if (!add_nested(m, written->entries[i].value))
      return false;
  }
  buffer_add_char(&m->text, '}');
  return true;
}

static bool add_plain(cel_machine *m, cel_value v) {
  bool is_taken = true;
  cel_descend(m);
  if (v.kind == CEL_LIST)
    is_taken = add_list(m, v.list);
  else if (v.kind == CEL_MAP)
    is_taken = add_map(m, v.map);
  else if (v.kind == CEL_NULL || v.kind == CEL_TYPE)
    buffer_add_text(&m->text, v.kind == CEL_NULL ? "null" : cel_kind_name(v.type));
  else
    is_taken = v.kind != CEL_IP && v.kind != CEL_CIDR && cel_write_scalar(&m->text, v);
  cel_ascend(m);
  return is_taken;
}

/* %d, %b, %o, %x and %X */

static bool add_digits(buffer *out, cel_value v, char verb) {
  const char *digits = verb == 'X' ? DIGITS "ABCDEF" : HEX_DIGITS;
  unsigned base = verb == 'b' ? 2 : verb == 'o' ? 8 : verb == 'd' ? 10 : 16;
  if (base == 16 && (v.kind == CEL_STRING || v.kind == CEL_BYTES)) {
    for (size_t i = 0; i < v.text.size; i++)
      buffer_format(out, verb == 'X' ? "%02X" : "%02x", (unsigned char)v.text.bytes[i]);
    return true;
  }
  if (base == 2 && v.kind == CEL_BOOL)
    v = cel_int(v.boolean);
  if (v.kind != CEL_INT && v.kind != CEL_UINT)
    return false;
  bool is_negative = v.kind == CEL_INT && v.integer < 0;
  char text[66] = {0}, *start = text + sizeof text - 1;
  uint64_t rest = is_negative ? 0 - v.natural : v.natural;
  do
    *--start = digits[rest % base];
  while (rest /= base);
  buffer_format(out, "%s%s", is_negative ? "-" : "", start);
  return true;
}

/* %f and %e. The server writes them for a reader of American English. */

static void add_grouped(buffer *out, const char *number) {
  size_t whole = strspn(number, DIGITS);
  for (size_t i = 0; i < whole; i++)
    buffer_format(out, "%s%c", i && (whole - i) % 3 == 0 ? "," : "", number[i]);
  buffer_add_text(out, number + whole);
}

static void add_scientific(buffer *out, const char *number) {
  static const char *const raised[] = {"⁰", "¹", "²", "³", "⁴", "⁵", "⁶", "⁷", "⁸", "⁹"};
  const char *exponent = strchr(number, 'e');
  buffer_add(out, number, (size_t)(exponent - number));
  buffer_add_text(out, exponent[1] == '-' ? "×10⁻" : "×10");
  for (const char *digit = exponent + 2; *digit; digit++)
    buffer_add_text(out, raised[*digit - '0']);
}

/* With %e, the server takes the precision for a width. */
static bool add_real(cel_machine *m, cel_value v, char verb, int precision) {
  if (v.kind == CEL_STRING && text_has_word("NaN Infinity -Infinity", cel_c_string(m, v.text)))
    v = cel_double(float_parse(cel_c_string(m, v.text), NULL));
  if (v.kind != CEL_DOUBLE && !v.is_empty_sum)
    return false;
  /* No jump happens while these two hold memory. */
  buffer plain = {0}, shown = {0};
  buffer_add_text(&shown, v.real < 0 ? "-" : "");
  float_print(&plain, verb, verb == 'e' ? USUAL_PRECISION : precision, fabs(v.real));
  if (!isfinite(v.real))
    buffer_add_text(&shown, isnan(v.real) ? "NaN" : "∞");
  else if (!plain.failed)
    (verb == 'e' ? add_scientific : add_grouped)(&shown, plain.data);
  int padding = verb == 'e' ? precision - (int)utf8_length(span_of(buffer_text(&shown))) : 0;
  buffer_format(&m->text, "%*s%s", padding > 0 ? padding : 0, "", buffer_text(&shown));
  m->text.failed |= plain.failed || shown.failed;
  buffer_free(&plain);
  buffer_free(&shown);
  return true;
}

/* `rest` follows a "%", and is moved past the clause. */
static bool add_clause(cel_machine *m, span *rest, cel_value v) {
  int precision = USUAL_PRECISION;
  if (span_starts_with(*rest, span_of("."))) {
    size_t size = 1;
    for (precision = 0; size < rest->size && span_has_only((span){rest->bytes + size, 1}, DIGITS);)
      if ((precision = precision * 10 + rest->bytes[size++] - '0') > MOST_PRECISION)
        cel_give_up(m, "a precision is over the limit of 100");
    if (size == 1)
      return false;
    *rest = span_after(*rest, size);
  }
  if (rest->size == 0)
    return false;
  char verb = *rest->bytes;
  *rest = span_after(*rest, 1);
  cel_spend_on_bytes(m, CEL_BYTES_PER_STEP + cel_text_size(v));
  if (verb == 's')
    return add_plain(m, v);
  if (verb == 'f' || verb == 'e')
    return add_real(m, v, verb, precision);
  return verb && strchr("dboxX", verb) && add_digits(&m->text, v, verb);
}

static cel_value format(const cel_call *call) {
  const cel_list *values = call->args[1].list;
  span rest = call->args[0].text, plain;
  cel_begin_text(call->m);
  for (size_t used = 0; span_cut(&rest, '%', &plain);) {
    cel_add_text(call->m, plain);
    if (span_starts_with(rest, span_of("%"))) {
      cel_add_text(call->m, span_of("%"));
      rest = span_after(rest, 1);
    } else if (used == values->count) {
      return cel_error("format() has more clauses than values");
    } else if (!add_clause(call->m, &rest, values->items[used++])) {
      return cel_fail(call->m, "clause %zu of format() does not fit its value", used);
    }
  }
  cel_add_text(call->m, plain);
  return cel_end_text(call->m);
}

const cel_function cel_printf_functions[] = {
    {"format", METHOD, {CEL_STRING, CEL_LIST}, format, 0},
    {"strings.quote", GLOBAL, {CEL_STRING}, quote, 0},
    {0},
};
