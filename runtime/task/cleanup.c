#include "task/cleanup.h"

#include "data/text.h"

#include <lauxlib.h>

/* Reaching a frame costs as much as its level. */
enum { MOST_LEVELS = 1000 };

static bool has_level(lua_State *L, int level) {
  return lua_getstack(L, level, &(lua_Debug){0});
}

static bool has_slot(lua_State *L, const lua_Debug *frame, int slot) {
  bool found = lua_getlocal(L, frame, slot) != NULL;
  lua_pop(L, found);
  return found;
}

/* A Lua function with `...` leaves itself and its arguments in its caller's frame. */
static int slots_left_behind(lua_State *L, const lua_Debug *frame) {
  if (!frame->isvararg || text_is(frame->what, "C"))
    return 0;
  int varargs = 0;
  while (has_slot(L, frame, -(varargs + 1)))
    varargs++;
  return 1 + frame->nparams + varargs;
}

/* A handler that an error runs has no name. Its caller is the protected call, whose frame then ends
 * with the value being closed and the error. */
static bool is_run_by_error(lua_State *L, const lua_Debug *frame, int level) {
  lua_Debug caller;
  if (!lua_getstack(L, level + 1, &caller) || !lua_getinfo(L, "S", &caller) ||
      !text_is(caller.what, "C"))
    return false;
  int slots = 0;
  while (has_slot(L, &caller, slots + 1))
    slots++;
  int value_slot = slots - slots_left_behind(L, frame) - 1;
  if (value_slot < 1)
    return false;
  lua_getlocal(L, &caller, value_slot);
  bool is_closable = luaL_getmetafield(L, -1, "__close") != LUA_TNIL;
  lua_pop(L, 1 + is_closable);
  return is_closable;
}

/* The second case is coroutine.close, whose handlers have neither a name nor a caller. */
static bool is_named_close(const lua_Debug *frame) {
  return text_is(frame->name, "close") &&
         (text_is(frame->namewhat, "metamethod") || text_is(frame->what, "C"));
}

static bool has_handler(lua_State *L) {
  lua_Debug frame;
  if (!lua_checkstack(L, 3))
    return false;
  for (int level = 0; level < MOST_LEVELS && lua_getstack(L, level, &frame); level++) {
    lua_getinfo(L, "nSu", &frame);
    if (is_named_close(&frame) || is_run_by_error(L, &frame, level))
      return true;
  }
  return false;
}

bool cleanup_is_running(lua_State *L, const task *t) {
  if (t->handler_depth && has_level(t->thread, t->handler_depth))
    return true;
  return has_handler(t->thread) || (L != t->thread && has_handler(L));
}

void cleanup_note_call(task *t) {
  if (t->handler_depth && has_level(t->thread, t->handler_depth + 1))
    return;
  t->handler_depth = 0;
  lua_Debug frame;
  lua_getstack(t->thread, 0, &frame);
  lua_getinfo(t->thread, "nS", &frame);
  if (!is_named_close(&frame) || has_level(t->thread, MOST_LEVELS))
    return;
  while (has_level(t->thread, t->handler_depth + 1))
    t->handler_depth++;
}
