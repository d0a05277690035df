#include "data/cel/machine.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
  MOST_TEMPORARY_BYTES = 64 << 20,
  MOST_DEPTH = 1000,
  STEPS_BETWEEN_LOOKS = 4096,
  STEPS_TO_COMPILE_A_PATTERN = 20,
  BACKTRACKS_PER_STEP = 10,
  BULK_BYTES_PER_STEP = 512,
  LONGEST_QUOTED = 100,
};

cel_machine *cel_machine_new(budget *memory) {
  cel_machine *m = calloc(1, sizeof *m);
  if (m)
    m->inputs.budget = m->temporaries.budget = m->text.budget = memory;
  return m;
}

static void forget_pattern(cel_machine *m, size_t index) {
  free(m->patterns[index].source);
  pattern_free(m->patterns[index].compiled);
  memset(&m->patterns[index], 0, sizeof *m->patterns);
}

void cel_machine_free(cel_machine *m) {
  if (!m)
    return;
  for (size_t i = 0; i < CEL_CACHED_PATTERNS; i++)
    forget_pattern(m, i);
  arena_free(&m->inputs);
  arena_free(&m->temporaries);
  buffer_free(&m->text);
  free(m);
}

/* Limits */

cel_result cel_protect(cel_machine *m, cel_value (*work)(cel_machine *m, const void *task),
                       const void *task) {
  arena_free(&m->temporaries);
  buffer_free(&m->text);
  m->steps = m->next_look_at_clock = 0;
  m->depth = 0;
  if (setjmp(m->escape))
    return m->halt;
  m->value = work(m, task);
  if (m->value.kind == CEL_ERROR)
    return (cel_result){CEL_FAILED, .problem = m->value.text.bytes, .steps = m->steps};
  return (cel_result){CEL_DONE, .value = &m->value, .steps = m->steps};
}

void cel_give_up(cel_machine *m, const char *why) {
  m->halt = (cel_result){CEL_GAVE_UP, .problem = why, .steps = m->steps};
  longjmp(m->escape, 1);
}

void cel_out_of_memory(cel_machine *m) {
  m->halt = (cel_result){CEL_NO_MEMORY, .problem = "not enough memory", .steps = m->steps};
  longjmp(m->escape, 1);
}

static void check_room(cel_machine *m, size_t wanted) {
  if (m->memory == &m->temporaries && m->temporaries.size + wanted > MOST_TEMPORARY_BYTES)
    cel_give_up(m, "its values are over the limit of 64 MiB");
}

void cel_spend(cel_machine *m, size_t steps) {
  m->steps += steps;
  if (m->steps > m->most_steps)
    cel_give_up(m, "it is over the limit of steps");
  if (m->steps < m->next_look_at_clock)
    return;
  m->next_look_at_clock = m->steps + STEPS_BETWEEN_LOOKS;
  check_room(m, m->text.size);
  if (budget_is_overdue(m->memory->budget))
    cel_out_of_memory(m);
}

void cel_spend_on_bytes(cel_machine *m, size_t size) {
  cel_spend(m, size / CEL_BYTES_PER_STEP);
}

void cel_spend_on_pairs(cel_machine *m, size_t a, size_t b) {
  cel_spend(m, b && a > INT32_MAX / b ? INT32_MAX : a * b);
}

void cel_descend(cel_machine *m) {
  cel_spend(m, 1);
  if (++m->depth > MOST_DEPTH)
    cel_give_up(m, "a value is over the limit of 1,000 levels");
}

void cel_ascend(cel_machine *m) {
  m->depth--;
}

/* Memory */

void *cel_take(cel_machine *m, size_t size) {
  check_room(m, size);
  cel_spend(m, size / BULK_BYTES_PER_STEP);
  void *piece = arena_take(m->memory, size);
  if (!piece)
    cel_out_of_memory(m);
  return piece;
}

