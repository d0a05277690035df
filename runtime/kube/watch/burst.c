#include "kube/watch/burst.h"

#define CLOSE_TOGETHER_S 0.015
#define HOLD_S 0.1

enum { SHORTEST_BURST = 64 };

void burst_note_line(burst *b, double now) {
  bool was_held = b->held_until > b->last_line;
  b->streak = was_held || now < b->last_line + CLOSE_TOGETHER_S ? b->streak + 1 : 0;
  b->last_line = now;
  b->batch++;
  b->looked = false;
}

double burst_next_look(burst *b, kube_call *call, double now) {
  if (b->streak < SHORTEST_BURST)
    return NEVER;
  if (!b->looked || b->buffered != call->reply.size) {
    b->looked = true;
    b->buffered = call->reply.size;
    return now;
  }
  /* A hold that gathered one line or none gained nothing: the script may be waiting for each. */
  if (b->batch < 2) {
    *b = (burst){0};
    return NEVER;
  }
  transfer_pause(call->transfer);
  b->batch = 0;
  b->looked = false;
  return b->held_until = now + HOLD_S;
}
