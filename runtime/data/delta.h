/* Keeps bytes short by saying what they share with a sample. Objects of one type share most of
 * theirs. A delta never leaves the process, so it is trusted. */
#pragma once

#include "data/text.h"

/* Starts zeroed, but for the budget of `memory`. */
typedef struct delta_sample {
  buffer memory;
} delta_sample;

/* Appends the delta of `bytes`, which are under 4 GiB. The first bytes become the sample. */
void delta_write(buffer *out, delta_sample *sample, span bytes);
size_t delta_restored_size(span delta);
/* `out` has room for that size. */
void delta_restore(char *out, const delta_sample *sample, span delta);
