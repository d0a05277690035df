/* What the API server does with an object before it stores it: prune, drop nulls, default and
 * validate, by keywords and then by CEL rules. */
#pragma once

#include "data/json/json.h"
#include "data/names.h"

typedef struct schema schema;

/* What the server knows of a type besides its schema. Strings are optional, and are copied. */
typedef struct schema_traits {
  const char *api_version, *kind; /* without them, the schema is of a value, not of a resource */
  const char *spec_replicas, *status_replicas; /* the paths of the scale subresource */
  name_rule names;
  bool namespaced, has_status;
  bool keeps_unknown; /* spec.preserveUnknownFields */
  bool builtin; /* a Go type: its published defaults and list types do not bind what is sent */
} schema_traits;

/* Copies `root`, and those `components` that it refers to. NULL when out of memory. */
schema *schema_new(const json *root, const json *components, const schema_traits *traits,
                   budget *memory);
void schema_free(schema *s);
/* The copies, as {root, components}. */
const json *schema_source(const schema *s);
/* The name of the component that an OpenAPI schema stands for, or NULL. */
const char *schema_reference(const json *source);

typedef enum schema_mode {
  SCHEMA_CREATE,
  SCHEMA_PATCH,    /* nothing is required but the name, and null removes */
  SCHEMA_VERBATIM, /* only unknown fields are dropped, and nothing is filled in */
} schema_mode;

/* The reason of an entry among the problems that is none, but says what was not checked. */
#define SCHEMA_UNCHECKED "Unchecked"

typedef struct schema_result {
  json *problems;   /* of {field, reason, message, line}; the caller frees it */
  size_t unchecked; /* the rules and patterns that apply, but that klua cannot judge */
  size_t charged;   /* for the problems and the defaults; the caller gives it back */
} schema_result;

/* These return false when out of memory. They change `value` and `old` in place. */

/* With `old`, the object that is stored, it judges an update. */
bool schema_validate(schema *s, json *value, json *old, schema_mode mode, schema_result *result);
bool schema_normalize(schema *s, json *value, schema_mode mode, schema_result *result);
/* Finds the CEL rules that the server would refuse. The problems' paths lead through the schema. */
bool schema_check_rules(schema *s, schema_result *result);

/* shape.c settles, by a type's schema, what a body made from Lua values leaves open (json_mark). */
typedef struct shape_rules {
  const json *schema, *components; /* NULL when there is none */
  bool json_patch;                 /* the body is a list of operations on an object */
  bool apply;                      /* a kept null stays only where the field is nullable */
} shape_rules;

/* Whether a schema could change the outcome. Top-level metadata is the same for every type. */
bool shape_needs_schema(const json *body, const shape_rules *rules);
/* False when memory ran out. */
bool shape_settle(json *body, const shape_rules *rules);
