/* Which types the server serves. */
#pragma once

#include "kube/discovery/document.h"

/* A descriptor: all that the generic client needs to know of a type. A plain value. */
typedef struct kube_type {
  char group[256], version[64], kind[128], plural[128];
  bool namespaced;
  char verbs[128], short_names[128], categories[256]; /* space-separated */
  char subresources[1024]; /* space-separated, each as NAME,APIVERSION,KIND */
} kube_type;

/* One type at one version, pointing into a discovery document of either form. */
typedef struct served_type {
  const char *group, *version, *kind, *plural, *singular;
  const json *entry;
  const json *siblings; /* the list that holds its subresources, in the older form only */
} served_type;

/* Starts zeroed. It is valid until the next poll of any lookup. */
typedef struct discovery {
  buffer types;       /* served_type, in the server's order of preference */
  buffer unavailable; /* space-separated group/version names whose server is down */
} discovery;

/* Everything, in one round of aggregated discovery where the server has it. */
kube_progress discover_all(kube_lookup *lookup, discovery *found);
/* One group and version, in one small request. None when the server does not have it. */
kube_progress discover_version(kube_lookup *lookup, const char *group, const char *version,
                               discovery *found);
void discovery_free(discovery *found);

static inline size_t discovery_count(const discovery *found) {
  return found->types.size / sizeof(served_type);
}

static inline const served_type *discovery_at(const discovery *found, size_t index) {
  return (const served_type *)(const void *)found->types.data + index;
}

/* Whether no earlier entry is another version of the same type. */
bool discovery_is_preferred(const discovery *found, size_t index);
void served_type_describe(const served_type *served, kube_type *type);
/* Whether the group is part of Kubernetes itself. */
bool group_is_builtin(const char *group);

/* Appends the path of a collection, an object or its subresource. The last three may be NULL. */
bool kube_type_path(buffer *path, const kube_type *type, const char *namespace, const char *name,
                    const char *subresource, fault *f);
