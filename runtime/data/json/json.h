/* JSON trees that lose nothing. Nodes are cJSON's, but NUL, floats and long integers are held in a
 * private encoding: read and build nodes only through this header. Free them with json_free. */
#pragma once

#include "data/buffer.h"
#include "data/fault.h"

#include <cJSON.h>
#include <stdint.h>

enum {
  JSON_MAX_DEPTH = 512,
  JSON_MAX_NODES = 4000000, /* in one document, or one item of a list */
  JSON_NODE_COST = 128,     /* a node with the allocator's overhead for it, its key and its text */
};

typedef cJSON json;

typedef enum json_type {
  JSON_ABSENT, /* the type of NULL; every accessor accepts NULL */
  JSON_NULL,
  JSON_BOOLEAN,
  JSON_INTEGER,
  JSON_FLOAT,
  JSON_STRING,
  JSON_ARRAY,
  JSON_OBJECT,
} json_type;

/* What a node made from a Lua value leaves open, until a schema settles it (shape.c). */
typedef enum json_mark {
  JSON_UNSHAPED = 1 << 12,  /* an empty object that may be meant as an array */
  JSON_KEPT_NULL = 1 << 13, /* a null that was read, not one that the script wrote */
  JSON_MERGED = 1 << 15,    /* the YAML reader's: a member that came from "<<" */
  JSON_UNCHANGED = 1 << 16, /* the schema engine's: an update leaves it as it is stored */
} json_mark;

/* Reading nodes */

#define JSON_EACH(item, parent) for (json *item = json_first(parent); item; item = item->next)

static inline json *json_first(const json *parent) {
  return parent ? parent->child : NULL;
}

json_type json_type_of(const json *node);
/* As a schema names it: a float is a "number". */
const char *json_type_name(json_type type);
size_t json_count(const json *parent);
/* What a budget is charged for the tree. */
size_t json_cost(const json *node);
/* A member, by its exact key. */
json *json_get(const json *object, const char *key);
bool json_is_true(const json *node);
int64_t json_integer(const json *node);
/* The value of an integer or a float. */
double json_number(const json *node);

/* "Text" is a string or key as a C string, fit for comparing. A NUL inside it is escaped:
 * json_bytes gives the real bytes. These return NULL for a node that is not a string. */
const char *json_text(const json *node);
const char *json_get_text(const json *object, const char *key);
static inline const char *json_key(const json *member) {
  return member->string;
}
/* The bytes of a text: the text itself, or a copy in `scratch`. NULL when out of memory. */
const char *json_bytes(const char *text, size_t *size, buffer *scratch);

bool json_has_mark(const json *node, json_mark mark);
/* The line that a node was read from, or 0. */
int json_line(const json *node);

/* Building nodes. Each constructor returns NULL when out of memory. */

json *json_new_null(void);
json *json_new_boolean(bool value);
json *json_new_integer(int64_t value);
json *json_new_float(double finite_value);
json *json_new_string(const char *utf8, size_t size);
json *json_new_text(const char *text);
json *json_new_array(void);
json *json_new_object(void);
json *json_copy(const json *node);
void json_free(json *node);

/* These take ownership of `item` and return it, or free it and return NULL, so that a failed
 * constructor needs no check of its own. json_add does not look for an earlier member. */
json *json_append(json *array, json *item);
json *json_add(json *object, const char *key, json *item);
json *json_add_bytes(json *object, const char *utf8_key, size_t key_size, json *item);
/* Frees `old`, and gives `item` its place, key and line. */
json *json_replace(json *parent, json *old, json *item);
/* Unlinks a child and hands it to the caller. */
json *json_detach(json *parent, json *child);
/* Frees every member with this key. */
void json_remove(json *object, const char *key);

void json_set_mark(json *node, json_mark mark);
void json_set_line(json *node, int line);
/* Turns an empty object into an empty array. */
void json_make_array(json *node);

/* The members sorted by key, equal keys in their own order. The caller frees the array. */
json **json_sorted_members(const json *object, size_t *count);
/* Leaves only the last member of each key, in the whole tree. False when out of memory. */
bool json_drop_repeated_keys(json *node, void (*report)(void *user, const json *dropped),
                             void *user);

/* Parsing. What only reads the result needs no tree: see packed.h. */

typedef struct json_reader {
  const char *name; /* of the source, for errors; optional */
  budget *budget;   /* charged before cJSON runs */
  size_t charged;   /* grows by that charge; the caller gives it back with the tree */
  int line;         /* if set, that of the next document; nodes then keep their lines */
  fault *fault;
} json_reader;

/* One whole document. */
json *json_parse(json_reader *reader, const char *text, size_t size);
/* The document that starts at *offset. Moves *offset past it and the white space after it. */
json *json_parse_next(json_reader *reader, const char *text, size_t size, size_t *offset);

/* Writing */

/* Keys are sorted and whole floats become integers. Compact when `indent` is 0. The output also
 * reads as YAML, as server-side apply needs. */
void json_write(buffer *out, const json *node, int indent);
/* A quoted string that means the same in JSON and in YAML. */
void json_write_text(buffer *out, const char *text);
