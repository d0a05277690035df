#include "task/failure.h"

#include "data/text.h"

#include <lauxlib.h>
#include <string.h>

#define FAILURE_TYPE "klua.Error"

enum { LONGEST_OBJECT_SHOWN = 512, MOST_LEVELS_SEARCHED = 64 };

/* Pushes a field as text, or nil. */
static const char *push_text_field(lua_State *L, int table, const char *name) {
  table = lua_absindex(L, table);
  lua_pushstring(L, name);
  lua_rawget(L, table);
  return lua_tostring(L, -1);
}

/* Appends to the text at stack slot 2. */
static void append(lua_State *L, const char *format, const char *text) {
  if (!text)
    return;
  lua_pushvalue(L, 2);
  lua_pushfstring(L, format, text);
  lua_concat(L, 2);
  lua_replace(L, 2);
}

/* Adds a line for each cause that says something the message does not. */
static void append_causes(lua_State *L, int causes, const char *message) {
  for (lua_Integer i = 1; lua_rawgeti(L, causes, i) == LUA_TTABLE; i++) {
    const char *field = push_text_field(L, -1, "field"), *text = push_text_field(L, -2, "message");
    if (field && (!*field || strcmp(field, "<nil>") == 0))
      field = NULL;
    if (text && (!strstr(message, text) || (field && !strstr(message, field)))) {
      append(L, "%s", "\n  ");
      append(L, "%s: ", field);
      append(L, "%s", text);
    }
    lua_pop(L, 3);
  }
}

static void push_printable(lua_State *L, int index) {
  size_t size;
  const char *text = lua_tolstring(L, index, &size);
  luaL_Buffer out;
  luaL_buffinit(L, &out);
  for (size_t used = 0; used < size;) {
    char *room = luaL_prepbuffer(&out);
    used += copy_printable(room, LUAL_BUFFERSIZE, text + used, size - used);
    luaL_addsize(&out, strlen(room));
  }
  luaL_pushresult(&out);
}

/* A name or path that is refused for its size would bury the message. */
static const char *push_shortened(lua_State *L, const char *text) {
  size_t size = text ? strnlen(text, LONGEST_OBJECT_SHOWN) : 0;
  if (!text || !text[size])
    return text;
  while (size && (text[size] & 0xC0) == 0x80)
    size--;
  return lua_pushfstring(L, "%s...", lua_pushlstring(L, text, size));
}

static int failure_tostring(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  lua_settop(L, 1);
  lua_pushliteral(L, "");
  append(L, "%s: ", push_text_field(L, 1, "where"));
  append(L, "item %s: ", push_text_field(L, 1, "item"));
  const char *object = push_shortened(L, push_text_field(L, 1, "object"));
  append(L, object ? "%s " : "%s: ", push_text_field(L, 1, "verb"));
  append(L, "%s: ", object);

  const char *message = push_text_field(L, 1, "message");
  push_text_field(L, 1, "causes");
  int causes = lua_gettop(L);
  bool has_causes = lua_istable(L, causes) && lua_rawlen(L, causes) > 0;
  /* The server runs all causes together after these words; a line each reads better. */
  const char *joined = message && has_causes ? strstr(message, " is invalid: ") : NULL;
  if (joined)
    message = lua_pushlstring(L, message, (size_t)(joined - message) + strlen(" is invalid"));
  append(L, "%s", message);
  append(L, " (%s)", push_text_field(L, 1, "reason"));
  if (has_causes)
    append_causes(L, causes, message ? message : "");
  push_printable(L, 2);
  return 1;
}

static int failure_concat(lua_State *L) {
  luaL_tolstring(L, 1, NULL);
  luaL_tolstring(L, 2, NULL);
  lua_concat(L, 2);
  return 1;
}

