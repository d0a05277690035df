/* Compiles the CEL rules of a schema, and finds the mistakes in them. */
#include "data/schema/node.h"

#define INVALID "FieldValueInvalid"

static cel_shape_kind shape_kind(const schema_node *node, const char *format) {
  if (text_is(node->type, "object"))
    return node->additional ? CEL_SHAPE_MAP : CEL_SHAPE_OBJECT;
  if (text_is(node->type, "array"))
    return CEL_SHAPE_LIST;
  if (text_is(node->type, "number"))
    return CEL_SHAPE_DOUBLE;
  if (!text_is(node->type, "string"))
    return text_has_word("boolean integer", node->type) ? CEL_SHAPE_SCALAR : CEL_SHAPE_AS_WRITTEN;
  if (text_is(format, "byte"))
    return CEL_SHAPE_BYTES;
  if (text_is(format, "duration"))
    return CEL_SHAPE_DURATION;
  if (text_is(format, "date"))
    return CEL_SHAPE_DATE;
  return text_is(format, "date-time") ? CEL_SHAPE_TIMESTAMP : CEL_SHAPE_SCALAR;
}

void schema_describe_for_rules(schema *s, schema_node *node, const json *source) {
  const schema_node *element = node->items ? node->items : node->additional;
  cel_field *fields = schema_allocate(s, node->properties.count * sizeof *fields);
  const json *rules = node->builtin ? NULL : json_get(source, "x-kubernetes-validations");
  if (!fields || !(node->rules = schema_allocate(s, json_count(rules) * sizeof *node->rules)))
    return;
  node->shape = (cel_shape){
      .kind = shape_kind(node, json_get_text(source, "format")),
      .json_types = node->type_bits ? node->type_bits | (unsigned)node->nullable << JSON_NULL : 0,
      .element = element ? &element->shape : NULL,
      .is_set = node->is_set,
      .list_keys = node->list_keys,
      .fields = fields,
      .field_count = node->properties.count,
      .is_resource = node->embedded,
  };
  JSON_EACH (rule, rules)
    node->rules[node->rule_count++].source = rule;
  node->holds_rules = node->rule_count || (element && element->holds_rules);
  for (size_t i = 0; i < node->properties.count; i++) {
    const schema_member *property = &node->properties.items[i];
    fields[i] = (cel_field){property->name, &property->node->shape};
    node->holds_rules |= property->node->holds_rules;
  }
}

/* `key` is "rule" or "messageExpression". NULL, with no problem, when the rule has none. */
static const cel_program *compile(schema_pass *p, const schema_node *node, const schema_rule *rule,
                                  const char *key, fault *problem) {
  const cel_variable variables[] = {[RULE_SELF] = {"self", .shape = &node->shape},
                                    [RULE_OLD_SELF] = {"oldSelf", .shape = &node->shape}};
  const char *text = json_get_text(rule->source, key);
  problem->reason[0] = '\0';
  if (!text_is_set(text))
    return NULL;
  span source;
  p->failed |= !(source.bytes = json_bytes(text, &source.size, &p->scratch));
  const cel_program *program =
      p->failed ? NULL
                : cel_compile(&p->schema->memory, source, variables, RULE_VARIABLES, problem);
  p->failed |= text_is(problem->reason, "Failed");
  return program;
}

void schema_report_unchecked(schema_pass *p, const schema_path *at, const char *source,
                             const char *cause) {
  p->result->unchecked++;
  schema_report(p, at, SCHEMA_UNCHECKED, "`%s` was not checked: %s", source ? source : "", cause);
}

void schema_compile_rules(schema_pass *p, schema_node *node) {
  fault problem;
  for (size_t i = 0; i < node->rule_count && !node->has_compiled_rules; i++) {
    schema_rule *rule = &node->rules[i];
    rule->test = compile(p, node, rule, "rule", &problem);
    rule->obstacle = "it does not compile";
    if (!rule->test && text_is(problem.reason, "Unsupported")) {
      size_t size = strlen(problem.message) + 1;
      char *kept = schema_allocate(p->schema, size);
      p->failed |= !kept;
      rule->obstacle = kept ? memcpy(kept, problem.message, size) : "";
    }
    rule->message = compile(p, node, rule, "messageExpression", &problem);
  }
  node->has_compiled_rules = !p->failed;
}

