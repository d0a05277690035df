/* Lua's patterns, matched under the state's limits. The stock matcher can backtrack for years, and
 * no hook runs meanwhile. Classes are those of the C locale. */
#pragma once

#include "binding.h"

enum { MOST_CAPTURES = 32 };

typedef enum capture_kind { CAPTURE_OPEN, CAPTURE_TEXT, CAPTURE_POSITION } capture_kind;

typedef struct capture {
  capture_kind kind;
  const char *start, *end;
} capture;

/* Set the first five members and zero the rest. Both texts are Lua strings. */
typedef struct matcher {
  lua_State *L;
  const char *subject, *subject_end, *pattern, *pattern_end;
  size_t steps;
  int depth, capture_count;
  capture captures[MOST_CAPTURES];
} matcher;

/* Where a match that starts at `at` ends, or NULL. Raises for a malformed pattern, or at a limit.
 */
const char *pattern_match_at(matcher *m, const char *at);
/* Counts work done, and now and then checks the limits. */
void pattern_spend(matcher *m, size_t steps);

/* find, gmatch, gsub, match and rep (sandbox_string.c). */
extern const luaL_Reg bounded_string_functions[];
