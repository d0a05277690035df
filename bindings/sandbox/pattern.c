#include "sandbox/pattern.h"

#include "task/limits.h"

#include <string.h>

enum { STEPS_PER_CHECK = 1 << 14, DEEPEST_BACKTRACK = 200 };

void pattern_spend(matcher *m, size_t steps) {
  m->steps += steps;
  if (m->steps >= STEPS_PER_CHECK) {
    m->steps = 0;
    limits_check(m->L);
  }
}

static bool between(unsigned char c, unsigned char low, unsigned char high) {
  return low <= c && c <= high;
}

/* Whether %NAME takes the character. */
static bool escape_takes(char name, char c) {
  bool lower = between(c, 'a', 'z'), upper = between(c, 'A', 'Z'), digit = between(c, '0', '9');
  bool visible = between(c, '!', '~'), negated = between(name, 'A', 'Z');
  switch (negated ? name - 'A' + 'a' : name) {
  case 'a':
    return negated != (lower || upper);
  case 'c':
    return negated != (between(c, 0, 0x1F) || c == 0x7F);
  case 'd':
    return negated != digit;
  case 'g':
    return negated != visible;
  case 'l':
    return negated != lower;
  case 'p':
    return negated != (visible && !lower && !upper && !digit);
  case 's':
    return negated != (c == ' ' || between(c, '\t', '\r'));
  case 'u':
    return negated != upper;
  case 'w':
    return negated != (lower || upper || digit);
  case 'x':
    return negated != (digit || between(c, 'a', 'f') || between(c, 'A', 'F'));
  case 'z':
    return negated != (c == '\0');
  default:
    return name == c;
  }
}

/* What stands for one character in a pattern: x, ., %x or [set]. */
typedef struct atom {
  const char *start, *end;
} atom;

static atom read_atom(matcher *m, const char *start) {
  if (*start == '%' && start + 1 == m->pattern_end)
    luaL_error(m->L, "malformed pattern (ends with '%%')");
  if (*start != '[')
    return (atom){start, start + (*start == '%' ? 2 : 1)};
  const char *first = start + (start[1] == '^' ? 2 : 1), *p = first;
  while (p < m->pattern_end && (*p != ']' || p == first))
    p += *p == '%' ? 2 : 1;
  if (p >= m->pattern_end)
    luaL_error(m->L, "malformed pattern (missing ']')");
  pattern_spend(m, (size_t)(p - start));
  return (atom){start, p + 1};
}

static bool set_takes(atom set, char c) {
  bool negated = set.start[1] == '^', found = false;
  const char *bracket = set.end - 1;
  for (const char *p = set.start + (negated ? 2 : 1); p < bracket && !found;) {
    int width = *p == '%' ? 2 : p[1] == '-' && p + 2 < bracket ? 3 : 1;
    found = width == 2 ? escape_takes(p[1], c) : between(c, *p, p[width - 1]);
    p += width;
  }
  return found != negated;
}

static bool atom_takes(matcher *m, atom a, const char *at) {
  pattern_spend(m, (size_t)(a.end - a.start));
  if (at == m->subject_end)
    return false;
  if (*a.start == '[')
    return set_takes(a, *at);
  return *a.start == '%' ? escape_takes(a.start[1], *at) : *a.start == '.' || *a.start == *at;
}

static const char *match_rest(matcher *m, const char *at, const char *p);

/* Matches the rest of the pattern in a way that can be taken back. */
static const char *attempt(matcher *m, const char *at, const char *p) {
  if (++m->depth > DEEPEST_BACKTRACK)
    luaL_error(m->L, "pattern too complex");
  pattern_spend(m, 1);
  const char *end = match_rest(m, at, p);
  m->depth--;
  return end;
}

/* The atom has taken the character at `at`, and is followed by one of ? * + -. */
static const char *match_repeats(matcher *m, const char *at, atom a) {
  char quantifier = *a.end;
  const char *rest = a.end + 1, *end;
  if (quantifier == '-') {
    while (!(end = attempt(m, at, rest)) && atom_takes(m, a, at))
      at++;
    return end;
  }
  const char *shortest = quantifier == '+' ? at + 1 : at;
  at++;
  while (quantifier != '?' && atom_takes(m, a, at))
    at++;
  while (!(end = attempt(m, at, rest)) && at > shortest)
    at--;
  return end;
}

