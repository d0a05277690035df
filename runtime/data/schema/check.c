/* Validation by a schema's keywords, with the server's reasons and messages. */
#include "data/schema/node.h"
#include "data/text.h"

#include <math.h>
#include <stdlib.h>

#define INVALID "FieldValueInvalid"
#define WRONG_TYPE "FieldValueTypeInvalid"
#define IN_BODY "Invalid value: %j: %p in body "

enum { LONG_LIST = 1024 };

/* A float with a whole value is sent as an integer. */
static json_type sent_type(const json *value, int64_t *integer) {
  json_type type = json_type_of(value);
  *integer = json_integer(value);
  return type == JSON_FLOAT && float_to_integer(json_number(value), integer) ? JSON_INTEGER : type;
}

static bool check_type(schema_pass *p, const schema_node *node, const schema_path *at,
                       json_type type) {
  if (!node->type_bits || (node->type_bits & 1U << type) || (type == JSON_NULL && node->nullable))
    return true;
  /* The server lets an array pass for a string that has a format. */
  if (type == JSON_ARRAY && node->format && !node->builtin && text_is(node->type, "string"))
    return true;
  const char *name = json_type_name(type);
  bool lacks_quotes =
      text_is(node->type, "string") && text_has_word("boolean integer number", name);
  schema_report(p, at, WRONG_TYPE, "Invalid value: \"%s\": %p in body must be of type %s: \"%s\"%s",
                name, node->type, name, lacks_quotes ? "; put it in quotes" : "");
  return false;
}

bool schema_values_equal(const json *a, const json *b) {
  int64_t a_integer, b_integer;
  json_type type = sent_type(a, &a_integer);
  if (type != sent_type(b, &b_integer) || json_count(a) != json_count(b))
    return false;
  const json *other = json_first(b);
  JSON_EACH (child, a) {
    if (!schema_values_equal(child, type == JSON_OBJECT ? json_get(b, json_key(child)) : other))
      return false;
    other = other->next;
  }
  return type == JSON_STRING  ? text_is(json_text(a), json_text(b))
         : type == JSON_FLOAT ? json_number(a) == json_number(b)
                              : a_integer == b_integer && json_is_true(a) == json_is_true(b);
}

static bool is_choice(schema_pass *p, const schema_node *node, const json *value) {
  buffer *text = &p->scratch;
  buffer_truncate(text, 0);
  json_write(text, value, 0);
  bool found = schema_has_choice(node, buffer_text(text));
  /* The server converts the value to the choice's type first. */
  int64_t whole;
  if (!found && json_type_of(value) == JSON_FLOAT &&
      float_to_integer(trunc(json_number(value)), &whole)) {
    buffer_truncate(text, 0);
    buffer_format(text, "%lld", (long long)whole);
    found = schema_has_choice(node, buffer_text(text));
  }
  p->failed |= text->failed;
  return found;
}

static void check_enum(schema_pass *p, schema_node *node, const schema_path *at) {
  if ((node->builtin && text_is(json_text(at->value), "")) || is_choice(p, node, at->value))
    return;
  /* Each item of a long array must not repeat a long list. */
  bool is_repeat = node->listed_in_pass == p->schema->passes &&
                   strnlen(node->choices.shown, LONG_LIST) == LONG_LIST;
  if (!p->muted)
    node->listed_in_pass = p->schema->passes;
  schema_report(p, at, "FieldValueNotSupported", "Unsupported value: %j: supported values: %s",
                at->value, is_repeat ? "see the first such problem" : node->choices.shown);
}

/* Numbers. For an integer, the server cuts the fraction off a bound or a factor. */

static int compare(const json *value, const json *bound) {
  int64_t integer, limit;
  if (sent_type(value, &integer) == JSON_INTEGER &&
      float_to_integer(trunc(json_number(bound)), &limit))
    return (integer > limit) - (integer < limit);
  return (json_number(value) > json_number(bound)) - (json_number(value) < json_number(bound));
}

static bool is_multiple(const json *value, double factor) {
  int64_t integer, step;
  if (sent_type(value, &integer) == JSON_INTEGER && float_to_integer(trunc(factor), &step))
    return step > 0 && integer % step == 0;
  double times = factor < 1 ? 1 / factor * json_number(value) : json_number(value) / factor;
  double whole = trunc(times);
  return factor > 0 && fabs(times) < 0x1p53 &&
         (times == whole || (times > 1 && (times - whole) / (times + whole) < 1e-9));
}

