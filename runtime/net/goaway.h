/* Which requests an HTTP/2 server has declared unprocessed. A GOAWAY names the last stream that the
 * server may act on, and a later one is safe to send again (RFC 9113, 8.7).
 *
 * libcurl repeats such a request just as it repeats one whose connection died, and tells the two
 * apart only in its log. So the log is read. Where its wording is not known, nothing is declared.
 */
#pragma once

#include "net/wake.h"

/* One sending of a request. Starts zeroed. */
typedef struct sending {
  chain link;           /* in a pool's list, while it is on its connection */
  char connection[128]; /* the addresses of both ends */
  unsigned long stream; /* 0 until it is known */
  bool unprocessed;
} sending;

void sending_begin(sending *s, chain *all, const char *local, int local_port, const char *peer,
                   int peer_port);
/* Takes a line that libcurl logged for this request. It may settle the others on its connection. */
void sending_read_log(sending *s, chain *all, const char *text, size_t size);
void sending_end(sending *s);
