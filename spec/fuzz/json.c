/* The JSON scanner. Every way to read a text must agree with parsing it into a tree. */
#include "fuzz.h"

static void check_written(const json *tree, int indent) {
  fault f = {0};
  buffer text = {0};
  json_write(&text, tree, indent);
  json *again = json_parse(&(json_reader){.fault = &f}, text.data, text.size);
  REQUIRE(again && same_tree(tree, again));
  json_free(again);
  buffer_free(&text);
}

static json *tree_of(const packed *value) {
  json_type type = packed_type(value);
  if (type == JSON_NULL)
    return json_new_null();
  if (type == JSON_BOOLEAN)
    return json_new_boolean(packed_boolean(value));
  if (type == JSON_INTEGER)
    return json_new_integer(packed_integer(value));
  if (type == JSON_FLOAT)
    return json_new_float(packed_float(value));
  if (type == JSON_STRING)
    return json_new_string(packed_string(value).bytes, packed_string(value).size);
  json *tree = type == JSON_ARRAY ? json_new_array() : json_new_object();
  for (const packed *at = packed_first(value); at != packed_next(value); at = packed_next(at)) {
    if (type == JSON_ARRAY) {
      json_append(tree, tree_of(at));
    } else {
      span key = packed_string(at);
      at = packed_next(at);
      json_add_bytes(tree, key.bytes, key.size, tree_of(at));
    }
  }
  REQUIRE(json_count(tree) == packed_count(value));
  return tree;
}

static void keep_only(json *node, const json *only) {
  for (json *child = json_first(node), *next; child; child = next) {
    next = child->next;
    const json *inner = json_type_of(node) == JSON_ARRAY ? only : json_get(only, json_key(child));
    if (!inner)
      json_free(json_detach(node, child));
    else if (json_type_of(inner) == JSON_OBJECT)
      keep_only(child, inner);
  }
}

static void choose_in_object(json *object, bool drop_managed_fields, const json *only) {
  JSON_EACH (member, object)
    if (drop_managed_fields && text_is(json_key(member), "metadata"))
      json_remove(member, "managedFields");
  if (only)
    keep_only(object, only);
}

/* Does to a tree what the scanner does as it packs. */
static void choose(json *root, packed_choice choice) {
  json *only = choice.only ? tree_of(choice.only) : NULL;
  if (choice.document == PACKED_OBJECT)
    choose_in_object(root, choice.drop_managed_fields, only);
  JSON_EACH (member, root) {
    if (choice.document == PACKED_EVENT && text_is(json_key(member), "object"))
      choose_in_object(member, choice.drop_managed_fields, only);
    if (choice.document == PACKED_LIST && text_is(json_key(member), "items") &&
        json_type_of(member) == JSON_ARRAY)
      JSON_EACH (item, member)
        choose_in_object(item, choice.drop_managed_fields, only);
  }
  json_free(only);
}

static void check_packed(span input, const json *whole, const fault *refusal,
                         packed_choice choice) {
  fault f = {0};
  budget memory = {.limit = SIZE_MAX};
  buffer out = {.budget = &memory};
  const packed *value = packed_parse(&(json_reader){.fault = &f}, input, choice, &out);
  /* A number that is left out is not converted, so it cannot be too large. */
  bool may_pass =
      (choice.drop_managed_fields || choice.only) && strstr(refusal->message, "too large");
  REQUIRE(may_pass || (text_is(f.reason, refusal->reason) && text_is(f.message, refusal->message)));
  if (whole) {
    REQUIRE(value && packed_bytes(value).size == out.size);
    json *got = tree_of(value), *wanted = json_copy(whole);
    choose(wanted, choice);
    REQUIRE(same_tree(got, wanted));
    json_free(got);
    json_free(wanted);
  }
  buffer_free(&out);
  REQUIRE(memory.used == 0);
}

static void check_choices(span input, const json *whole, const fault *refusal) {
  static const char fields[] = "{\"a\":{\"a\":{\"b\":true},\"b\":true},\"kind\":true,"
                               "\"metadata\":{\"name\":true,\"managedFields\":true}}";
  buffer bytes = {0};
  const packed *only = packed_parse(&(json_reader){0}, span_of(fields), (packed_choice){0}, &bytes);
  for (packed_document document = PACKED_OBJECT; document <= PACKED_LIST; document++) {
    check_packed(input, whole, refusal, (packed_choice){document, false, NULL});
    check_packed(input, whole, refusal, (packed_choice){document, true, NULL});
    check_packed(input, whole, refusal, (packed_choice){document, true, only});
  }
  buffer_free(&bytes);
}

static void check_run_of_documents(span input) {
  fault f = {0};
  json_reader reader = {.line = 1, .fault = &f};
  buffer out = {0};
  for (size_t offset = 0, packed_offset = 0; offset < input.size && !fault_is_set(&f);) {
    json *tree = json_parse_next(&reader, input.bytes, input.size, &offset);
    const packed *value = packed_parse_next(&reader, input, &packed_offset, &out);
    REQUIRE(offset == packed_offset && !tree == !value);
    json_free(tree);
  }
  buffer_free(&out);
}

int LLVMFuzzerTestOneInput(const char *input, size_t size) {
  fault f = {0};
  json *whole = json_parse(&(json_reader){.fault = &f}, input, size);
  if (whole) {
    check_written(whole, 0);
    check_written(whole, 2);
  } else {
    require_explained(&f);
  }
  check_choices((span){input, size}, whole, &f);
  check_run_of_documents((span){input, size});
  json_free(whole);
  return 0;
}
