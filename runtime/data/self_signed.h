/* A server's certificate that is its own authority: clients trust that very certificate. */
#pragma once

#include "data/buffer.h"

#include <stdint.h>

typedef struct self_signed_request {
  const char *key;               /* PEM */
  const char *common_name;       /* at most 64 bytes */
  const char *names;             /* as OpenSSL writes them: "DNS:a.test,IP:127.0.0.1" */
  int64_t not_before, not_after; /* seconds since 1970 */
} self_signed_request;

/* Appends its PEM text. False when OpenSSL fails. */
bool self_signed_make(buffer *pem, const self_signed_request *request);
