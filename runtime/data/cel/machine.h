/* What evaluation works with. Private to this folder.
 *
 * An error of CEL is a value. Reaching a limit is not: it jumps straight out of the evaluation.
 * So code that is given a machine may hold no memory but the machine's. */
#pragma once

#include "data/cel/value.h"
#include "data/pattern.h"

#include <setjmp.h>

enum { CEL_CACHED_PATTERNS = 64, CEL_BYTES_PER_STEP = 10 };

struct cel_machine {
  arena inputs, temporaries;
  arena *memory; /* the one in use */
  buffer text;   /* for one string at a time, as it is built */
  struct {
    char *source;
    size_t size;
    pattern *compiled;
  } patterns[CEL_CACHED_PATTERNS];
  size_t next_pattern;

  cel_value *variables, *locals;
  cel_value value; /* the last result */
  size_t steps, most_steps, next_look_at_clock;
  int depth;
  cel_result halt;
  jmp_buf escape;
};

/* Calls `work`, and catches its jump. */
cel_result cel_protect(cel_machine *m, cel_value (*work)(cel_machine *m, const void *task),
                       const void *task);
/* `why` is a literal. */
_Noreturn void cel_give_up(cel_machine *m, const char *why);
_Noreturn void cel_out_of_memory(cel_machine *m);

void cel_spend(cel_machine *m, size_t steps);
void cel_spend_on_bytes(cel_machine *m, size_t size);
/* For a search of each of `a` things among `b`. The server charges so however soon it ends. */
void cel_spend_on_pairs(cel_machine *m, size_t a, size_t b);
/* Around each level of a walk through a value, since macros can nest values without bound. */
void cel_descend(cel_machine *m);
void cel_ascend(cel_machine *m);

/* Zeroed. */
void *cel_take(cel_machine *m, size_t size);
void *cel_keep(cel_machine *m, const void *bytes, size_t size);
/* Empty, with room for `capacity` items or entries. */
cel_list *cel_new_list(cel_machine *m, size_t capacity);
cel_map *cel_new_map(cel_machine *m, size_t capacity);
cel_value cel_some(cel_machine *m, cel_value held);
cel_value cel_fail(cel_machine *m, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* An error whose message ends with the text, or its start. */
cel_value cel_fail_on(cel_machine *m, const char *message, span text);

/* Empties m->text, and returns it. */
buffer *cel_begin_text(cel_machine *m);
void cel_add_text(cel_machine *m, span text);
/* A string of what m->text holds. */
cel_value cel_end_text(cel_machine *m);
/* A copy for a parser of C strings. A NUL becomes another control character. */
const char *cel_c_string(cel_machine *m, span text);

/* NULL when RE2 would refuse it. Valid until the next call. */
pattern *cel_pattern(cel_machine *m, span source);
bool cel_matches(cel_machine *m, pattern *p, span text);
/* As pattern_find. */
bool cel_find(cel_machine *m, pattern *p, span text, size_t from, size_t ends[2]);
