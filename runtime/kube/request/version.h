/* The server's version. An old server ignores the options that it does not know, and says nothing.
 */
#pragma once

#include "kube/request/request.h"
#include "net/wake.h"

/* The timeout is the one that kubectl sends. */
#define VERSION_PATH "/version?timeout=32s"

/* What one connection knows. Every call that waits polls the one request, since a task that blocks
 * keeps the others from running. */
typedef struct server_version {
  bool settled;
  long minor;             /* of 1.MINOR; 0 when the server did not say */
  struct kube_call *call; /* lasts while there are waiters */
  wait_list waiters;
} server_version;

/* Whether the request is a dry run, or asks for strict validation. */
bool version_matters_to(const kube_target *target);
void version_read(server_version *version, const buffer *reply);
/* Refuses a dry run that the server would carry out. Sets `warning` if it would not validate. */
bool version_check(const server_version *version, const kube_target *target, buffer *warning,
                   fault *f);
