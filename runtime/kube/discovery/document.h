/* The discovery and OpenAPI documents of a connection. They are kept in memory, and any number of
 * lookups share one fetch. A lookup has no steps to remember: each poll starts over on the cache.
 */
#pragma once

#include "kube/request/call.h"

/* Starts zeroed and must not move. */
typedef struct kube_lookup {
  fault fault;
  kube_client *client;
  double started, deadline;
  double fresh_since; /* documents fetched before this are fetched again */
  double resume_at;
  int pauses;
  bool saw_cached; /* a document was older than the lookup */
  waker *waker;
  wait_entry entry;
  timer timer;
} kube_lookup;

void kube_lookup_begin(kube_lookup *lookup, kube_client *client, double deadline, waker *w);
/* Zeroes it. The last lookup to end abandons the fetches that still run. */
void kube_lookup_end(kube_lookup *lookup);

/* Gets a document that was fetched no earlier than `since`. The query of `path` is a content hash:
 * another hash replaces the document. `*tree` is valid until the next poll of any lookup. */
kube_progress kube_document(kube_lookup *lookup, const char *path, const char *accept, double since,
                            const json **tree);

/* Makes the lookup fetch all that it needs. It may find a custom type changed, so later lookups do
 * not trust the other documents that describe one. */
void kube_lookup_distrust_cache(kube_lookup *lookup);
/* After a miss: whether cached documents were involved. If so, the next pass fetches them again. */
bool kube_lookup_refresh(kube_lookup *lookup);
/* After a miss: waits a moment, then fetches again. False when that would pass the deadline. */
bool kube_lookup_pause(kube_lookup *lookup);
