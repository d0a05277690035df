/* Timestamps and durations. */
#include "data/cel/library/library.h"

#include "data/duration.h"
#include "data/zone.h"

#include <stdlib.h>
#include <time.h>

enum { MINUTE = 60, HOUR = 3600, MILLISECOND = 1000000, STEPS_TO_READ_A_ZONE = 50 };

static cel_value in_range(cel_time time) {
  if (time.seconds < CEL_FIRST_SECOND || time.seconds > CEL_LAST_SECOND)
    return cel_error("timestamp overflow");
  return (cel_value){CEL_TIMESTAMP, .time = time};
}

static struct tm date_of(int64_t seconds) {
  struct tm date = {0};
  gmtime_r(&(time_t){seconds}, &date);
  return date;
}

/* Reading and writing */

/* Reads a number of so many digits, up to `most`, and then the text `after`. */
static bool read_number(const char **at, size_t digits, int most, const char *after, int *number) {
  if (strspn(*at, DIGITS) < digits || !text_starts_with(*at + digits, after))
    return false;
  for (*number = 0; digits > 0; digits--)
    *number = *number * 10 + *(*at)++ - '0';
  *at += strlen(after);
  return *number <= most;
}

static int32_t read_fraction(const char **at) {
  size_t digits = **at == '.' || **at == ',' ? strspn(*at + 1, DIGITS) : 0;
  int32_t nanoseconds = 0;
  for (size_t i = 1; i <= 9; i++)
    nanoseconds = nanoseconds * 10 + (i <= digits ? (*at)[i] - '0' : 0);
  *at += digits ? digits + 1 : 0;
  return nanoseconds;
}

static bool read_offset(const char *at, int32_t *offset) {
  int sign = *at == '-' ? -1 : 1, hours, minutes;
  if (*at != '+' && *at != '-')
    return text_is(at, "Z");
  at++;
  if (!read_number(&at, 2, 24, ":", &hours) || !read_number(&at, 2, 60, "", &minutes))
    return false;
  *offset = sign * (hours * HOUR + minutes * MINUTE);
  return !*at;
}

/* RFC 3339 as Go reads it, where the hour may have one digit. */
static bool read_time(const char *at, cel_time *time) {
  int year, month, day;
  struct tm date = {0};
  if (!read_number(&at, 4, 9999, "-", &year) || !read_number(&at, 2, 12, "-", &month) ||
      !read_number(&at, 2, 31, "T", &day) ||
      !read_number(&at, strspn(at, DIGITS) == 1 ? 1 : 2, 23, ":", &date.tm_hour) ||
      !read_number(&at, 2, 59, ":", &date.tm_min) || !read_number(&at, 2, 59, "", &date.tm_sec))
    return false;
  time->nanoseconds = read_fraction(&at);
  if (!read_offset(at, &time->offset))
    return false;
  date.tm_year = year - 1900;
  date.tm_mon = month - 1;
  date.tm_mday = day;
  time->seconds = timegm(&date) - time->offset;
  return date.tm_mon == month - 1; /* timegm moves a day that the month lacks */
}

bool cel_is_timestamp(const char *text) {
  return read_time(text, &(cel_time){0});
}

cel_value cel_parse_timestamp(cel_machine *m, const char *text) {
  cel_value parsed = {CEL_TIMESTAMP, .time = {0}};
  return read_time(text, &parsed.time) ? parsed : cel_fail_on(m, "not a timestamp", span_of(text));
}

void cel_write_timestamp(buffer *out, cel_time time) {
  struct tm date = date_of(time.seconds + time.offset);
  buffer_format(out, "%04d-%02d-%02dT%02d:%02d:%02d", date.tm_year + 1900, date.tm_mon + 1,
                date.tm_mday, date.tm_hour, date.tm_min, date.tm_sec);
  int digits = 9, fraction = time.nanoseconds, minutes = abs(time.offset) / MINUTE;
  for (; fraction && fraction % 10 == 0; digits--)
    fraction /= 10;
  if (fraction)
    buffer_format(out, ".%0*d", digits, fraction);
  if (time.offset)
    buffer_format(out, "%c%02d:%02d", time.offset < 0 ? '-' : '+', minutes / 60, minutes % 60);
  else
    buffer_add_char(out, 'Z');
}

