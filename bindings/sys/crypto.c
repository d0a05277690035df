/* Random bytes, hashes and keys for klua.native.sys. */
#include "data/crypto.h"
#include "sys/sys.h"

static int sys_random(lua_State *L) {
  int size = (int)luaL_checkinteger(L, 1);
  luaL_Buffer out;
  if (!crypto_random(luaL_buffinitsize(L, &out, (size_t)size), size))
    failure_raise(L, "Failed", "cannot get random bytes");
  luaL_pushresultsize(&out, (size_t)size);
  return 1;
}

static int sys_hash(lua_State *L) {
  size_t size;
  const char *algorithm = luaL_checkstring(L, 1), *bytes = luaL_checklstring(L, 2, &size);
  char hex[CRYPTO_TEXT_SIZE];
  if (!crypto_hash(algorithm, bytes, size, hex))
    failure_raise(L, "Failed", "cannot compute a %s hash", algorithm);
  lua_pushstring(L, hex);
  return 1;
}

static int sys_new_key(lua_State *L) {
  char pem[CRYPTO_TEXT_SIZE];
  if (!crypto_new_key(pem))
    failure_raise(L, "Failed", "cannot generate a key");
  lua_pushstring(L, pem);
  return 1;
}

const luaL_Reg sys_crypto_functions[] = {
    {"random", sys_random}, {"hash", sys_hash}, {"new_key", sys_new_key}, {NULL, NULL}};
