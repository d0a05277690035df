/* The string functions that could otherwise outlast a time limit. */
#include "sandbox/pattern.h"

#include "task/limits.h"

#include <string.h>

enum { SUBJECT_SLOT = 1, PATTERN_SLOT, REPLACEMENT_SLOT };

typedef struct search {
  matcher m;
  bool anchored;
  size_t offset;           /* of the next try; past the subject when there is none */
  const char *start, *end; /* of the last match */
} search;

static search search_begin(lua_State *L, lua_Integer position, bool may_anchor) {
  size_t size, pattern_size;
  const char *subject = luaL_checklstring(L, SUBJECT_SLOT, &size);
  const char *pattern = luaL_checklstring(L, PATTERN_SLOT, &pattern_size);
  bool anchored = may_anchor && *pattern == '^';
  if (position < 0)
    position += (lua_Integer)size + 1;
  return (search){
      .m = {.L = L,
            .subject = subject,
            .subject_end = subject + size,
            .pattern = pattern + anchored,
            .pattern_end = pattern + pattern_size},
      .anchored = anchored,
      .offset = position > 0 ? (size_t)position - 1 : 0,
  };
}

static bool search_next(search *s) {
  size_t size = (size_t)(s->m.subject_end - s->m.subject);
  while (s->offset <= size) {
    const char *start = s->m.subject + s->offset, *end = pattern_match_at(&s->m, start);
    /* An empty match right after another does not count. */
    bool found = end && end != s->end;
    size_t next = found ? (size_t)(end - s->m.subject) : s->offset + 1;
    s->offset = s->anchored ? size + 1 : next;
    if (found) {
      s->start = start;
      s->end = end;
      return true;
    }
  }
  return false;
}

/* Capture 0 is the whole match, and so is capture 1 of a pattern that has none. */
static void push_capture(search *s, int number) {
  lua_State *L = s->m.L;
  if (number > 1 && number > s->m.capture_count)
    luaL_error(L, "invalid capture index %%%d in replacement string", number);
  capture c = number && s->m.capture_count ? s->m.captures[number - 1]
                                           : (capture){CAPTURE_TEXT, s->start, s->end};
  if (c.kind == CAPTURE_OPEN)
    luaL_error(L, "unfinished capture");
  pattern_spend(&s->m, (size_t)(c.end - c.start) + 1);
  if (c.kind == CAPTURE_POSITION)
    lua_pushinteger(L, c.start - s->m.subject + 1);
  else
    lua_pushlstring(L, c.start, (size_t)(c.end - c.start));
}

static int push_captures(search *s, int at_least) {
  int count = s->m.capture_count > at_least ? s->m.capture_count : at_least;
  luaL_checkstack(s->m.L, count + 1, "too many captures");
  for (int number = 1; number <= count; number++)
    push_capture(s, number);
  return count;
}

static bool search_plainly(search *s) {
  const matcher *m = &s->m;
  size_t size = (size_t)(m->subject_end - m->subject);
  size_t wanted = (size_t)(m->pattern_end - m->pattern);
  if (s->offset <= size)
    s->start = memmem(m->subject + s->offset, size - s->offset, m->pattern, wanted);
  s->end = s->start ? s->start + wanted : NULL;
  return s->start != NULL;
}

static bool has_magic(lua_State *L) {
  size_t size;
  const char *pattern = luaL_checklstring(L, PATTERN_SLOT, &size);
  for (const char *magic = "^$*+?.([%-"; *magic; magic++)
    if (memchr(pattern, *magic, size))
      return true;
  return false;
}

static int string_find(lua_State *L) {
  bool plain = lua_toboolean(L, 4) || !has_magic(L);
  search s = search_begin(L, luaL_optinteger(L, 3, 1), !plain);
  if (!(plain ? search_plainly(&s) : search_next(&s))) {
    luaL_pushfail(L);
    return 1;
  }
  lua_pushinteger(L, s.start - s.m.subject + 1);
  lua_pushinteger(L, s.end - s.m.subject);
  return 2 + push_captures(&s, 0);
}

static int string_match(lua_State *L) {
  search s = search_begin(L, luaL_optinteger(L, 3, 1), true);
  if (search_next(&s))
    return push_captures(&s, 1);
  luaL_pushfail(L);
  return 1;
}

