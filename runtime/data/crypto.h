/* Random bytes, hashes and keys. Each function returns false when OpenSSL fails. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { CRYPTO_TEXT_SIZE = 1024 };

bool crypto_random(char *out, int size);
bool crypto_hash(const char *algorithm, const char *bytes, size_t size, char hex[CRYPTO_TEXT_SIZE]);
/* A P-256 private key. */
bool crypto_new_key(char pem[CRYPTO_TEXT_SIZE]);
