#include "data/schema/node.h"

#include <stdarg.h>

#define REASONS_THAT_SKIP_RULES                                                                    \
  "FieldValueTypeInvalid FieldValueRequired FieldValueNotSupported FieldValueTooLong "             \
  "FieldValueTooMany"

enum { LONGEST_SHOWN = 256, MOST_BYTES_IN_A_PASS = 512 << 20 };

bool schema_charge(schema_pass *p, size_t bytes) {
  p->failed = p->failed || p->result->charged + bytes > MOST_BYTES_IN_A_PASS ||
              !budget_take(p->schema->budget, bytes);
  p->result->charged += p->failed ? 0 : bytes;
  return !p->failed;
}

static void add_path(buffer *out, const schema_path *at, bool brackets_keys) {
  if (!at->outer)
    return;
  add_path(out, at->outer, brackets_keys);
  if (!at->key)
    buffer_format(out, "[%zu]", at->index);
  else if (at->in_map && brackets_keys)
    buffer_format(out, "[%s]", at->key);
  else
    buffer_format(out, "%s%s", at->outer->outer ? "." : "", at->key);
}

static void add_value(buffer *out, const json *value) {
  size_t limit = out->size + LONGEST_SHOWN;
  json_write(out, value, 0);
  if (out->size <= limit)
    return;
  while ((out->data[limit] & 0xC0) == 0x80)
    limit--;
  buffer_truncate(out, limit);
  buffer_add_text(out, "...");
}

static int nearest_line(const schema_path *at) {
  while (at->outer && !json_line(at->value))
    at = at->outer;
  return json_line(at->value);
}

static void add_problem(schema_pass *p, const schema_path *at, const char *reason,
                        const buffer *field, const buffer *message) {
  if (!schema_charge(p, (size_t)5 * JSON_NODE_COST + field->size + message->size))
    return;
  json *problem = json_append(p->result->problems, json_new_object());
  p->failed = field->failed || message->failed ||
              !json_add(problem, "field", json_new_text(buffer_text(field))) ||
              !json_add(problem, "reason", json_new_text(reason)) ||
              !json_add(problem, "message", json_new_text(buffer_text(message))) ||
              (nearest_line(at) && !json_add(problem, "line", json_new_integer(nearest_line(at))));
}

void schema_report(schema_pass *p, const schema_path *at, const char *reason, const char *format,
                   ...) {
  p->problem_count += !text_is(reason, SCHEMA_UNCHECKED);
  if (p->muted || p->failed)
    return;
  p->skips_rules |= text_has_word(REASONS_THAT_SKIP_RULES, reason);
  buffer field = {.budget = p->schema->budget}, message = field;
  add_path(&field, at, p->brackets_keys);
  va_list args;
  va_start(args, format);
  for (const char *c = format; *c; c++) {
    if (*c != '%')
      buffer_add_char(&message, *c);
    else if (*++c == 's')
      buffer_add_text(&message, va_arg(args, const char *));
    else if (*c == 'z')
      buffer_format(&message, "%zu", va_arg(args, size_t));
    else if (*c == 'j')
      add_value(&message, va_arg(args, const json *));
    else
      buffer_add_text(&message, at->outer ? buffer_text(&field) : "the value");
  }
  va_end(args);
  add_problem(p, at, reason, &field, &message);
  buffer_free(&field);
  buffer_free(&message);
}
