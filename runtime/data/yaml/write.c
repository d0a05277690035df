#include "data/text.h"
#include "data/yaml/tree.h"

#include <stdlib.h>

enum { INDENT = 2, LONGEST_IMPLICIT_KEY = 1000 }; /* YAML allows 1024 characters */

/* Whether YAML can hold each character outside quotes, and reads it back unchanged. */
static bool is_printable(const char *text, const char *allowed_controls) {
  const char *end = text + strlen(text);
  for (size_t size; text < end; text += size) {
    uint32_t c;
    size = utf8_decode(text, end, &c);
    if (size == 0 || (c < 0x20 && !strchr(allowed_controls, (int)c)) || (c >= 0x7F && c <= 0x9F) ||
        c == 0x2028 || c == 0x2029 || c == 0xFEFF || c == 0xFFFE || c == 0xFFFF)
      return false;
  }
  return true;
}

static bool is_reserved_word(const char *text) {
  char word[8] = {0};
  if (strlen(text) >= sizeof word)
    return false;
  for (size_t i = 0; text[i]; i++)
    word[i] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] | 0x20 : text[i]);
  return text_has_word("y n yes no on off true false null ~ = << .inf +.inf .nan", word);
}

/* Wider than any one reader: numbers in every base, sexagesimals, dates and times. */
static bool resembles_number(const char *text) {
  if (!strchr("0123456789+._", *text))
    return false;
  const char *digits = text + (*text == '+');
  digits += strspn(digits, "_");
  const char *alphabet = *digits == '0' && strpbrk(digits, "xX") ? "0123456789abcdefABCDEFxX_.pP+-"
                                                                 : "0123456789_.,:+-eEbBoOtTzZ ";
  return text[strspn(text, alphabet)] == '\0';
}

static bool can_be_plain(const char *text) {
  size_t size = strlen(text);
  bool is_flag = text[0] == '-' && (text[strspn(text, "-")] | 0x20) >= 'a' &&
                 (text[strspn(text, "-")] | 0x20) <= 'z' && !text_starts_with(text, "---");
  return size && (is_flag || !strchr("-?:,[]{}#&*!|>'\"%@` ", text[0])) &&
         !strchr(": ", text[size - 1]) && !text_starts_with(text, "...") && !strstr(text, ": ") &&
         !strstr(text, " #") && !strstr(text, NO_BREAK_SPACE) && !is_reserved_word(text) &&
         !resembles_number(text) && is_printable(text, "");
}

/* Spaces at the end of a line would be invisible, and editors strip them. */
static bool can_be_literal(const char *text) {
  size_t size = strlen(text);
  return strchr(text, '\n') && !strchr("\n\t ", text[0]) && !strchr("\t ", text[size - 1]) &&
         !strstr(text, " \n") && !strstr(text, "\t\n") && is_printable(text, "\n\t");
}

static void start_line(buffer *out, int column) {
  buffer_add_char(out, '\n');
  for (int i = 0; i < column; i++)
    buffer_add_char(out, ' ');
}

static void write_literal(buffer *out, const char *text, int column) {
  const char *end = text + strlen(text);
  bool ends_line = end[-1] == '\n';
  buffer_add_text(out, !ends_line ? "|-" : end[-2] == '\n' ? "|+" : "|");
  for (const char *line = text, *stop; line < end; line = stop + 1) {
    stop = strchrnul(line, '\n');
    start_line(out, stop > line ? column : 0);
    buffer_add(out, line, (size_t)(stop - line));
    if (stop == end)
      break;
  }
}

static void write_one_line(buffer *out, const char *text) {
  if (can_be_plain(text))
    buffer_add_text(out, text);
  else
    json_write_text(out, text);
}

/* YAML 1.1 takes an exponent for a float only after a point. */
static void write_float(buffer *out, const json *node) {
  char text[FLOAT_TEXT_SIZE];
  int64_t whole;
  float_format(json_number(node), text);
  const char *exponent = strchr(text, 'e');
  if (exponent && !strchr(text, '.') && !float_to_integer(json_number(node), &whole))
    buffer_format(out, "%.*s.0%s", (int)(exponent - text), text, exponent);
  else
    json_write(out, node, 0);
}

static void write_node(buffer *out, const json *node, int column);

static void write_member(buffer *out, const json *member, int column) {
  size_t start = out->size;
  write_one_line(out, json_key(member));
  if (out->size - start > LONGEST_IMPLICIT_KEY) {
    buffer_truncate(out, start);
    buffer_add_text(out, "? ");
    write_one_line(out, json_key(member));
    start_line(out, column);
  }
  buffer_add_char(out, ':');
  int inner = json_type_of(member) == JSON_ARRAY ? column : column + INDENT;
  if (json_first(member))
    start_line(out, inner);
  else
    buffer_add_char(out, ' ');
  write_node(out, member, inner);
}

static void write_members(buffer *out, const json *object, int column) {
  size_t count = 0;
  json **members = json_sorted_members(object, &count);
  out->failed |= !members;
  for (size_t i = 0; members && i < count; i++) {
    if (i)
      start_line(out, column);
    write_member(out, members[i], column);
  }
  free(members);
}

static void write_items(buffer *out, const json *array, int column) {
  JSON_EACH (item, array) {
    buffer_add_text(out, "- ");
    write_node(out, item, column + INDENT);
    if (item->next)
      start_line(out, column);
  }
}

/* Goes on from the present position, and starts further lines at `column`. */
static void write_node(buffer *out, const json *node, int column) {
  const char *text = json_text(node);
  if (json_first(node))
    (json_type_of(node) == JSON_ARRAY ? write_items : write_members)(out, node, column);
  else if (text && can_be_literal(text))
    write_literal(out, text, column ? column : INDENT);
  else if (text)
    write_one_line(out, text);
  else if (json_type_of(node) == JSON_FLOAT)
    write_float(out, node);
  else
    json_write(out, node, 0);
}

void yaml_write(buffer *out, const json *node) {
  write_node(out, node, 0);
  buffer_add_char(out, '\n');
}
