#include "data/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool grow(buffer *b, size_t more) {
  if (more > SIZE_MAX / 4 - b->size)
    return false;
  size_t capacity = b->capacity + b->capacity / 2 + 64;
  if (capacity <= b->size + more)
    capacity = b->size + more + 1;
  if (!budget_take(b->budget, capacity - b->capacity))
    return false;
  char *data = realloc(b->data, capacity);
  if (!data) {
    budget_give(b->budget, capacity - b->capacity);
    return false;
  }
  data[b->size] = '\0';
  b->data = data;
  b->capacity = capacity;
  return true;
}

bool buffer_reserve(buffer *b, size_t more) {
  if (!b->failed && more >= b->capacity - b->size)
    b->failed = !grow(b, more);
  return !b->failed;
}

void buffer_add(buffer *b, const void *bytes, size_t size) {
  if (size == 0 || !buffer_reserve(b, size))
    return;
  memcpy(b->data + b->size, bytes, size);
  b->size += size;
  b->data[b->size] = '\0';
}

void buffer_format(buffer *b, const char *format, ...) {
  va_list args;
  va_start(args, format);
  int size = vsnprintf(NULL, 0, format, args);
  va_end(args);
  if (size <= 0 || !buffer_reserve(b, (size_t)size))
    return;
  va_start(args, format);
  b->size += (size_t)vsnprintf(b->data + b->size, (size_t)size + 1, format, args);
  va_end(args);
}

int buffer_add_file(buffer *b, const char *path, size_t max_size) {
  int fd = open(path, O_RDONLY | O_CLOEXEC);
  if (fd < 0)
    return errno;
  struct stat file;
  bool has_size = fstat(fd, &file) == 0 && S_ISREG(file.st_mode);
  int error = has_size && (uintmax_t)file.st_size > max_size ? EFBIG : 0;
  size_t total = 0;
  char chunk[16384];
  for (ssize_t size; !error && (size = read(fd, chunk, sizeof chunk)) != 0;) {
    if (size < 0) {
      error = errno == EINTR ? 0 : errno;
      continue;
    }
    buffer_add(b, chunk, (size_t)size);
    total += (size_t)size;
    error = b->failed ? ENOMEM : total > max_size ? EFBIG : 0;
  }
  close(fd);
  return error;
}

void buffer_truncate(buffer *b, size_t size) {
  if (size < b->size) {
    b->size = size;
    b->data[size] = '\0';
  }
}

void buffer_free(buffer *b) {
  free(b->data);
  budget_give(b->budget, b->capacity);
  *b = (buffer){.budget = b->budget};
}
