/* Which types the server serves. */
#pragma once

#include "kube/discovery/document.h"

/* A descriptor: all that the generic client needs to know of a type. Its texts are borrowed. */
typedef struct kube_type {
  const char *group, *version, *kind, *plural;
  bool namespaced;
  const char *verbs, *short_names, *categories; /* space-separated */
  const char *subresources;                     /* space-separated, each as NAME,APIVERSION,KIND */
} kube_type;

enum { KUBE_TYPE_TEXT_COUNT = 8 };
/* Initializes an array of pointers to a type's texts. */
#define KUBE_TYPE_TEXTS(t)                                                                         \
  {                                                                                                \
    &(t)->group, &(t)->version, &(t)->kind, &(t)->plural, &(t)->verbs, &(t)->short_names,          \
        &(t)->categories, &(t)->subresources                                                       \
  }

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
/* The type's texts replace what `texts` held. False when out of memory. */
bool served_type_describe(const served_type *served, kube_type *type, buffer *texts);
/* Whether the group is part of Kubernetes itself. */
bool group_is_builtin(const char *group);

/* Appends the path of a collection, an object or its subresource. The last three may be NULL. */
bool kube_type_path(buffer *path, const kube_type *type, const char *namespace, const char *name,
                    const char *subresource, fault *f);