/* Upvalues: the subject, the pattern and the search. */
static int next_match(lua_State *L) {
  search *s = lua_touserdata(L, lua_upvalueindex(3));
  s->m.L = L;
  return search_next(s) ? push_captures(s, 1) : 0;
}

static int string_gmatch(lua_State *L) {
  search s = search_begin(L, luaL_optinteger(L, 3, 1), false);
  lua_settop(L, PATTERN_SLOT);
  *(search *)lua_newuserdatauv(L, sizeof s, 0) = s;
  lua_pushcclosure(L, next_match, 3);
  return 1;
}

static void add_template(search *s, luaL_Buffer *out) {
  size_t size;
  const char *template = lua_tolstring(s->m.L, REPLACEMENT_SLOT, &size);
  pattern_spend(&s->m, size);
  for (size_t i = 0; i < size; i++) {
    if (template[i] != '%' || template[++i] == '%') {
      luaL_addchar(out, template[i]);
    } else if (template[i] >= '0' && template[i] <= '9') {
      push_capture(s, template[i] - '0');
      luaL_addvalue(out);
    } else {
      luaL_error(s->m.L, "invalid use of '%%' in replacement string");
    }
  }
}

static void add_replacement(search *s, luaL_Buffer *out) {
  lua_State *L = s->m.L;
  if (lua_isstring(L, REPLACEMENT_SLOT)) {
    add_template(s, out);
    return;
  }
  /* It may be a C function, in which no hook runs. */
  limits_check(L);
  if (lua_istable(L, REPLACEMENT_SLOT)) {
    push_capture(s, 1);
    lua_gettable(L, REPLACEMENT_SLOT);
  } else {
    lua_pushvalue(L, REPLACEMENT_SLOT);
    lua_call(L, push_captures(s, 1), 1);
  }
  if (!lua_toboolean(L, -1)) {
    lua_pop(L, 1);
    push_capture(s, 0);
  } else if (!lua_isstring(L, -1)) {
    luaL_error(L, "invalid replacement value (a %s)", luaL_typename(L, -1));
  }
  luaL_addvalue(out);
}

static int string_gsub(lua_State *L) {
  search s = search_begin(L, 1, true);
  luaL_argexpected(L,
                   lua_isstring(L, REPLACEMENT_SLOT) || lua_istable(L, REPLACEMENT_SLOT) ||
                       lua_isfunction(L, REPLACEMENT_SLOT),
                   REPLACEMENT_SLOT, "string/function/table");
  lua_Integer count = 0, most = luaL_optinteger(L, 4, LUA_MAXINTEGER);
  const char *copied = s.m.subject;
  luaL_Buffer out;
  luaL_buffinit(L, &out);
  for (; count < most && search_next(&s); count++) {
    luaL_addlstring(&out, copied, (size_t)(s.start - copied));
    add_replacement(&s, &out);
    copied = s.end;
  }
  luaL_addlstring(&out, copied, (size_t)(s.m.subject_end - copied));
  luaL_pushresult(&out);
  lua_pushinteger(L, count);
  return 2;
}

static int string_rep(lua_State *L) {
  size_t size, gap_size;
  const char *text = luaL_checklstring(L, 1, &size);
  lua_Integer count = luaL_checkinteger(L, 2);
  const char *gap = luaL_optlstring(L, 3, "", &gap_size);
  size_t period = size + gap_size;
  if (count <= 0 || !period) {
    lua_pushliteral(L, "");
    return 1;
  }
  if ((size_t)count > INT_MAX / period)
    return luaL_error(L, "resulting string too large");
  size_t total = period * (size_t)count;
  luaL_Buffer out;
  char *bytes = luaL_buffinitsize(L, &out, total);
  memcpy(bytes, text, size);
  memcpy(bytes + size, gap, gap_size);
  for (size_t filled = period; filled < total; filled *= 2) {
    limits_check(L);
    memcpy(bytes + filled, bytes, filled < total - filled ? filled : total - filled);
  }
  luaL_pushresultsize(&out, total - gap_size);
  return 1;
}

const luaL_Reg bounded_string_functions[] = {
    {"find", string_find},   {"gmatch", string_gmatch}, {"gsub", string_gsub},
    {"match", string_match}, {"rep", string_rep},       {NULL, NULL},
};
