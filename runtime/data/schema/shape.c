
#include "data/schema/schema.h"
#include "data/text.h"

#define METADATA_ARRAYS "finalizers ownerReferences managedFields"
#define METADATA_MAPS "labels annotations"

enum { MOST_REFERENCE_HOPS = 8 };

/* What is known of one place in an object. */
typedef struct position {
  const json *schema;
  bool free_form;   /* the server keeps whatever is here */
  bool is_metadata; /* of the object, or of one embedded in it */
  bool is_array;
  bool holds_strings; /* under any key that it does not declare */
} position;

static const json *follow(const json *source, const json *components) {
  for (int hops = 0; hops < MOST_REFERENCE_HOPS && schema_reference(source); hops++)
    source = json_get(components, schema_reference(source));
  return source;
}

static position enter(const json *source, bool inside_free_form, const shape_rules *rules) {
  source = follow(source, rules->components);
  if (json_type_of(source) != JSON_OBJECT)
    return (position){.free_form = inside_free_form};
  const json *entries = json_get(source, "additionalProperties");
  bool declares_content = json_get(source, "properties") || json_get(source, "items") ||
                          json_type_of(entries) == JSON_OBJECT;
  return (position){
      .schema = source,
      .free_form = !declares_content ||
                   json_is_true(json_get(source, "x-kubernetes-preserve-unknown-fields")),
      .is_array = text_is(json_get_text(source, "type"), "array"),
      .holds_strings = text_is(json_get_text(entries, "type"), "string"),
  };
}

static const json *member_schema(const position *object, const char *key) {
  const json *declared = json_get(json_get(object->schema, "properties"), key);
  return declared ? declared : json_get(object->schema, "additionalProperties");
}

static position enter_member(const position *object, const char *key, const shape_rules *rules) {
  position member = enter(member_schema(object, key), object->free_form, rules);
  member.is_array |= object->is_metadata && !member.schema && text_has_word(METADATA_ARRAYS, key);
  member.holds_strings |=
      object->is_metadata && !member.schema && text_has_word(METADATA_MAPS, key);
  member.is_metadata = text_is(key, "metadata");
  return member;
}

static position enter_item(const position *array, const shape_rules *rules) {
  return enter(json_get(array->schema, "items"), array->free_form, rules);
}

static bool allows_null(const position *object, const char *key, const shape_rules *rules) {
  const json *declared = member_schema(object, key);
  if (json_type_of(declared) != JSON_OBJECT)
    return object->free_form && !object->is_metadata;
  return json_is_true(json_get(declared, "nullable")) ||
         json_is_true(json_get(follow(declared, rules->components), "nullable"));
}

/* In a map of strings, a key with no value is "", as the server reads it. */
static bool settle_null(json *object, json *member, const position *at) {
  if (at->holds_strings && !json_get(json_get(at->schema, "properties"), json_key(member)))
    return json_replace(object, member, json_new_text(""));
  json_free(json_detach(object, member));
  return true;
}

static bool settle(json *node, position at, const shape_rules *rules) {
  if (json_has_mark(node, JSON_UNSHAPED) && at.is_array)
    json_make_array(node);
  bool ok = true;
  for (json *child = json_first(node), *next; ok && child; child = next) {
    next = child->next;
    const char *key = json_type_of(node) == JSON_OBJECT ? json_key(child) : NULL;
    if (rules->apply && json_has_mark(child, JSON_KEPT_NULL) && !allows_null(&at, key, rules))
      ok = settle_null(node, child, &at);
    else if (json_first(child) || json_has_mark(child, JSON_UNSHAPED))
      ok = settle(child, key ? enter_member(&at, key, rules) : enter_item(&at, rules), rules);
  }
  return ok;
}

static position follow_pointer(position at, const char *pointer, const shape_rules *rules) {
  while (pointer && *pointer == '/') {
    char key[512];
    size_t size = 0;
    for (pointer++; *pointer && *pointer != '/'; pointer++) {
      char c = *pointer;
      if (c == '~' && (pointer[1] == '0' || pointer[1] == '1'))
        c = *++pointer == '0' ? '~' : '/';
      if (size < sizeof key - 1)
        key[size++] = c;
    }
    key[size] = '\0';
    at = at.is_array ? enter_item(&at, rules) : enter_member(&at, key, rules);
  }
  return at;
}

bool shape_settle(json *body, const shape_rules *rules) {
  position root = enter(rules->schema, false, rules);
  if (!rules->json_patch)
    return settle(body, root, rules);
  if (json_has_mark(body, JSON_UNSHAPED))
    json_make_array(body);
  JSON_EACH (operation, body)
    if (json_get(operation, "value") &&
        !settle(json_get(operation, "value"),
                follow_pointer(root, json_get_text(operation, "path"), rules), rules))
      return false;
  return true;
}

static bool is_open(const json *node, const shape_rules *rules) {
  if (json_has_mark(node, JSON_UNSHAPED) || (rules->apply && json_has_mark(node, JSON_KEPT_NULL)))
    return true;
  JSON_EACH (child, node)
    if (is_open(child, rules))
      return true;
  return false;
}

bool shape_needs_schema(const json *body, const shape_rules *rules) {
  JSON_EACH (part, body) {
    const char *path = rules->json_patch ? json_get_text(part, "path") : NULL;
    bool in_metadata =
        path ? text_starts_with(path, "/metadata/") : text_is(json_key(part), "metadata");
    if (!in_metadata && is_open(part, rules))
      return true;
  }
  return false;
}
