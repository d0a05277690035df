/* What the server says about a failure. */
#pragma once

#include "data/json/json.h"

/* Sets `f` from a failed reply. Returns its Status, which the caller frees, or NULL when the body
 * is none. */
json *status_read_reply(int code, const buffer *body, fault *f);
/* Sets `f` from a Status. `code` counts where the Status has none. */
void status_to_fault(const json *status, int code, fault *f);

/* Appends the text of the first warning of a Warning header, if it is for the user. Returns the
 * rest of the header, as a proxy may join several with commas. */
const char *status_read_warning(buffer *out, const char *header);
