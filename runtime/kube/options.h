/* What chooses a cluster, and what a host imposes on every client. Strings are borrowed. */
#pragma once

#include "data/fault.h"

/* A host's function that gives bearer tokens. It outlives the Lua state. */
typedef struct kube_token_source {
  const char *(*get)(void *user, bool was_refused);
  void *user;
  unsigned generation; /* counts the times that it was set */
} kube_token_source;

/* NULL and 0 mean "not set". */
typedef struct kube_options {
  const char *kubeconfig, *context, *namespace;
  const char *server, *token, *ca_file, *as;
  const char *field_manager;
  const char *kubeconfig_data, *ca_data, *certificate_data, *key_data;
  const kube_token_source *token_source; /* replaces `token` */
  double timeout;
  bool dry_run, read_only;
} kube_options;

/* What a request does, as the server's authorizer sees it. No member is NULL; an empty `namespace`
 * means cluster-scoped or all namespaces. For a path outside the resource APIs, such as discovery,
 * `resource` is empty and `path` is set. */
typedef struct kube_action {
  const char *verb; /* get, list, watch, create, update, patch, delete, deletecollection */
  const char *group, *version, *resource, *subresource, *namespace, *name;
  const char *path;
  bool dry_run, reviewed;
} kube_action;

/* Outlives the Lua state. It is read at each request, so it also binds clients that exist. */
typedef struct kube_policy {
  bool dry_run, read_only;
  bool needs_review; /* a write that is not marked as reviewed is refused, unless it is a dry run */
  bool fixed_identity; /* a script cannot impersonate */
  unsigned generation; /* raising it revokes every client that exists */
  /* Optional. Sees every request that the other guards have let through; a refusal sets `f`. */
  bool (*allow)(void *user, const kube_action *action, fault *f);
  void *user;
} kube_policy;

typedef enum kube_log_kind { KUBE_LOG_WARNING, KUBE_LOG_REQUEST } kube_log_kind;

/* What clients need from the Lua state that they work for. It outlives them. */
typedef struct kube_environment {
  struct http *http;
  /* Indirect, because a host may set these at any time. */
  struct budget *const *budget;
  const kube_policy *const *policy;
  void (*log)(void *user, kube_log_kind kind, const char *line);
  void *user;
} kube_environment;

/* The result of polling work that can fail (net/wake.h). */
typedef enum kube_progress { KUBE_PENDING, KUBE_DONE, KUBE_FAILED } kube_progress;
