/* Reads a busy stream in batches. Waking the process costs several times as much as handling an
 * event, so while lines come fast, they are left to gather in the socket for a moment. */
#pragma once

#include "kube/request/call.h"

/* Starts zeroed. */
typedef struct burst {
  double last_line, held_until; /* do not read before `held_until` */
  unsigned streak, batch;       /* lines close together; lines since the last hold */
  bool looked;                  /* the loop has had a turn to bring more */
  size_t buffered;
} burst;

void burst_note_line(burst *b, double now);
/* Call it when the stream has no whole line. It may hold the stream. Returns when to poll again. */
double burst_next_look(burst *b, kube_call *call, double now);