/* Moves past one step, .name or ['name'], and puts the name in `out`. */
static bool read_step(const char **at, buffer *out) {
  buffer_truncate(out, 0);
  if (**at == '.') {
    size_t size = strcspn(++*at, ".[]");
    buffer_add(out, *at, size);
    *at += size;
    return size > 0;
  }
  if (!text_starts_with(*at, "['"))
    return false;
  for (*at += 2; **at && **at != '\''; ++*at) {
    *at += **at == '\\' && (*at)[1];
    buffer_add_char(out, **at);
  }
  if (!text_starts_with(*at, "']"))
    return false;
  *at += 2;
  return true;
}

bool schema_follow_field_path(schema_pass *p, const schema_node *node, const char *path,
                              buffer *out, const json **value) {
  while (*path) {
    if (!node || !read_step(&path, &p->scratch))
      return false;
    const char *name = buffer_text(&p->scratch);
    const schema_node *property = schema_property(node, name);
    if (property)
      buffer_format(out, "%s%s", out->size ? "." : "", name);
    else
      buffer_format(out, "[%s]", name);
    if (!property && !node->allows_additional)
      return false;
    node = property ? property : node->additional;
    if (json_get(*value, name))
      *value = json_get(*value, name);
  }
  return true;
}

/* The paths here lead through the schema's own text. */

static void check_rule(schema_pass *p, const schema_node *node, const schema_rule *rule,
                       const schema_path *at, bool has_old) {
  schema_path test = path_to(at, "rule"), message = path_to(at, "messageExpression");
  schema_path field = path_to(at, "fieldPath"), optional = path_to(at, "optionalOldSelf");
  fault problem;
  const cel_program *program = compile(p, node, rule, test.key, &problem);
  bool uses_old = program && cel_uses_variable(program, RULE_OLD_SELF);
  if (text_is(problem.reason, "Invalid"))
    schema_report(p, &test, INVALID, "Invalid value: %j: %s", test.value, problem.message);
  else if (text_is(problem.reason, "Unsupported"))
    schema_report_unchecked(p, &test, json_text(test.value), problem.message);
  else if (uses_old && !has_old)
    schema_report(p, &test, INVALID, "oldSelf cannot be used inside a list whose type is not map");
  else if (program && !uses_old && json_is_true(optional.value))
    schema_report(p, &optional, INVALID, "may not be set if oldSelf is not used in the rule");

  compile(p, node, rule, message.key, &problem);
  if (text_is(problem.reason, "Invalid"))
    schema_report(p, &message, INVALID, "Invalid value: %j: %s", message.value, problem.message);
  else if (text_is(problem.reason, "Unsupported"))
    schema_report_unchecked(p, &message, json_text(message.value), problem.message);

  buffer followed = {.budget = p->schema->budget};
  if (json_text(field.value) &&
      !schema_follow_field_path(p, node, json_text(field.value), &followed, &(const json *){NULL}))
    schema_report(p, &field, INVALID, "Invalid value: %j: must lead to a field", field.value);
  buffer_free(&followed);
}

static void check_node(schema_pass *p, const schema_node *node, const schema_path *at,
                       bool has_old) {
  if (!node || !node->holds_rules)
    return;
  schema_path rules = path_to(at, "x-kubernetes-validations");
  for (size_t i = 0; i < node->rule_count; i++) {
    schema_path rule = {.outer = &rules, .index = i, .value = node->rules[i].source};
    check_rule(p, node, &node->rules[i], &rule, has_old);
  }
  schema_path properties = path_to(at, "properties");
  JSON_EACH (source, node->properties.count ? properties.value : NULL) {
    schema_path property = {&properties, json_key(source), .value = source, .in_map = true};
    check_node(p, schema_property(node, property.key), &property, has_old);
  }
  schema_path items = path_to(at, "items"), additional = path_to(at, "additionalProperties");
  check_node(p, node->items, &items, has_old && node->list_keys);
  check_node(p, node->additional, &additional, has_old);
}

void schema_report_unsound_rules(schema_pass *p) {
  p->brackets_keys = true;
  check_node(p, p->schema->root, &(schema_path){.value = json_get(p->schema->source, "root")},
             true);
}
