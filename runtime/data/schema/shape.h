/* Settles, by a type's schema, what a body made from Lua values leaves open (json_mark). */
#pragma once

#include "data/json/json.h"

typedef struct shape_rules {
  const json *schema, *components; /* NULL when there is none */
  bool json_patch;                 /* the body is a list of operations on an object */
  bool apply;                      /* a kept null stays only where the field is nullable */
} shape_rules;

/* Whether a schema could change the outcome. Top-level metadata is the same for every type. */
bool shape_needs_schema(const json *body, const shape_rules *rules);
void shape_settle(json *body, const shape_rules *rules);
