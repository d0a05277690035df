/* One request to the API server: guards, credentials, retries and the deadline. */
#pragma once

#include "kube/request/client.h"
#include "kube/request/request.h"

enum { REPLY_MAX_SIZE = 256 << 20 };

/* Starts zeroed and must not move. Only the first group of fields is for its user. */
typedef struct kube_call {
  fault fault;
  json *status; /* the failed reply's Status, if it was one */
  int code;
  buffer reply;
  double deadline; /* its user may move it */
  kube_target target;

  kube_client *client;
  waker *waker;
  kube_progress progress;
  char method[8];
  buffer headers, body;
  bool has_body, stream, upgrade, repeatable, writes;
  const double *fence;
  credentials_ticket ticket;
  wait_entry version_entry;
  bool needs_version;
  unsigned ca_generation; /* of the last try */
  transfer *transfer;
  timer timer;
  int tries;
  double try_at;
  bool renewed;     /* credentials were renewed after a 401 */
  bool may_be_done; /* an earlier try of a write may have been carried out */
  bool oversized;
  size_t line_start, searched; /* of a stream, in `reply` */
} kube_call;

/* Copies the request. A refusal shows at the first poll. */
void kube_call_start(kube_call *call, kube_client *client, const kube_request *request, waker *w);
/* Done means a 2xx reply: all of it, or for a stream its headers. */
kube_progress kube_call_poll(kube_call *call);
/* Abandons the call if it runs, and zeroes it. */
void kube_call_free(kube_call *call);

/* Of the last reply, or NULL. */
const char *kube_call_header(const kube_call *call, const char *name);
/* The transfer of an upgrade that is done, which is then the caller's to free. */
transfer *kube_call_take_transfer(kube_call *call);
/* Whether the call failed as one does whose URL no longer fits a type that the server serves. */
bool kube_call_was_unrouted(const kube_call *call);

/* The next line of a stream whose poll is done, without its newline, valid until the next use of
 * the call. At a clean end it is done with *line NULL; a last line with no newline comes first.
 * The deadline does not apply. While lines are not taken, the server is held back. */
kube_progress kube_call_read_line(kube_call *call, const char **line, size_t *size);
