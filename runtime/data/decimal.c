#include "data/decimal.h"

#include "data/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum { MOST_SUFFIX_DIGITS = 19 }; /* that multiplying by 1024^6 adds */

/* The digit that counts 10^power. */
static int digit_at(const decimal *d, int64_t power) {
  int64_t position = power - d->exponent;
  return position >= 0 && position < d->count ? d->digits[position] : 0;
}

static void drop_leading_zeros(decimal *d) {
  while (d->count > 0 && d->digits[d->count - 1] == 0)
    d->count--;
}

/* The caller has left room for the digits that this adds. */
static void multiply_and_add(decimal *d, unsigned factor, uint64_t carry) {
  for (int i = 0; i < d->count || carry; i++) {
    carry += i < d->count ? d->digits[i] * factor : 0;
    d->digits[i] = carry % 10;
    d->count = MAX(d->count, i + 1);
    carry /= 10;
  }
}

static bool read_exponent(const char *text, int64_t *exponent) {
  const char *digits = text + (*text == '+' || *text == '-');
  if (!*digits || digits[strspn(digits, DIGITS)])
    return false;
  errno = 0;
  long long written = strtoll(text, NULL, 10);
  *exponent = MAX(INT32_MIN, MIN(written, INT32_MAX));
  return errno == 0;
}

static bool read_suffix(const char *suffix, quantity *out) {
  static const char thousands[] = "num kMGTPE", binary[] = "KMGTPE";
  if (!*suffix)
    return true;
  if (!suffix[1] && *suffix != ' ' && strchr(thousands, *suffix)) {
    out->value.exponent = 3 * (strchr(thousands, *suffix) - strchr(thousands, ' '));
    return true;
  }
  if (text_is(suffix + 1, "i") && strchr(binary, *suffix)) {
    out->power_of_1024 = (int)(strchr(binary, *suffix) - binary) + 1;
    return true;
  }
  return (*suffix == 'e' || *suffix == 'E') && read_exponent(suffix + 1, &out->value.exponent);
}

quantity_result quantity_parse(const char *text, quantity *out) {
  *out = (quantity){.value.negative = *text == '-'};
  const char *start = text + (*text == '+' || *text == '-');
  const char *whole = start + strspn(start, "0"), *point = whole + strspn(whole, DIGITS);
  const char *fraction = point + (*point == '.'), *suffix = fraction + strspn(fraction, DIGITS);
  if (!*text || !read_suffix(suffix, out))
    return QUANTITY_INVALID;
  if (suffix - whole > DECIMAL_MOST_DIGITS - MOST_SUFFIX_DIGITS)
    return QUANTITY_TOO_LONG;
  out->has_digits = point > start || suffix > fraction;
  out->whole_digits = (int)(point - whole);
  out->fraction_digits = (int)(suffix - fraction);

  decimal *d = &out->value;
  for (const char *c = suffix; c > whole; c--)
    if (c[-1] != '.')
      d->digits[d->count++] = (uint8_t)(c[-1] - '0');
  drop_leading_zeros(d);
  d->exponent -= out->fraction_digits;
  for (int i = 0; i < out->power_of_1024; i++)
    multiply_and_add(d, 1024, 0);
  return QUANTITY_OK;
}

bool quantity_parse_field(const char *text, quantity *out) {
  char trimmed[DECIMAL_MOST_DIGITS] = {0};
  text += strspn(text, " ");
  size_t size = strcspn(text, " ");
  if (size >= sizeof trimmed || text[size + strspn(text + size, " ")])
    return false;
  return quantity_parse(memcpy(trimmed, text, size), out) == QUANTITY_OK && out->has_digits;
}

decimal decimal_from_integer(int64_t value) {
  decimal d = {.negative = value < 0};
  multiply_and_add(&d, 1, value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
  return d;
}

bool decimal_to_integer(const decimal *d, int64_t *integer) {
  *integer = 0;
  for (int i = 0; i < d->count; i++)
    if (d->digits[i] && d->exponent + i < 0)
      return false;
  for (int64_t power = d->exponent + d->count - 1; d->count && power >= 0; power--)
    if (__builtin_mul_overflow(*integer, 10, integer) ||
        __builtin_add_overflow(*integer, decimal_sign(d) * digit_at(d, power), integer))
      return false;
  return true;
}

double decimal_to_float(const decimal *d) {
  char text[DECIMAL_MOST_DIGITS + 32] = "0";
  for (int i = 0; i < d->count; i++)
    text[d->count - i] = (char)('0' + d->digits[i]);
  snprintf(text + d->count + 1, 24, "e%" PRId64, d->exponent);
  return decimal_sign(d) * float_parse(text, NULL);
}

int decimal_sign(const decimal *d) {
  if (d->count == 0)
    return 0;
  return d->negative ? -1 : 1;
}

static int compare_magnitudes(const decimal *a, const decimal *b) {
  int64_t top = a->exponent + a->count, other_top = b->exponent + b->count;
  if (!a->count || !b->count)
    return (a->count > 0) - (b->count > 0);
  if (top != other_top)
    return top > other_top ? 1 : -1;
  for (int64_t power = top - 1; power >= MIN(a->exponent, b->exponent); power--)
    if (digit_at(a, power) != digit_at(b, power))
      return digit_at(a, power) > digit_at(b, power) ? 1 : -1;
  return 0;
}

int decimal_compare(const decimal *a, const decimal *b) {
  if (decimal_sign(a) != decimal_sign(b))
    return decimal_sign(a) > decimal_sign(b) ? 1 : -1;
  return decimal_sign(a) * compare_magnitudes(a, b);
}

bool decimal_set_exponent(decimal *d, int64_t exponent) {
  int64_t count = d->count ? MAX(0, d->exponent + d->count - exponent) : 0;
  if (count >= DECIMAL_MOST_DIGITS)
    return false;
  decimal moved = {.negative = d->negative, .count = (int)count, .exponent = exponent};
  for (int i = 0; i < moved.count; i++)
    moved.digits[i] = (uint8_t)digit_at(d, exponent + i);
  if (compare_magnitudes(&moved, d) != 0)
    multiply_and_add(&moved, 1, 1);
  *d = moved;
  return true;
}

bool decimal_add(decimal a, decimal b, decimal *sum) {
  int64_t exponent = MIN(a.exponent, b.exponent);
  if (!decimal_set_exponent(&a, exponent) || !decimal_set_exponent(&b, exponent))
    return false;
  const decimal *larger = compare_magnitudes(&a, &b) >= 0 ? &a : &b;
  const decimal *smaller = larger == &a ? &b : &a;
  int direction = a.negative == b.negative ? 1 : -1, carry = 0;
  *sum = (decimal){.negative = larger->negative, .count = larger->count + 1, .exponent = exponent};
  for (int i = 0; i < sum->count; i++) {
    int digit =
        digit_at(larger, exponent + i) + direction * digit_at(smaller, exponent + i) + carry;
    carry = digit < 0 ? -1 : digit / 10;
    sum->digits[i] = (uint8_t)(digit - 10 * carry);
  }
  drop_leading_zeros(sum);
  return true;
}
