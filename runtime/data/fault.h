/* Why something failed. A plain value, so that reporting needs no allocation. */
#pragma once

#include <stdbool.h>

typedef struct fault {
  char reason[48]; /* empty while nothing has failed */
  int code;        /* HTTP status, or 0 */
  char message[1024];
} fault;

/* The setters return false, so that a caller can `return fault_set(...)`. */
bool fault_set(fault *f, const char *reason, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool fault_no_memory(fault *f);

bool fault_set_reason(fault *f, const char *reason);
/* Puts "text: " before the message. */
bool fault_prefix(fault *f, const char *format, ...) __attribute__((format(printf, 2, 3)));

static inline bool fault_is_set(const fault *f) {
  return f->reason[0] != '\0';
}