static cel_value parse_timestamp(const cel_call *call) {
  cel_value parsed = cel_parse_timestamp(call->m, cel_c_string(call->m, call->args[0].text));
  return parsed.kind == CEL_ERROR ? parsed : in_range(parsed.time);
}

static cel_value from_seconds(const cel_call *call) {
  return in_range((cel_time){.seconds = call->args[0].integer});
}

static cel_value parse_duration(const cel_call *call) {
  int64_t nanoseconds;
  if (!duration_parse_nanoseconds(cel_c_string(call->m, call->args[0].text), &nanoseconds))
    return cel_fail_on(call->m, "not a duration", call->args[0].text);
  return cel_duration(nanoseconds);
}

/* Arithmetic */

/* The variant is the duration's sign. */
static cel_value shift(const cel_call *call) {
  bool starts_with_time = call->args[0].kind == CEL_TIMESTAMP;
  cel_time time = call->args[starts_with_time ? 0 : 1].time;
  int64_t by;
  if (__builtin_mul_overflow(call->args[starts_with_time ? 1 : 0].integer, call->variant, &by))
    return cel_error("integer overflow");
  /* A second is borrowed, so that the nanoseconds stay positive. */
  int64_t nanoseconds = CEL_SECOND + time.nanoseconds + by % CEL_SECOND;
  time.seconds += by / CEL_SECOND + nanoseconds / CEL_SECOND - 1;
  time.nanoseconds = (int32_t)(nanoseconds % CEL_SECOND);
  return in_range(time);
}

static cel_value difference(const cel_call *call) {
  cel_time a = call->args[0].time, b = call->args[1].time;
  int64_t nanoseconds;
  if (__builtin_mul_overflow(a.seconds - b.seconds, CEL_SECOND, &nanoseconds) ||
      __builtin_add_overflow(nanoseconds, a.nanoseconds - b.nanoseconds, &nanoseconds))
    return cel_error("integer overflow");
  return cel_duration(nanoseconds);
}

/* Parts */

static bool read_signed(cel_machine *m, span text, int64_t *number) {
  span digits = span_after(text, text.size && (*text.bytes == '+' || *text.bytes == '-'));
  if (digits.size > 6)
    cel_give_up(m, "a time zone's offset is over the limit of 6 digits");
  *number = strtol(cel_c_string(m, text), NULL, 10);
  return digits.size && span_has_only(digits, DIGITS);
}

/* A zone is a name, or hours and minutes such as -08:00. */
static bool find_offset(cel_machine *m, span zone, int64_t time, int64_t *offset) {
  span hours_text, minutes_text = zone;
  if (span_cut(&minutes_text, ':', &hours_text)) {
    int64_t hours, minutes;
    if (!read_signed(m, hours_text, &hours) || !read_signed(m, minutes_text, &minutes))
      return false;
    *offset = hours * HOUR + (*zone.bytes == '-' ? -minutes : minutes) * MINUTE;
    return true;
  }
  if (zone.size == 0 || span_is(zone, "UTC"))
    return true;
  if (span_is(zone, "Local"))
    cel_give_up(m, "the server's own time zone is not known");
  cel_spend(m, STEPS_TO_READ_A_ZONE);
  zone_result result = zone_offset(cel_c_string(m, zone), time, &m->text, offset);
  if (m->text.failed)
    cel_out_of_memory(m);
  if (result == ZONE_UNAVAILABLE)
    cel_give_up(m, "this system has no database of time zones in /usr/share/zoneinfo");
  return result == ZONE_OK;
}

