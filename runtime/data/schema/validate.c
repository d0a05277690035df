#include "data/schema/node.h"

enum { MOST_OWNERS_COMPARED = 100 };

static void add_if_absent(schema_pass *p, json *object, const char *key, const char *text) {
  if (!json_get(object, key))
    p->failed |= !json_add(object, key, json_new_text(text));
}

static bool is_resource(const schema *s, const json *value) {
  return s->traits.kind && json_type_of(value) == JSON_OBJECT;
}

static void drop_repeated_owners(json *owners) {
  size_t position = 0;
  for (json *owner = json_first(owners); owner && position < MOST_OWNERS_COMPARED;
       owner = owner->next, position++) {
    for (json *other = owner->next, *next; other; other = next) {
      next = other->next;
      if (schema_values_equal(owner, other))
        json_free(json_detach(owners, other));
    }
  }
}

/* Returns whether it dropped the status. */
static bool prepare(schema_pass *p, json *value) {
  const schema *s = p->schema;
  if (is_resource(s, value)) {
    add_if_absent(p, value, "apiVersion", s->traits.api_version);
    add_if_absent(p, value, "kind", s->traits.kind);
  }
  schema_prepare(p, s->root, value, &(schema_path){.value = value});
  if (!is_resource(s, value))
    return false;
  json *metadata = json_get(value, "metadata");
  if (json_get_text(metadata, "selfLink"))
    json_remove(metadata, "selfLink");
  if (!s->traits.namespaced && json_get_text(metadata, "namespace"))
    json_remove(metadata, "namespace");
  drop_repeated_owners(json_get(metadata, "ownerReferences"));
  bool drops_status = s->traits.has_status && p->mode == SCHEMA_CREATE && json_get(value, "status");
  if (drops_status)
    json_remove(value, "status");
  return drops_status;
}

static schema_pass begin(schema *s, schema_mode mode, schema_result *result) {
  *result = (schema_result){.problems = json_new_array()};
  s->passes++;
  return (schema_pass){s, mode, result, .failed = !result->problems, .scratch.budget = s->budget};
}

static bool end(schema_pass *p) {
  bool ok = !p->failed && !p->scratch.failed;
  buffer_free(&p->scratch);
  return ok;
}

bool schema_validate(schema *s, json *value, schema_mode mode, schema_result *result) {
  schema_pass p = begin(s, mode, result);
  schema_path root = {.value = value};
  prepare(&p, value);
  if (is_resource(s, value))
    schema_check_resource(&p, &root);
  schema_check(&p, s->root, &root);
  return end(&p);
}

bool schema_normalize(schema *s, json *value, schema_mode mode, schema_result *result) {
  schema_pass p = begin(s, mode, result);
  p.muted = true;
  /* Defaults also apply on reading, so a default status comes back. */
  if (prepare(&p, value))
    schema_prepare(&p, s->root, value, &(schema_path){.value = value});
  return end(&p);
}
