/* The YAML reader. What it reads must come back the same from both writers. */
#include "fuzz.h"

#include "data/yaml/tree.h"

/* Aliases can make a tree far larger than its text. */
enum { MEMORY_LIMIT = 4 << 20 };

static void check_reads_back(const json *document, buffer *text) {
  fault f = {0};
  json *again = yaml_read(&(yaml_reader){.fault = &f}, text->data, text->size);
  if (!again)
    fprintf(stderr, "%s\n%s\n", text->data, f.message);
  REQUIRE(again);
  REQUIRE(json_type_of(document) == JSON_NULL ||
          (json_count(again) == 1 && same_tree(document, json_first(again))));
  json_free(again);
  buffer_free(text);
}

int LLVMFuzzerTestOneInput(const char *input, size_t size) {
  fault f = {0};
  budget memory = {.limit = MEMORY_LIMIT};
  yaml_reader reader = {.budget = &memory, .fault = &f};
  json *documents = yaml_read(&reader, input, size);
  if (!documents && !memory.exceeded)
    require_explained(&f);
  REQUIRE(memory.used == reader.charged);
  JSON_EACH (document, documents) {
    buffer text = {0};
    yaml_write(&text, document);
    check_reads_back(document, &text);
    json_write(&text, document, 0);
    check_reads_back(document, &text);
  }
  json_free(documents);
  return 0;
}