static const char *open_capture(matcher *m, const char *at, const char *p) {
  if (m->capture_count == MOST_CAPTURES)
    luaL_error(m->L, "too many captures");
  bool is_position = p[1] == ')';
  m->captures[m->capture_count++] =
      (capture){is_position ? CAPTURE_POSITION : CAPTURE_OPEN, at, at};
  const char *end = attempt(m, at, p + (is_position ? 2 : 1));
  m->capture_count -= !end;
  return end;
}

static const char *close_capture(matcher *m, const char *at, const char *p) {
  for (int i = m->capture_count - 1; i >= 0; i--) {
    capture *c = &m->captures[i];
    if (c->kind == CAPTURE_OPEN) {
      *c = (capture){CAPTURE_TEXT, c->start, at};
      const char *end = attempt(m, at, p + 1);
      c->kind = end ? CAPTURE_TEXT : CAPTURE_OPEN;
      return end;
    }
  }
  luaL_error(m->L, "invalid pattern capture");
  return NULL;
}

/* Each of the next three moves *p past its item, and returns where that ends in the subject. */

static const char *skip_balanced(matcher *m, const char *at, const char **p) {
  if (m->pattern_end - *p < 4)
    luaL_error(m->L, "malformed pattern (missing arguments to '%%b')");
  char opener = (*p)[2], closer = (*p)[3];
  *p += 4;
  if (at == m->subject_end || *at != opener)
    return NULL;
  size_t open = 1;
  for (at++; open && at < m->subject_end; at++) {
    pattern_spend(m, 1);
    if (*at == closer)
      open--;
    else if (*at == opener)
      open++;
  }
  return open ? NULL : at;
}

static const char *skip_frontier(matcher *m, const char *at, const char **p) {
  if ((*p)[2] != '[')
    luaL_error(m->L, "missing '[' after '%%f' in pattern");
  atom set = read_atom(m, *p + 2);
  *p = set.end;
  bool was_inside = at > m->subject ? set_takes(set, at[-1]) : set_takes(set, '\0');
  return !was_inside && set_takes(set, *at) ? at : NULL;
}

static const char *skip_repeated_capture(matcher *m, const char *at, const char **p) {
  int number = (*p)[1] - '0';
  *p += 2;
  if (!number || number > m->capture_count || m->captures[number - 1].kind == CAPTURE_OPEN) {
    luaL_error(m->L, "invalid capture index %%%d", number);
    return NULL;
  }
  const capture *c = &m->captures[number - 1];
  size_t size = (size_t)(c->end - c->start);
  pattern_spend(m, size + 1);
  bool fits = c->kind == CAPTURE_TEXT && size <= (size_t)(m->subject_end - at);
  return fits && memcmp(at, c->start, size) == 0 ? at + size : NULL;
}

static const char *match_rest(matcher *m, const char *at, const char *p) {
  while (at && p < m->pattern_end) {
    if (*p == '(')
      return open_capture(m, at, p);
    if (*p == ')')
      return close_capture(m, at, p);
    if (*p == '$' && p + 1 == m->pattern_end)
      return at == m->subject_end ? at : NULL;
    if (*p == '%' && p[1] == 'b') {
      at = skip_balanced(m, at, &p);
    } else if (*p == '%' && p[1] == 'f') {
      at = skip_frontier(m, at, &p);
    } else if (*p == '%' && between(p[1], '0', '9')) {
      at = skip_repeated_capture(m, at, &p);
    } else {
      atom a = read_atom(m, p);
      bool taken = atom_takes(m, a, at), repeats = *a.end && strchr("?*+-", *a.end);
      if (taken && repeats)
        return match_repeats(m, at, a);
      if (!taken && (!repeats || *a.end == '+'))
        return NULL;
      at += taken;
      p = a.end + repeats;
    }
  }
  return at;
}

const char *pattern_match_at(matcher *m, const char *at) {
  m->capture_count = m->depth = 0;
  return attempt(m, at, m->pattern);
}
