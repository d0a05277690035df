#include "data/text.h"

#include <limits.h>
#include <locale.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

size_t utf8_decode_sequence(const char *p, const char *end, uint32_t *code_point) {
  static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
  unsigned char lead = (unsigned char)*p;
  size_t size = lead >= 0xF8 ? 0 : lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : lead >= 0xC0 ? 2 : 0;
  if (size == 0 || (size_t)(end - p) < size)
    return 0;
  uint32_t value = lead & (0x7FU >> size);
  for (size_t i = 1; i < size; i++) {
    if ((p[i] & 0xC0) != 0x80)
      return 0;
    value = value << 6 | (uint32_t)(p[i] & 0x3F);
  }
  if (value < smallest[size] || value > 0x10FFFF || (value >= 0xD800 && value <= 0xDFFF))
    return 0;
  *code_point = value;
  return size;
}

void utf8_encode(buffer *out, uint32_t code_point) {
  static const unsigned char leads[] = {0, 0xC0, 0xE0, 0xF0};
  int more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
  buffer_add_char(out, (char)(leads[more] | code_point >> 6 * more));
  while (more-- > 0)
    buffer_add_char(out, (char)(0x80 | (code_point >> 6 * more & 0x3F)));
}

size_t utf8_valid_prefix(const char *bytes, size_t size) {
  size_t at = 0;
  uint32_t code_point;
  for (size_t step = 1; at < size && step; at += step)
    step = utf8_decode(bytes + at, bytes + size, &code_point);
  return at;
}

