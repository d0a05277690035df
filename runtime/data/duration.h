/* Durations such as 1h30m: a sum of decimal numbers, each with a unit. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum duration_dialect {
  DURATION_GO = 1,     /* time.ParseDuration: a sign, ns to h, a bare 0; 64 bits of nanoseconds */
  DURATION_SCRIPT = 2, /* the same with d and w, up to 2^53 seconds */
  DURATION_FLAG = 4,   /* no sign, ms to h in either case, or bare seconds; capped, not refused */
} duration_dialect;

typedef struct duration {
  bool negative;
  int64_t seconds, nanoseconds; /* exact, but that each term drops what is below a nanosecond */
} duration;

bool duration_parse(const char *text, duration_dialect dialect, duration *out);
/* In Go's dialect. */
bool duration_parse_nanoseconds(const char *text, int64_t *nanoseconds);
/* As a schema's format "duration": Go's, or else the sum of each whole number that has a unit after
 * it, such as "3 days", anywhere in the text. That sum wraps around, as the server's does. */
bool duration_parse_loosely(const char *text, int64_t *nanoseconds);
