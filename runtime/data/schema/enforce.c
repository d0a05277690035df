/* Evaluates a schema's CEL rules on a value, with the server's reasons and messages. */
#include "data/cel/value.h"
#include "data/schema/node.h"

#include <stdlib.h>
#include <sys/param.h>

/* The server's own limits of cost. */
enum { STEPS_FOR_A_RULE = 1000000, STEPS_FOR_AN_OBJECT = 10000000, LONGEST_MESSAGE = 5 * 1024 };

/* A value that has rules. */
typedef struct subject {
  schema_node *node;
  const schema_path *at;
  const json *old;   /* NULL when it has no earlier value */
  bool is_unchanged; /* or something that holds it is */
} subject;

static cel_result evaluate(schema_pass *p, const cel_program *program) {
  size_t left = STEPS_FOR_AN_OBJECT - MIN(p->steps, STEPS_FOR_AN_OBJECT);
  cel_result result = cel_evaluate(p->schema->machine, program, MIN(left, STEPS_FOR_A_RULE));
  p->steps += result.steps;
  p->failed |= result.outcome == CEL_NO_MEMORY;
  return result;
}

static void bind(schema_pass *p, const subject *s, bool old_is_optional) {
  const cel_variable variables[] = {
      [RULE_SELF] = {.shape = &s->node->shape, .value = s->at->value},
      [RULE_OLD_SELF] = {.shape = &s->node->shape, .value = s->old, .is_optional = old_is_optional},
  };
  p->failed |= cel_bind(p->schema->machine, variables, RULE_VARIABLES).outcome != CEL_DONE;
}

static span trimmed(const schema_rule *rule, const char *key) {
  const char *text = json_get_text(rule->source, key);
  return utf8_trim(span_of(text ? text : ""));
}

/* Empty when there is none that the server would use. */
static span computed_message(schema_pass *p, const schema_rule *rule) {
  if (!rule->message)
    return span_of("");
  cel_result result = evaluate(p, rule->message);
  if (result.outcome != CEL_DONE || result.value->kind != CEL_STRING)
    return span_of("");
  span text = utf8_trim(result.value->text);
  return text.size > LONGEST_MESSAGE || memchr(text.bytes, '\n', text.size) ? span_of("") : text;
}

static void add_name(buffer *out, const schema_rule *rule, const char *before_source) {
  span message = trimmed(rule, "message");
  if (!message.size) {
    buffer_add_text(out, before_source);
    message = trimmed(rule, "rule");
  }
  buffer_add(out, message.bytes, message.size);
}

static const char *type_of(const subject *s) {
  return s->node->type && !strchr(s->node->type, ',') ? s->node->type : "";
}

static void report_error(schema_pass *p, const subject *s, const schema_rule *rule,
                         const char *problem) {
  buffer name = {.budget = p->schema->budget};
  add_name(&name, rule, "");
  schema_report(p, s->at, "FieldValueInvalid", "Invalid value: \"%s\": %s evaluating rule: %s",
                type_of(s), problem, buffer_text(&name));
  p->failed |= name.failed;
  buffer_free(&name);
}

static void report_failure(schema_pass *p, const subject *s, const schema_rule *rule) {
  buffer detail = {.budget = p->schema->budget}, field = detail;
  span computed = computed_message(p, rule);
  buffer_add(&detail, computed.bytes, computed.size);
  if (!computed.size)
    add_name(&detail, rule, "failed rule: ");

  const char *path = json_get_text(rule->source, "fieldPath");
  schema_path inner = {.outer = s->at, .value = s->at->value};
  if (text_is_set(path) && schema_follow_field_path(p, s->node, path, &field, &inner.value))
    inner.key = buffer_text(&field);
  const schema_path *at = inner.key ? &inner : s->at;

  const char *reason = json_get_text(rule->source, "reason"), *text = buffer_text(&detail);
  if (text_is(reason, "FieldValueForbidden"))
    schema_report(p, at, reason, "Forbidden: %s", text);
  else if (text_is(reason, "FieldValueRequired"))
    schema_report(p, at, reason, "Required value: %s", text);
  else if (text_is(reason, "FieldValueDuplicate"))
    schema_report(p, at, reason, "Duplicate value: \"%s\": %s", type_of(s), text);
  else
    schema_report(p, at, "FieldValueInvalid", "Invalid value: \"%s\": %s", type_of(s), text);
  p->failed |= detail.failed || field.failed;
  buffer_free(&detail);
  buffer_free(&field);
}

