#include "data/yaml/scalar.h"

#include "data/text.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

enum { LONGEST_WORD = 5 };

static const yaml_scalar string = {.type = JSON_STRING};

static yaml_scalar from_float(double number) {
  yaml_scalar scalar = {.number = number};
  scalar.type = float_to_integer(number, &scalar.integer) ? JSON_INTEGER : JSON_FLOAT;
  return scalar;
}

static yaml_scalar resolve_word(const char *text) {
  if (!*text || text_has_word("~ null Null NULL", text))
    return (yaml_scalar){.type = JSON_NULL};
  if (text_has_word("y Y yes Yes YES on On ON true True TRUE", text))
    return (yaml_scalar){.type = JSON_BOOLEAN, .integer = 1};
  if (text_has_word("n N no No NO off Off OFF false False FALSE", text))
    return (yaml_scalar){.type = JSON_BOOLEAN};
  if (text_has_word(".inf .Inf .INF", text + (*text == '+' || *text == '-')) ||
      text_has_word(".nan .NaN .NAN", text))
    return from_float(NAN);
  return string;
}

static yaml_scalar resolve_integer(const char *text) {
  const char *digits = text + (*text == '+' || *text == '-');
  int prefix = *digits == '0' ? digits[1] | 0x20 : 0;
  int base = prefix == 'x' ? 16 : prefix == 'b' ? 2 : prefix ? 8 : 10;
  if (prefix == 'x' || prefix == 'b' || prefix == 'o')
    digits += 2;
  if (!*digits || digits[strspn(digits, DIGITS "abcdefABCDEF")])
    return string;
  char *end;
  errno = 0;
  uint64_t magnitude = strtoull(digits, &end, base);
  if (*end || errno)
    return string;
  if (magnitude <= (uint64_t)INT64_MAX + (*text == '-'))
    return (yaml_scalar){JSON_INTEGER, .integer = (int64_t)(*text == '-' ? -magnitude : magnitude)};
  return text[0] == '-' || text[0] == '+' ? string : from_float((double)magnitude);
}

static yaml_scalar resolve_float(const char *text) {
  if (text[strspn(text, DIGITS "+-.eE")])
    return string;
  char *end;
  double number = float_parse(text, &end);
  return end == text || *end || !isfinite(number) ? string : from_float(number);
}

static bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

static yaml_scalar resolve_number(const char *text, buffer *scratch) {
  if (strchr(text, '_')) {
    buffer_truncate(scratch, 0);
    for (const char *p = text; *p; p++) {
      if (*p != '_')
        buffer_add_char(scratch, *p);
      else if (*text == '.' && !(is_digit(p[-1]) && is_digit(p[1])))
        return string;
    }
    text = buffer_text(scratch);
  }
  yaml_scalar integer = resolve_integer(text);
  return integer.type == JSON_STRING ? resolve_float(text) : integer;
}

yaml_scalar yaml_resolve(const char *text, buffer *scratch) {
  yaml_scalar scalar = string;
  if (strchr("~yYnNoOtTfF.+-", *text) && strnlen(text, LONGEST_WORD + 1) <= LONGEST_WORD)
    scalar = resolve_word(text);
  if (scalar.type == JSON_STRING && strchr(DIGITS "+-.", *text))
    scalar = resolve_number(text, scratch);
  return scalar;
}
