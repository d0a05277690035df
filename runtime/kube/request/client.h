/* A connection to one cluster as one user, and clients: that connection with defaults of their
 * own. Both are reference-counted, so work in progress keeps what it needs. */
#pragma once

#include "kube/config/credentials.h"
#include "kube/request/settling.h"
#include "kube/request/version.h"
#include "net/http.h"

typedef struct kube_connection {
  unsigned references;
  kube_environment env;
  unsigned generation; /* the policy's, when it was opened */
  kube_settings settings;
  credentials credentials;
  bool secure; /* as with kubectl, credentials travel over TLS only */
  /* The route. With tls-server-name, the URL names that host and `connect_to` the real one. */
  buffer base_url, connect_to, host_header, proxy;
  buffer warnings; /* those already logged, each between newlines */
  written_crds crds;
  server_version version;

  /* These belong to kube/discovery, which also says how its documents are freed. */
  chain documents;
  void (*free_documents)(struct kube_connection *connection);
  wait_list document_waiters;
  double custom_types_doubted_at; /* what was discovered of them before is fetched again */
  json *types_without_schema;
} kube_connection;

/* It never changes once made. */
typedef struct kube_client {
  unsigned references;
  kube_connection *connection;
  buffer namespace, field_manager;
  buffer impersonation; /* header lines */
  double timeout;
  bool dry_run, read_only;
} kube_client;

/* Reads the configuration; sends nothing. NULL on failure. */
kube_client *kube_client_open(const kube_options *options, const kube_environment *env, fault *f);
/* Shares the connection. Takes namespace, as, field_manager, timeout and the guards from `options`;
 * a guard can be added, never lifted. */
kube_client *kube_client_derive(const kube_client *base, const kube_options *options, fault *f);
kube_client *kube_client_retain(kube_client *client);
void kube_client_release(kube_client *client);

/* Never NULL. */
const kube_policy *kube_client_policy(const kube_client *client);
bool kube_client_is_dry_run(const kube_client *client);
bool kube_client_is_read_only(const kube_client *client);
/* Sets `f` if so. */
bool kube_client_is_revoked(const kube_client *client, fault *f);
/* `deadline`, or for 0 the client's timeout from now. */
double kube_client_deadline(const kube_client *client, double deadline);

static inline loop *kube_client_loop(const kube_client *client) {
  return http_loop(client->connection->env.http);
}

static inline budget *kube_client_budget(const kube_client *client) {
  return *client->connection->env.budget;
}

/* Logs a warning, unless this connection already has. */
void kube_warn_once(kube_connection *connection, const char *text);
