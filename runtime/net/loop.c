#include "net/loop.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

enum { BATCH_SIZE = 64, LONGEST_SLEEP_MS = 3600 * 1000 };

struct loop {
  int epoll;
  io_watch bell;
  atomic_bool interrupted;
  timer *earliest; /* root of a pairing heap, which needs no allocation */
  struct epoll_event batch[BATCH_SIZE];
  int batch_size;
};

double loop_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static timer *meld(timer *a, timer *b) {
  if (!a || !b)
    return a ? a : b;
  timer *root = b->due < a->due ? b : a, *child = root == a ? b : a;
  child->sibling = root->child;
  if (child->sibling)
    child->sibling->before = child;
  child->before = root;
  root->child = child;
  return root;
}

/* Takes the first timer off a list of siblings. */
static timer *shift(timer **list) {
  timer *first = *list;
  if (first) {
    *list = first->sibling;
    first->sibling = first->before = NULL;
  }
  return first;
}

static timer *meld_siblings(timer *siblings) {
  timer *pairs = NULL, *root = NULL;
  while (siblings) {
    timer *first = shift(&siblings), *pair = meld(first, shift(&siblings));
    pair->sibling = pairs;
    pairs = pair;
  }
  while (pairs)
    root = meld(root, shift(&pairs));
  return root;
}

void timer_stop(timer *t) {
  loop *l = t->loop;
  if (!l)
    return;
  if (t == l->earliest) {
    l->earliest = NULL;
  } else {
    *(t->before->child == t ? &t->before->child : &t->before->sibling) = t->sibling;
    if (t->sibling)
      t->sibling->before = t->before;
  }
  l->earliest = meld(l->earliest, meld_siblings(t->child));
  *t = (timer){0};
}

void timer_start(timer *t, loop *l, double due, waker *w) {
  timer_stop(t);
  if (due == NEVER)
    return;
  *t = (timer){.loop = l, .due = due, .waker = w};
  l->earliest = meld(l->earliest, t);
}

bool io_watch_start(io_watch *w, loop *l, int fd, int events) {
  struct epoll_event event = {
      .events = (events & IO_READ ? EPOLLIN : 0U) | (events & IO_WRITE ? EPOLLOUT : 0U),
      .data.ptr = w,
  };
  if (epoll_ctl(l->epoll, w->loop ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, fd, &event) != 0)
    return false;
  w->loop = l;
  w->fd = fd;
  return true;
}

void io_watch_stop(io_watch *w) {
  loop *l = w->loop;
  if (!l)
    return;
  epoll_ctl(l->epoll, EPOLL_CTL_DEL, w->fd, NULL);
  /* One callback may stop and free a watch whose event is still in the batch. */
  for (int i = 0; i < l->batch_size; i++)
    if (l->batch[i].data.ptr == w)
      l->batch[i].data.ptr = NULL;
  w->loop = NULL;
}

static void silence_bell(io_watch *bell, int events) {
  (void)events;
  eventfd_t rings;
  eventfd_read(bell->fd, &rings);
}

loop *loop_new(void) {
  loop *l = calloc(1, sizeof *l);
  if (!l)
    return NULL;
  l->epoll = epoll_create1(EPOLL_CLOEXEC);
  l->bell = (io_watch){.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), .ready = silence_bell};
  if (l->epoll >= 0 && l->bell.fd >= 0 && io_watch_start(&l->bell, l, l->bell.fd, IO_READ))
    return l;
  int cause = errno;
  loop_free(l);
  errno = cause;
  return NULL;
}

void loop_free(loop *l) {
  if (!l)
    return;
  while (l->earliest)
    timer_stop(l->earliest);
  if (l->bell.fd >= 0)
    close(l->bell.fd);
  if (l->epoll >= 0)
    close(l->epoll);
  free(l);
}

int loop_fd(const loop *l) {
  return l->epoll;
}

double loop_next_due(const loop *l) {
  return l->earliest ? l->earliest->due : NEVER;
}

void loop_interrupt(loop *l) {
  int saved = errno;
  atomic_store(&l->interrupted, true);
  eventfd_write(l->bell.fd, 1);
  errno = saved;
}

bool loop_take_interrupt(loop *l) {
  return atomic_load(&l->interrupted) && atomic_exchange(&l->interrupted, false);
}

void loop_run(loop *l, double until) {
  double wait_ms = ceil((fmin(until, loop_next_due(l)) - loop_now()) * 1000);
  l->batch_size =
      epoll_wait(l->epoll, l->batch, BATCH_SIZE, (int)fmax(0, fmin(wait_ms, LONGEST_SLEEP_MS)));
  for (int i = 0; i < l->batch_size; i++) {
    io_watch *w = l->batch[i].data.ptr;
    uint32_t got = l->batch[i].events;
    if (w)
      w->ready(w, (got & ~(uint32_t)EPOLLOUT ? IO_READ : 0) | (got & EPOLLOUT ? IO_WRITE : 0));
  }
  l->batch_size = 0;

  for (double now = loop_now(); loop_next_due(l) <= now;) {
    waker *w = l->earliest->waker;
    timer_stop(l->earliest);
    wake(w);
  }
}
