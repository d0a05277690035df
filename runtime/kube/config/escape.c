#include "kube/config/escape.h"

#include <string.h>

#define UNRESERVED "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~"

void percent_encode(buffer *out, const char *bytes, size_t size) {
  for (size_t i = 0; i < size; i++) {
    if (bytes[i] && strchr(UNRESERVED, bytes[i]))
      buffer_add_char(out, bytes[i]);
    else
      buffer_format(out, "%%%02X", (unsigned char)bytes[i]);
  }
}

bool header_is_valid(const char *value, size_t size) {
  for (size_t i = 0; i < size; i++)
    if (((unsigned char)value[i] < 0x20 && value[i] != '\t') || value[i] == 0x7F)
      return false;
  return true;
}

bool header_add(buffer *headers, const char *name, const char *value, fault *f) {
  if (!*name || name[strspn(name, UNRESERVED "%")])
    return fault_set(f, "Invalid", "\"%s\" cannot be the name of a header", name);
  /* libcurl would leave out a blank header, and the request would then mean something else. */
  if (!header_is_valid(value, strlen(value)) || !value[strspn(value, " \t")])
    return fault_set(f, "Invalid", "the value for %s is blank or holds a control character", name);
  buffer_format(headers, "%s: %s\n", name, value);
  return true;
}
