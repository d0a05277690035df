/* The rules that hold for every object, whatever its schema: type, names, labels and owners. */
#include "data/schema/node.h"
#include "data/text.h"

#include <stdio.h>

#define INVALID "FieldValueInvalid"
#define REQUIRED "FieldValueRequired"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz0123456789"
#define ANY_CASE LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define ENDS ", and start and end with a letter or digit"
#define NAME_RULE "at most 63 letters, digits, '-', '_' or '.'" ENDS
#define QUALIFIED_RULE "must, after an optional domain and '/', be " NAME_RULE

enum { LONGEST_LABEL = 63, LONGEST_SUBDOMAIN = 253, MOST_ANNOTATION_BYTES = 256 * 1024 };

static const char *const name_rules[] = {
    [NAME_SUBDOMAIN] = "must be at most 253 lower-case letters, digits, '-' or '.'" ENDS,
    [NAME_LABEL] = "must be at most 63 lower-case letters, digits or '-'" ENDS,
    [NAME_PATH_SEGMENT] = "may not be '.' or '..', nor contain '/' or '%'",
    [NAME_NONE] = "",
};

static bool is_word(const char *text, size_t size, const char *letters, const char *inside) {
  for (size_t i = 0; i < size; i++)
    if (!strchr(letters, text[i]) && (i == 0 || i == size - 1 || !strchr(inside, text[i])))
      return false;
  return size > 0;
}

static bool is_domain(const char *text, size_t size, const char *letters) {
  for (const char *part = text, *end = text + size; size <= LONGEST_SUBDOMAIN;) {
    const char *dot = memchr(part, '.', (size_t)(end - part));
    if (!is_word(part, (size_t)((dot ? dot : end) - part), letters, "-"))
      return false;
    if (!dot)
      return true;
    part = dot + 1;
  }
  return false;
}

static bool is_dns_label(const char *text) {
  return strlen(text) <= LONGEST_LABEL && is_word(text, strlen(text), LOWER_CASE, "-");
}

static bool is_dns_subdomain(const char *text) {
  return is_domain(text, strlen(text), LOWER_CASE);
}

static bool is_label_word(const char *text) {
  return strlen(text) <= LONGEST_LABEL && is_word(text, strlen(text), ANY_CASE, "-_.");
}

static bool is_qualified_name(const char *text, const char *domain_letters) {
  const char *slash = strchr(text, '/');
  return slash ? is_domain(text, (size_t)(slash - text), domain_letters) && is_label_word(slash + 1)
               : is_label_word(text);
}

static bool follows_rule(const char *name, name_rule rule, bool is_prefix) {
  if (rule == NAME_PATH_SEGMENT)
    return !strpbrk(name, "/%") && (is_prefix || !text_has_word(". ..", name));
  char masked[LONGEST_SUBDOMAIN + 2];
  size_t size = strlen(name);
  if (is_prefix && size > 1 && size <= sizeof masked && name[size - 1] == '-') {
    snprintf(masked, sizeof masked, "%.*sa", (int)size - 2, name);
    name = masked;
  }
  return rule == NAME_NONE || (rule == NAME_LABEL ? is_dns_label(name) : is_dns_subdomain(name));
}

static void check_name(schema_pass *p, const schema_path *metadata, const char *key,
                       name_rule rule) {
  schema_path at = path_to(metadata, key);
  const char *name = json_text(at.value);
  if (text_is_set(name) && !follows_rule(name, rule, text_is(key, "generateName")))
    schema_report(p, &at, INVALID, "Invalid value: %j: %s", at.value, name_rules[rule]);
}

/* A value of another type has been reported by the schema of metadata. */
static const json *of_type(const json *value, json_type type) {
  return json_type_of(value) == type ? value : NULL;
}

void schema_check_labels(schema_pass *p, const schema_path *at) {
  schema_path labels = path_to(at, "labels"), annotations = path_to(at, "annotations");
  JSON_EACH (label, of_type(labels.value, JSON_OBJECT)) {
    labels.value = label;
    if (!is_qualified_name(json_key(label), LOWER_CASE))
      schema_report(p, &labels, INVALID, "Invalid value: \"%s\": a key " QUALIFIED_RULE,
                    json_key(label));
    if (text_is_set(json_text(label)) && !is_label_word(json_text(label)))
      schema_report(p, &labels, INVALID, "Invalid value: %j: a value must be " NAME_RULE, label);
  }
  size_t bytes = 0;
  JSON_EACH (annotation, of_type(annotations.value, JSON_OBJECT)) {
    annotations.value = annotation;
    bytes += strlen(json_key(annotation));
    bytes += json_text(annotation) ? strlen(json_text(annotation)) : 0;
    if (!is_qualified_name(json_key(annotation), ANY_CASE))
      schema_report(p, &annotations, INVALID, "Invalid value: \"%s\": a key " QUALIFIED_RULE,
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
    if (name && !is_qualified_name(name, LOWER_CASE))
      schema_report(p, &at, INVALID, "Invalid value: %j: " QUALIFIED_RULE, finalizer);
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

static bool is_kind(const char *text) {
  return strlen(text) <= LONGEST_LABEL && is_word(text, strlen(text), ANY_CASE, "-") && *text > '9';
}

static void check_type_field(schema_pass *p, const schema_path *resource, const char *key) {
  schema_path at = path_to(resource, key);
  const char *text = json_text(at.value);
  if (!at.value && p->mode != SCHEMA_PATCH)
    schema_report(p, &at, REQUIRED, "Required value: must not be empty");
  else if (at.value && !text_is_set(text))
    schema_report(p, &at, INVALID, "Invalid value: %j: must be a string that is not empty",
                  at.value);
  else if (text && !(text_is(key, "kind") ? is_kind(text) : version_of(text) != NULL))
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
