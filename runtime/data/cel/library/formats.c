/* Named formats, as in format.dns1123Label().validate(text). A value is its name. */
#include "data/cel/library/library.h"

#include "data/format.h"
#include "data/names.h"

#define NAMESPACE "format."

static cel_value format_of(const char *function) {
  return (cel_value){CEL_FORMAT, .text = span_of(function + strlen(NAMESPACE))};
}

static cel_value format_itself(const cel_call *call) {
  return format_of(call->name);
}

static cel_value named(const cel_call *call) {
  for (const cel_function *f = cel_format_functions; f->name; f++)
    if (f->run == format_itself && span_is(call->args[0].text, f->name + strlen(NAMESPACE)))
      return cel_some(call->m, format_of(f->name));
  return cel_none();
}

static bool has_schema_format(cel_machine *m, const text_format *format, const char *text) {
  pattern *p = format->pattern ? cel_pattern(m, span_of(format->pattern)) : NULL;
  return (!p || cel_matches(m, p, span_of(text))) && (!format->test || format->test(text));
}

/* NULL for text that has the format. */
static const char *objection(cel_machine *m, const char *name, const char *text) {
  const text_format *of_schemas = text_format_named(name, false);
  if (of_schemas && !has_schema_format(m, of_schemas, text))
    return cel_fail(m, "must be of type %s", name).text.bytes;
  if (of_schemas)
    return NULL;
  if (text_is(name, "qualifiedName"))
    return name_is_qualified(text) ? NULL : QUALIFIED_NAME_RULE;
  if (text_is(name, "labelValue"))
    return !*text || name_is_label_word(text) ? NULL : "must be " LABEL_WORD_RULE;
  name_rule rule = strstr(name, "Subdomain") ? NAME_SUBDOMAIN : NAME_LABEL;
  bool is_prefix = strstr(name, "Prefix") != NULL;
  if (!name_follows_rule(text, rule, is_prefix))
    return name_rule_text(rule);
  /* Of a prefix such as "1-", the server sees only a letter in place of both. */
  bool starts_with_letter = *text >= 'a' || (is_prefix && text_is(text + 1, "-"));
  return strstr(name, "1035") && !starts_with_letter ? "must start with a letter" : NULL;
}

static cel_value validate(const cel_call *call) {
  const char *text = cel_c_string(call->m, call->args[1].text);
  const char *message = objection(call->m, call->args[0].text.bytes, text);
  if (!message)
    return cel_none();
  cel_list *messages = cel_new_list(call->m, 1);
  messages->items[messages->count++] = cel_string(span_of(message));
  return cel_some(call->m, cel_list_value(messages));
}

const cel_function cel_format_functions[] = {
    {"format.dns1123Label", GLOBAL, {CEL_NOTHING}, format_itself, 0},
    {"format.dns1123Subdomain", GLOBAL, {CEL_NOTHING}, format_itself, 0},
    {"format.dns1035Label", GLOBAL, {CEL_NOTHING}, format_itself, 0},
    {"format.dns1123LabelPrefix", GLOBAL, {CEL_NOTHING}, format_itself, 0},
    {"format.dns1123SubdomainPrefix", GLOBAL, {CEL_NOTHING}, format_itself, 0},
    {"format.dns1035LabelPrefix", GLOBAL, {CEL_NOTHING}, format_itself, 0},
    {"format.qualifiedName", GLOBAL, {CEL_NOTHING}, format_itself, 0},
    {"format.labelValue", GLOBAL, {CEL_NOTHING}, format_itself, 0},
    {"format.uri", GLOBAL, {CEL_NOTHING}, format_itself, 0},
    {"format.uuid", GLOBAL, {CEL_NOTHING}, format_itself, 0},
    {"format.byte", GLOBAL, {CEL_NOTHING}, format_itself, 0},
    {"format.date", GLOBAL, {CEL_NOTHING}, format_itself, 0},
    {"format.datetime", GLOBAL, {CEL_NOTHING}, format_itself, 0},
    {"format.named", GLOBAL, {CEL_STRING}, named, 0},
    {"validate", METHOD, {CEL_FORMAT, CEL_STRING}, validate, 0},
    {0},
};
