/* All the memory that a host shares with other threads is in this file, apart from the flag that
 * klua_interrupt sets. Those threads never reach the host, its loop or Lua.
 *
 * A pending reply has two owners: the task until pending_release, and the program until it resolves
 * it. The later one frees it. The mailbox is freed with the last of the host and its replies. */
#include "host/pending.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct mailbox {
  pthread_mutex_t lock; /* recursive, so that a cancel notice may resolve */
  int bell;             /* an eventfd; it never changes */
  /* Under the lock. */
  size_t references;
  chain arrived; /* resolved, with a task that is still to be woken */
  /* The host's thread only. */
  io_watch watch;
};

struct klua_pending {
  mailbox *mailbox; /* never changes */
  /* Under the mailbox's lock. */
  bool resolved, released;
  chain link;
  /* The program's until `resolved` is set, and unchanged afterwards. */
  answer answer;
  char *reason, *text;
  /* The host's thread only. */
  wait_list waiters;
};

/* Any thread */

void mailbox_release(mailbox *m) {
  if (!m)
    return;
  pthread_mutex_lock(&m->lock);
  bool is_last = --m->references == 0;
  pthread_mutex_unlock(&m->lock);
  if (!is_last)
    return;
  pthread_mutex_destroy(&m->lock);
  close(m->bell);
  free(m);
}

static void destroy(klua_pending *p) {
  mailbox_release(p->mailbox);
  free(p->reason);
  free(p->text);
  free(p);
}

static void copy_answer(klua_pending *p, answer a) {
  p->reason = a.reason ? strdup(a.reason) : NULL;
  p->text = a.text ? strdup(a.text) : NULL;
  bool is_whole = (p->reason || !a.reason) && (p->text || !a.text);
  p->answer =
      is_whole ? (answer){a.kind, p->reason, p->text} : answer_of_error(NULL, "not enough memory");
}

static void resolve(klua_pending *p, answer a) {
  if (!p)
    return;
  copy_answer(p, a);
  mailbox *m = p->mailbox;
  pthread_mutex_lock(&m->lock);
  p->resolved = true;
  bool is_last_owner = p->released;
  if (!is_last_owner) {
    chain_append(&m->arrived, &p->link);
    eventfd_write(m->bell, 1);
  }
  pthread_mutex_unlock(&m->lock);
  if (is_last_owner)
    destroy(p);
}

void klua_resolve_json(klua_pending *pending, const char *json) {
  resolve(pending, answer_of(ANSWER_JSON, json));
}

void klua_resolve_string(klua_pending *pending, const char *text) {
  resolve(pending, answer_of(ANSWER_STRING, text));
}

void klua_resolve_error(klua_pending *pending, const char *reason, const char *message) {
  resolve(pending, answer_of_error(reason, message));
}

bool klua_pending_cancelled(const klua_pending *pending) {
  if (!pending)
    return true;
  pthread_mutex_lock(&pending->mailbox->lock);
  bool released = pending->released;
  pthread_mutex_unlock(&pending->mailbox->lock);
  return released;
}

/* The host's thread */

static void wake_tasks(io_watch *watch, int events) {
  (void)events;
  mailbox *m = CONTAINER_OF(watch, mailbox, watch);
  eventfd_t rings;
  pthread_mutex_lock(&m->lock);
  eventfd_read(m->bell, &rings);
  while (!chain_is_alone(&m->arrived)) {
    klua_pending *p = CONTAINER_OF(m->arrived.next, klua_pending, link);
    chain_remove(&p->link);
    wake(&p->waiters.waker);
  }
  pthread_mutex_unlock(&m->lock);
}

mailbox *mailbox_new(loop *l) {
  mailbox *m = malloc(sizeof *m);
  if (!m) {
    errno = ENOMEM;
    return NULL;
  }
  *m = (mailbox){.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), .references = 1};
  m->watch.ready = wake_tasks;
  pthread_mutexattr_t recursive;
  pthread_mutexattr_init(&recursive);
  pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
  pthread_mutex_init(&m->lock, &recursive);
  pthread_mutexattr_destroy(&recursive);
  if (m->bell >= 0 && io_watch_start(&m->watch, l, m->bell, IO_READ))
    return m;
  int cause = errno;
  mailbox_release(m);
  errno = cause;
  return NULL;
}

klua_pending *pending_new(mailbox *m) {
  klua_pending *p = calloc(1, sizeof *p);
  if (!p)
    return NULL;
  p->mailbox = m;
  wait_list_init(&p->waiters);
  pthread_mutex_lock(&m->lock);
  m->references++;
  pthread_mutex_unlock(&m->lock);
  return p;
}

const answer *pending_answer(const klua_pending *p) {
  pthread_mutex_lock(&p->mailbox->lock);
  bool resolved = p->resolved;
  pthread_mutex_unlock(&p->mailbox->lock);
  return resolved ? &p->answer : NULL;
}

wait_list *pending_waiters(klua_pending *p) {
  return &p->waiters;
}

void pending_release(klua_pending *p, cancel_notice notice) {
  mailbox *m = p->mailbox;
  wait_list_close(&p->waiters);
  pthread_mutex_lock(&m->lock);
  chain_remove(&p->link);
  p->released = true;
  bool is_last_owner = p->resolved;
  /* Under the lock, so that a thread that has resolved may free what the notice would use. */
  if (!is_last_owner && notice.cancelled)
    notice.cancelled(notice.user, p);
  pthread_mutex_unlock(&m->lock);
  if (is_last_owner)
    destroy(p);
}
