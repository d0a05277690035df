/* What the scanner's grammar (scan.c) and its tokens (token.c) share. */
#pragma once

#include "data/json/packed.h"

#include <endian.h>

/* It has one output at most, and none while it steps over a value. */
typedef struct scanner {
  json_reader *reader;
  const char *start, *at, *end;
  size_t nodes;

  buffer *packed;
  packed_choice choice;

  buffer *rewritten;   /* the text for cJSON (encoding.h); empty while nothing needs rewriting */
  const char *copied;  /* the input before this is already there */
  buffer *lines;       /* when they are kept: an int for each value, in order */
  const char *counted; /* the line breaks before this are in reader->line */
} scanner;

/* These set the fault, with the present position, and return false. */
bool scanner_fail(scanner *s, const char *problem);
bool scanner_expected(scanner *s, const char *problem);

/* Each checks the token at the present position, puts it in the output, and moves past it. */
bool scan_any_string(scanner *s);
bool scan_number(scanner *s);

static inline char peek(const scanner *s) {
  return s->at < s->end ? *s->at : '\0';
}

/* Steps over printable ASCII other than quotes and backslashes, a word at a time. */
static inline const char *skip_plain(const char *p, const char *end) {
  const uint64_t ones = 0x0101010101010101U, highs = ones * 0x80;
  for (uint64_t word; end - p >= 8; p += 8) {
    memcpy(&word, p, 8);
    word = le64toh(word);
    uint64_t special = (word | (word - ones * 0x20) | ((word ^ ones * '"') - ones) |
                        ((word ^ ones * '\\') - ones));
    /* A borrow can only flag bytes after a real one, so the first flag is right. */
    if (special & highs)
      return p + __builtin_ctzll(special & highs) / 8;
  }
  while (p < end && (unsigned char)(*p - 0x20) < 0x60 && *p != '"' && *p != '\\')
    p++;
  return p;
}
