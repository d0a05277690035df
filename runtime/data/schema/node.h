/* A compiled schema, and one pass over a value. Private to this folder. */
#pragma once

#include "data/pattern.h"
#include "data/schema/schema.h"

typedef struct schema_node schema_node;

typedef struct schema_member {
  const char *name; /* NULL for a branch */
  schema_node *node;
} schema_member;

typedef struct schema_members {
  schema_member *items; /* sorted when they have names */
  size_t count;
} schema_members;

typedef struct lazy_pattern {
  const char *source;
  pattern *compiled;
  bool unusable;
  struct lazy_pattern *next_compiled;
} lazy_pattern;

typedef struct schema_format {
  const char *name;
  const char *pattern;            /* optional */
  bool (*test)(const char *text); /* optional; only for text that the pattern took */
} schema_format;

typedef struct schema_choices {
  const char **sorted; /* each as JSON text */
  size_t count;
  const char *shown; /* all of them, for a message; NULL when there is no enum */
} schema_choices;

/* The pointers to JSON are into the schema's source, and NULL for an absent keyword. */
struct schema_node {
  const char *type;   /* as messages name it */
  unsigned type_bits; /* by json_type; none means any */
  bool nullable, preserves, embedded, builtin;
  bool is_metadata, is_int32;
  bool allows_additional, forbids_additional;
  bool exclusive_minimum, exclusive_maximum;
  bool is_set;
  schema_members properties, all_of, any_of, one_of;
  schema_node *items, *additional, *negated;
  const json *fallback, *required, *list_keys;
  schema_choices choices;
  const json *minimum, *maximum, *multiple_of;
  const json *min_length, *max_length, *min_items, *max_items, *min_properties, *max_properties;
  const schema_format *format;
  lazy_pattern pattern, format_pattern;
  size_t rules;
  size_t counted_in_pass, listed_in_pass;
};

struct schema {
  json *source, *metadata_source;
  schema_traits traits;
  schema_node *root, *metadata;
  schema_node *components; /* in the source's order */
  lazy_pattern *compiled_patterns;
  struct allocation *allocations;
  budget *budget;
  size_t charged, passes;
  bool failed;
};

/* Where a value stands: a member when `key` is set, else an item, or with no `outer` the root. */
typedef struct schema_path {
  const struct schema_path *outer;
  const char *key;
  size_t index;
  const json *value; /* for its line; NULL when absent */
  bool in_map;       /* the key is not a declared property */
} schema_path;

typedef struct schema_pass {
  schema *schema;
  schema_mode mode;
  schema_result *result;
  size_t problem_count;
  bool muted;         /* problems are only counted, as when a branch is tried */
  bool brackets_keys; /* some of the server's checks write a map's key as [key] */
  bool failed;
  buffer scratch;
} schema_pass;

static inline schema_path path_to(const schema_path *outer, const char *key) {
  return (schema_path){.outer = outer, .key = key, .value = json_get(outer->value, key)};
}

/* compile.c */

schema_node *schema_property(const schema_node *node, const char *name);
bool schema_has_choice(const schema_node *node, const char *json_text);
/* Compiles at first use. A pattern that PCRE2 cannot take gives PATTERN_INVALID. */
pattern_result schema_match(schema_pass *p, lazy_pattern *lazy, const char *text);

/* report.c */

bool schema_charge(schema_pass *p, size_t bytes);
/* In `format`, %s is a string, %z a size_t, %j a json node, and %p the path. */
void schema_report(schema_pass *p, const schema_path *at, const char *reason, const char *format,
                   ...);

/* prepare.c */

/* Prunes, drops nulls and fills in defaults. */
void schema_prepare(schema_pass *p, const schema_node *node, json *value, const schema_path *at);

/* check.c */

bool schema_values_equal(const json *a, const json *b);
void schema_check(schema_pass *p, schema_node *node, const schema_path *at);

/* meta.c: `at` is the metadata for the first, and the whole object for the others. */

void schema_check_labels(schema_pass *p, const schema_path *at);
void schema_check_embedded(schema_pass *p, const schema_path *at);
void schema_check_resource(schema_pass *p, const schema_path *at);

/* format.c */

/* NULL for a format that the server does not check. */
const schema_format *schema_format_named(const char *name, bool builtin);
