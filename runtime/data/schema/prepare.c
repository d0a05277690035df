/* The server prunes, drops nulls and fills in defaults in three walks. One gives the same result.
 */
#include "data/schema/node.h"
#include "data/text.h"

/* What happens to members that no schema declares. */
typedef enum pruning {
  PRUNE,
  KEEP_HERE, /* pruning resumes inside declared members */
  KEEP_ALL,
} pruning;

static void prepare(schema_pass *p, const schema_node *node, json *value, const schema_path *at,
                    pruning inherited);

static void report_unknown(schema_pass *p, const schema_node *node, const schema_path *at) {
  suggestion nearest = {.wanted = at->key};
  for (size_t i = 0; node && !p->muted && i < node->properties.count; i++)
    suggestion_offer(&nearest, node->properties.items[i].name);
  if (nearest.best)
    schema_report(p, at, "UnknownField", "unknown field; did you mean '%s'?", nearest.best);
  else
    schema_report(p, at, "UnknownField", "unknown field");
}

static json *new_default(schema_pass *p, const schema_node *node) {
  return schema_charge(p, json_cost(node->fallback)) ? json_copy(node->fallback) : NULL;
}

static json *replace(schema_pass *p, json *parent, json *old, json *new) {
  new = json_replace(parent, old, new);
  p->failed |= !new;
  return new ? new : old;
}

/* Returns what stands in the null's place: itself, another node, or NULL. */
static json *settle_null(schema_pass *p, const schema_node *node, json *parent, json *null,
                         bool is_property) {
  bool is_member = json_type_of(parent) == JSON_OBJECT;
  bool removes = p->mode == SCHEMA_PATCH && is_member;
  if (!removes) {
    if (!node || node->nullable || (p->mode == SCHEMA_VERBATIM && !node->builtin))
      return null;
    if (node->fallback)
      return replace(p, parent, null, new_default(p, node));
    if (node->builtin && !is_property && text_is(node->type, "string"))
      return replace(p, parent, null, json_new_text(""));
    if (!is_member)
      return null;
  }
  json_free(json_detach(parent, null));
  return NULL;
}

/* Metadata passes through a Go struct, which leaves out what is empty. */
static json *prepare_metadata(schema_pass *p, json *resource, json *metadata,
                              const schema_path *at) {
  if (json_type_of(metadata) == JSON_NULL)
    return replace(p, resource, metadata, json_new_object());
  prepare(p, p->schema->metadata, metadata, at, PRUNE);
  for (json *member = json_first(metadata), *next; member; member = next) {
    next = member->next;
    const schema_node *node =
        json_key(member) ? schema_property(p->schema->metadata, json_key(member)) : NULL;
    json_type type = json_type_of(member);
    bool is_empty = type >= JSON_ARRAY ? !json_first(member)
                    : type == JSON_INTEGER
                        ? text_is(json_key(member), "generation") && json_integer(member) == 0
                        : text_is(json_text(member), "");
    if (node && is_empty && !node->format && (node->type_bits & 1U << type))
      json_free(json_detach(metadata, member));
  }
  return metadata;
}

static bool is_resource(const schema_pass *p, const schema_node *node, const schema_path *at) {
  return (node && node->embedded) || (!at->outer && p->schema->traits.kind);
}

static void prepare_member(schema_pass *p, const schema_node *node, json *object, json *member,
                           const schema_path *outer, pruning here) {
  const char *key = json_key(member);
  const schema_node *property = schema_property(node, key);
  const schema_node *inner = property || !node ? property : node->additional;
  schema_path at = {.outer = outer, .key = key, .value = member};
  bool is_meta = is_resource(p, node, outer) && text_has_word("apiVersion kind metadata", key);
  bool is_declared = property || (node && node->allows_additional);
  if (!is_meta && !is_declared && here == PRUNE) {
    report_unknown(p, node, &at);
    json_free(json_detach(object, member));
    return;
  }
  if (json_type_of(member) == JSON_NULL &&
      !(member = settle_null(p, inner, object, member, property)))
    return;
  at = (schema_path){.outer = outer, .key = json_key(member), .value = member};
  if (is_meta && text_is(at.key, "metadata")) {
    member = prepare_metadata(p, object, member, &at);
    at = (schema_path){.outer = outer, .key = json_key(member), .value = member};
  }
  if (is_meta ? inner != NULL : is_declared)
    prepare(p, inner, member, &at, is_meta || here == KEEP_ALL ? KEEP_ALL : PRUNE);
}

/* The members of such a value need no report of their own. A status may never be validated. */
static bool will_fail_by_type(const schema_node *node, const json *value, const schema_path *at) {
  if (!node || !node->type_bits || node->format || (node->type_bits & 1U << json_type_of(value)))
    return false;
  while (at->outer && at->outer->outer)
    at = at->outer;
  return !text_is(at->key, "status");
}

static void add_defaults(schema_pass *p, const schema_node *node, json *object) {
  for (size_t i = 0; i < node->properties.count; i++) {
    const schema_member *property = &node->properties.items[i];
    if (property->node->fallback && !json_get(object, property->name))
      p->failed |= !json_add(object, property->name, new_default(p, property->node));
  }
}

static void prepare(schema_pass *p, const schema_node *node, json *value, const schema_path *at,
                    pruning inherited) {
  pruning here = inherited == PRUNE && node && node->preserves ? KEEP_HERE : inherited;
  if (node && json_has_mark(value, JSON_UNSHAPED) && !json_first(value) &&
      text_is(node->type, "array"))
    json_make_array(value);
  bool was_muted = p->muted;
  p->muted |= will_fail_by_type(node, value, at);
  if (node && p->mode == SCHEMA_CREATE && json_type_of(value) == JSON_OBJECT)
    add_defaults(p, node, value);

  const schema_node *items = node ? node->items : NULL;
  schema_path item = {.outer = at};
  for (json *child = json_first(value), *next; child && !p->failed; child = next, item.index++) {
    next = child->next;
    if (json_type_of(value) == JSON_OBJECT) {
      prepare_member(p, node, value, child, at, here);
      continue;
    }
    if (json_type_of(child) == JSON_NULL)
      child = settle_null(p, items, value, child, false);
    item.value = child;
    prepare(p, items, child, &item, here);
  }
  p->muted = was_muted;
}

void schema_prepare(schema_pass *p, const schema_node *node, json *value, const schema_path *at) {
  prepare(p, node, value, at, p->schema->traits.keeps_unknown ? KEEP_ALL : PRUNE);
}
