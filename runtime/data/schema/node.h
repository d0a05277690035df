/* A compiled schema, and one pass over a value. Private to this folder. */
#pragma once

#include "data/cel/cel.h"
#include "data/format.h"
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

typedef struct schema_choices {
  const char **sorted; /* each as JSON text */
  size_t count;
  const char *shown; /* all of them, for a message; NULL when there is no enum */
} schema_choices;

enum { RULE_SELF, RULE_OLD_SELF, RULE_VARIABLES };

typedef struct schema_rule {
  const json *source;
  const cel_program *test, *message; /* NULL when absent, or when klua cannot compile it */
  const char *obstacle;              /* why there is no `test` */
  size_t counted_in_pass;
} schema_rule;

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
  const text_format *format;
  lazy_pattern pattern, format_pattern;
  size_t listed_in_pass;
  cel_shape shape;
  schema_rule *rules;
  size_t rule_count;
  bool holds_rules; /* its own, or those of a node inside it */
  bool has_compiled_rules;
};

struct schema {
  json *source, *metadata_source;
  schema_traits traits;
  schema_node *root, *metadata;
  schema_node *components; /* in the source's order */
  lazy_pattern *compiled_patterns;
  arena memory;         /* of the nodes and their rules */
  cel_machine *machine; /* made at first use */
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
  size_t problem_count, duplicate_count;
  size_t steps;     /* that its rules have taken */
  bool skips_rules; /* a problem was found after which the server evaluates none */
  bool in_branch;   /* of allOf, anyOf, oneOf or not */
  bool allows_duplicates;
  bool muted;         /* problems are only counted, as when a branch is tried */
  bool brackets_keys; /* some of the server's checks write a map's key as [key] */
  bool failed;
  buffer scratch;
} schema_pass;

static inline schema_path path_to(const schema_path *outer, const char *key) {
  return (schema_path){.outer = outer, .key = key, .value = json_get(outer->value, key)};
}

/* compile.c */

/* Zeroed, and freed with the schema. NULL when out of memory, which fails the schema. */
void *schema_allocate(schema *s, size_t size);
schema_node *schema_property(const schema_node *node, const char *name);
/* The node of the member with this key, or with no key, of an item. */
schema_node *schema_child(const schema_node *node, const char *key);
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
/* What makes an item of a set or a map the same as another: all of it, or its keys. */
void schema_write_identity(buffer *out, const schema_node *node, const json *item);
void schema_check(schema_pass *p, schema_node *node, const schema_path *at);

/* meta.c: `at` is the metadata for the first, and the whole object for the others. */

void schema_check_labels(schema_pass *p, const schema_path *at);
void schema_check_embedded(schema_pass *p, const schema_path *at);
void schema_check_resource(schema_pass *p, const schema_path *at);

/* update.c */

/* For each child of `value`, that of `old` which it replaces, or NULL. The caller frees the array.
 * There is none for what has no pairs, such as a list that is not a map. */
const json **schema_counterparts(schema_pass *p, const schema_node *node, const json *value,
                                 const json *old);
/* Gives JSON_UNCHANGED to each part that equals its counterpart. Returns whether the whole does. */
bool schema_mark_unchanged(schema_pass *p, const schema_node *node, json *value, const json *old);

/* rules.c */

/* The last step of compiling a node: its shape, and the list of its rules. */
void schema_describe_for_rules(schema *s, schema_node *node, const json *source);
/* Counts a rule or a pattern, and names it. */
void schema_report_unchecked(schema_pass *p, const schema_path *at, const char *source,
                             const char *cause);
/* At first use. */
void schema_compile_rules(schema_pass *p, schema_node *node);
/* Writes a rule's fieldPath as problems have it, and moves `value` along as far as that goes. False
 * if the schema has no such field. */
bool schema_follow_field_path(schema_pass *p, const schema_node *node, const char *path,
                              buffer *out, const json **value);
void schema_report_unsound_rules(schema_pass *p);

/* enforce.c */

void schema_enforce_rules(schema_pass *p, const schema_path *root, const json *old);
