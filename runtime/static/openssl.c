/* Linked into the static command only, where klua is OpenSSL's one user and may choose for it. */
#include <openssl/crypto.h>

/* TLS registers the ciphers that it needs itself, and the end of the process frees the memory. */
__attribute__((constructor)) static void skip_needless_work(void) {
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ADD_ALL_CIPHERS | OPENSSL_INIT_NO_ATEXIT, NULL);
}
