#include "data/json/log.h"

#include "data/json/json.h"

#include <stdio.h>
#include <time.h>

void json_log(const char *level, const char *message, const char *members) {
  struct timespec now;
  struct tm parts;
  char seconds[32];
  clock_gettime(CLOCK_REALTIME, &now);
  strftime(seconds, sizeof seconds, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &parts));
  buffer line = {0};
  buffer_format(&line, "{\"ts\":\"%s.%03ldZ\",\"level\":\"%s\",\"msg\":", seconds,
                now.tv_nsec / 1000000, level);
  json_write_text(&line, message);
  buffer_format(&line, "%s%s}\n", *members ? "," : "", members);
  if (!line.failed)
    fputs(line.data, stderr);
  buffer_free(&line);
}
