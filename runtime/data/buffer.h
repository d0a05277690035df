/* Growable bytes, always NUL-terminated. A failed allocation sticks: append freely, then check
 * `failed` once. A zeroed buffer is empty and valid. */
#pragma once

#include "data/budget.h"

#include <string.h>

typedef struct buffer {
  char *data;
  size_t size, capacity;
  budget *budget; /* charged for the capacity */
  bool failed;
} buffer;

/* Makes room for `more` bytes after the present ones. */
bool buffer_reserve(buffer *b, size_t more);
void buffer_add(buffer *b, const void *bytes, size_t size);
void buffer_format(buffer *b, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Appends a whole file. Returns 0 or an errno value: EFBIG past `max_size` bytes. */
int buffer_add_file(buffer *b, const char *path, size_t max_size);
void buffer_truncate(buffer *b, size_t size);
/* Leaves the buffer empty and usable, with its budget. */
void buffer_free(buffer *b);

static inline void buffer_add_text(buffer *b, const char *text) {
  buffer_add(b, text, strlen(text));
}

static inline void buffer_add_char(buffer *b, char c) {
  buffer_add(b, &c, 1);
}

static inline const char *buffer_text(const buffer *b) {
  return b->data ? b->data : "";
}
