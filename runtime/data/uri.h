/* URLs as the API server reads them in objects, which is not as libcurl does. */
#pragma once

#include "data/text.h"

/* Parts of the text, still escaped. */
typedef struct uri_parts {
  span scheme, host, path, query; /* the host has its brackets and its port */
} uri_parts;

typedef enum uri_form {
  URI_REQUEST,   /* absolute, or an absolute path; "#" is an ordinary character */
  URI_REFERENCE, /* also "//host/path", and a fragment */
} uri_form;

bool uri_parse(const char *text, uri_form form, uri_parts *out);
/* Whether every "%" is followed by two hexadecimal digits. */
bool uri_has_sound_escapes(span text);
/* The escapes must be sound. In a query, `plus` is a space. */
void uri_unescape(buffer *out, span text, char plus);
