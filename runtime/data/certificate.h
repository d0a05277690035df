/* What an X.509 certificate says. Nothing is verified. */
#pragma once

#include "data/buffer.h"

#include <stdint.h>

typedef struct certificate {
  buffer subject, issuer; /* as RFC 2253 writes them */
  buffer common_name, serial;
  buffer names;                  /* the alternative ones; each ends in a newline, and holds none */
  int64_t not_before, not_after; /* seconds since 1970 */
  bool is_ca;
} certificate;

typedef enum certificate_result {
  CERTIFICATE_OK,
  CERTIFICATE_MALFORMED,
  CERTIFICATE_NO_MEMORY,
} certificate_result;

/* `out` starts zeroed, and is to be freed whatever the result. */
certificate_result certificate_read(certificate *out, const char *der, size_t size);
void certificate_free(certificate *c);
