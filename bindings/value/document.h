/* A parsed document, or a part of one, that is still a tree and so knows its lines. Private to the
 * library's Lua files. */
#pragma once

#include "value/value.h"

typedef struct document {
  value_box box;          /* holds the tree, unless this is a part */
  json *node;             /* NULL once closed */
  struct document *whole; /* of a part; kept alive as the user value */
} document;

/* Pushes an empty document. */
document *document_new(lua_State *L);
/* The node of the document at `index`, or NULL for any other value. Raises if it is closed. */
json *document_test(lua_State *L, int index);