/* An embedding program may have chosen a locale with a decimal comma. */
static locale_t enter_c_locale(void) {
  return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(locale_t outer) {
  freelocale(uselocale(outer));
}

void float_format(double value, char out[FLOAT_TEXT_SIZE]) {
  locale_t outer = enter_c_locale();
  for (int digits = 15; digits <= 17; digits++) {
    snprintf(out, FLOAT_TEXT_SIZE, "%.*g", digits, value);
    if (strtod(out, NULL) == value)
      break;
  }
  leave_c_locale(outer);
}

void float_print(buffer *out, char style, int precision, double value) {
  locale_t outer = enter_c_locale();
  buffer_format(out, style == 'e' ? "%.*e" : "%.*f", precision, value);
  leave_c_locale(outer);
}

double float_parse(const char *text, char **end) {
  locale_t outer = enter_c_locale();
  double value = strtod(text, end);
  leave_c_locale(outer);
  return value;
}

bool float_to_integer(double value, int64_t *integer) {
  if (!(value >= -0x1p63 && value < 0x1p63) || (double)(int64_t)value != value)
    return false;
  *integer = (int64_t)value;
  return true;
}

void base64_encode(buffer *out, const char *bytes, size_t size) {
  out->failed |= size > INT_MAX / 2;
  if (buffer_reserve(out, (size + 2) / 3 * 4))
    out->size += (size_t)EVP_EncodeBlock((unsigned char *)out->data + out->size,
                                         (const unsigned char *)bytes, (int)size);
}

bool base64_decode(buffer *out, const char *text, size_t size) {
  /* OpenSSL takes "-" for the end of a PEM block and would drop the rest in silence. */
  if (size > INT_MAX || memchr(text, '-', size))
    return false;
  EVP_ENCODE_CTX *decoder = EVP_ENCODE_CTX_new();
  out->failed |= !decoder;
  bool ok = buffer_reserve(out, size);
  if (ok) {
    unsigned char *start = (unsigned char *)out->data + out->size;
    int body = 0, tail = 0;
    EVP_DecodeInit(decoder);
    ok = EVP_DecodeUpdate(decoder, start, &body, (const unsigned char *)text, (int)size) >= 0 &&
         EVP_DecodeFinal(decoder, start + body, &tail) >= 0;
    out->size += ok ? (size_t)(body + tail) : 0;
    out->data[out->size] = '\0';
  }
  EVP_ENCODE_CTX_free(decoder);
  return ok;
}

enum { LONGEST_SUGGESTION = 96 };

static bool same_letter(char a, char b) {
  return a == b || ((a ^ b) == 0x20 && (a | 0x20) >= 'a' && (a | 0x20) <= 'z');
}

/* Edits from a to b, where case is free and swapping two neighbours is one edit. */
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size) {
  size_t rows[3][LONGEST_SUGGESTION + 1] = {{0}};
  for (size_t i = 0; i <= a_size; i++) {
    size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
    for (size_t j = 0; j <= b_size; j++) {
      if (i == 0 || j == 0) {
        row[j] = i + j;
        continue;
      }
      row[j] = MIN(above[j], row[j - 1]) + 1;
      row[j] = MIN(row[j], above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = MIN(row[j], two_above[j - 2] + 1);
    }
  }
  return rows[a_size % 3][b_size];
}

void suggestion_offer(suggestion *s, const char *name) {
  size_t wanted_size = strlen(s->wanted), size = strlen(name);
  if (wanted_size > LONGEST_SUGGESTION || size > LONGEST_SUGGESTION)
    return;
  size_t distance = edit_distance(s->wanted, wanted_size, name, size);
  bool near = distance <= (wanted_size + 2) / 3 ||
              (MIN(size, wanted_size) >= 4 && strncmp(name, s->wanted, 4) == 0 &&
               distance <= (wanted_size + size) / 2);
  bool better =
      !s->best || distance < s->distance || (distance == s->distance && strcmp(name, s->best) < 0);
  if (near && better) {
    s->best = name;
    s->distance = distance;
  }
}

bool text_has_word(const char *words, const char *word) {
  size_t size = word && !strchr(word, ' ') ? strlen(word) : 0;
  for (const char *p = words; size && (p = strstr(p, word)); p++)
    if ((p == words || p[-1] == ' ') && (p[size] == ' ' || p[size] == '\0'))
      return true;
  return false;
}

size_t utf8_length(span s) {
  size_t length = 0;
  for (size_t i = 0; i < s.size; i++)
    length += (s.bytes[i] & 0xC0) != 0x80;
  return length;
}

static bool is_white_space(uint32_t c) {
  return (c >= '\t' && c <= '\r') || c == ' ' || c == 0x85 || c == 0xA0 || c == 0x1680 ||
         (c >= 0x2000 && c <= 0x200A) || c == 0x2028 || c == 0x2029 || c == 0x202F || c == 0x205F ||
         c == 0x3000;
}

span utf8_trim(span s) {
  const char *start = NULL, *stop = s.bytes, *end = s.bytes + s.size;
  for (const char *at = s.bytes, *next; at < end; at = next) {
    uint32_t code_point;
    size_t size = utf8_decode(at, end, &code_point);
    next = at + MAX(size, 1);
    if (!is_white_space(code_point)) {
      start = start ? start : at;
      stop = next;
    }
  }
  return span_between(start ? start : stop, stop);
}

int span_compare(span a, span b) {
  int order = memcmp(a.bytes, b.bytes, MIN(a.size, b.size));
  return order ? (order > 0) - (order < 0) : (a.size > b.size) - (a.size < b.size);
}

bool span_has_only(span s, const char *characters) {
  for (size_t i = 0; i < s.size; i++)
    if (!s.bytes[i] || !strchr(characters, s.bytes[i]))
      return false;
  return true;
}

bool span_cut(span *rest, char separator, span *head) {
  const char *end = rest->bytes + rest->size, *found = memchr(rest->bytes, separator, rest->size);
  *head = span_between(rest->bytes, found ? found : end);
  *rest = span_between(found ? found + 1 : end, end);
  return found != NULL;
}

size_t copy_printable(char *out, size_t capacity, const char *text, size_t size) {
  size_t used = 0, written = 0;
  for (; used < size && written + sizeof "\\xNN" <= capacity; used++) {
    unsigned char c = (unsigned char)text[used];
    bool c1_control = c == 0xC2 && used + 1 < size && (text[used + 1] & 0xE0) == 0x80;
    if (c1_control)
      c = (unsigned char)text[++used];
    if (c1_control || c == 0x7F || (c < 0x20 && c != '\n' && c != '\t'))
      written += (size_t)snprintf(out + written, capacity - written, "\\x%02x", c);
    else
      out[written++] = (char)c;
  }
  out[written] = '\0';
  return used;
}
