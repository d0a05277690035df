#include "data/schema/node.h"
#include "data/text.h"

#include <stdlib.h>

#define STRING "{\"type\":\"string\"}"
#define INTEGER "{\"type\":\"integer\"}"
#define BOOLEAN "{\"type\":\"boolean\"}"
#define TIME "{\"type\":\"string\",\"format\":\"date-time\"}"
#define STRING_MAP "{\"type\":\"object\",\"additionalProperties\":" STRING "}"
#define ARRAY(items) "{\"type\":\"array\",\"items\":" items "}"
#define OBJECT(members) "{\"type\":\"object\",\"properties\":{" members "}}"
#define FIELD(name, type) ",\"" #name "\":" type
#define API_VERSION "\"apiVersion\":" STRING

/* A CRD does not describe metadata, yet the server reads it strictly. */
// clang-format off
static const char object_meta[] = OBJECT(
    "\"name\":" STRING
    FIELD(annotations, STRING_MAP)
    FIELD(creationTimestamp, TIME)
    FIELD(deletionGracePeriodSeconds, INTEGER)
    FIELD(deletionTimestamp, TIME)
    FIELD(finalizers, ARRAY(STRING))
    FIELD(generateName, STRING)
    FIELD(generation, INTEGER)
    FIELD(labels, STRING_MAP)
    FIELD(managedFields, ARRAY("{\"type\":\"object\"}"))
    FIELD(namespace, STRING)
    FIELD(ownerReferences, ARRAY(OBJECT(
        API_VERSION FIELD(kind, STRING) FIELD(name, STRING) FIELD(uid, STRING)
        FIELD(controller, BOOLEAN) FIELD(blockOwnerDeletion, BOOLEAN))))
    FIELD(resourceVersion, STRING)
    FIELD(selfLink, STRING)
    FIELD(uid, STRING));
// clang-format on

static bool charge(schema *s, size_t bytes) {
  s->failed = s->failed || !budget_take(s->budget, bytes);
  s->charged += s->failed ? 0 : bytes;
  return !s->failed;
}

void *schema_allocate(schema *s, size_t size) {
  void *piece = s->failed ? NULL : arena_take(&s->memory, size);
  s->failed = !piece;
  return piece;
}

