/* klua.native.clock */
#include "binding.h"

#include <time.h>

static int clock_wall(lua_State *L) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  lua_pushnumber(L, (double)now.tv_sec + (double)now.tv_nsec / 1e9);
  return 1;
}

NATIVE_MODULE(clock) {
  static const luaL_Reg functions[] = {{"wall", clock_wall}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
