/* Describing a request and building its parts. No I/O. */
#pragma once

#include "kube/config/escape.h"
#include "kube/options.h"

/* Strings are borrowed, and optional but for the first two. */
typedef struct kube_request {
  const char *method;
  const char *path;    /* percent-encoded; may end in a query of its own */
  const char *query;   /* from query_add */
  const char *headers; /* from header_add */
  const char *accept, *content_type;
  const char *body;
  size_t body_size;
  double deadline;     /* 0 for the client's timeout from now */
  const double *fence; /* when the Lease lapses that a write needs; it must outlive the call */
  bool dry_run;
  bool repeatable; /* a write that does no harm when it arrives twice */
  bool reviewed;   /* see kube_policy.needs_review */
  bool stream;     /* the reply is read line by line (call.h) */
  bool upgrade;    /* the headers ask to switch protocols, and only a 101 is a success */
} kube_request;

/* A request's path and query in canonical form, and the record of what it does. The record is
 * read from the very text that is sent, as the server reads it, so that guards cannot be misled. */
typedef struct kube_target {
  buffer path, query;
  buffer segments; /* what `action` points into */
  kube_action action;
} kube_target;

/* `target` starts zeroed, and needs kube_target_free whatever the result. */
bool kube_target_parse(kube_target *target, const kube_request *request, fault *f);
void kube_target_free(kube_target *target);

/* Appends /api/VERSION or /apis/GROUP/VERSION. */
void path_add_group_version(buffer *path, const char *group, const char *version);
/* Appends one segment. Refuses what would address something else; `what` names it in the error. */
bool path_add(buffer *path, const char *what, const char *segment, fault *f);

void query_add(buffer *query, const char *key, const char *value);
