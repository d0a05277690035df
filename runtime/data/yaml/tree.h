/* YAML to and from JSON trees, with scalars typed as kubectl types them. */
#pragma once

#include "data/json/json.h"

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

/* The same documents, one at a time. The reader and the text must outlive the stream. */
typedef struct yaml_stream yaml_stream;

/* NULL when out of memory. */
yaml_stream *yaml_stream_new(yaml_reader *reader, const char *text, size_t size);
/* Sets *document, to NULL after the last. After a failure the stream can only be freed. */
bool yaml_stream_next(yaml_stream *stream, json **document);
void yaml_stream_free(yaml_stream *stream);

/* One document in block style with sorted keys, ending in a newline. */
void yaml_write(buffer *out, const json *node);
