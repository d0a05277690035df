/* The string formats that the server checks, as leniently as it checks them. */
#pragma once

#include <stdbool.h>

typedef struct text_format {
  const char *name;
  const char *pattern;            /* optional */
  bool (*test)(const char *text); /* optional; only for text that the pattern took */
} text_format;

/* NULL for a format that the server does not check. */
const text_format *text_format_named(const char *name, bool builtin);
