/* The command links this file by itself, so it uses only the C library. */
#include "data/duration.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define MICRO "\u00B5"
#define SECOND INT64_C(1000000000)
#define MOST_SECONDS (INT64_C(1) << 53)

enum { NOT_IN_FLAGS = DURATION_GO | DURATION_SCRIPT, EVERYWHERE = NOT_IN_FLAGS | DURATION_FLAG };

/* In nanoseconds; 0 for a name that the dialect lacks. */
static int64_t unit_named(const char *name, size_t size, duration_dialect dialect) {
  static const struct {
    const char *name;
    int64_t nanoseconds;
    unsigned dialects;
  } units[] = {
      {"ns", 1, NOT_IN_FLAGS},
      {"us", 1000, NOT_IN_FLAGS},
      {"\u00B5s", 1000, NOT_IN_FLAGS},
      {"\u03BCs", 1000, NOT_IN_FLAGS},
      {"ms", 1000000, EVERYWHERE},
      {"s", SECOND, EVERYWHERE},
      {"m", 60 * SECOND, EVERYWHERE},
      {"h", 3600 * SECOND, EVERYWHERE},
      {"d", 86400 * SECOND, DURATION_SCRIPT},
      {"w", 604800 * SECOND, DURATION_SCRIPT},
  };
  int (*compare)(const char *, const char *, size_t) =
      dialect == DURATION_FLAG ? strncasecmp : strncmp;
  for (size_t i = 0; i < sizeof units / sizeof *units; i++)
    if (units[i].dialects & dialect && !compare(units[i].name, name, size) && !units[i].name[size])
      return units[i].nanoseconds;
  return 0;
}

/* Carries whole seconds over. They stop just past the limit, so nothing overflows. */
static void carry(duration *d) {
  d->seconds += d->nanoseconds / SECOND;
  d->nanoseconds %= SECOND;
  if (d->seconds > MOST_SECONDS)
    d->seconds = MOST_SECONDS + 1;
}

/* Multiplies digit by digit, because a float would round 0.1s. */
static void add_term(duration *sum, const char *start, const char *end, int64_t unit) {
  duration whole = {0};
  for (; start < end && *start != '.'; start++) {
    whole.seconds *= 10;
    whole.nanoseconds = whole.nanoseconds * 10 + (*start - '0') * unit;
    carry(&whole);
  }
  int64_t fraction = 0;
  for (const char *digit = end - 1; digit > start; digit--)
    fraction = (fraction + (*digit - '0') * unit) / 10;
  sum->seconds += whole.seconds;
  sum->nanoseconds += whole.nanoseconds + fraction;
  carry(sum);
}

bool duration_parse(const char *text, duration_dialect dialect, duration *out) {
  *out = (duration){.negative = *text == '-'};
  if (dialect != DURATION_FLAG && (*text == '+' || *text == '-'))
    text++;
  bool is_bare = dialect == DURATION_FLAG ? !text[strspn(text, DIGITS ".")] : !strcmp(text, "0");
  do {
    const char *name = text + strspn(text, DIGITS);
    if (*name == '.')
      name += 1 + strspn(name + 1, DIGITS);
    size_t size = strcspn(name, DIGITS ".");
    int64_t unit = is_bare && !*name ? SECOND : unit_named(name, size, dialect);
    bool has_digit = text + strcspn(text, DIGITS) < name;
    if (!unit || !has_digit)
      return false;
    add_term(out, text, name, unit);
    text = name + size;
  } while (*text);
  if (dialect != DURATION_GO)
    return dialect == DURATION_FLAG || out->seconds <= MOST_SECONDS;
  uint64_t most = out->negative ? (uint64_t)INT64_MAX + 1 : INT64_MAX;
  return (uint64_t)out->seconds <= (most - (uint64_t)out->nanoseconds) / SECOND;
}

bool duration_parse_nanoseconds(const char *text, int64_t *nanoseconds) {
  duration d;
  if (!duration_parse(text, DURATION_GO, &d))
    return false;
  int sign = d.negative ? -1 : 1;
  *nanoseconds = sign * d.seconds * SECOND + sign * d.nanoseconds;
  return true;
}

/* A unit has short names, and is also any word with its stem. 0 for another word. */
static int64_t unit_of_word(const char *word, size_t size) {
  static const struct {
    const char *stem, *names[2];
    int64_t nanoseconds;
  } units[] = {
      {"nano", {"ns"}, 1},
      {"micro", {"us", MICRO "s"}, 1000},
      {"milli", {"ms"}, 1000000},
      {"sec", {"s"}, SECOND},
      {"min", {"m"}, 60 * SECOND},
      {"hour", {"h", "hr"}, 3600 * SECOND},
      {"day", {"d"}, 86400 * SECOND},
      {"week", {"w", "wk"}, 604800 * SECOND},
  };
  for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
    bool fits = !strncasecmp(word, units[i].stem, strlen(units[i].stem));
    for (size_t j = 0; j < 2 && units[i].names[j]; j++)
      fits |= strlen(units[i].names[j]) == size && !strncasecmp(word, units[i].names[j], size);
    if (fits)
      return units[i].nanoseconds;
  }
  return 0;
}

static size_t word_size(const char *text) {
  size_t size = strspn(text, LETTERS);
  while (!strncmp(text + size, MICRO, strlen(MICRO)))
    size += strlen(MICRO) + strspn(text + size + strlen(MICRO), LETTERS);
  return size;
}

bool duration_parse_loosely(const char *text, int64_t *nanoseconds) {
  if (duration_parse_nanoseconds(text, nanoseconds))
    return true;
  uint64_t sum = 0;
  bool has_term = false;
  while (*(text += strcspn(text, DIGITS))) {
    char *end;
    errno = 0;
    uint64_t count = (uint64_t)strtoll(text, &end, 10);
    text = end + strspn(end, " \t\n\f\r");
    size_t size = word_size(text);
    if (size && errno)
      return false;
    uint64_t unit = (uint64_t)unit_of_word(text, size);
    sum += count * unit;
    has_term |= unit != 0;
  }
  *nanoseconds = (int64_t)sum;
  return has_term;
}
