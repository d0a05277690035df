#include "data/pattern.h"

#include "data/text.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#define SPACES "\\t\\n\\f\\r\\x20" /* PCRE2's \s also takes the vertical tab */

enum {
  MOST_REPEATS = 1000,
  EASY_STEPS = 1000,
  MATCH_STEPS = 100000,
  MATCH_STEPS_PER_BYTE = 16,
  MATCH_HEAP_KIB = 16 * 1024,
  DFA_WORKSPACE = 2048,
  LONGEST_DFA_SUBJECT = 64 * 1024,
};

struct pattern {
  pcre2_code *code;
  pcre2_match_data *match;
  pcre2_match_context *limits;
  size_t effort;
};

/* Each translate_ function consumes one construct, and returns what RE2 has against it, or NULL. */
typedef struct translator {
  const char *at, *end; /* a NUL follows the end */
  buffer out;
  bool in_class, after_repeat;
  size_t open_groups;
} translator;

static const char *copy(translator *t, size_t size) {
  buffer_add(&t->out, t->at, size);
  t->at += size;
  return NULL;
}

static const char *replace(translator *t, size_t size, const char *text) {
  buffer_add_text(&t->out, text);
  t->at += size;
  return NULL;
}

static bool is_one_of(char c, const char *set) {
  return c && strchr(set, c);
}

/* PCRE2 repeats an assertion only inside a group. */
static const char *copy_assertion(translator *t, size_t size) {
  buffer_format(&t->out, "(?:%.*s)", (int)size, t->at);
  return replace(t, size, "");
}

static const char *copy_through(translator *t, const char *closer) {
  const char *stop = strstr(t->at + 2, closer);
  return copy(t, stop ? (size_t)(stop - t->at) + strlen(closer) : (size_t)(t->end - t->at));
}

/* In a class, RE2 takes "-" after a set such as \w for itself. */
static const char *after_set(translator *t) {
  return t->in_class && *t->at == '-' ? replace(t, 1, "\\-") : NULL;
}

static const char *translate_set(translator *t, char letter) {
  if (letter == 's')
    replace(t, 2, t->in_class ? SPACES : "[" SPACES "]");
  else if (letter == 'S')
    replace(t, 2, t->in_class ? "\\x0B\\S" : "[^" SPACES "]");
  else if (is_one_of(letter, "pP") && t->at[2] == '{')
    copy_through(t, "}");
  else
    copy(t, is_one_of(letter, "pP") && t->at[2] ? 3 : 2);
  return after_set(t);
}

