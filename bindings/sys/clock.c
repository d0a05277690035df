/* klua.native.clock */
#include "binding.h"
#include "data/duration.h"

#include <string.h>
#include <time.h>

static int clock_wall(lua_State *L) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  lua_pushnumber(L, (double)now.tv_sec + (double)now.tv_nsec / 1e9);
  return 1;
}

static int clock_parse_duration(lua_State *L) {
  const char *text = luaL_checkstring(L, 1);
  duration parsed;
  if (strlen(text) != lua_rawlen(L, 1) || !duration_parse(text, DURATION_SCRIPT, &parsed))
    return 0;
  lua_pushinteger(L, parsed.negative ? -1 : 1);
  lua_pushinteger(L, parsed.seconds);
  lua_pushinteger(L, parsed.nanoseconds);
  return 3;
}

NATIVE_MODULE(clock) {
  static const luaL_Reg functions[] = {
      {"wall", clock_wall}, {"parse_duration", clock_parse_duration}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
