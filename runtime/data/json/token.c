/* The scanner's strings and numbers. */
#include "data/json/scanner.h"

#include "data/json/encoding.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

bool scanner_fail(scanner *s, const char *problem) {
  int line = 1, column = 1;
  for (const char *p = s->start; p < s->at; p++) {
    line += *p == '\n';
    column = *p == '\n' ? 1 : column + ((*p & 0xC0) != 0x80);
  }
  return fault_set(s->reader->fault, "Invalid", "%s:%d:%d: %s",
                   s->reader->name ? s->reader->name : "JSON", line, column, problem);
}

bool scanner_expected(scanner *s, const char *problem) {
  return scanner_fail(s, s->at < s->end ? problem : "the text ends too early");
}

/* Replaces the input from `from` to the present position. */
static void rewrite(scanner *s, const char *from, const char *replacement) {
  buffer_add(s->rewritten, s->copied, (size_t)(from - s->copied));
  buffer_add_text(s->rewritten, replacement);
  s->copied = s->at;
}

/* The value of \uXXXX at the present position, or -1. */
static long take_unicode_escape(scanner *s) {
  if (s->end - s->at < 6 || s->at[0] != '\\' || s->at[1] != 'u')
    return -1;
  char digits[5] = {0};
  memcpy(digits, s->at + 2, 4);
  if (strspn(digits, HEX_DIGITS) != 4)
    return -1;
  s->at += 6;
  return strtol(digits, NULL, 16);
}

static bool scan_escape(scanner *s, uint32_t *code_point) {
  static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
  const char *from = s->at;
  const char *letter = s->end - from > 1 && from[1] ? strchr(letters, from[1]) : NULL;
  if (letter) {
    *code_point = (uint32_t)meanings[letter - letters];
    s->at += 2;
    return true;
  }
  long unit = take_unicode_escape(s);
  if (unit < 0)
    return scanner_fail(s, "invalid escape in a string");
  if (unit == 0 && s->rewritten)
    rewrite(s, from, ESCAPED_NUL);
  *code_point = (uint32_t)unit;
  if (unit < 0xD800 || unit > 0xDFFF)
    return true;
  long low = unit < 0xDC00 ? take_unicode_escape(s) : -1;
  if (low >= 0xDC00 && low <= 0xDFFF) {
    *code_point = (uint32_t)(0x10000 + ((unit - 0xD800) << 10) + (low - 0xDC00));
    return true;
  }
  s->at = from;
  return scanner_fail(s, "half of a surrogate pair in a string");
}

/* Moves to the next quote or backslash. */
static bool skip_unescaped(scanner *s) {
  for (;;) {
    s->at = skip_plain(s->at, s->end);
    unsigned char c = (unsigned char)peek(s);
    if (c == '"' || c == '\\')
      return true;
    if (c < 0x20)
      return scanner_expected(s, "unescaped control character in a string");
    uint32_t code_point;
    size_t size = utf8_decode(s->at, s->end, &code_point);
    if (size == 0)
      return scanner_fail(s, "invalid UTF-8");
    s->at += size;
  }
}

bool scan_any_string(scanner *s) {
  buffer *out = s->packed;
  size_t start = out ? packed_open(out, JSON_STRING) : 0;
  for (s->at++;;) {
    const char *from = s->at;
    if (!skip_unescaped(s))
      return false;
    if (out)
      buffer_add(out, from, (size_t)(s->at - from));
    if (*s->at == '"')
      break;
    uint32_t code_point = 0;
    if (!scan_escape(s, &code_point))
      return false;
    if (out)
      utf8_encode(out, code_point);
  }
  s->at++;
  if (out) {
    buffer_add_char(out, '\0');
    packed_close(out, start, 0);
  }
  return true;
}

static size_t skip_digits(scanner *s) {
  const char *from = s->at;
  while (peek(s) >= '0' && peek(s) <= '9')
    s->at++;
  return (size_t)(s->at - from);
}

static void pack_short_integer(scanner *s, const char *from) {
  bool is_negative = *from == '-';
  int64_t integer = 0;
  for (const char *digit = from + is_negative; digit < s->at; digit++)
    integer = integer * 10 + (*digit - '0');
  packed_add(s->packed, JSON_INTEGER, &(int64_t){is_negative ? -integer : integer}, sizeof integer);
}

/* For a number that cJSON would lose. It gets that as a tagged string. */
static bool convert_number(scanner *s, const char *from, bool whole) {
  if (s->rewritten)
    rewrite(s, from, "\"?");
  /* The conversions need a NUL after the digits, which either output gives them. */
  buffer *out = s->rewritten ? s->rewritten : s->packed;
  size_t start = out->size;
  buffer_add(out, from, (size_t)(s->at - from));
  if (out->failed)
    return fault_no_memory(s->reader->fault);

  char *digits = out->data + start;
  errno = 0;
  int64_t integer = whole ? strtoll(digits, NULL, 10) : 0;
  bool fits = whole && errno == 0;
  double number = fits ? 0 : float_parse(digits, NULL);
  if (!isfinite(number)) {
    s->at = from;
    return scanner_fail(s, "the number is too large");
  }
  if (s->rewritten) {
    digits[-1] = fits ? INTEGER_TAG : FLOAT_TAG;
    buffer_add_char(out, '"');
    return true;
  }
  buffer_truncate(out, start);
  if (fits)
    packed_add(out, JSON_INTEGER, &integer, sizeof integer);
  else
    packed_add(out, JSON_FLOAT, &number, sizeof number);
  return true;
}

bool scan_number(scanner *s) {
  const char *from = s->at;
  s->at += peek(s) == '-';
  bool leading_zero = peek(s) == '0', whole = true;
  size_t digits = skip_digits(s);
  if (digits == 0 || (leading_zero && digits > 1)) {
    s->at = from;
    return scanner_expected(s, digits ? "a number cannot start with 0" : "expected a value");
  }
  if (peek(s) == '.') {
    s->at++;
    whole = false;
    if (!skip_digits(s))
      return scanner_expected(s, "expected a digit");
  }
  if (peek(s) == 'e' || peek(s) == 'E') {
    s->at++;
    s->at += peek(s) == '+' || peek(s) == '-';
    whole = false;
    if (!skip_digits(s))
      return scanner_expected(s, "expected a digit");
  }
  if ((s->packed || s->rewritten) && (!whole || digits > EXACT_DIGITS))
    return convert_number(s, from, whole);
  if (s->packed)
    pack_short_integer(s, from);
  return true;
}
