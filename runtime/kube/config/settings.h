/* Everything needed to reach one cluster as one user: from a kubeconfig, from the pod's service
 * account, or from options alone. An empty buffer means "not set". */
#pragma once

#include "kube/config/kubeconfig.h"

/* How long the content of a token, certificate or CA file is used before it is read again. */
enum { CONFIG_FILE_CACHE_S = 50 };

/* Where credentials come from. credentials.h reads them. */
typedef struct kube_user {
  buffer token, token_file, basic; /* `basic` is "user:password" */
  buffer certificate, certificate_file, key, key_file;
  buffer impersonation; /* header lines */
  json *exec;           /* the plugin's entry in the kubeconfig */
  buffer exec_command;
  const kube_token_source *token_source;
  unsigned source_generation; /* a later source may be for another cluster */
} kube_user;

typedef struct kube_settings {
  buffer context, namespace;
  buffer server; /* scheme, host and path prefix, with no trailing slash */
  buffer ca, ca_file;
  double ca_read_at;
  unsigned ca_generation; /* counts the changes of the file */
  buffer tls_server_name, proxy_url;
  bool insecure, disable_compression;
  json *exec_extension; /* the cluster's configuration for exec plugins */
  kube_user user;
} kube_settings;

/* `settings` starts zeroed, and needs kube_settings_free whatever the result. */
bool kube_settings_load(kube_settings *settings, const kube_options *options,
                        const kube_environment *env, fault *f);
void kube_settings_free(kube_settings *settings);
/* Reads the CA's file again, if that was last done `max_age` seconds ago. A file that cannot be
 * read now leaves the CA as it was. Returns `ca_generation`. */
unsigned kube_settings_renew_ca(kube_settings *settings, double max_age);

/* settings_entry.c: reading a kubeconfig's cluster and user entries. */
bool settings_read_cluster(kube_settings *settings, const kubeconfig_entry *cluster,
                           const kube_options *options, fault *f);
bool settings_read_user(kube_user *user, const kubeconfig_entry *entry, fault *f);
/* Appends a text field, if it is there. */
bool settings_read_text(buffer *out, const json *fields, const char *key, fault *f);
