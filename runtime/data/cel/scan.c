/* Tokens, and the compiler's failures. */
#include "data/cel/syntax.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

void cel_refuse(cel_compiler *c, const char *at, const char *format, ...) {
  char message[sizeof c->problem->message];
  PRINT_ARGUMENTS(message, format);
  message[utf8_valid_prefix(message, strlen(message))] = '\0';
  size_t line = 1, column = 1;
  for (const char *p = c->source; p < at; p++) {
    line += *p == '\n';
    column = *p == '\n' ? 1 : column + ((*p & 0xC0) != 0x80);
  }
  fault_set(c->problem, "Invalid", "%zu:%zu: %s", line, column, message);
  longjmp(c->escape, 1);
}

void *cel_compiler_take(cel_compiler *c, size_t size) {
  void *piece = c->scratch.failed ? NULL : arena_take(c->memory, size);
  if (!piece) {
    fault_no_memory(c->problem);
    longjmp(c->escape, 1);
  }
  return piece;
}

const char *cel_compiler_keep(cel_compiler *c, span text) {
  return memcpy(cel_compiler_take(c, text.size + 1), text.bytes, text.size);
}

static bool is_one_of(char c, const char *set) {
  return c && strchr(set, c);
}

/* Each scan_ function starts at its token or escape, and returns where that ends. */

static const char *scan_number(cel_compiler *c, const char *start) {
  bool is_hex = text_starts_with(start, "0x") && is_one_of(start[2], HEX_DIGITS);
  char *digits_end;
  errno = 0;
  c->token.value = cel_uint(strtoull(start, &digits_end, is_hex ? 16 : 10));
  bool overflows = errno != 0;
  const char *end = digits_end;
  if (!is_hex && *end == '.' && is_one_of(end[1], DIGITS))
    end += 1 + strspn(end + 1, DIGITS);
  if (!is_hex && is_one_of(*end, "eE")) {
    const char *exponent = end + 1 + is_one_of(end[1], "+-");
    end = is_one_of(*exponent, DIGITS) ? exponent + strspn(exponent, DIGITS) : end;
  }
  if (end > digits_end) {
    c->token.value = cel_double(float_parse(start, NULL));
    overflows = isinf(c->token.value.real);
  } else if (is_one_of(*end, "uU")) {
    end++;
  } else {
    c->token.value.kind = CEL_INT;
  }
  if (overflows)
    cel_refuse(c, start, "the number is too large");
  return end;
}

static const char *scan_escape(cel_compiler *c, const char *start, bool in_bytes) {
  static const char letters[] = "abfnrtv\\'\"`?", meanings[] = "\a\b\f\n\r\t\v\\'\"`?";
  char letter = start[1];
  if (is_one_of(letter, letters)) {
    buffer_add_char(&c->scratch, meanings[strchr(letters, letter) - letters]);
    return start + 2;
  }
  bool is_octal = is_one_of(letter, "0123");
  size_t count = 0;
  if (is_octal)
    count = 3;
  else if (is_one_of(letter, "xX"))
    count = 2;
  else if (is_one_of(letter, "uU") && !in_bytes)
    count = letter == 'u' ? 4 : 8;
  const char *digits = is_octal ? start + 1 : start + 2;
  if (!count || !span_has_only((span){digits, count}, is_octal ? "01234567" : HEX_DIGITS))
    cel_refuse(c, start, "this is no escape of CEL; a backslash itself is written \\\\");
  unsigned long code = strtoul(memcpy((char[9]){0}, digits, count), NULL, is_octal ? 8 : 16);
  if (code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF))
    cel_refuse(c, start, "the escape is of no character");
  if (in_bytes)
    buffer_add_char(&c->scratch, (char)code);
  else
    utf8_encode(&c->scratch, (uint32_t)code);
  return digits + count;
}

/* Where the quote of a string or of bytes is, after its prefix. NULL for any other token. */
static const char *opening_quote(const char *start) {
  start += is_one_of(*start, "bB");
  start += is_one_of(*start, "rR");
  return is_one_of(*start, "'\"") ? start : NULL;
}

static const char *scan_string(cel_compiler *c, const char *start) {
  const char *quote = opening_quote(start);
  bool is_bytes = is_one_of(*start, "bB"), is_raw = quote > start && is_one_of(quote[-1], "rR");
  size_t quotes = quote[1] == *quote && quote[2] == *quote ? 3 : 1;
  buffer_truncate(&c->scratch, 0);
  const char *at = quote + quotes;
  while (strncmp(at, quote, quotes) != 0) {
    if (at == c->end || (quotes == 1 && is_one_of(*at, "\r\n")))
      cel_refuse(c, start, "the string does not end");
    if (*at == '\\' && !is_raw) {
      at = scan_escape(c, at, is_bytes);
    } else {
      buffer_add_char(&c->scratch, *at == '\r' ? '\n' : *at);
      at += text_starts_with(at, "\r\n") ? 2 : 1;
    }
  }
  span text = {buffer_text(&c->scratch), c->scratch.size};
  text.bytes = cel_compiler_keep(c, text);
  c->token.value = (cel_value){is_bytes ? CEL_BYTES : CEL_STRING, .text = text};
  return at + quotes;
}

static const char *scan_word(cel_compiler *c, const char *start) {
  span word = {start, strspn(start, ALPHANUMERIC "_")};
  if (span_is(word, "true") || span_is(word, "false"))
    c->token.value = cel_bool(*start == 't');
  else if (span_is(word, "null"))
    c->token.value.kind = CEL_NULL;
  else
    c->token.kind = span_is(word, "in") ? TOKEN_SYMBOL : TOKEN_NAME;
  return start + word.size;
}

static const char *scan_symbol(cel_compiler *c, const char *start) {
  c->token.kind = TOKEN_SYMBOL;
  if (start[1] && text_has_word("== != <= >= && ||", (char[3]){start[0], start[1]}))
    return start + 2;
  if (!is_one_of(*start, "<>+-*/%!?:.,()[]{}"))
    cel_refuse(c, start, "unexpected '%.*s'", (int)utf8_decode(start, c->end, &(uint32_t){0}),
               start);
  return start + 1;
}

void cel_scan(cel_compiler *c) {
  const char *start = c->token.text.bytes + c->token.text.size, *end;
  while (text_starts_with(start += strspn(start, " \t\r\n\f"), "//"))
    start += strcspn(start, "\n");
  c->token = (cel_token){.kind = start == c->end ? TOKEN_END : TOKEN_LITERAL};
  if (start == c->end)
    end = start;
  else if (is_one_of(start[*start == '.'], DIGITS))
    end = scan_number(c, start);
  else if (opening_quote(start))
    end = scan_string(c, start);
  else if (is_one_of(*start, LETTERS "_"))
    end = scan_word(c, start);
  else
    end = scan_symbol(c, start);
  c->token.text = span_between(start, end);
}
