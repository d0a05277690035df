/* Time zones, from the system's database. The C library would need the process's TZ changed. */
#pragma once

#include "data/buffer.h"

#include <stdint.h>

typedef enum zone_result {
  ZONE_OK,
  ZONE_UNKNOWN,
  ZONE_UNAVAILABLE, /* there is no database, or the zone's file cannot be used */
} zone_result;

/* The seconds by which a zone such as Europe/Oslo is ahead of UTC at a Unix time. The zone's file
 * is read into `scratch`. */
zone_result zone_offset(const char *name, int64_t time, buffer *scratch, int64_t *offset);
