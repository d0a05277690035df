/* A watch that heals itself: list, then watch from that version; resume after a break; relist when
 * the version is too old. It only moves while it is polled, so a slow consumer holds the server
 * back instead of filling a buffer. */
#pragma once

#include "kube/watch/pager.h"
#include "kube/watch/seen.h"

#define ACCEPT_METADATA(kind) "application/json;as=" kind ";g=meta.k8s.io;v=v1,application/json"

typedef struct kube_watch_options {
  const char *path, *query; /* as in kube_request; they must outlive the watch */
  double idle_timeout;      /* a stream that says nothing for this long is replaced */
  bool skip_initial, metadata_only, managed_fields;
  const packed *only; /* as in packed_choice; it keeps the identity, and must outlive the watch */
} kube_watch_options;

typedef enum kube_event_type {
  KUBE_ADDED,
  KUBE_MODIFIED,
  KUBE_DELETED,
  KUBE_SYNCED, /* a list has been reported in full; there is no object */
} kube_event_type;

typedef struct kube_event {
  kube_event_type type;
  const packed *object; /* valid until the next poll */
  bool partial;         /* only metadata, as of an object that went while we were away */
} kube_event;

typedef enum kube_watch_state {
  WATCH_RESTING,
  WATCH_LISTING,
  WATCH_SWEEPING, /* reporting what the list no longer had */
  WATCH_CONNECTING,
  WATCH_STREAMING,
  WATCH_FAILED,
} kube_watch_state;

/* Starts zeroed and must not move. */
typedef struct kube_watch {
  fault fault;   /* why it failed, or why it is now away; empty while all is well */
  bool unrouted; /* as kube_call_was_unrouted */

  kube_client *client;
  waker *waker;
  kube_watch_options options;
  buffer version; /* to resume from; empty when a list is needed */
  kube_watch_state state;
  kube_pager pager;
  kube_call call;
  timer timer;
  double due; /* the end of the rest, or of the stream's allowed silence */
  seen_objects seen;
  unsigned round;
  buffer last;        /* behind an event that is not from a page */
  const packed *held; /* a listed object whose event comes next */
  bool synced, answered, had_outage, warned;
  int failures;
  double stream_started, away_since, refused_since;
} kube_watch;

void kube_watch_start(kube_watch *watch, kube_client *client, const kube_watch_options *options,
                      waker *w);
/* Done with an event. Fails only for what will not pass, and then stays failed. */
kube_progress kube_watch_poll(kube_watch *watch, kube_event *event);
/* Zeroes it. */
void kube_watch_free(kube_watch *watch);
