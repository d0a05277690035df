/* Child processes, watched by the loop. No shell is involved. */
#pragma once

#include "net/loop.h"

#include <sys/types.h>

typedef struct process process;

enum { PROCESS_INHERIT = -1, PROCESS_NULL = -2 };

typedef enum process_tie {
  PROCESS_CHILD,    /* shares our terminal and Ctrl-C; dies with us */
  PROCESS_SERVER,   /* in a session of its own; dies with us */
  PROCESS_DETACHED, /* in a session of its own; outlives us and its handle */
} process_tie;

typedef struct process_options {
  const char *const *argv; /* argv[0] is searched on PATH unless it holds a "/" */
  const char *const *env;  /* "NAME=value", added to our environment; "NAME" removes; optional */
  const char *directory;   /* optional */
  int stdio[3];            /* a descriptor, PROCESS_INHERIT or PROCESS_NULL */
  process_tie tie;
  /* If set, gets stdout in place of stdio[1], inside loop_run. False stops the reading. */
  bool (*on_output)(void *user, const char *bytes, size_t size);
  void *user;
  waker *waker; /* fires when the process has ended */
} process_options;

/* NULL on failure, with errno set: ENOENT when there is no such program. */
process *process_start(loop *l, const process_options *options);
pid_t process_id(const process *p);
/* True once it has ended and its output is read. `status` is its exit code, or 128 + its signal. */
bool process_poll(process *p, int *status);
void process_signal(process *p, int signal_number);
/* Makes process_free kill a detached process after all. */
void process_attach(process *p);
/* Kills the process, unless it is detached. */
void process_free(process *p);