void *cel_keep(cel_machine *m, const void *bytes, size_t size) {
  return memcpy(cel_take(m, size), bytes, size);
}

cel_list *cel_new_list(cel_machine *m, size_t capacity) {
  return cel_take(m, sizeof(cel_list) + capacity * sizeof(cel_value));
}

cel_map *cel_new_map(cel_machine *m, size_t capacity) {
  return cel_take(m, sizeof(cel_map) + capacity * sizeof(cel_entry));
}

cel_value cel_some(cel_machine *m, cel_value held) {
  if (held.kind == CEL_ERROR)
    return held;
  return (cel_value){CEL_OPTIONAL, .held = cel_keep(m, &held, sizeof held)};
}

cel_value cel_fail(cel_machine *m, const char *format, ...) {
  char message[256];
  PRINT_ARGUMENTS(message, format);
  message[utf8_valid_prefix(message, strlen(message))] = '\0';
  return cel_error(cel_keep(m, message, strlen(message) + 1));
}

cel_value cel_fail_on(cel_machine *m, const char *message, span text) {
  return cel_fail(m, "%s: %.*s", message, (int)MIN(text.size, LONGEST_QUOTED), text.bytes);
}

/* Text */

buffer *cel_begin_text(cel_machine *m) {
  buffer_truncate(&m->text, 0);
  return &m->text;
}

void cel_add_text(cel_machine *m, span text) {
  cel_spend_on_bytes(m, text.size);
  buffer_add(&m->text, text.bytes, text.size);
}

cel_value cel_end_text(cel_machine *m) {
  if (m->text.failed)
    cel_out_of_memory(m);
  return cel_string((span){cel_keep(m, buffer_text(&m->text), m->text.size + 1), m->text.size});
}

const char *cel_c_string(cel_machine *m, span text) {
  char *copy = cel_take(m, text.size + 1);
  for (size_t i = 0; i < text.size; i++)
    copy[i] = text.bytes[i] ? text.bytes[i] : '\1';
  return copy;
}

/* Patterns */

static bool check_result(cel_machine *m, pattern_result result) {
  if (result == PATTERN_NO_MEMORY)
    cel_out_of_memory(m);
  if (result == PATTERN_OVER_LIMIT)
    cel_give_up(m, "a regular expression is over the limits of PCRE2");
  return result == PATTERN_OK;
}

bool cel_matches(cel_machine *m, pattern *p, span text) {
  pattern_result result = pattern_match(p, text.bytes, text.size);
  cel_spend(m, pattern_effort(p) / BACKTRACKS_PER_STEP);
  return check_result(m, result);
}

bool cel_find(cel_machine *m, pattern *p, span text, size_t from, size_t ends[2]) {
  pattern_result result = pattern_find(p, text.bytes, text.size, from, ends);
  /* It may have scanned all the rest of the text without backtracking. */
  cel_spend(m,
            1 + pattern_effort(p) / BACKTRACKS_PER_STEP + (text.size - from) / BULK_BYTES_PER_STEP);
  return check_result(m, result);
}

pattern *cel_pattern(cel_machine *m, span source) {
  for (size_t i = 0; i < CEL_CACHED_PATTERNS; i++)
    if (m->patterns[i].compiled &&
        span_compare(source, (span){m->patterns[i].source, m->patterns[i].size}) == 0)
      return m->patterns[i].compiled;

  cel_spend(m, STEPS_TO_COMPILE_A_PATTERN + source.size);
  size_t index = m->next_pattern++ % CEL_CACHED_PATTERNS;
  forget_pattern(m, index);
  char *copy = m->patterns[index].source = calloc(1, source.size + 1);
  if (!copy)
    cel_out_of_memory(m);
  memcpy(copy, source.bytes, source.size);
  m->patterns[index].size = source.size;
  char problem[PATTERN_PROBLEM_SIZE];
  check_result(m, pattern_compile(copy, source.size, &m->patterns[index].compiled, problem));
  return m->patterns[index].compiled;
}
