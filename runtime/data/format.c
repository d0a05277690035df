#include "data/format.h"

#include "data/decimal.h"
#include "data/duration.h"
#include "data/uri.h"

#include <arpa/inet.h>
#include <stdlib.h>

#define HEX "[[:xdigit:]]"
#define DATE "^\\d{4}-\\d\\d-\\d\\d"
#define CLOCK "([01]\\d|2[0-3]):[0-5]\\d:[0-5]\\d"
#define UUID(version, variant)                                                                     \
  "^" HEX "{8}-?" HEX "{4}-?" version HEX "{3}-?" variant HEX "{3}-?" HEX "{12}$"
#define OCTET "\\s*(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)\\s*"
#define MAC(separator)                                                                             \
  HEX "{2}((" separator HEX "{2}){5}|(" separator HEX "{2}){7}|(" separator HEX "{2}){19})"

#define HOST_LETTER "\\pL\\pS0-9"
#define HOST_LABEL "[" HOST_LETTER "]([" HOST_LETTER "-]*[" HOST_LETTER "])?"

#define ATOM "[^\\x00-\\x20\\x7F()<>\\[\\]:;@\\\\,\".]+"
#define DOTTED ATOM "(\\." ATOM ")*"
#define QUOTED "\"([^\"\\\\\\x00-\\x08\\x0A-\\x1F\\x7F]|\\\\.)+\""
#define MAILBOX "(" DOTTED "|" QUOTED ")@ *(" DOTTED "|\\[[[:xdigit:]:.]+\\])"
#define DISPLAY_NAME "([^\\x00-\\x1F\\x7F()<>\\[\\]:;@\\\\,\"]|" QUOTED ")*"

/* The `wanted` characters of a text. Returns how many there are, also when they do not fit. */
static size_t take_digits(const char *text, const char *wanted, char out[32]) {
  size_t count = 0;
  memset(out, 0, 32);
  for (; *text; text++)
    if (strchr(wanted, *text) && count++ < 31)
      out[count - 1] = *text;
  return count;
}

static bool is_real_day(const char *text) {
  static const long days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  long year = strtol(text, NULL, 10), month = strtol(text + 5, NULL, 10);
  long day = strtol(text + 8, NULL, 10);
  bool leap_day = month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
  return month >= 1 && month <= 12 && day >= 1 && day <= days[month - 1] + leap_day;
}

static bool is_base64(const char *text) {
  size_t size = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz+/" DIGITS);
  size_t padding = strspn(text + size, "=");
  return size && padding <= 2 && !text[size + padding] && (size + padding) % 4 == 0;
}

/* Go's own decoder takes no bytes, and line breaks. */
static bool is_go_bytes(const char *text) {
  buffer bytes = {0};
  bool ok = !strpbrk(text, " \t") && (base64_decode(&bytes, text, strlen(text)) || bytes.failed);
  buffer_free(&bytes);
  return ok;
}

static bool has_short_labels(const char *text) {
  for (const char *label = text; *label; label += strspn(label, ".")) {
    if (strcspn(label, ".") > 63)
      return false;
    label += strcspn(label, ".");
  }
  return strlen(text) <= 255;
}

/* The number of bits of an IP address, or 0. Its numbers may have leading zeros. */
static int address_bits(const char *text, size_t size) {
  char plain[INET6_ADDRSTRLEN] = {0};
  unsigned char address[sizeof(struct in6_addr)];
  for (size_t i = 0, length = 0; i < size; i++) {
    bool starts_number = length == 0 || strchr(".:", plain[length - 1]);
    if (starts_number && text[i] == '0' && i + 1 < size && !strchr(".:", text[i + 1]))
      continue;
    if (length == sizeof plain - 1)
      return 0;
    plain[length++] = text[i];
  }
  return inet_pton(AF_INET, plain, address) == 1    ? 32
         : inet_pton(AF_INET6, plain, address) == 1 ? 128
                                                    : 0;
}

static bool is_ipv4(const char *text) {
  return strchr(text, '.') && address_bits(text, strlen(text));
}

static bool is_ipv6(const char *text) {
  struct in6_addr address;
  return inet_pton(AF_INET6, text, &address) == 1;
}

static bool is_cidr(const char *text) {
  const char *slash = strchr(text, '/');
  int bits = address_bits(text, (size_t)(slash - text));
  return bits && strtol(slash + 1, NULL, 10) <= bits;
}

static bool is_isbn10(const char *text) {
  char digits[32];
  int sum = 0;
  if (take_digits(text, DIGITS "X", digits) != 10 || strspn(digits, DIGITS) < 9)
    return false;
  for (int i = 0; i < 10; i++)
    sum += (i + 1) * (digits[i] == 'X' ? 10 : digits[i] - '0');
  return sum % 11 == 0;
}

