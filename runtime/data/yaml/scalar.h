/* What a plain YAML scalar means to kubectl. Private to yaml_*.c. */
#pragma once

#include "data/json/json.h"

typedef struct yaml_scalar {
  json_type type;
  int64_t integer; /* also a boolean, as 0 or 1 */
  double number;   /* may be infinite or NaN */
} yaml_scalar;

/* `scratch` is overwritten; the result means nothing if it has failed. */
yaml_scalar yaml_resolve(const char *text, buffer *scratch);
