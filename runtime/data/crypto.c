#include "data/crypto.h"

#include <openssl/ec.h>
#include <openssl/pem.h>
#include <openssl/rand.h>

bool crypto_random(char *out, int size) {
  return RAND_bytes((unsigned char *)out, size) == 1;
}

bool crypto_hash(const char *algorithm, const char *bytes, size_t size,
                 char hex[CRYPTO_TEXT_SIZE]) {
  unsigned char digest[EVP_MAX_MD_SIZE];
  size_t digest_size;
  if (!EVP_Q_digest(NULL, algorithm, NULL, bytes, size, digest, &digest_size))
    return false;
  hex[0] = '\0';
  for (size_t i = 0; i < digest_size; i++)
    snprintf(hex + 2 * i, 3, "%02x", digest[i]);
  return true;
}

bool crypto_new_key(char pem[CRYPTO_TEXT_SIZE]) {
  EVP_PKEY *key = EVP_EC_gen("P-256");
  BIO *out = BIO_new(BIO_s_mem());
  /* The API server cannot take a public key from the newer PKCS #8 form of an EC key. */
  bool written =
      key && out && PEM_write_bio_PrivateKey_traditional(out, key, NULL, NULL, 0, NULL, NULL);
  int size = written ? BIO_read(out, pem, CRYPTO_TEXT_SIZE - 1) : 0;
  pem[size > 0 ? size : 0] = '\0';
  BIO_free(out);
  EVP_PKEY_free(key);
  return size > 0;
}