enum { YEAR, MONTH, DAY_OF_YEAR, DAY_OF_MONTH, DATE, DAY_OF_WEEK, HOURS, MINUTES, SECONDS, MILLIS };

static cel_value part_of_time(const cel_call *call) {
  cel_time time = call->args[0].time;
  cel_value zone = call->args[1];
  int64_t offset = 0;
  if (zone.kind == CEL_STRING && !find_offset(call->m, zone.text, time.seconds, &offset))
    return cel_fail_on(call->m, "unknown time zone", zone.text);
  struct tm date = date_of(time.seconds + offset);
  const int parts[] = {
      [YEAR] = date.tm_year + 1900, [MONTH] = date.tm_mon,
      [DAY_OF_YEAR] = date.tm_yday, [DAY_OF_MONTH] = date.tm_mday - 1,
      [DATE] = date.tm_mday,        [DAY_OF_WEEK] = date.tm_wday,
      [HOURS] = date.tm_hour,       [MINUTES] = date.tm_min,
      [SECONDS] = date.tm_sec,      [MILLIS] = time.nanoseconds / MILLISECOND,
  };
  return cel_int(parts[call->variant]);
}

/* The variant is the unit, in seconds. The server goes through a float, which may round up. */
static cel_value whole_units(const cel_call *call) {
  int64_t unit = call->variant * CEL_SECOND, whole = call->args[0].integer / unit;
  return cel_int((int64_t)((double)whole + (double)(call->args[0].integer % unit) / (double)unit));
}

static cel_value whole_milliseconds(const cel_call *call) {
  return cel_int(call->args[0].integer / MILLISECOND);
}

// clang-format off
#define WITH_OR_WITHOUT_ZONE(name, part)                                                           \
  {name, METHOD, {CEL_TIMESTAMP}, part_of_time, part},                                             \
  {name, METHOD, {CEL_TIMESTAMP, CEL_STRING}, part_of_time, part}
// clang-format on

const cel_function cel_time_functions[] = {
    {"timestamp", GLOBAL, {CEL_STRING}, parse_timestamp, 0},
    {"timestamp", GLOBAL, {CEL_INT}, from_seconds, 0},
    {"duration", GLOBAL, {CEL_STRING}, parse_duration, 0},
    {"+", GLOBAL, {CEL_TIMESTAMP, CEL_DURATION}, shift, 1},
    {"+", GLOBAL, {CEL_DURATION, CEL_TIMESTAMP}, shift, 1},
    {"-", GLOBAL, {CEL_TIMESTAMP, CEL_DURATION}, shift, -1},
    {"-", GLOBAL, {CEL_TIMESTAMP, CEL_TIMESTAMP}, difference, 0},
    WITH_OR_WITHOUT_ZONE("getFullYear", YEAR),
    WITH_OR_WITHOUT_ZONE("getMonth", MONTH),
    WITH_OR_WITHOUT_ZONE("getDayOfYear", DAY_OF_YEAR),
    WITH_OR_WITHOUT_ZONE("getDayOfMonth", DAY_OF_MONTH),
    WITH_OR_WITHOUT_ZONE("getDate", DATE),
    WITH_OR_WITHOUT_ZONE("getDayOfWeek", DAY_OF_WEEK),
    WITH_OR_WITHOUT_ZONE("getHours", HOURS),
    WITH_OR_WITHOUT_ZONE("getMinutes", MINUTES),
    WITH_OR_WITHOUT_ZONE("getSeconds", SECONDS),
    WITH_OR_WITHOUT_ZONE("getMilliseconds", MILLIS),
    {"getHours", METHOD, {CEL_DURATION}, whole_units, HOUR},
    {"getMinutes", METHOD, {CEL_DURATION}, whole_units, MINUTE},
    {"getSeconds", METHOD, {CEL_DURATION}, whole_units, 1},
    {"getMilliseconds", METHOD, {CEL_DURATION}, whole_milliseconds, 0},
    {0},
};
