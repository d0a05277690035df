/* The file format is TZif, version 2 or later (RFC 8536). */
#include "data/zone.h"

#include "data/text.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define DATABASE "/usr/share/zoneinfo/"

enum { HEADER_SIZE = 44, TYPE_SIZE = 6, LARGEST_FILE = 1 << 20, HOUR = 3600, DAY = 24 * HOUR };

static int64_t read_signed(const char *bytes, size_t size) {
  uint64_t value = *bytes & 0x80 ? UINT64_MAX : 0;
  for (size_t i = 0; i < size; i++)
    value = value << 8 | (unsigned char)bytes[i];
  return (int64_t)value;
}

/* A header and its data. */
typedef struct block {
  size_t change_count, type_count;
  const char *change_times, *change_types, *types, *end;
} block;

static bool read_block(const char *start, const char *end, size_t time_size, block *out) {
  enum { UT_FLAGS, STANDARD_FLAGS, LEAP_SECONDS, CHANGES, TYPES, NAME_BYTES, COUNTS };
  if (end - start < HEADER_SIZE || !text_starts_with(start, "TZif"))
    return false;
  size_t counts[COUNTS];
  for (size_t i = 0; i < COUNTS; i++)
    counts[i] = (size_t)read_signed(start + 20 + 4 * i, 4) % LARGEST_FILE;
  size_t size = HEADER_SIZE + counts[CHANGES] * (time_size + 1) + counts[TYPES] * TYPE_SIZE +
                counts[NAME_BYTES] + counts[LEAP_SECONDS] * (time_size + 4) +
                counts[STANDARD_FLAGS] + counts[UT_FLAGS];
  if (size > (size_t)(end - start))
    return false;
  *out = (block){counts[CHANGES], counts[TYPES], start + HEADER_SIZE, .end = start + size};
  out->change_types = out->change_times + counts[CHANGES] * time_size;
  out->types = out->change_types + counts[CHANGES];
  return true;
}

/* After its last change, a zone follows a rule such as CET-1CEST,M3.5.0,M10.5.0/3. */

static void skip_name(const char **at) {
  *at += **at == '<' ? strspn(*at, "<+-" ALPHANUMERIC) : strspn(*at, LETTERS);
  *at += **at == '>';
}

/* The number after `mark`, or `fallback` when that does not come next. */
static int read_after(const char **at, char mark, int fallback) {
  if (**at != mark)
    return fallback;
  char *end;
  long number = strtol(*at + 1, &end, 10);
  *at = end;
  return (int)(number % 1000);
}

static int64_t read_clock(const char **at) {
  int sign = **at == '-' ? -1 : 1;
  char *end;
  int64_t seconds = labs(strtol(*at, &end, 10) % 1000) * HOUR;
  *at = end;
  seconds += read_after(at, ':', 0) * 60;
  return sign * (seconds + read_after(at, ':', 0));
}

/* The local time that ",Mmonth.week.weekday/clock" names in a year. Week 5 is the last. */
static int64_t read_change(const char **at, int year) {
  *at += **at == ',';
  int month = read_after(at, 'M', 1), week = read_after(at, '.', 1);
  int weekday = read_after(at, '.', 0);
  struct tm first = {.tm_year = year, .tm_mon = month - 1, .tm_mday = 1};
  struct tm next_first = {.tm_year = year, .tm_mon = month, .tm_mday = 1};
  int64_t day = timegm(&first);
  day += (int64_t)((weekday - first.tm_wday + 7) % 7 + 7 * (week - 1)) * DAY;
  if (day >= timegm(&next_first))
    day -= 7 * DAY;
  if (**at != '/')
    return day + 2 * HOUR;
  ++*at;
  return day + read_clock(at);
}

static int64_t offset_by_rule(const char *rule, int64_t time) {
  skip_name(&rule);
  int64_t standard = -read_clock(&rule);
  if (*rule == '\n')
    return standard;
  skip_name(&rule);
  int64_t summer = *rule == ',' ? standard + HOUR : -read_clock(&rule);
  struct tm date = {0};
  gmtime_r(&(time_t){time}, &date);
  int64_t start = read_change(&rule, date.tm_year) - standard;
  int64_t end = read_change(&rule, date.tm_year) - summer;
  bool is_summer = start < end ? time >= start && time < end : time >= start || time < end;
  return is_summer ? summer : standard;
}

zone_result zone_offset(const char *name, int64_t time, buffer *scratch, int64_t *offset) {
  char path[256];
  if (*name == '/' || name[strspn(name, ALPHANUMERIC "/_+-")] ||
      snprintf(path, sizeof path, DATABASE "%s", name) >= (int)sizeof path)
    return ZONE_UNKNOWN;
  buffer_truncate(scratch, 0);
  if (buffer_add_file(scratch, path, LARGEST_FILE) != 0)
    return !scratch->failed && access(DATABASE "UTC", R_OK) == 0 ? ZONE_UNKNOWN : ZONE_UNAVAILABLE;

  const char *start = buffer_text(scratch), *end = start + scratch->size;
  block narrow, wide;
  if (!read_block(start, end, 4, &narrow))
    return ZONE_UNKNOWN;
  if (!read_block(narrow.end, end, 8, &wide))
    return ZONE_UNAVAILABLE;
  size_t past = 0;
  while (past < wide.change_count && read_signed(wide.change_times + 8 * past, 8) <= time)
    past++;
  size_t type = past ? (unsigned char)wide.change_types[past - 1] : 0;
  if (type >= wide.type_count)
    return ZONE_UNAVAILABLE;
  bool has_rule = end - wide.end > 2;
  *offset = past == wide.change_count && has_rule ? offset_by_rule(wide.end + 1, time)
                                                  : read_signed(wide.types + TYPE_SIZE * type, 4);
  return ZONE_OK;
}
