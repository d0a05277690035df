/* Small operations on text. None depends on the process's locale. */
#pragma once

#include "data/buffer.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define ALPHANUMERIC LETTERS DIGITS
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define NO_BREAK_SPACE "\xC2\xA0"

/* In a function that ends in `format, ...`: prints those into an array, as far as they fit. */
#define PRINT_ARGUMENTS(array, format)                                                             \
  do {                                                                                             \
    va_list args;                                                                                  \
    va_start(args, format);                                                                        \
    vsnprintf(array, sizeof(array), format, args);                                                 \
    va_end(args);                                                                                  \
  } while (0)

size_t utf8_decode_sequence(const char *p, const char *end, uint32_t *code_point);
/* The length of the well-formed UTF-8 sequence at `p` (< end), or 0. */
static inline size_t utf8_decode(const char *p, const char *end, uint32_t *code_point) {
  *code_point = (unsigned char)*p;
  return *code_point < 0x80 ? 1 : utf8_decode_sequence(p, end, code_point);
}
void utf8_encode(buffer *out, uint32_t code_point);
/* How many leading bytes are well-formed UTF-8. */
size_t utf8_valid_prefix(const char *bytes, size_t size);

enum { FLOAT_TEXT_SIZE = 32 };
/* The fewest digits that read back to the same bits. */
void float_format(double value, char out[FLOAT_TEXT_SIZE]);
/* Appends it as printf would. `style` is 'e' or 'f'. */
void float_print(buffer *out, char style, int precision, double value);
double float_parse(const char *text, char **end);
/* Whether `value` is whole and fits 64 bits. */
bool float_to_integer(double value, int64_t *integer);

void base64_encode(buffer *out, const char *bytes, size_t size);
/* Line breaks are skipped. False for anything else that is not padded base64. */
bool base64_decode(buffer *out, const char *text, size_t size);

/* Finds the known name nearest to a misspelt one. Set `wanted`, then offer each name. */
typedef struct suggestion {
  const char *wanted;
  const char *best; /* borrowed from an offer; NULL when none was near */
  size_t distance;
} suggestion;

void suggestion_offer(suggestion *s, const char *name);

static inline bool text_is(const char *text, const char *other) {
  return text && other && strcmp(text, other) == 0;
}

static inline bool text_is_set(const char *text) {
  return text && *text;
}

static inline bool text_starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Whether `word` is one of the space-separated `words`. */
bool text_has_word(const char *words, const char *word);

/* Some bytes of another's text. No NUL need follow them. */
typedef struct span {
  const char *bytes;
  size_t size;
} span;

static inline span span_of(const char *text) {
  return (span){text, strlen(text)};
}

static inline span span_between(const char *start, const char *end) {
  return (span){start, (size_t)(end - start)};
}

static inline span span_after(span s, size_t skipped) {
  return (span){s.bytes + skipped, s.size - skipped};
}

static inline bool span_starts_with(span s, span prefix) {
  return s.size >= prefix.size && memcmp(s.bytes, prefix.bytes, prefix.size) == 0;
}

static inline bool span_is(span s, const char *text) {
  return s.size == strlen(text) && memcmp(s.bytes, text, s.size) == 0;
}

/* In code points. */
size_t utf8_length(span s);
/* Without Unicode's white space at either end. */
span utf8_trim(span s);
/* Byte by byte: -1, 0 or 1. */
int span_compare(span a, span b);
bool span_has_only(span s, const char *characters);
/* Splits `rest` at its first `separator`. Without one, all of it goes to `head`, and the result is
 * false. */
bool span_cut(span *rest, char separator, span *head);

/* Copies as much of `text` as fits, with control characters other than newline and tab as \xNN.
 * Returns how many bytes of `text` it used. `out` holds at least 16 bytes and ends in a NUL. */
size_t copy_printable(char *out, size_t capacity, const char *text, size_t size);
