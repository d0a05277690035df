/* From a name to a type. */
#pragma once

#include "kube/discovery/discovery.h"

/* Strings are borrowed. */
typedef struct kube_type_name {
  /* Either `text`: "group/version/Kind", "v1/Pod", or any name that kubectl takes... */
  const char *text;
  /* ...or a group ("" for the core), a Kind or plural, and optionally a version. */
  const char *group, *version, *name;
} kube_type_name;

/* A miss refreshes discovery once. Fails with UnknownResource, naming the versions that are served
 * or the nearest name; or with ServiceUnavailable when the group's server is down. The type
 * borrows from `texts`. */
kube_progress kube_resolve(kube_lookup *lookup, const kube_type_name *name, kube_type *type,
                           buffer *texts);
