/* libyaml's events, with errors in klua's form. Private to yaml_*.c. */
#pragma once

#include "data/yaml/tree.h"

#include <yaml.h>

typedef struct yaml_events {
  yaml_reader *reader;
  const char *text;
  size_t size, fed;
  bool warned; /* of a no-break space */
  bool ended;
  yaml_parser_t parser;
  yaml_event_t event; /* the present one */
} yaml_events;

/* `events` is zeroed but for its reader, text and size, and must not move afterwards. */
bool yaml_events_open(yaml_events *events);
bool yaml_events_next(yaml_events *events);
void yaml_events_close(yaml_events *events);

/* Sets the reader's fault, and returns false. Neither function may be given a scalar's value. */
bool yaml_fail(const yaml_reader *reader, yaml_mark_t at, const char *problem);
void yaml_warn(const yaml_reader *reader, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
