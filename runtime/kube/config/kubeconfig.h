/* The kubeconfig files, merged as kubectl merges them. */
#pragma once

#include "data/json/json.h"
#include "kube/options.h"

enum { CONFIG_FILE_MAX_SIZE = 64 << 20 };

typedef struct kubeconfig {
  json *files;     /* each file's content, keyed by its absolute path, in order */
  buffer searched; /* where it looked, for an error */
} kubeconfig;

typedef struct kubeconfig_entry {
  const char *name;
  const json *fields;
  const char *file; /* relative paths start beside it */
} kubeconfig_entry;

/* Reads the one that `options` give, or else KUBECONFIG, or else ~/.kube/config. `config` starts
 * zeroed and needs kubeconfig_free whatever the result. */
bool kubeconfig_load(kubeconfig *config, const kube_options *options, const kube_environment *env,
                     fault *f);
void kubeconfig_free(kubeconfig *config);

/* NULL when no file sets it. */
const char *kubeconfig_current_context(const kubeconfig *config);
/* `kind` is "cluster", "user" or "context". The first file that has the name supplies the entry. */
bool kubeconfig_find(const kubeconfig *config, const char *kind, const char *name,
                     kubeconfig_entry *entry);
/* An object with a member for each context, or NULL when out of memory. The caller frees it. */
json *kubeconfig_contexts(const kubeconfig *config);

/* Appends a file that settings name. A failure has reason Config and gives the path. */
bool kube_read_setting_file(buffer *out, const char *what, const char *path, fault *f);

/* Appends `path` as seen from the folder of `file`; with no file, from the working directory. */
void kubeconfig_resolve_path(buffer *out, const char *file, const char *path);
