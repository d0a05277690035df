/* A type's schema, from the server's OpenAPI v3 documents. */
#pragma once

#include "kube/discovery/discovery.h"

/* Starts zeroed. It is valid until the next poll of any lookup. */
typedef struct kube_schema {
  const json *root;       /* NULL when the server publishes none */
  const json *components; /* what "#/components/schemas/NAME" refers to; may be NULL */
  json *owned;            /* free it with kube_schema_free */
} kube_schema;

kube_progress kube_schema_of(kube_lookup *lookup, const kube_type *type, kube_schema *schema);
void kube_schema_free(kube_schema *schema);