static void push_metatable(lua_State *L) {
  if (luaL_getmetatable(L, FAILURE_TYPE) == LUA_TTABLE)
    return;
  lua_pop(L, 1);
  static const luaL_Reg metamethods[] = {
      {"__tostring", failure_tostring}, {"__concat", failure_concat}, {NULL, NULL}};
  luaL_newlib(L, metamethods);
  lua_pushliteral(L, FAILURE_TYPE);
  lua_setfield(L, -2, "__name");
  lua_pushvalue(L, -1);
  lua_setfield(L, LUA_REGISTRYINDEX, FAILURE_TYPE);
}

static bool is_script_frame(const lua_Debug *frame) {
  return frame->currentline > 0 && !text_starts_with(frame->source, LIBRARY_CHUNK_PREFIX);
}

bool failure_find_position(lua_State *L, char *out, size_t capacity) {
  lua_Debug frame;
  for (int level = 0; lua_getstack(L, level, &frame); level++) {
    lua_getinfo(L, "Sl", &frame);
    if (is_script_frame(&frame)) {
      snprintf(out, capacity, "%s:%d", frame.short_src, frame.currentline);
      return true;
    }
  }
  return false;
}

void failure_push_position(lua_State *L) {
  char position[LUA_IDSIZE + 16];
  lua_pushstring(L, failure_find_position(L, position, sizeof position) ? position : NULL);
}

size_t failure_position_length(const char *message) {
  for (size_t i = 0; i < LUA_IDSIZE && message[i] && message[i] != '\n'; i++) {
    size_t digits = message[i] == ':' ? strspn(message + i + 1, "0123456789") : 0;
    if (digits && text_starts_with(message + i + 1 + digits, ": "))
      return i + 1 + digits;
  }
  return 0;
}

/* A message may as well start with an address, such as "10.0.0.1:443: refused". */
static bool names_script(lua_State *L, const char *position, size_t length) {
  size_t name_size = (size_t)((const char *)memrchr(position, ':', length) - position);
  if (memmem(position, length, ".lua:", strlen(".lua:")))
    return true;
  lua_Debug frame;
  for (int level = 0; level < MOST_LEVELS_SEARCHED && lua_getstack(L, level, &frame); level++) {
    lua_getinfo(L, "Sl", &frame);
    if (is_script_frame(&frame) && strlen(frame.short_src) == name_size &&
        memcmp(frame.short_src, position, name_size) == 0)
      return true;
  }
  return false;
}

/* The message knows better than the stack when an error has been raised again, as by `join`. */
void failure_push_origin(lua_State *L, int index) {
  if (failure_is(L, index))
    push_text_field(L, index, "message");
  else
    lua_pushvalue(L, index);
  const char *message = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "";
  size_t length = failure_position_length(message);
  if (length && names_script(L, message, length))
    lua_pushlstring(L, message, length);
  else
    failure_push_position(L);
  lua_remove(L, -2);
}

void failure_wrap(lua_State *L, const char *reason) {
  luaL_checkstack(L, 6, NULL);
  lua_createtable(L, 0, 8);
  lua_insert(L, -2);
  lua_setfield(L, -2, "message");
  lua_pushstring(L, reason);
  lua_setfield(L, -2, "reason");
  lua_newtable(L);
  lua_setfield(L, -2, "causes");
  failure_push_position(L);
  lua_setfield(L, -2, "where");
  push_metatable(L);
  lua_setmetatable(L, -2);
}

void failure_throw(lua_State *L) {
  lua_error(L);
  __builtin_unreachable();
}

void failure_raise(lua_State *L, const char *reason, const char *format, ...) {
  va_list args;
  va_start(args, format);
  lua_pushvfstring(L, format, args);
  va_end(args);
  failure_wrap(L, reason);
  failure_throw(L);
}

bool failure_is(lua_State *L, int index) {
  if (!lua_istable(L, index) || !lua_getmetatable(L, index))
    return false;
  luaL_getmetatable(L, FAILURE_TYPE);
  bool same = lua_rawequal(L, -1, -2);
  lua_pop(L, 2);
  return same;
}

bool failure_has_reason(lua_State *L, int index, const char *reason) {
  if (!failure_is(L, index))
    return false;
  bool same = text_is(push_text_field(L, index, "reason"), reason);
  lua_pop(L, 1);
  return same;
}
