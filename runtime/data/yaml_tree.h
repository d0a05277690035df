/* YAML to and from JSON trees, with scalars typed as kubectl types them. */
#pragma once

#include "data/json.h"

typedef struct yaml_reader {
  const char *name; /* of the source, for errors and warnings; optional */
  budget *budget;
  size_t charged;                                /* grows with the tree; the caller gives it back */
  void (*warn)(void *user, const char *message); /* optional */
  void *user;
  fault *fault;
} yaml_reader;

/* An array with one item for each document that is not empty, or NULL on failure. Text that starts
 * with "{" may also be a run of JSON objects. Nodes know their lines (json_line). */
json *yaml_read(yaml_reader *reader, const char *text, size_t size);

/* One document in block style with sorted keys, ending in a newline. */
void yaml_write(buffer *out, const json *node);
