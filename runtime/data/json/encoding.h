/* How values that cJSON would lose are held in its strings. Private to this folder.
 * Both forms are invalid UTF-8, which the scanner refuses in input, so neither is ambiguous. */
#pragma once

#define ESCAPED_NUL "\xC0\x80"
#define INTEGER_TAG '\xFE' /* followed by the digits */
#define FLOAT_TAG '\xFF'

/* Integers of up to this many digits are exact in cJSON's double. */
enum { EXACT_DIGITS = 15 };