static bool is_isbn13(const char *text) {
  char digits[32];
  int sum = 0;
  if (take_digits(text, DIGITS, digits) != 13 || strchr(text, 'X'))
    return false;
  for (int i = 0; i < 13; i++)
    sum += (i % 2 ? 3 : 1) * (digits[i] - '0');
  return sum % 10 == 0;
}

static bool is_isbn(const char *text) {
  return is_isbn10(text) || is_isbn13(text);
}

static bool is_card_number(const char *text) {
  static const struct {
    size_t length;
    int lowest, highest; /* of the first four digits */
  } issuers[] = {
      {13, 4000, 4999}, {14, 3000, 3059}, {14, 3600, 3699}, {14, 3800, 3899}, {15, 1800, 1800},
      {15, 2131, 2131}, {15, 3400, 3499}, {15, 3700, 3799}, {16, 3500, 3599}, {16, 4000, 4999},
      {16, 5100, 5599}, {16, 6011, 6011}, {16, 6500, 6599},
  };
  char digits[32];
  size_t length = take_digits(text, DIGITS, digits);
  long start = strtol((char[5]){digits[0], digits[1], digits[2], digits[3]}, NULL, 10);
  bool is_issued = false;
  for (size_t i = 0; i < sizeof issuers / sizeof *issuers; i++)
    is_issued |=
        length == issuers[i].length && start >= issuers[i].lowest && start <= issuers[i].highest;
  int sum = 0;
  for (size_t i = 0; is_issued && i < length; i++) {
    int digit = (digits[length - 1 - i] - '0') * (i % 2 ? 2 : 1);
    sum += digit / 10 + digit % 10;
  }
  return is_issued && sum % 10 == 0;
}

static bool is_duration(const char *text) {
  return duration_parse_loosely(text, &(int64_t){0});
}

static bool is_uri(const char *text) {
  return uri_parse(text, URI_REQUEST, &(uri_parts){0});
}

static bool is_quantity(const char *text) {
  quantity parsed;
  return quantity_parse_field(text, &parsed);
}

static const text_format custom_formats[] = {
    {"bsonobjectid", "^" HEX "{24}$", NULL},
    {"byte", NULL, is_base64},
    {"cidr", "^[^/]+/\\d+$", is_cidr},
    {"creditcard", NULL, is_card_number},
    {"date", DATE "$", is_real_day},
    {"date-time", "(?i)" DATE "t" CLOCK "(.\\d+)?(z|[+-]\\d\\d:\\d\\d)(t|$)", is_real_day},
    {"duration", NULL, is_duration},
    {"email", "^[ \\t]*(" MAILBOX "|" DISPLAY_NAME "<" MAILBOX ">)[ \\t]*(\\(.*\\)[ \\t]*)?$",
     NULL},
    {"hexcolor", "^#?(" HEX "{3}){1,2}$", NULL},
    {"hostname", "^([" HOST_LETTER "]-?[" HOST_LETTER "]*|(" HOST_LABEL "\\.)+\\pL{2,})$",
     has_short_labels},
    {"ipv4", NULL, is_ipv4},
    {"ipv6", NULL, is_ipv6},
    {"isbn", "^[\\dX\\s-]+$", is_isbn},
    {"isbn10", "^[\\dX\\s-]+$", is_isbn10},
    {"isbn13", "^[\\dX\\s-]+$", is_isbn13},
    {"mac", "^(" MAC(":") "|" MAC("-") "|" HEX "{4}((\\." HEX "{4}){2,3}|(\\." HEX "{4}){9}))$",
     NULL},
    {"password", NULL, NULL},
    {"rgbcolor", "^rgb\\(" OCTET "," OCTET "," OCTET "\\)$", NULL},
    {"ssn", "^\\d{3}[- ]\\d\\d[- ]\\d{4}$", NULL},
    {"uri", NULL, is_uri},
    {"uuid", UUID(HEX, HEX), NULL},
    {"uuid3", UUID("3", HEX), NULL},
    {"uuid4", UUID("4", "[89abAB]"), NULL},
    {"uuid5", UUID("5", "[89abAB]"), NULL},
    {NULL, NULL, NULL},
};

/* Those that decoding into a Go type enforces. */
static const text_format builtin_formats[] = {
    {"byte", NULL, is_go_bytes},
    {"date-time", DATE "T" CLOCK "([.,]\\d+)?(Z|[+-]\\d\\d:\\d\\d)$", is_real_day},
    {"quantity", NULL, is_quantity},
    {NULL, NULL, NULL},
};

static bool same_but_for_dashes(const char *a, const char *b) {
  for (;; a++, b++) {
    a += strspn(a, "-");
    b += strspn(b, "-");
    if (*a != *b || !*a)
      return *a == *b;
  }
}

const text_format *text_format_named(const char *name, bool builtin) {
  const text_format *format = builtin ? builtin_formats : custom_formats;
  while (format->name && !same_but_for_dashes(format->name, name))
    format++;
  return format->name ? format : NULL;
}
