/* Unified diffs of YAML. */
#pragma once

#include "data/text.h"

/* Appends the hunks that turn `from` into `to`, each of which is empty or ends with a newline. With
 * `has_headings`, a hunk names the field that it is in. The budget of `out` pays for the work. */
void diff_write_hunks(buffer *out, span from, span to, bool has_headings);
