/* The schema engine. The input is YAML: a schema, which need not be sound, and then values. */
#include "fuzz.h"

#include "data/schema/schema.h"
#include "data/yaml/tree.h"

enum { MEMORY_LIMIT = 4 << 20 };

static const schema_traits TRAITS[] = {
    {0},
    {.api_version = "a.io/v1",
     .kind = "A",
     .spec_replicas = ".spec.size",
     .status_replicas = ".status.size",
     .namespaced = true,
     .has_status = true},
    {.api_version = "v1", .kind = "A", .names = NAME_LABEL, .builtin = true},
};

static void check_value(schema *s, const json *value, schema_mode mode, budget *memory) {
  for (int normalize = 0; normalize < 2; normalize++) {
    json *copy = json_copy(value);
    schema_result result;
    json *old = mode == SCHEMA_CREATE && value->next ? json_copy(value->next) : NULL;
    bool ok = normalize ? schema_normalize(s, copy, mode, &result)
                        : schema_validate(s, copy, old, mode, &result);
    REQUIRE(ok || memory->exceeded);
    JSON_EACH (problem, result.problems)
      REQUIRE(!ok || (json_get_text(problem, "field") && json_get_text(problem, "message")));
    json_free(result.problems);
    budget_give(memory, result.charged);
    json_free(copy);
    json_free(old);
  }
}

static void check_schema(const json *root, const schema_traits *traits) {
  budget memory = {.limit = MEMORY_LIMIT};
  schema *s = schema_new(root, json_get(root, "components"), traits, &memory);
  REQUIRE(s || memory.exceeded);
  schema_result rules = {0};
  REQUIRE(!s || schema_check_rules(s, &rules) || memory.exceeded);
  json_free(rules.problems);
  budget_give(&memory, rules.charged);
  for (const json *value = root->next; s && value; value = value->next)
    for (schema_mode mode = SCHEMA_CREATE; mode <= SCHEMA_VERBATIM; mode++)
      check_value(s, value, mode, &memory);
  schema_free(s);
  REQUIRE(memory.used == 0);
}

static void mark_open_shapes(json *node) {
  if (json_type_of(node) == JSON_NULL)
    json_set_mark(node, JSON_KEPT_NULL);
  else if (json_type_of(node) == JSON_OBJECT && !json_first(node))
    json_set_mark(node, JSON_UNSHAPED);
  JSON_EACH (child, node)
    mark_open_shapes(child);
}

int LLVMFuzzerTestOneInput(const char *input, size_t size) {
  fault f = {0};
  budget memory = {.limit = MEMORY_LIMIT / 8};
  json *documents = yaml_read(&(yaml_reader){.budget = &memory, .fault = &f}, input, size);
  const json *root = json_first(documents);
  if (json_type_of(root) == JSON_OBJECT) {
    for (size_t i = 0; i < sizeof TRAITS / sizeof *TRAITS; i++)
      check_schema(root, &TRAITS[i]);
    for (json *value = root->next; value; value = value->next) {
      bool is_patch = json_type_of(value) == JSON_ARRAY;
      mark_open_shapes(value);
      shape_settle(value, &(shape_rules){root, json_get(root, "components"), is_patch, !is_patch});
    }
  }
  json_free(documents);
  return 0;
}
