/* The log as lines of JSON. */
#pragma once

/* Writes one object to stderr, with `ts`, `level` and `msg`. `members` is more of it, or "". */
void json_log(const char *level, const char *message, const char *members);
