#include "data/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdio.h>
#include <stdlib.h>

enum {
  LONGEST_SOURCE = 64 << 10,
  MATCH_HEAP_KIB = 64 << 10,
  /* PCRE2 counts these anew at each starting position. */
  BACKTRACKS = 10000000,
  BACKTRACKS_PER_BYTE = 16,
  /* These are for a whole search. A step is an item of the expression, or a few bytes passed. */
  STEPS = 100000000,
  STEPS_PER_BYTE = 64,
  BYTES_PER_STEP = 8,
  /* One item may read the whole subject, so a long one has more looks at the clock. */
  MOST_ITEMS_PER_LOOK = 1000,
  BYTES_PER_LOOK = 8 << 20,
};

struct regex {
  budget *budget;
  pcre2_general_context *memory;
  pcre2_code *code;
  pcre2_match_context *limits;
  uint32_t group_count;
};

/* PCRE2 does not say how large a block is when it frees it. */
typedef union block_header {
  size_t size;
  max_align_t alignment;
} block_header;

static void *allocate(size_t size, void *user) {
  size += sizeof(block_header);
  if (!budget_take(user, size))
    return NULL;
  block_header *header = malloc(size);
  if (!header) {
    budget_give(user, size);
    return NULL;
  }
  header->size = size;
  return header + 1;
}

static void release(void *block, void *user) {
  if (!block)
    return;
  block_header *header = (block_header *)block - 1;
  budget_give(user, header->size);
  free(header);
}

static regex_result compile(regex *r, const char *source, size_t size, char *problem) {
  const uint32_t flags =
      PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C | PCRE2_DOLLAR_ENDONLY | PCRE2_AUTO_CALLOUT;
  pcre2_compile_context *settings = pcre2_compile_context_create(r->memory);
  if (!settings)
    return REGEX_NO_MEMORY;
  pcre2_set_max_pattern_length(settings, LONGEST_SOURCE);
  int error;
  PCRE2_SIZE offset;
  r->code = pcre2_compile((PCRE2_SPTR)source, size, flags, &error, &offset, settings);
  pcre2_compile_context_free(settings);
  if (r->code) {
    pcre2_pattern_info(r->code, PCRE2_INFO_CAPTURECOUNT, &r->group_count);
    r->limits = pcre2_match_context_create(r->memory);
    return r->limits ? REGEX_OK : REGEX_NO_MEMORY;
  }
  char cause[REGEX_PROBLEM_SIZE - 32];
  pcre2_get_error_message(error, (PCRE2_UCHAR *)cause, sizeof cause);
  snprintf(problem, REGEX_PROBLEM_SIZE, "%s, at offset %zu", cause, offset);
  return error == PCRE2_ERROR_HEAP_FAILED ? REGEX_NO_MEMORY : REGEX_INVALID;
}

regex_result regex_compile(const char *source, size_t size, budget *b, regex **compiled,
                           char problem[REGEX_PROBLEM_SIZE]) {
  regex *r = calloc(1, sizeof *r);
  if (r) {
    r->budget = b;
    r->memory = pcre2_general_context_create(allocate, release, b);
  }
  regex_result result = r && r->memory ? compile(r, source, size, problem) : REGEX_NO_MEMORY;
  *compiled = result == REGEX_OK ? r : NULL;
  if (!*compiled)
    regex_free(r);
  return result;
}

void regex_free(regex *r) {
  if (!r)
    return;
  pcre2_match_context_free(r->limits);
  pcre2_code_free(r->code);
  pcre2_general_context_free(r->memory);
  free(r);
}

size_t regex_group_count(const regex *r) {
  return r->group_count;
}

typedef struct meter {
  budget *budget;
  size_t position, items_per_look, items_since_look;
  uint64_t steps, most_steps;
} meter;

/* Runs before each item of the expression. */
static int count_step(pcre2_callout_block *at, void *user) {
  meter *m = user;
  if (at->current_position > m->position)
    m->steps += (at->current_position - m->position) / BYTES_PER_STEP;
  m->position = at->current_position;
  if (++m->steps > m->most_steps)
    return PCRE2_ERROR_CALLOUT;
  if (++m->items_since_look < m->items_per_look)
    return 0;
  m->items_since_look = 0;
  return budget_is_overdue(m->budget) ? PCRE2_ERROR_CALLOUT : 0;
}

static void set_limits(regex *r, meter *m, size_t size) {
  size_t items = BYTES_PER_LOOK / (size + 1);
  m->budget = r->budget;
  m->items_per_look = items < MOST_ITEMS_PER_LOOK ? items : MOST_ITEMS_PER_LOOK;
  m->most_steps = STEPS + (uint64_t)STEPS_PER_BYTE * size;
  uint64_t backtracks = BACKTRACKS + (uint64_t)BACKTRACKS_PER_BYTE * size;
  pcre2_set_match_limit(r->limits, backtracks < UINT32_MAX ? (uint32_t)backtracks : UINT32_MAX);
  pcre2_set_heap_limit(r->limits, MATCH_HEAP_KIB);
  pcre2_set_callout(r->limits, count_step, m);
}

regex_result regex_search(regex *r, const char *utf8, size_t size, bool again, regex_span *spans) {
  /* Made for each search, since it keeps all the memory that backtracking has needed. */
  pcre2_match_data *match = pcre2_match_data_create_from_pattern(r->code, r->memory);
  if (!match)
    return REGEX_NO_MEMORY;
  size_t from = again ? spans[0].end : 0;
  meter m = {.position = from};
  set_limits(r, &m, size);
  uint32_t flags = PCRE2_NO_UTF_CHECK | (again ? PCRE2_NOTEMPTY_ATSTART : 0);
  int found = pcre2_match(r->code, (PCRE2_SPTR)utf8, size, from, flags, match, r->limits);
  const PCRE2_SIZE *offsets = pcre2_get_ovector_pointer(match);
  for (size_t i = 0; found > 0 && i <= r->group_count; i++)
    spans[i] = (regex_span){offsets[2 * i], offsets[2 * i + 1]};
  pcre2_match_data_free(match);
  if (found > 0) {
    /* Before PCRE2 10.38, \K in a lookaround can turn a match inside out. */
    bool is_sound = from <= spans[0].start && spans[0].start <= spans[0].end;
    return is_sound ? REGEX_OK : REGEX_INVALID;
  }
  if (found == PCRE2_ERROR_NOMATCH)
    return REGEX_MISMATCH;
  return found == PCRE2_ERROR_NOMEMORY ? REGEX_NO_MEMORY : REGEX_TOO_COSTLY;
}
