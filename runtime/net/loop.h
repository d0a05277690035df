/* The event loop: timers and descriptors. One for each Lua state, used by one thread at a time. */
#pragma once

#include "net/wake.h"

#include <math.h>

/* Times are seconds on the monotonic clock. */
#define NEVER ((double)INFINITY)

typedef struct loop loop;

/* Owned by its user. A zeroed timer is stopped. Stop it before freeing it. */
typedef struct timer {
  loop *loop; /* NULL while stopped */
  double due;
  waker *waker;
  struct timer *child, *sibling, *before;
} timer;

enum { IO_READ = 1, IO_WRITE = 2 };

/* Owned by its user. A zeroed watch is stopped. Stop it before closing its descriptor. */
typedef struct io_watch {
  loop *loop; /* NULL while stopped */
  int fd;
  /* Runs inside loop_run for as long as the descriptor is ready. It must not touch Lua. */
  void (*ready)(struct io_watch *self, int events);
} io_watch;

/* NULL on failure, with errno set. */
loop *loop_new(void);
void loop_free(loop *l);
double loop_now(void);

/* Waits until something happens or `until` has come, and fires what is due. With 0 it only looks.
 */
void loop_run(loop *l, double until);

/* For an outer event loop: call loop_run once this descriptor is readable or that time has come. */
int loop_fd(const loop *l);
double loop_next_due(const loop *l);

/* Ends a loop_run and sets a flag. Safe from a signal handler and from any thread. */
void loop_interrupt(loop *l);
/* Reads and clears that flag. */
bool loop_take_interrupt(loop *l);

/* Restarts the timer if it runs. It fires once. */
void timer_start(timer *t, loop *l, double due, waker *w);
void timer_stop(timer *t);

/* Set `ready` first. Changes the events if the watch runs. False on failure, with errno set. */
bool io_watch_start(io_watch *w, loop *l, int fd, int events);
void io_watch_stop(io_watch *w);