static void count_unchecked(schema_pass *p, const subject *s, schema_rule *rule,
                            const char *cause) {
  if (rule->counted_in_pass != p->schema->passes)
    schema_report_unchecked(p, s->at, json_get_text(rule->source, "rule"), cause);
  rule->counted_in_pass = p->schema->passes;
}

/* An update may keep a value that fails a rule, but not one on which the rule gives an error. */
static void enforce_rule(schema_pass *p, const subject *s, schema_rule *rule, bool is_transition) {
  cel_result result = evaluate(p, rule->test);
  if (result.outcome == CEL_GAVE_UP)
    count_unchecked(p, s, rule, result.problem);
  else if (result.outcome == CEL_FAILED)
    report_error(p, s, rule, result.problem);
  else if (result.outcome == CEL_DONE && !cel_is_true(*result.value) &&
           (is_transition || !s->is_unchanged))
    report_failure(p, s, rule);
}

/* The variables are bound once for all rules that see oldSelf in the same way. */
static void enforce_rules(schema_pass *p, const subject *s, bool old_is_optional) {
  /* A patch shows only a part of a list or an object, and nothing of what is stored. */
  bool is_patch = p->mode == SCHEMA_PATCH, is_bound = false;
  bool is_partial = is_patch && json_type_of(s->at->value) >= JSON_ARRAY;
  for (size_t i = 0; i < s->node->rule_count && !p->failed; i++) {
    schema_rule *rule = &s->node->rules[i];
    if (json_is_true(json_get(rule->source, "optionalOldSelf")) != old_is_optional)
      continue;
    bool is_transition = rule->test && cel_uses_variable(rule->test, RULE_OLD_SELF);
    if (!rule->test || is_partial || (is_patch && is_transition)) {
      count_unchecked(p, s, rule, rule->test ? "it needs the whole object" : rule->obstacle);
    } else if (!is_transition || s->old || old_is_optional) {
      if (!is_bound)
        bind(p, s, old_is_optional);
      is_bound = true;
      if (!p->failed)
        enforce_rule(p, s, rule, is_transition);
    }
  }
}

static void enforce(schema_pass *p, subject s) {
  const json *value = s.at->value;
  if (!s.node || !s.node->holds_rules || json_type_of(value) == JSON_NULL)
    return;
  s.old = json_type_of(s.old) == JSON_NULL ? NULL : s.old;
  s.is_unchanged |= json_has_mark(value, JSON_UNCHANGED);
  schema_compile_rules(p, s.node);
  enforce_rules(p, &s, false);
  enforce_rules(p, &s, true);

  const json **olds = schema_counterparts(p, s.node, value, s.old);
  schema_path at = {.outer = s.at};
  for (at.value = json_first(value); at.value && !p->failed;
       at.value = at.value->next, at.index++) {
    at.key = json_type_of(value) == JSON_OBJECT ? json_key(at.value) : NULL;
    schema_node *inner = schema_child(s.node, at.key);
    at.in_map = at.key && inner == s.node->additional;
    enforce(p, (subject){inner, &at, olds ? olds[at.index] : NULL, s.is_unchanged});
  }
  free(olds);
}

void schema_enforce_rules(schema_pass *p, const schema_path *root, const json *old) {
  schema *s = p->schema;
  if (!s->root->holds_rules || p->failed)
    return;
  if (!s->machine && !(s->machine = cel_machine_new(s->budget))) {
    p->failed = true;
    return;
  }
  p->brackets_keys = true;
  enforce(p, (subject){s->root, root, old, false});
  p->brackets_keys = false;
  cel_bind(s->machine, NULL, 0);
}
