/* klua.native.regex: compiled expressions, and their matches. The methods are in base/re.lua. */
#include "data/regex.h"
#include "binding.h"
#include "data/text.h"
#include "task/limits.h"

/* What a byte that is not UTF-8 matches as. It is as long, so positions stay. */
#define SUBSTITUTE '\x1A'

enum { SOURCE_VALUE = 1 };
enum { REGEX_UPVALUE = 1, SUBJECT_UPVALUE, SEARCHED_UPVALUE, SCAN_UPVALUE };

typedef struct scan {
  bool has_matched, has_ended;
  regex_span spans[];
} scan;

static const binding_type regex_type;

static int regex_release(lua_State *L) {
  regex **box = binding_check(L, 1, &regex_type);
  regex_free(*box);
  *box = NULL;
  return 0;
}

static regex *check_regex(lua_State *L, int index) {
  regex **box = binding_check(L, index, &regex_type);
  if (!*box)
    failure_raise(L, "Failed", "the expression has been collected");
  return *box;
}

static int regex_tostring(lua_State *L) {
  lua_getiuservalue(L, 1, SOURCE_VALUE);
  lua_pushfstring(L, "klua.Regex: %s", lua_tostring(L, -1));
  return 1;
}

static const binding_type regex_type = {
    .name = "klua.Regex",
    .release = regex_release,
    .metamethods = (const luaL_Reg[]){{"__tostring", regex_tostring}, {NULL, NULL}},
    .script_methods = (const script_function[]){{"test", "klua.base.re"},
                                                {"match", "klua.base.re"},
                                                {"gmatch", "klua.base.re"},
                                                {"gsub", "klua.base.re"},
                                                {"split", "klua.base.re"},
                                                {NULL, NULL}},
};

static int compile(lua_State *L) {
  size_t size;
  const char *source = binding_check_bytes(L, 1, "a regular expression", &size);
  regex **box = binding_new(L, &regex_type, sizeof(regex *), SOURCE_VALUE);
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, -2, SOURCE_VALUE);
  char problem[REGEX_PROBLEM_SIZE];
  regex_result result = regex_compile(source, size, context_of(L)->budget, box, problem);
  limits_check(L);
  if (result == REGEX_NO_MEMORY)
    binding_raise_no_memory(L);
  if (result != REGEX_OK)
    failure_raise(L, "Invalid", "bad regular expression: %s", problem);
  return 1;
}

static _Noreturn void raise_unfinished(lua_State *L, regex_result result) {
  if (result == REGEX_NO_MEMORY)
    binding_raise_no_memory(L);
  if (result == REGEX_INVALID)
    failure_raise(L, "Invalid", "bad regular expression: \\K is not allowed in a lookaround");
  failure_raise(L, "Failed", "the regular expression backtracks too much on this text");
}

static void push_span(lua_State *L, regex_span match) {
  const char *subject = lua_tostring(L, lua_upvalueindex(SUBJECT_UPVALUE));
  if (match.start == REGEX_UNSET)
    lua_pushboolean(L, false);
  else
    lua_pushlstring(L, subject + match.start, match.end - match.start);
}

static int next_match(lua_State *L) {
  scan *s = lua_touserdata(L, lua_upvalueindex(SCAN_UPVALUE));
  if (s->has_ended)
    return 0;
  regex *r = check_regex(L, lua_upvalueindex(REGEX_UPVALUE));
  int group_count = (int)regex_group_count(r);
  size_t size;
  const char *searched = lua_tolstring(L, lua_upvalueindex(SEARCHED_UPVALUE), &size);
  regex_result result = regex_search(r, searched, size, s->has_matched, s->spans);
  s->has_matched = true;
  s->has_ended = result != REGEX_OK;
  limits_check(L);
  if (result == REGEX_MISMATCH)
    return 0;
  if (result != REGEX_OK)
    raise_unfinished(L, result);
  lua_settop(L, 0);
  luaL_checkstack(L, group_count + LUA_MINSTACK, "too many captures");
  lua_pushinteger(L, (lua_Integer)s->spans[0].start + 1);
  lua_pushinteger(L, (lua_Integer)s->spans[0].end);
  for (int i = group_count ? 1 : 0; i <= group_count; i++)
    push_span(L, s->spans[i]);
  return lua_gettop(L);
}

/* Pushes the string at `index` as well-formed UTF-8. PCRE2 could take it as it is, but would check
 * the rest of it again for each match. */
static void push_searchable(lua_State *L, int index) {
  size_t size;
  const char *subject = binding_check_bytes(L, index, "the text to search", &size);
  size_t at = utf8_valid_prefix(subject, size);
  if (at == size) {
    lua_pushvalue(L, index);
    return;
  }
  luaL_Buffer out;
  char *copy = memcpy(luaL_buffinitsize(L, &out, size), subject, size);
  while (at < size) {
    copy[at++] = SUBSTITUTE;
    at += utf8_valid_prefix(copy + at, size - at);
  }
  luaL_pushresultsize(&out, size);
}

static int matches(lua_State *L) {
  size_t span_count = regex_group_count(check_regex(L, 1)) + 1;
  lua_settop(L, SUBJECT_UPVALUE);
  push_searchable(L, SUBJECT_UPVALUE);
  scan *s = lua_newuserdatauv(L, sizeof *s + span_count * sizeof *s->spans, 0);
  s->has_matched = s->has_ended = false;
  lua_pushcclosure(L, next_match, SCAN_UPVALUE);
  return 1;
}

NATIVE_FUNCTIONS(regex) = {{"compile", compile}, {"matches", matches}, {NULL, NULL}};
