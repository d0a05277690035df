/* Lua values to and from JSON.
 *
 * A table's shape is the `__jsontype` of its metatable, "array" or "object". The members that were
 * null when it was read are the keys of the metatable's `__nulls`. */
#pragma once

#include "binding.h"
#include "data/decimal.h"
#include "data/json/packed.h"

/* Owns a tree and some bytes, whatever raises. */
typedef struct value_box {
  json *tree;
  buffer bytes;       /* free for the caller's use, such as output */
  buffer scratch;     /* value_push's */
  json_reader reader; /* its `charged` is given back with the tree */
  fault fault;
  bool is_for_write; /* value_to_tree then refuses a table that `only` has reduced */
} value_box;

/* Pushes an empty box that the collector frees. */
value_box *value_box_new(lua_State *L);
/* Pushes an empty box, marked to be closed: leave it on the stack until the function returns. */
value_box *value_box_push(lua_State *L);
/* Frees the tree, so that the box can take another. */
void value_box_clear(value_box *box);
/* Pushes box->bytes as a string, and returns 1. */
int value_box_push_bytes(lua_State *L, const value_box *box);

/* Sets box->tree from the value at `index`. Raises Invalid, with the path, for what JSON cannot
 * hold. Returns whether any node has a json_mark. */
bool value_to_tree(lua_State *L, int index, value_box *box);
/* Pushes `node`, which may belong to any tree. */
void value_push(lua_State *L, value_box *box, const json *node);
/* Pushes what value_push would for the same JSON. Of a repeated key, the last value wins. */
void value_unpack(lua_State *L, const packed *value, bool warns_of_repeats);

/* Each pushes an integer if the number is whole and fits, and else the nearest float. */
void value_push_decimal(lua_State *L, const decimal *d);
void value_push_seconds(lua_State *L, int64_t seconds, int64_t nanoseconds);

void value_push_null(lua_State *L);
/* Pushes the shared metatable of JSON_ARRAY or JSON_OBJECT. */
void value_push_shape(lua_State *L, json_type shape);
/* Likewise a new one, to add to. */
void value_push_own_shape(lua_State *L, json_type shape);
/* JSON_ARRAY or JSON_OBJECT for a table that says so, else JSON_ABSENT. */
json_type value_shape_of(lua_State *L, int index);

extern const binding_type null_type;

/* A parsed document, or a part of one, that is still a tree and so knows its lines. */
typedef struct document {
  value_box box;          /* holds the tree, unless this is a part */
  json *node;             /* NULL once closed */
  struct document *whole; /* of a part; kept alive as the user value */
} document;

/* Pushes an empty document. */
document *document_new(lua_State *L);
/* The node of the document at `index`, or NULL for any other value. Raises if it is closed. */
json *document_test(lua_State *L, int index);
