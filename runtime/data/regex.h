/* PCRE2 expressions with captures, for scripts. Those of schemas are in pattern.h. */
#pragma once

#include "data/budget.h"

#include <stdint.h>

typedef struct regex regex;

typedef enum regex_result {
  REGEX_OK, /* compiled, or matched */
  REGEX_MISMATCH,
  REGEX_INVALID,
  REGEX_TOO_COSTLY, /* also when the budget is overdue */
  REGEX_NO_MEMORY,
} regex_result;

enum { REGEX_PROBLEM_SIZE = 160 };

/* In bytes. A group that took no part has REGEX_UNSET in both. */
typedef struct regex_span {
  size_t start, end;
} regex_span;

#define REGEX_UNSET SIZE_MAX

/* The budget is charged for the expression and its searches, and must outlive it. */
regex_result regex_compile(const char *source, size_t size, budget *b, regex **compiled,
                           char problem[REGEX_PROBLEM_SIZE]);
void regex_free(regex *r);
size_t regex_group_count(const regex *r);

/* `utf8` must be well-formed. `spans` gets the match and then each group. With `again` it holds the
 * previous match, and the search goes on from that one's end, where it takes no empty match. */
regex_result regex_search(regex *r, const char *utf8, size_t size, bool again, regex_span *spans);
