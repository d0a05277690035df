/* Keeping text as text in a URL or a header. */
#pragma once

#include "data/buffer.h"
#include "data/fault.h"

void percent_encode(buffer *out, const char *bytes, size_t size);

bool header_is_valid(const char *value, size_t size);
/* Appends a header line. Refuses a name or value that would break out of it. */
bool header_add(buffer *headers, const char *name, const char *value, fault *f);
