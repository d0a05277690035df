/* Random bytes, hashes and keys for klua.native.sys. */
#include "sys/sys.h"

#include <openssl/ec.h>
#include <openssl/pem.h>
#include <openssl/rand.h>

enum { KEY_PEM_SIZE = 1024 };

static int sys_random(lua_State *L) {
  int size = (int)luaL_checkinteger(L, 1);
  luaL_Buffer out;
  if (RAND_bytes((unsigned char *)luaL_buffinitsize(L, &out, (size_t)size), size) != 1)
    failure_raise(L, "Failed", "cannot get random bytes");
  luaL_pushresultsize(&out, (size_t)size);
  return 1;
}

static int sys_hash(lua_State *L) {
  size_t size, digest_size;
  const char *algorithm = luaL_checkstring(L, 1), *bytes = luaL_checklstring(L, 2, &size);
  unsigned char digest[EVP_MAX_MD_SIZE];
  if (!EVP_Q_digest(NULL, algorithm, NULL, bytes, size, digest, &digest_size))
    failure_raise(L, "Failed", "cannot compute a %s hash", algorithm);
  char hex[2 * EVP_MAX_MD_SIZE + 1];
  for (size_t i = 0; i < digest_size; i++)
    snprintf(hex + 2 * i, 3, "%02x", digest[i]);
  lua_pushlstring(L, hex, 2 * digest_size);
  return 1;
}

static int sys_new_key(lua_State *L) {
  char pem[KEY_PEM_SIZE];
  EVP_PKEY *key = EVP_EC_gen("P-256");
  BIO *out = BIO_new(BIO_s_mem());
  /* The API server cannot take a public key from the newer PKCS #8 form of an EC key. */
  bool written =
      key && out && PEM_write_bio_PrivateKey_traditional(out, key, NULL, NULL, 0, NULL, NULL);
  int size = written ? BIO_read(out, pem, sizeof pem) : 0;
  BIO_free(out);
  EVP_PKEY_free(key);
  if (size <= 0)
    failure_raise(L, "Failed", "cannot generate a key");
  lua_pushlstring(L, pem, (size_t)size);
  return 1;
}

const luaL_Reg sys_crypto_functions[] = {
    {"random", sys_random}, {"hash", sys_hash}, {"new_key", sys_new_key}, {NULL, NULL}};