static const char *translate_escape(translator *t) {
  char c = t->at[1];
  bool is_letter = (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
  if (t->at + 1 == t->end)
    return "it ends in a backslash";
  if (is_one_of(c, "dDsSwWpP"))
    return translate_set(t, c);
  if (c == 'v')
    return replace(t, 2, "\\x0B");
  if (c == 'Q' && !t->in_class)
    return copy_through(t, "\\E");
  if (c == 'x' && t->at[2] == '{')
    return copy_through(t, "}");
  if (c == 'x' && strspn(t->at + 2, HEX_DIGITS) < 2)
    return "\\x needs two hexadecimal digits";
  if (is_one_of(c, "AzbB") && !t->in_class)
    return copy_assertion(t, 2);
  if (is_one_of(c, DIGITS)) {
    size_t size = strspn(t->at + 1, "01234567");
    if (size < (c == '0' ? 1U : 2U))
      return "RE2 has no backreferences";
    size = size < 3 ? size : 3;
    buffer_format(&t->out, "\\o{%.*s}", (int)size, t->at + 1);
    return replace(t, size + 1, "");
  }
  if ((c & 0x80) || (is_letter && !is_one_of(c, "afnrtx")))
    return "it has an escape that RE2 lacks";
  return copy(t, 2);
}

static const char *translate_in_class(translator *t) {
  if (text_starts_with(t->at, "[:") && strstr(t->at + 2, ":]")) {
    copy_through(t, ":]");
    return after_set(t);
  }
  t->in_class = *t->at != ']';
  return *t->at == '[' ? replace(t, 1, "\\[") : copy(t, 1);
}

static const char *translate_class_start(translator *t) {
  t->in_class = true;
  copy(t, t->at[1] == '^' ? 2 : 1);
  if (!is_one_of(*t->at, "]:.="))
    return NULL;
  buffer_add_char(&t->out, '\\');
  return copy(t, 1);
}

static const char *translate_group_start(translator *t) {
  t->open_groups++;
  if (t->at[1] != '?')
    return replace(t, 1, "(?:");
  const char *name = t->at + 2 + (t->at[2] == 'P');
  if (*name == '<' && !is_one_of(name[1], "=!") && strchr(name, '>'))
    return replace(t, (size_t)(strchr(name, '>') + 1 - t->at), "(?:");
  size_t flags = strspn(t->at + 2, "imsU-");
  if (!is_one_of(t->at[2 + flags], ":)"))
    return "RE2 has no lookaround, atomic groups or comments";
  return copy(t, 2 + flags);
}

/* The length of the repeat at the present position, or 0. */
static size_t repeat_size(const translator *t) {
  if (is_one_of(*t->at, "*+?"))
    return 1;
  size_t size = *t->at == '{' ? 1 + strspn(t->at + 1, DIGITS) : 0;
  if (size < 2)
    return 0;
  if (t->at[size] == ',')
    size += 1 + strspn(t->at + size + 1, DIGITS);
  return t->at[size] == '}' ? size + 1 : 0;
}

static const char *translate_repeat(translator *t, size_t size) {
  for (size_t i = 1; i < size; i++)
    if (strtoul(t->at + i, NULL, 10) > MOST_REPEATS)
      return "a repeat count is over 1000";
  return copy(t, size + (t->at[size] == '?'));
}

static const char *translate_next(translator *t) {
  size_t repeat = t->in_class ? 0 : repeat_size(t);
  if (repeat && t->after_repeat)
    return "a repeat follows another";
  t->after_repeat = repeat != 0;
  if (repeat)
    return translate_repeat(t, repeat);
  if (*t->at == '\\')
    return translate_escape(t);
  if (t->in_class)
    return translate_in_class(t);
  switch (*t->at) {
  case '[':
    return translate_class_start(t);
  case '(':
    return translate_group_start(t);
  case ')':
    return t->open_groups-- ? copy(t, 1) : "a closing parenthesis has no opening one";
  case '^':
  case '$':
    return copy_assertion(t, 1);
  case '{':
    return replace(t, 1, "\\{");
  default:
    return copy(t, 1);
  }
}

static pattern_result compile_translated(pattern *p, const buffer *source, char *problem) {
  /* A repeat that PCRE2 has made possessive scans any length of text in one step of the limit. */
  const uint32_t flags = PCRE2_UTF | PCRE2_ANCHORED | PCRE2_DOLLAR_ENDONLY | PCRE2_ALT_CIRCUMFLEX |
                         PCRE2_NO_AUTO_POSSESS;
  int error;
  PCRE2_SIZE offset;
  p->code = pcre2_compile((PCRE2_SPTR)source->data, source->size, flags, &error, &offset, NULL);
  if (p->code) {
    p->match = pcre2_match_data_create(2, NULL);
    p->limits = pcre2_match_context_create(NULL);
    return p->match && p->limits ? PATTERN_OK : PATTERN_NO_MEMORY;
  }
  pcre2_get_error_message(error, (PCRE2_UCHAR *)problem, PATTERN_PROBLEM_SIZE);
  bool too_large =
      error == PCRE2_ERROR_PATTERN_TOO_LARGE || error == PCRE2_ERROR_PARENTHESES_NEST_TOO_DEEP;
  return error == PCRE2_ERROR_HEAP_FAILED ? PATTERN_NO_MEMORY
         : too_large                      ? PATTERN_OVER_LIMIT
                                          : PATTERN_INVALID;
}

pattern_result pattern_compile(const char *source, size_t size, pattern **compiled,
                               char problem[PATTERN_PROBLEM_SIZE]) {
  translator t = {.at = source, .end = source + size};
  const char *objection = NULL;
  /* The search is part of the expression, or the limit would start anew at each position. */
  buffer_add_text(&t.out, "(*LF)(?s:.*?)(");
  while (!objection && t.at < t.end)
    objection = translate_next(&t);
  buffer_add_text(&t.out, "\\E)");
  snprintf(problem, PATTERN_PROBLEM_SIZE, "%s", objection ? objection : "");

  pattern *p = calloc(1, sizeof *p);
  pattern_result result = objection            ? PATTERN_INVALID
                          : !p || t.out.failed ? PATTERN_NO_MEMORY
                                               : compile_translated(p, &t.out, problem);
  buffer_free(&t.out);
  *compiled = result == PATTERN_OK ? p : NULL;
  if (!*compiled)
    pattern_free(p);
  return result;
}

/* PCRE2 does not tell how many steps it took, so the limit rises until it is enough. */
static int backtrack(pattern *p, const char *utf8, size_t size, size_t from) {
  size_t most = MIN(MATCH_STEPS + MATCH_STEPS_PER_BYTE * size, UINT32_MAX);
  uint32_t flags = from ? PCRE2_NO_UTF_CHECK : 0;
  pcre2_set_heap_limit(p->limits, MATCH_HEAP_KIB);
  p->effort = 0;
  for (size_t steps = EASY_STEPS;; steps = MIN(steps * 8, most)) {
    pcre2_set_match_limit(p->limits, (uint32_t)steps);
    int found = pcre2_match(p->code, (PCRE2_SPTR)utf8, size, from, flags, p->match, p->limits);
    if (found == PCRE2_ERROR_MATCHLIMIT)
      p->effort = steps;
    if (found != PCRE2_ERROR_MATCHLIMIT || steps == most)
      return found;
  }
}

static pattern_result result_of(int found) {
  return found >= 0                      ? PATTERN_OK
         : found == PCRE2_ERROR_NOMATCH  ? PATTERN_MISMATCH
         : found == PCRE2_ERROR_NOMEMORY ? PATTERN_NO_MEMORY
                                         : PATTERN_OVER_LIMIT;
}

pattern_result pattern_match(pattern *p, const char *utf8, size_t size) {
  int found = backtrack(p, utf8, size, 0);
  /* Where backtracking explodes, the other matcher does not backtrack, just as RE2 does not. */
  if (found < PCRE2_ERROR_NOMATCH && size <= LONGEST_DFA_SUBJECT) {
    int workspace[DFA_WORKSPACE];
    pcre2_set_match_limit(p->limits, (uint32_t)(MATCH_STEPS + MATCH_STEPS_PER_BYTE * size));
    found = pcre2_dfa_match(p->code, (PCRE2_SPTR)utf8, size, 0, PCRE2_DFA_SHORTEST, p->match,
                            p->limits, workspace, DFA_WORKSPACE);
  }
  return result_of(found);
}

pattern_result pattern_find(pattern *p, const char *utf8, size_t size, size_t from,
                            size_t ends[2]) {
  pattern_result result = result_of(backtrack(p, utf8, size, from));
  /* The only group that captures is the one around the whole expression. */
  if (result == PATTERN_OK)
    memcpy(ends, pcre2_get_ovector_pointer(p->match) + 2, 2 * sizeof *ends);
  return result;
}

size_t pattern_effort(const pattern *p) {
  return p->effort;
}

void pattern_free(pattern *p) {
  if (!p)
    return;
  pcre2_match_context_free(p->limits);
  pcre2_match_data_free(p->match);
  pcre2_code_free(p->code);
  free(p);
}
