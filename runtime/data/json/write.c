#include "data/json/json.h"

#include "data/json/encoding.h"
#include "data/text.h"

#include <inttypes.h>
#include <stdlib.h>

/* Besides what JSON demands: what a YAML parser refuses, or takes for a line break or a BOM. */
static bool needs_escape(uint32_t c) {
  return c < 0x20 || c == '"' || c == '\\' || (c >= 0x7F && c <= 0x9F) || c == 0x2028 ||
         c == 0x2029 || c == 0xFEFF || c == 0xFFFE || c == 0xFFFF;
}

static void write_escape(buffer *out, uint32_t c) {
  static const char plain[] = "\"\\\n\r\t", letters[] = "\"\\nrt";
  const char *known = c && c < 0x80 ? strchr(plain, (int)c) : NULL;
  if (known)
    buffer_add(out, (char[]){'\\', letters[known - plain]}, 2);
  else
    buffer_format(out, "\\u%04" PRIx32, c);
}

void json_write_text(buffer *out, const char *text) {
  const char *end = text + strlen(text), *written = text;
  buffer_add_char(out, '"');
  while (text < end) {
    uint32_t c;
    size_t size = utf8_decode(text, end, &c);
    if (size && !needs_escape(c)) {
      text += size;
      continue;
    }
    buffer_add(out, written, (size_t)(text - written));
    if (size == 0) {
      bool is_nul = text_starts_with(text, ESCAPED_NUL);
      c = is_nul ? 0 : 0xFFFD;
      size = is_nul ? strlen(ESCAPED_NUL) : 1;
    }
    write_escape(out, c);
    text += size;
    written = text;
  }
  buffer_add(out, written, (size_t)(end - written));
  buffer_add_char(out, '"');
}

static void write_float(buffer *out, double value) {
  int64_t whole;
  if (float_to_integer(value, &whole)) {
    buffer_format(out, "%" PRId64, whole);
    return;
  }
  char text[FLOAT_TEXT_SIZE];
  float_format(value, text);
  buffer_add_text(out, text);
}

static void break_line(buffer *out, int indent, int depth) {
  if (indent)
    buffer_format(out, "\n%*s", indent * depth, "");
}

static void write_node(buffer *out, const json *node, int indent, int depth);

static void write_array(buffer *out, const json *array, int indent, int depth) {
  buffer_add_char(out, '[');
  JSON_EACH (item, array) {
    break_line(out, indent, depth + 1);
    write_node(out, item, indent, depth + 1);
    if (item->next)
      buffer_add_char(out, ',');
    else
      break_line(out, indent, depth);
  }
  buffer_add_char(out, ']');
}

static void write_object(buffer *out, const json *object, int indent, int depth) {
  size_t count = 0;
  json **members = json_sorted_members(object, &count);
  out->failed |= !members;
  buffer_add_char(out, '{');
  for (size_t i = 0; members && i < count; i++) {
    break_line(out, indent, depth + 1);
    json_write_text(out, json_key(members[i]));
    buffer_add_text(out, indent ? ": " : ":");
    write_node(out, members[i], indent, depth + 1);
    if (i + 1 < count)
      buffer_add_char(out, ',');
    else
      break_line(out, indent, depth);
  }
  buffer_add_char(out, '}');
  free(members);
}

static void write_node(buffer *out, const json *node, int indent, int depth) {
  switch (json_type_of(node)) {
  case JSON_ABSENT:
  case JSON_NULL:
    buffer_add_text(out, "null");
    break;
  case JSON_BOOLEAN:
    buffer_add_text(out, json_is_true(node) ? "true" : "false");
    break;
  case JSON_INTEGER:
    buffer_format(out, "%" PRId64, json_integer(node));
    break;
  case JSON_FLOAT:
    write_float(out, json_number(node));
    break;
  case JSON_STRING:
    json_write_text(out, json_text(node));
    break;
  case JSON_ARRAY:
    write_array(out, node, indent, depth);
    break;
  case JSON_OBJECT:
    write_object(out, node, indent, depth);
    break;
  }
}

void json_write(buffer *out, const json *node, int indent) {
  write_node(out, node, indent, 0);
}
