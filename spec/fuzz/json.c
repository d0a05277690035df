/* The JSON scanner. Every way to read a text must agree with reading it whole. */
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

static void drop_managed_fields(json *object) {
  json *metadata = json_get(object, "metadata");
  if (json_type_of(metadata) == JSON_OBJECT)
    json_remove(metadata, "managedFields");
}

/* Dropping is a saving, which keys spelt with escapes go without: so it is finished here. */
static void check_dropping(const char *input, size_t size, const json *whole, bool is_event) {
  fault f = {0};
  json_reader reader = {.drop_managed_fields = true, .is_event = is_event, .fault = &f};
  json *trees[] = {json_parse(&reader, input, size), json_copy(whole)};
  REQUIRE(trees[0] || !whole);
  for (int i = 0; whole && i < 2; i++) {
    json_drop_repeated_keys(trees[i], NULL, NULL);
    drop_managed_fields(is_event ? json_get(trees[i], "object") : trees[i]);
  }
  REQUIRE(!whole || same_tree(trees[0], trees[1]));
  json_free(trees[0]);
  json_free(trees[1]);
}

static size_t count_key(const json *object, const char *key) {
  size_t count = 0;
  JSON_EACH (member, object)
    count += text_is(json_key(member), key);
  return count;
}

static void check_list(const char *input, size_t size, const json *whole, bool drop) {
  fault f = {0};
  budget memory = {.limit = SIZE_MAX};
  json_reader reader = {.budget = &memory, .drop_managed_fields = drop, .fault = &f};
  json_list list = {0};
  bool split = json_list_split(&reader, input, size, &list);
  REQUIRE(drop ? split || !whole : split == (whole != NULL));
  bool comparable = split && !drop && list.count && count_key(whole, "items") == 1;
  while (split && list.taken < list.count) {
    json *item = json_list_take(&reader, &list);
    REQUIRE(item);
    if (comparable)
      json_append(json_get(list.envelope, "items"), item);
    else
      json_free(item);
  }
  REQUIRE(!comparable || same_tree(list.envelope, whole));
  json_list_free(&list);
  REQUIRE(memory.used == reader.charged);
}

static void read_run_of_documents(const char *input, size_t size) {
  fault f = {0};
  json_reader reader = {.line = 1, .fault = &f};
  for (size_t offset = 0; offset < size && !fault_is_set(&f);)
    json_free(json_parse_next(&reader, input, size, &offset));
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
  check_dropping(input, size, whole, false);
  check_dropping(input, size, whole, true);
  check_list(input, size, whole, false);
  check_list(input, size, whole, true);
  read_run_of_documents(input, size);
  json_free(whole);
  return 0;
}
