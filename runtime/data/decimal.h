/* Exact decimal numbers, and the grammar of Kubernetes' quantities, such as 250m or 1.5Gi. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { DECIMAL_MOST_DIGITS = 400 };

/* digits * 10^exponent. As on the server, 1.0 and 1 are equal but not the same. */
typedef struct decimal {
  bool negative;
  int count; /* without leading zeros, so none for 0 */
  int64_t exponent;
  uint8_t digits[DECIMAL_MOST_DIGITS]; /* the lowest first */
} decimal;

typedef struct quantity {
  decimal value;
  bool has_digits;  /* the server reads "Mi" as 0 */
  int whole_digits; /* as written, without leading zeros */
  int fraction_digits;
  int power_of_1024; /* of a binary suffix */
} quantity;

typedef enum quantity_result { QUANTITY_OK, QUANTITY_INVALID, QUANTITY_TOO_LONG } quantity_result;

quantity_result quantity_parse(const char *text, quantity *out);
/* As a field of an object: spaces may surround it, and it needs a digit. */
bool quantity_parse_field(const char *text, quantity *out);

decimal decimal_from_integer(int64_t value);
/* False when it has a fraction or does not fit. */
bool decimal_to_integer(const decimal *d, int64_t *integer);
/* The nearest float. */
double decimal_to_float(const decimal *d);
int decimal_sign(const decimal *d);
int decimal_compare(const decimal *a, const decimal *b);

/* These return false when the result has too many digits. */

/* Rounds away from zero. */
bool decimal_set_exponent(decimal *d, int64_t exponent);
/* The sum has the lower of the two exponents. */
bool decimal_add(decimal a, decimal b, decimal *sum);
