/* JSON that has been checked and laid out in one run of bytes, for reading without a tree: strings
 * are unescaped, numbers are converted, and every value knows its size. It never leaves the
 * process.
 *
 * A value is its json_type in one byte, the size of its body in four, and the body. That of a
 * string is its bytes and a NUL. That of an array or an object is its count in four bytes, and then
 * its items, or its keys and values in turn. */
#pragma once

#include "data/json/json.h"
#include "data/text.h"

typedef struct packed packed;

enum { PACKED_HEAD = 1 + sizeof(uint32_t) };

/* Parsing (scan.c) */

typedef enum packed_document {
  PACKED_OBJECT, /* or any other value */
  PACKED_EVENT,  /* the object is its member "object" */
  PACKED_LIST,   /* the objects are its `items`; each may have JSON_MAX_NODES values */
  PACKED_TABLE,  /* likewise, its `rows` */
  PACKED_TEXTS,  /* a list whose `items` each become a string: all their JSON, as it came */
} packed_document;

/* What to keep of the objects in a Kubernetes reply. The rest is checked and stepped over. */
typedef struct packed_choice {
  packed_document document;
  bool drop_managed_fields;
  /* Optional: an object whose members name those to keep. One that is an object itself chooses
   * among the members of that value, or of each of its items. */
  const packed *only;
} packed_choice;

/* Replaces the content of `out`, and returns it. NULL with the fault that json_parse would give. */
const packed *packed_parse(json_reader *reader, span text, packed_choice choice, buffer *out);
/* As json_parse_next. */
const packed *packed_parse_next(json_reader *reader, span text, size_t *offset, buffer *out);

/* Reading. packed_type, packed_count, packed_text and the look-ups accept NULL. */

static inline json_type packed_type(const packed *value) {
  return value ? (json_type) * (const char *)value : JSON_ABSENT;
}

static inline span packed_body(const packed *value) {
  uint32_t size;
  memcpy(&size, (const char *)value + 1, sizeof size);
  return (span){(const char *)value + PACKED_HEAD, size};
}

/* The whole value, which may be copied anywhere. */
static inline span packed_bytes(const packed *value) {
  return (span){(const char *)value, PACKED_HEAD + packed_body(value).size};
}

/* The next item; after a key its value, and after that the next key. */
static inline const packed *packed_next(const packed *value) {
  return (const packed *)((const char *)value + packed_bytes(value).size);
}

/* The first item or key. */
static inline const packed *packed_first(const packed *parent) {
  return (const packed *)(packed_body(parent).bytes + sizeof(uint32_t));
}

static inline uint32_t packed_count(const packed *parent) {
  uint32_t count = 0;
  if (packed_type(parent) >= JSON_ARRAY)
    memcpy(&count, packed_body(parent).bytes, sizeof count);
  return count;
}

static inline bool packed_boolean(const packed *value) {
  return *packed_body(value).bytes;
}

static inline int64_t packed_integer(const packed *value) {
  int64_t integer;
  memcpy(&integer, packed_body(value).bytes, sizeof integer);
  return integer;
}

static inline double packed_float(const packed *value) {
  double number;
  memcpy(&number, packed_body(value).bytes, sizeof number);
  return number;
}

static inline span packed_string(const packed *value) {
  return (span){packed_body(value).bytes, packed_body(value).size - 1};
}

/* A string up to its first NUL; NULL for any other value. */
static inline const char *packed_text(const packed *value) {
  return packed_type(value) == JSON_STRING ? packed_body(value).bytes : NULL;
}

/* The first member with this key, or NULL. */
static inline const packed *packed_find(const packed *object, span key) {
  if (packed_type(object) != JSON_OBJECT)
    return NULL;
  const packed *end = packed_next(object);
  for (const packed *at = packed_first(object); at != end; at = packed_next(packed_next(at))) {
    span name = packed_string(at);
    if (name.size == key.size && memcmp(name.bytes, key.bytes, key.size) == 0)
      return packed_next(at);
  }
  return NULL;
}

static inline const packed *packed_get(const packed *object, const char *key) {
  return packed_find(object, span_of(key));
}

static inline const char *packed_get_text(const packed *object, const char *key) {
  return packed_text(packed_get(object, key));
}

/* Writing. A value that is too large for its head fails the buffer. */

/* Adds a value whose body is left to fill, and returns that body. NULL when out of memory. */
static inline char *packed_add_blank(buffer *out, json_type type, size_t size) {
  size_t whole = PACKED_HEAD + size;
  out->failed |= size > UINT32_MAX;
  if (whole >= out->capacity - out->size && !buffer_reserve(out, whole))
    return NULL;
  char *head = out->data + out->size;
  out->size += whole;
  head[0] = (char)type;
  memcpy(head + 1, &(uint32_t){(uint32_t)size}, sizeof(uint32_t));
  head[whole] = '\0';
  return head + PACKED_HEAD;
}

static inline void packed_add(buffer *out, json_type type, const void *body, size_t size) {
  char *blank = packed_add_blank(out, type, size);
  if (blank)
    memcpy(blank, body, size);
}

static inline void packed_add_string(buffer *out, span string) {
  char *blank = packed_add_blank(out, JSON_STRING, string.size + 1);
  if (blank)
    *(char *)mempcpy(blank, string.bytes, string.size) = '\0';
}

/* Starts a value whose body is what is added until packed_close. Returns where it starts. */
static inline size_t packed_open(buffer *out, json_type type) {
  size_t start = out->size;
  packed_add_blank(out, type, type >= JSON_ARRAY ? sizeof(uint32_t) : 0);
  return start;
}

/* `count` is for an array or an object. */
static inline void packed_close(buffer *out, size_t start, uint32_t count) {
  out->failed |= out->size - start > UINT32_MAX;
  if (out->failed)
    return;
  char *head = out->data + start;
  memcpy(head + 1, &(uint32_t){(uint32_t)(out->size - start - PACKED_HEAD)}, sizeof(uint32_t));
  if (*head >= JSON_ARRAY)
    memcpy(head + PACKED_HEAD, &count, sizeof count);
}