static const char *keep_text(schema *s, const char *text) {
  char *copy = text ? schema_allocate(s, strlen(text) + 1) : NULL;
  return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

static void keep_tree(schema *s, json *parent, const char *key, const json *tree) {
  s->failed = !charge(s, json_cost(tree)) || !json_add(parent, key, json_copy(tree));
}

/* The server wraps a reference as allOf: [{$ref}]. Beside a type, allOf only adds conditions. */
const char *schema_reference(const json *source) {
  const char *reference = json_get_text(source, "$ref");
  if (!reference && !json_get(source, "type"))
    reference = json_get_text(json_first(json_get(source, "allOf")), "$ref");
  const char *slash = reference ? strrchr(reference, '/') : NULL;
  return slash ? slash + 1 : NULL;
}

static void keep_references(schema *s, const json *node, const json *components, json *kept) {
  const char *name = schema_reference(node);
  if (name && !json_get(kept, name) && json_get(components, name))
    keep_tree(s, kept, name, json_get(components, name));
  JSON_EACH (child, node)
    keep_references(s, child, components, kept);
}

static void keep_source(schema *s, const json *root, const json *components) {
  s->source = json_new_object();
  json *kept = json_add(s->source, "components", json_new_object());
  s->failed = !kept;
  keep_tree(s, s->source, "root", root);
  if (components)
    keep_references(s, root, components, kept);
  JSON_EACH (component, kept) /* it grows meanwhile */
    keep_references(s, component, components, kept);
}

static schema_node *compile(schema *s, const json *source, bool builtin);

static int by_name(const void *a, const void *b) {
  return strcmp(((const schema_member *)a)->name, ((const schema_member *)b)->name);
}

static schema_members compile_members(schema *s, const json *sources, bool builtin) {
  size_t count = json_count(sources);
  schema_members members = {count ? schema_allocate(s, count * sizeof(schema_member)) : NULL, 0};
  if (!members.items)
    return members;
  JSON_EACH (source, sources) {
    schema_node *node = compile(s, source, builtin);
    if (node)
      members.items[members.count++] = (schema_member){json_key(source), node};
  }
  if (json_type_of(sources) == JSON_OBJECT)
    qsort(members.items, members.count, sizeof(schema_member), by_name);
  return members;
}

static unsigned type_bits(const char *name) {
  for (json_type type = JSON_BOOLEAN; type <= JSON_OBJECT; type++)
    if (text_is(name, json_type_name(type)))
      return 1U << type | (type == JSON_FLOAT ? 1U << JSON_INTEGER : 0);
  return 0;
}

static void compile_type(schema_node *node, const json *source) {
  const char *format = json_get_text(source, "format");
  node->type = json_get_text(source, "type");
  node->type_bits = type_bits(node->type);
  if (json_is_true(json_get(source, "x-kubernetes-int-or-string")) ||
      (node->builtin && text_is(format, "int-or-string"))) {
    node->type = "integer,string";
    node->type_bits = type_bits("integer") | type_bits("string");
  } else if (node->builtin && strstr(json_key(source) ? json_key(source) : "", ".Quantity")) {
    node->type = "number,string";
    node->type_bits = type_bits("number") | type_bits("string");
    format = "quantity";
  }
  node->is_int32 = node->builtin && text_is(format, "int32");
  node->format = format ? text_format_named(format, node->builtin) : NULL;
  if (node->type_bits && !(node->type_bits & type_bits("string")))
    node->format = NULL;
  node->format_pattern.source = node->format ? node->format->pattern : NULL;
}

static const json *number_at(const json *source, const char *key) {
  const json *value = json_get(source, key);
  return json_type_of(value) == JSON_INTEGER || json_type_of(value) == JSON_FLOAT ? value : NULL;
}

static int by_text(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The server finds no type for a null, so that choice fits nothing. */
static void compile_choices(schema *s, schema_choices *choices, const json *source) {
  size_t count = json_count(source);
  if (!count || !(choices->sorted = schema_allocate(s, count * sizeof *choices->sorted)))
    return;
  buffer shown = {.budget = s->budget};
  JSON_EACH (choice, source) {
    size_t start = shown.size;
    json_write(&shown, choice, 0);
    if (json_type_of(choice) != JSON_NULL)
      choices->sorted[choices->count++] = keep_text(s, buffer_text(&shown) + start);
    buffer_add_text(&shown, choice->next ? ", " : "");
  }
  choices->shown = keep_text(s, buffer_text(&shown));
  s->failed |= shown.failed;
  buffer_free(&shown);
  if (!s->failed)
    qsort(choices->sorted, choices->count, sizeof *choices->sorted, by_text);
}

bool schema_has_choice(const schema_node *node, const char *json_text) {
  const schema_choices *choices = &node->choices;
  return bsearch(&json_text, choices->sorted, choices->count, sizeof *choices->sorted, by_text);
}

static void compile_limits(schema_node *node, const json *source) {
  node->required = json_get(source, "required");
  node->pattern.source = json_get_text(source, "pattern");
  node->minimum = number_at(source, "minimum");
  node->maximum = number_at(source, "maximum");
  node->exclusive_minimum = json_is_true(json_get(source, "exclusiveMinimum"));
  node->exclusive_maximum = json_is_true(json_get(source, "exclusiveMaximum"));
  node->multiple_of = number_at(source, "multipleOf");
  node->min_length = number_at(source, "minLength");
  node->max_length = number_at(source, "maxLength");
  node->min_items = number_at(source, "minItems");
  node->max_items = number_at(source, "maxItems");
  node->min_properties = number_at(source, "minProperties");
  node->max_properties = number_at(source, "maxProperties");
}

static void compile_custom(schema *s, schema_node *node, const json *source) {
  const char *list_type = json_get_text(source, "x-kubernetes-list-type");
  const json *fallback = json_get(source, "default");
  node->fallback = json_type_of(fallback) == JSON_NULL ? NULL : fallback;
  node->is_set = text_is(list_type, "set");
  if (text_is(list_type, "map"))
    node->list_keys = json_get(source, "x-kubernetes-list-map-keys");
  node->all_of = compile_members(s, json_get(source, "allOf"), false);
  node->any_of = compile_members(s, json_get(source, "anyOf"), false);
  node->one_of = compile_members(s, json_get(source, "oneOf"), false);
  node->negated = compile(s, json_get(source, "not"), false);
}

static void compile_into(schema *s, schema_node *node, const json *source, bool builtin) {
  const json *additional = json_get(source, "additionalProperties");
  const json *properties = json_get(source, "properties");
  node->builtin = builtin;
  compile_type(node, source);
  compile_limits(node, source);
  compile_choices(s, &node->choices, json_get(source, "enum"));
  if (!builtin)
    compile_custom(s, node, source);
  node->nullable = json_is_true(json_get(source, "nullable"));
  node->embedded = json_is_true(json_get(source, "x-kubernetes-embedded-resource"));
  node->allows_additional = json_type_of(additional) > JSON_NULL;
  node->forbids_additional = json_type_of(additional) == JSON_BOOLEAN && !json_is_true(additional);
  node->additional = compile(s, additional, builtin);
  node->items = compile(s, json_get(source, "items"), builtin);
  if (json_type_of(properties) == JSON_OBJECT)
    node->properties = compile_members(s, properties, builtin);
  node->preserves = json_is_true(json_get(source, "x-kubernetes-preserve-unknown-fields")) ||
                    (builtin && !properties && !additional && !node->items);
  schema_describe_for_rules(s, node, source);
}

static schema_node *referenced(schema *s, const char *name) {
  if (text_is(name, "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"))
    return s->metadata;
  schema_node *node = s->components;
  JSON_EACH (component, json_get(s->source, "components")) {
    if (text_is(json_key(component), name))
      return node;
    node++;
  }
  return NULL;
}

static schema_node *compile(schema *s, const json *source, bool builtin) {
  if (json_type_of(source) != JSON_OBJECT || s->failed)
    return NULL;
  const char *name = schema_reference(source);
  schema_node *node = name ? referenced(s, name) : NULL;
  if (!node && (node = schema_allocate(s, sizeof *node)))
    compile_into(s, node, source, builtin);
  return node;
}

static void compile_all(schema *s) {
  fault ignored;
  json_reader reader = {.fault = &ignored};
  s->metadata_source = json_parse(&reader, object_meta, strlen(object_meta));
  s->metadata = compile(s, s->metadata_source, true);
  const json *components = json_get(s->source, "components");
  s->components = schema_allocate(s, json_count(components) * sizeof(schema_node));
  if (!s->metadata || !s->components)
    return;
  s->metadata->is_metadata = true;
  schema_node *node = s->components;
  JSON_EACH (component, components)
    compile_into(s, node++, component, true);
  s->root = compile(s, json_get(s->source, "root"), s->traits.builtin);
  if (s->root && s->traits.kind)
    s->root->shape.is_resource = true;
}

schema *schema_new(const json *root, const json *components, const schema_traits *traits,
                   budget *memory) {
  schema *s = calloc(1, sizeof *s);
  if (!s)
    return NULL;
  s->budget = s->memory.budget = memory;
  keep_source(s, root, components);
  s->traits = *traits;
  s->traits.api_version = keep_text(s, traits->api_version);
  s->traits.kind = keep_text(s, traits->kind);
  s->traits.spec_replicas = keep_text(s, traits->spec_replicas);
  s->traits.status_replicas = keep_text(s, traits->status_replicas);
  compile_all(s);
  if (s->root && !s->failed)
    return s;
  schema_free(s);
  return NULL;
}

void schema_free(schema *s) {
  if (!s)
    return;
  for (lazy_pattern *lazy = s->compiled_patterns; lazy; lazy = lazy->next_compiled)
    pattern_free(lazy->compiled);
  cel_machine_free(s->machine);
  arena_free(&s->memory);
  json_free(s->source);
  json_free(s->metadata_source);
  budget_give(s->budget, s->charged);
  free(s);
}

const json *schema_source(const schema *s) {
  return s->source;
}

schema_node *schema_property(const schema_node *node, const char *name) {
  if (!node || !node->properties.count)
    return NULL;
  const schema_member *found = bsearch(&(schema_member){.name = name}, node->properties.items,
                                       node->properties.count, sizeof *found, by_name);
  return found ? found->node : NULL;
}

schema_node *schema_child(const schema_node *node, const char *key) {
  if (!key)
    return node->items;
  schema_node *property = schema_property(node, key);
  return property ? property : node->additional;
}

static pattern_result compile_lazy(schema_pass *p, lazy_pattern *lazy) {
  char problem[PATTERN_PROBLEM_SIZE];
  size_t size;
  const char *source = json_bytes(lazy->source, &size, &p->scratch);
  pattern_result result =
      source ? pattern_compile(source, size, &lazy->compiled, problem) : PATTERN_NO_MEMORY;
  lazy->unusable = result == PATTERN_INVALID || result == PATTERN_OVER_LIMIT;
  if (lazy->compiled) {
    lazy->next_compiled = p->schema->compiled_patterns;
    p->schema->compiled_patterns = lazy;
  }
  return result;
}

pattern_result schema_match(schema_pass *p, lazy_pattern *lazy, const char *text) {
  pattern_result result = lazy->compiled || lazy->unusable ? PATTERN_OK : compile_lazy(p, lazy);
  if (lazy->unusable)
    return PATTERN_INVALID;
  if (result == PATTERN_OK) {
    size_t size;
    const char *bytes = json_bytes(text, &size, &p->scratch);
    result = bytes ? pattern_match(lazy->compiled, bytes, size) : PATTERN_NO_MEMORY;
  }
  p->failed |= result == PATTERN_NO_MEMORY;
  return result;
}
