/* The rules that hold for every object, whatever its schema: type, names, labels and owners. */
#include "data/schema/node.h"
#include "data/text.h"

#include <stdio.h>

#define INVALID "FieldValueInvalid"
#define REQUIRED "FieldValueRequired"

enum { MOST_ANNOTATION_BYTES = 256 * 1024 };

static void check_name(schema_pass *p, const schema_path *metadata, const char *key,
                       name_rule rule) {
  schema_path at = path_to(metadata, key);
  const char *name = json_text(at.value);
  if (text_is_set(name) && !name_follows_rule(name, rule, text_is(key, "generateName")))
    schema_report(p, &at, INVALID, "Invalid value: %j: %s", at.value, name_rule_text(rule));
}

/* A value of another type has been reported by the schema of metadata. */
static const json *of_type(const json *value, json_type type) {
  return json_type_of(value) == type ? value : NULL;
}

void schema_check_labels(schema_pass *p, const schema_path *at) {
  schema_path labels = path_to(at, "labels"), annotations = path_to(at, "annotations");
  JSON_EACH (label, of_type(labels.value, JSON_OBJECT)) {
    labels.value = label;
    if (!name_is_qualified(json_key(label)))
      schema_report(p, &labels, INVALID, "Invalid value: \"%s\": a key " QUALIFIED_NAME_RULE,
                    json_key(label));
    if (text_is_set(json_text(label)) && !name_is_label_word(json_text(label)))
      schema_report(p, &labels, INVALID, "Invalid value: %j: a value must be " LABEL_WORD_RULE,
                    label);
  }
  size_t bytes = 0;
  JSON_EACH (annotation, of_type(annotations.value, JSON_OBJECT)) {
    annotations.value = annotation;
    bytes += strlen(json_key(annotation));
    bytes += json_text(annotation) ? strlen(json_text(annotation)) : 0;
    if (!name_is_annotation_key(json_key(annotation)))
      schema_report(p, &annotations, INVALID, "Invalid value: \"%s\": a key " QUALIFIED_NAME_RULE,
                    json_key(annotation));
  }
  if (bytes > MOST_ANNOTATION_BYTES)
    schema_report(p, &annotations, "FieldValueTooLong",
                  "Too long: may not be more than 262144 bytes");
}

static void check_finalizers(schema_pass *p, const schema_path *metadata) {
  schema_path at = path_to(metadata, "finalizers");
  bool orphans = false, waits = false;
  JSON_EACH (finalizer, of_type(at.value, JSON_ARRAY)) {
    const char *name = json_text(finalizer);
    orphans |= text_is(name, "orphan");
    waits |= text_is(name, "foregroundDeletion");
    if (name && !name_is_qualified(name))
      schema_report(p, &at, INVALID, "Invalid value: %j: " QUALIFIED_NAME_RULE, finalizer);
  }
  if (orphans && waits)
    schema_report(p, &at, INVALID, "finalizer orphan and foregroundDeletion cannot be both set");
}

/* NULL for an apiVersion that does not parse. */
static const char *version_of(const char *api_version) {
  const char *slash = api_version ? strchr(api_version, '/') : NULL;
  if (!slash)
    return api_version;
  return strchr(slash + 1, '/') ? NULL : slash + 1;
}

static void check_owners(schema_pass *p, const schema_path *metadata) {
  static const char *const keys[] = {"apiVersion", "kind", "name", "uid"};
  schema_path at = path_to(metadata, "ownerReferences");
  size_t controllers = 0;
  JSON_EACH (owner, of_type(at.value, JSON_ARRAY)) {
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
      const char *text = json_get_text(owner, keys[i]);
      if (!text_is_set(i == 0 ? version_of(text) : text))
        schema_report(p, &(schema_path){&at, keys[i], .value = owner}, INVALID,
                      "%s must not be empty", i == 0 ? "version" : keys[i]);
    }
    if (text_is(json_get_text(owner, "apiVersion"), "v1") &&
        text_is(json_get_text(owner, "kind"), "Event"))
      schema_report(p, &at, INVALID, "an Event is disallowed from being an owner");
    if (json_is_true(json_get(owner, "controller")) && controllers++)
      schema_report(p, &at, INVALID, "Only one reference can have Controller set to true");
  }
}

