/* One HTTP/1 request, put together from the pieces in which it arrives. No I/O. */
#pragma once

#include "data/buffer.h"

#include <http_parser.h>

enum { INCOMING_MAX_HEAD_SIZE = 64 << 10 };

typedef struct incoming {
  /* Set by the owner, as are the buffers' budgets. */
  size_t max_body_size;

  bool has_begun, is_complete;
  int refusal;         /* the status that answers a request which cannot be read; else 0 */
  bool wants_continue; /* the client holds its body back until told to go on */
  bool keeps_alive;
  const char *method;
  buffer target, body;
  buffer headers; /* names and values in turn, each ending in a NUL */

  /* Private. */
  http_parser parser;
  bool is_in_value, has_head;
} incoming;

/* Makes it ready for a request, and frees the memory of the one before. */
void incoming_reset(incoming *r);
/* Returns how many bytes it took. It stops when the request is complete or refused. */
size_t incoming_feed(incoming *r, const char *bytes, size_t size);