static void check_number(schema_pass *p, const schema_node *node, const schema_path *at) {
  const json *value = at->value;
  int to_minimum = node->minimum ? compare(value, node->minimum) : 1;
  int to_maximum = node->maximum ? compare(value, node->maximum) : -1;
  if (to_minimum < 0 || (to_minimum == 0 && node->exclusive_minimum))
    schema_report(p, at, INVALID, IN_BODY "should be greater than %s%j", value,
                  node->exclusive_minimum ? "" : "or equal to ", node->minimum);
  if (to_maximum > 0 || (to_maximum == 0 && node->exclusive_maximum))
    schema_report(p, at, INVALID, IN_BODY "should be less than %s%j", value,
                  node->exclusive_maximum ? "" : "or equal to ", node->maximum);
  if (node->multiple_of && !is_multiple(value, json_number(node->multiple_of)))
    schema_report(p, at, INVALID, IN_BODY "should be a multiple of %j", value, node->multiple_of);
  if (node->is_int32 && (json_number(value) < INT32_MIN || json_number(value) > INT32_MAX))
    schema_report(p, at, INVALID, IN_BODY "must fit 32 bits", value);
}

/* Strings */

static bool is_over(size_t count, const json *limit) {
  return limit && (double)count > json_number(limit);
}

static bool is_under(size_t count, const json *limit) {
  return limit && (double)count < json_number(limit);
}

static void check_pattern(schema_pass *p, schema_node *node, const schema_path *at) {
  pattern_result result = schema_match(p, &node->pattern, json_text(at->value));
  if (result == PATTERN_INVALID)
    schema_report_unchecked(p, at, node->pattern.source, "klua cannot compile the pattern");
  else if (result == PATTERN_MISMATCH)
    schema_report(p, at, INVALID, IN_BODY "should match '%s'", at->value, node->pattern.source);
  else if (result == PATTERN_OVER_LIMIT)
    schema_report(p, at, INVALID, IN_BODY "reached the match limit of '%s'; a dry run can check it",
                  at->value, node->pattern.source);
}

static void check_format(schema_pass *p, schema_node *node, const schema_path *at) {
  const text_format *format = node->format;
  const char *text = json_text(at->value);
  if ((!format->pattern || schema_match(p, &node->format_pattern, text) == PATTERN_OK) &&
      (!format->test || format->test(text)))
    return;
  if (text_is(format->name, "byte")) /* often a secret */
    schema_report(p, at, WRONG_TYPE, "Invalid value: %p in body must be of type byte (base64)");
  else
    schema_report(p, at, WRONG_TYPE, IN_BODY "must be of type %s: %j", at->value, format->name,
                  at->value);
}

static void check_string(schema_pass *p, schema_node *node, const schema_path *at) {
  bool has_limit = node->min_length || node->max_length;
  size_t length = has_limit ? utf8_length(span_of(json_text(at->value))) : 0;
  if (is_over(length, node->max_length))
    schema_report(p, at, "FieldValueTooLong", "Too long: may not be more than %j characters",
                  node->max_length);
  else if (is_under(length, node->min_length))
    schema_report(p, at, INVALID, IN_BODY "should be at least %j chars long", at->value,
                  node->min_length);
  else if (node->pattern.source)
    check_pattern(p, node, at);
  if (node->format)
    check_format(p, node, at);
}

/* Arrays and objects */

static void check_size(schema_pass *p, const schema_path *at, const json *fewest, const json *most,
                       const char *what) {
  size_t count = fewest || most ? json_count(at->value) : 0;
  if (is_under(count, fewest))
    schema_report(p, at, INVALID, "Invalid value: %z: %p in body should have at least %j %s", count,
                  fewest, what);
  if (is_over(count, most))
    schema_report(p, at, "FieldValueTooMany", "Too many: %z: must have at most %j items", count,
                  most);
}

void schema_write_identity(buffer *out, const schema_node *node, const json *item) {
  buffer_truncate(out, 0);
  if (node->is_set) {
    json_write(out, item, 0);
    return;
  }
  buffer_add_char(out, '{');
  JSON_EACH (key, node->list_keys) {
    const json *value = json_get(item, json_text(key));
    if (!value)
      continue;
    buffer_add_text(out, out->size > 1 ? "," : "");
    json_write(out, key, 0);
    buffer_add_char(out, ':');
    json_write(out, value, 0);
  }
  buffer_add_char(out, '}');
}

/* Like the server, it reports the second of each run of equal items. */
static void check_unique(schema_pass *p, const schema_node *node, const schema_path *at) {
  json *positions = json_new_object();
  int64_t index = 0;
  JSON_EACH (item, at->value) {
    schema_write_identity(&p->scratch, node, item);
    json *position = json_add(positions, buffer_text(&p->scratch), json_new_integer(index++));
    p->failed |= !position;
    if (position)
      json_set_line(position, json_line(item));
  }
  size_t count = 0;
  json **sorted = json_sorted_members(positions, &count);
  p->failed |= !sorted;
  p->brackets_keys = true;
  for (size_t i = 1, run = 0; sorted && i < count; i++) {
    run = text_is(json_key(sorted[i]), json_key(sorted[i - 1])) ? run + 1 : 0;
    schema_path item = {.outer = at, .index = (size_t)json_integer(sorted[i]), .value = sorted[i]};
    p->duplicate_count += run == 1;
    if (run == 1 && !p->allows_duplicates)
      schema_report(p, &item, "FieldValueDuplicate", "Duplicate value: %s", json_key(sorted[i]));
  }
  p->brackets_keys = false;
  free(sorted);
  json_free(positions);
}

