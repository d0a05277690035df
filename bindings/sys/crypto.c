/* klua.native.crypto: the part of klua.native.sys that reaches nothing, so a sandbox may use it. */
#include "sys/sys.h"

NATIVE_MODULE(crypto) {
  lua_newtable(L);
  luaL_setfuncs(L, sys_crypto_functions, 0);
  return 1;
}