static void check_metadata(schema_pass *p, const schema_path *at, name_rule names) {
  if (!at->value)
    return;
  schema_check(p, p->schema->metadata, at);
  check_name(p, at, "name", names);
  check_name(p, at, "generateName", names);
  check_name(p, at, "namespace", NAME_LABEL);
  schema_check_labels(p, at);
  check_finalizers(p, at);
  check_owners(p, at);
}

static void check_type_field(schema_pass *p, const schema_path *resource, const char *key) {
  schema_path at = path_to(resource, key);
  const char *text = json_text(at.value);
  if (!at.value && p->mode != SCHEMA_PATCH)
    schema_report(p, &at, REQUIRED, "Required value: must not be empty");
  else if (at.value && !text_is_set(text))
    schema_report(p, &at, INVALID, "Invalid value: %j: must be a string that is not empty",
                  at.value);
  else if (text && !(text_is(key, "kind") ? name_is_kind(text) : version_of(text) != NULL))
    schema_report(p, &at, INVALID, "Invalid value: %j: is not a valid %s", at.value, key);
}

void schema_check_embedded(schema_pass *p, const schema_path *at) {
  schema_path metadata = path_to(at, "metadata"), generation = path_to(&metadata, "generation");
  p->brackets_keys = true;
  check_type_field(p, at, "apiVersion");
  check_type_field(p, at, "kind");
  check_metadata(p, &metadata, NAME_PATH_SEGMENT);
  if (json_integer(generation.value) < 0)
    schema_report(p, &generation, INVALID, "must be greater than or equal to 0");
  p->brackets_keys = false;
}

/* `rest` is what is left of a path such as ".spec.replicas". */
static void check_replicas(schema_pass *p, const schema_path *at, const char *rest) {
  if (!rest || !at->value)
    return;
  if (*rest && json_type_of(at->value) == JSON_NULL)
    return;
  if (*rest && of_type(at->value, JSON_OBJECT)) {
    char key[256];
    size_t size = strcspn(++rest, ".");
    snprintf(key, sizeof key, "%.*s", (int)size, rest);
    schema_path inner = path_to(at, key);
    check_replicas(p, &inner, rest + size);
    return;
  }
  double count = json_number(at->value);
  bool is_number = of_type(at->value, JSON_INTEGER) || of_type(at->value, JSON_FLOAT);
  if (*rest)
    schema_report(p, at, INVALID, "must be an object, as the scale subresource reads %p%s", rest);
  else if (!is_number || count < 0 || count > INT32_MAX || count != (int32_t)count)
    schema_report(p, at, INVALID, "Invalid value: %j: should be an integer from 0 to 2147483647",
                  at->value);
}

static void check_own_type(schema_pass *p, const schema_path *resource, const char *key,
                           const char *wanted) {
  schema_path at = path_to(resource, key);
  if (!text_is(json_text(at.value), wanted))
    schema_report(p, &at, INVALID, "Invalid value: %j: must be %s", at.value, wanted);
}

void schema_check_resource(schema_pass *p, const schema_path *at) {
  const schema_traits *traits = &p->schema->traits;
  schema_path metadata = path_to(at, "metadata"), name = path_to(&metadata, "name");
  check_own_type(p, at, "apiVersion", traits->api_version);
  check_own_type(p, at, "kind", traits->kind);
  if (!name.value && !json_get(metadata.value, "generateName") && traits->names != NAME_NONE)
    schema_report(p, &name, REQUIRED, "Required value: name or generateName is required");
  check_metadata(p, &metadata, traits->names);
  check_replicas(p, at, traits->spec_replicas);
  check_replicas(p, at, traits->status_replicas);
}