static void check_array(schema_pass *p, const schema_node *node, const schema_path *at) {
  check_size(p, at, node->min_items, node->max_items, "items");
  schema_path item = {.outer = at};
  for (item.value = json_first(at->value); item.value; item.value = item.value->next, item.index++)
    schema_check(p, node->items, &item);
  if ((node->is_set || node->list_keys) && item.index > 1)
    check_unique(p, node, at);
}

static void check_object(schema_pass *p, const schema_node *node, const schema_path *at) {
  bool is_whole = p->mode != SCHEMA_PATCH;
  check_size(p, at, is_whole ? node->min_properties : NULL, node->max_properties, "properties");
  JSON_EACH (name, is_whole ? node->required : NULL) {
    schema_path member = path_to(at, json_text(name));
    if (member.key && !member.value)
      schema_report(p, &member, "FieldValueRequired", "Required value");
  }
  bool is_resource = node->embedded || (!at->outer && p->schema->traits.kind);
  JSON_EACH (value, at->value) {
    schema_node *property = schema_property(node, json_key(value));
    schema_path member = {at, json_key(value), .value = value, .in_map = !property};
    if (!property && node->forbids_additional)
      schema_report(p, at, INVALID, "Invalid value: \"%s\": %p.%s in body is a forbidden property",
                    member.key, member.key);
    /* A resource's metadata gets its own check. */
    if (!(is_resource && property && property->is_metadata))
      schema_check(p, property ? property : node->additional, &member);
    if (!is_resource && property && property->is_metadata)
      schema_check_labels(p, &member);
  }
  if (node->embedded && (at->outer || !p->schema->traits.kind))
    schema_check_embedded(p, at);
}

/* allOf, anyOf, oneOf and not */

static size_t count_problems(schema_pass *p, schema_node *branch, const schema_path *at) {
  bool was_muted = p->muted;
  size_t before = p->problem_count;
  p->muted = true;
  schema_check(p, branch, at);
  size_t count = p->problem_count - before;
  p->problem_count = before;
  p->muted = was_muted;
  return count;
}

/* When no branch fits, the nearest one says why. */
static size_t count_fitting(schema_pass *p, const schema_members *branches, const schema_path *at) {
  size_t fitting = 0, fewest = SIZE_MAX;
  schema_node *nearest = NULL;
  for (size_t i = 0; i < branches->count; i++) {
    size_t problems = count_problems(p, branches->items[i].node, at);
    fitting += problems == 0;
    if (problems < fewest) {
      fewest = problems;
      nearest = branches->items[i].node;
    }
  }
  if (!fitting && !p->muted)
    schema_check(p, nearest, at);
  return fitting;
}

/* A patch shows too little to tell that a branch does not fit. */
static void check_branches(schema_pass *p, const schema_node *node, const schema_path *at) {
  bool is_whole = p->mode != SCHEMA_PATCH || json_type_of(at->value) < JSON_ARRAY;
  for (size_t i = 0; i < node->all_of.count; i++)
    schema_check(p, node->all_of.items[i].node, at);
  if (node->any_of.count && !count_fitting(p, &node->any_of, at))
    schema_report(p, at, INVALID, "\"%p\" must validate at least one schema (anyOf)");
  size_t fitting = node->one_of.count ? count_fitting(p, &node->one_of, at) : 1;
  if (fitting == 0)
    schema_report(p, at, INVALID,
                  "\"%p\" must validate one and only one schema (oneOf). Found none valid");
  else if (fitting > 1 && is_whole)
    schema_report(
        p, at, INVALID,
        "\"%p\" must validate one and only one schema (oneOf). Found %z valid alternatives",
        fitting);
  if (node->negated && is_whole && !count_problems(p, node->negated, at))
    schema_report(p, at, INVALID, "\"%p\" must not validate the schema (not)");
}

void schema_check(schema_pass *p, schema_node *node, const schema_path *at) {
  int64_t integer;
  json_type type = sent_type(at->value, &integer);
  p->failed = p->failed || budget_is_overdue(p->schema->budget);
  /* An update may keep a value that the schema no longer takes. */
  bool is_kept = json_has_mark(at->value, JSON_UNCHANGED) && !p->in_branch;
  if (!node || p->failed || is_kept || !check_type(p, node, at, type))
    return;
  if (node->choices.shown)
    check_enum(p, node, at);
  if (type == JSON_NULL)
    return;

  if (type == JSON_STRING)
    check_string(p, node, at);
  else if (type == JSON_OBJECT)
    check_object(p, node, at);
  else if (type == JSON_ARRAY)
    check_array(p, node, at);
  else if (type != JSON_BOOLEAN)
    check_number(p, node, at);
  bool was_in_branch = p->in_branch;
  p->in_branch = true;
  check_branches(p, node, at);
  p->in_branch = was_in_branch;
}
