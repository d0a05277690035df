/* RE2 expressions, as Kubernetes schemas hold them, run on PCRE2. */
#pragma once

#include "data/buffer.h"

typedef struct pattern pattern;

typedef enum pattern_result {
  PATTERN_OK, /* compiled, or matched */
  PATTERN_MISMATCH,
  PATTERN_INVALID,    /* RE2 would refuse the expression */
  PATTERN_OVER_LIMIT, /* too large to compile, or too costly to match */
  PATTERN_NO_MEMORY,
} pattern_result;

enum { PATTERN_PROBLEM_SIZE = 128 };

/* `source` is UTF-8. `problem` says why it is invalid. */
pattern_result pattern_compile(const char *source, size_t size, pattern **compiled,
                               char problem[PATTERN_PROBLEM_SIZE]);
/* Looks for a match anywhere in `utf8`, in bounded time. */
pattern_result pattern_match(pattern *p, const char *utf8, size_t size);
/* The same for the leftmost match that starts at or after `from`, whose ends it sets. A search from
 * 0 must come first: only that checks the text's encoding. */
pattern_result pattern_find(pattern *p, const char *utf8, size_t size, size_t from, size_t ends[2]);
/* A lower bound on the steps of the last search; 0 for an easy one. */
size_t pattern_effort(const pattern *p);
void pattern_free(pattern *p);
