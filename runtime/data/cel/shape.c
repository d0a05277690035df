/* The fields of objects, and how expressions spell their names. */
#include "data/cel/syntax.h"

#include <stdlib.h>

#define KEYWORDS "true false null in " CEL_RESERVED_WORDS

static const cel_shape text = {.kind = CEL_SHAPE_SCALAR};
static const cel_field metadata_fields[] = {{"generateName", &text}, {"name", &text}};
static const cel_shape metadata = {CEL_SHAPE_OBJECT, .fields = metadata_fields, .field_count = 2};

static int by_name(const void *name, const void *field) {
  return strcmp(name, ((const cel_field *)field)->name);
}

static const cel_shape *declared(const cel_shape *object, const char *name) {
  const cel_field *found =
      object && object->field_count
          ? bsearch(name, object->fields, object->field_count, sizeof *found, by_name)
          : NULL;
  return found ? found->shape : NULL;
}

/* Then the server leaves its metadata as declared. */
static bool declares_identity(const cel_shape *resource) {
  const cel_shape *own = declared(resource, "metadata");
  return declared(resource, "apiVersion") && declared(resource, "kind") && declared(own, "name") &&
         declared(own, "generateName");
}

const cel_shape *cel_field_shape(const cel_shape *object, const char *name) {
  if (object->is_resource && text_has_word("apiVersion kind", name))
    return &text;
  if (object->is_resource && text_is(name, "metadata") && !declares_identity(object))
    return &metadata;
  return declared(object, name);
}

span cel_unescape(span name, char *out) {
  static const struct {
    const char *escape, *meaning;
  } escapes[] = {
      {"__underscores__", "__"}, {"__dot__", "."}, {"__dash__", "-"}, {"__slash__", "/"}};
  enum { ESCAPE_COUNT = sizeof escapes / sizeof *escapes };
  char word[16] = {0};
  if (name.size > 4 && name.size < sizeof word && !memcmp(name.bytes, "__", 2) &&
      !memcmp(name.bytes + name.size - 2, "__", 2) &&
      text_has_word(KEYWORDS, memcpy(word, name.bytes + 2, name.size - 4)))
    return (span){memcpy(out, word, name.size - 4), name.size - 4};

  char *end = out;
  for (size_t at = 0; at < name.size;) {
    size_t i = 0;
    while (i < ESCAPE_COUNT && !span_starts_with(span_after(name, at), span_of(escapes[i].escape)))
      i++;
    span meaning = i < ESCAPE_COUNT ? span_of(escapes[i].meaning) : (span){name.bytes + at, 1};
    end = mempcpy(end, meaning.bytes, meaning.size);
    at += i < ESCAPE_COUNT ? strlen(escapes[i].escape) : 1;
  }
  return span_between(out, end);
}
