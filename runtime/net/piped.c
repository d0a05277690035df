#include "net/piped.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { STREAMS = 3 };

/* Our end of a pipe. */
typedef struct channel {
  io_watch watch;
  int fd; /* -1 once closed */
  piped *owner;
} channel;

struct piped {
  loop *loop;
  process *process;
  waker *waker;
  channel channels[STREAMS];
  /* The child's end of stdin. While we hold it, a write cannot raise SIGPIPE, which a library may
   * not handle. */
  int held_input;
  const char *unsent;
  size_t unsent_size;
  int last_read;
  bool input_ends, ended, signalled;
};

static void channel_close(channel *c) {
  io_watch_stop(&c->watch);
  if (c->fd >= 0)
    close(c->fd);
  c->fd = -1;
}

/* The watch stops, so a reader that is busy elsewhere holds the child back and costs nothing. */
static void on_output(io_watch *watch, int events) {
  (void)events;
  io_watch_stop(watch);
  wake(CONTAINER_OF(watch, channel, watch)->owner->waker);
}

static void on_room(io_watch *watch, int events) {
  (void)events;
  channel *input = CONTAINER_OF(watch, channel, watch);
  piped *p = input->owner;
  ssize_t written = write(input->fd, p->unsent, p->unsent_size);
  if (written > 0) {
    p->unsent += written;
    p->unsent_size -= (size_t)written;
  }
  if (p->unsent_size)
    return;
  io_watch_stop(watch);
  if (p->input_ends)
    channel_close(input);
  wake(p->waker);
}

/* Sets `theirs` to the child's end. */
static bool channel_open(channel *c, bool is_input, int *theirs) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0)
    return false;
  c->fd = is_input ? ends[1] : ends[0];
  *theirs = is_input ? ends[0] : ends[1];
  c->watch.ready = is_input ? on_room : on_output;
  return fcntl(c->fd, F_SETFL, O_NONBLOCK) == 0;
}

piped *piped_start(loop *l, process_options options) {
  piped *p = malloc(sizeof *p);
  if (!p)
    return NULL;
  *p = (piped){.loop = l, .waker = options.waker};
  bool opened = true;
  for (int i = 0; i < STREAMS; i++) {
    p->channels[i] = (channel){.fd = -1, .owner = p};
    options.stdio[i] = -1;
    opened = opened && channel_open(&p->channels[i], i == STDIN_FILENO, &options.stdio[i]);
  }
  options.tie = PROCESS_SERVER;
  p->process = opened ? process_start(l, &options) : NULL;
  int error = errno;
  p->held_input = options.stdio[STDIN_FILENO];
  for (int i = STDOUT_FILENO; i < STREAMS; i++)
    if (options.stdio[i] >= 0)
      close(options.stdio[i]);
  if (p->process)
    return p;
  piped_free(p);
  errno = error;
  return NULL;
}

void piped_signal_group(piped *p, int signal_number) {
  p->signalled = true;
  kill(-process_id(p->process), signal_number);
}

void piped_free(piped *p) {
  if (!p)
    return;
  /* Before stdin closes, or the child could take half its input for the whole. */
  if (p->process && (!p->ended || p->signalled))
    piped_signal_group(p, SIGKILL);
  process_free(p->process);
  for (int i = 0; i < STREAMS; i++)
    channel_close(&p->channels[i]);
  if (p->held_input >= 0)
    close(p->held_input);
  free(p);
}

/* If the loop cannot watch a pipe, the child would stall. */
static void watch_or_kill(channel *c, int events) {
  if (c->fd >= 0 && !c->watch.loop && !io_watch_start(&c->watch, c->owner->loop, c->fd, events)) {
    piped_signal_group(c->owner, SIGKILL);
    channel_close(c);
  }
}

void piped_send(piped *p, const char *bytes, size_t size) {
  p->unsent = bytes;
  p->unsent_size = size;
  if (size)
    watch_or_kill(&p->channels[STDIN_FILENO], IO_WRITE);
}

bool piped_is_sending(const piped *p) {
  return p->unsent_size > 0;
}

void piped_end_input(piped *p) {
  p->input_ends = true;
  if (!p->unsent_size)
    channel_close(&p->channels[STDIN_FILENO]);
}

size_t piped_read(piped *p, char *out, size_t capacity, int *stream) {
  for (int tries = 0; tries < 2; tries++) {
    *stream = p->last_read = p->last_read == STDOUT_FILENO ? STDERR_FILENO : STDOUT_FILENO;
    channel *c = &p->channels[*stream];
    ssize_t size = c->fd >= 0 ? read(c->fd, out, capacity) : 0;
    if (size > 0)
      return (size_t)size;
    if (c->fd >= 0 && (size == 0 || (errno != EAGAIN && errno != EINTR))) {
      channel_close(c);
      process_signal(p->process, 0); /* its end is near, and this makes the polls frequent */
    }
  }
  return 0;
}

bool piped_poll(piped *p, int *status) {
  channel *out = &p->channels[STDOUT_FILENO], *err = &p->channels[STDERR_FILENO];
  watch_or_kill(out, IO_READ);
  watch_or_kill(err, IO_READ);
  /* The child is reaped last: until then its number cannot go to another group. */
  p->ended = out->fd < 0 && err->fd < 0 && process_poll(p->process, status);
  return p->ended;
}
