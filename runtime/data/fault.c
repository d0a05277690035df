#include "data/fault.h"

#include "data/text.h"

#include <stdio.h>
#include <string.h>

bool fault_set(fault *f, const char *reason, const char *format, ...) {
  PRINT_ARGUMENTS(f->message, format);
  f->code = 0;
  return fault_set_reason(f, reason);
}

bool fault_set_reason(fault *f, const char *reason) {
  snprintf(f->reason, sizeof f->reason, "%s", reason);
  return false;
}

bool fault_no_memory(fault *f) {
  return fault_set(f, "Failed", "not enough memory");
}

bool fault_prefix(fault *f, const char *format, ...) {
  char prefix[sizeof f->message / 2];
  PRINT_ARGUMENTS(prefix, format);

  fault old = *f;
  fault_set(f, old.reason, "%s: %s", prefix, old.message);
  f->code = old.code;
  return false;
}
