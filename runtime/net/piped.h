/* A child process with a pipe for each of its three streams, in a process group of its own. */
#pragma once

#include "net/process.h"

typedef struct piped piped;

/* Uses `argv`, `env`, `directory` and `waker`. NULL on failure, with errno set. */
piped *piped_start(loop *l, process_options options);
/* Kills the whole group, unless the child has ended by itself and was never signalled. */
void piped_free(piped *p);
void piped_signal_group(piped *p, int signal_number);

/* The loop writes these bytes to stdin, and the waker fires when it has. They are borrowed for as
 * long as piped_is_sending, which may be for good if the child does not read. */
void piped_send(piped *p, const char *bytes, size_t size);
bool piped_is_sending(const piped *p);
/* Closes stdin, once all is sent. */
void piped_end_input(piped *p);

/* Takes output that has come, from either stream in turn. 0 when there is none now. */
size_t piped_read(piped *p, char *out, size_t capacity, int *stream);
/* True once both outputs have been read to their end and the child has ended. Otherwise the waker
 * fires when there is more to read or to poll. */
bool piped_poll(piped *p, int *status);
