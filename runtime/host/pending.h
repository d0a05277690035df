/* Answers on their way from other threads. The functions here are for the host's thread. */
#pragma once

#include "klua.h"

#include "net/loop.h"

typedef enum answer_kind { ANSWER_NONE, ANSWER_JSON, ANSWER_STRING, ANSWER_ERROR } answer_kind;

/* What a function of the program's gives to a script, at once or later. */
typedef struct answer {
  answer_kind kind;
  const char *reason, *text;
} answer;

static inline answer answer_of(answer_kind kind, const char *text) {
  return (answer){text ? kind : ANSWER_NONE, NULL, text};
}

static inline answer answer_of_error(const char *reason, const char *message) {
  return (answer){ANSWER_ERROR, reason ? reason : "Failed", message ? message : "failed"};
}

typedef struct cancel_notice {
  klua_cancelled *cancelled; /* optional */
  void *user;
} cancel_notice;

typedef struct mailbox mailbox;

/* NULL on failure, with errno set. */
mailbox *mailbox_new(loop *l);
/* Call it once the loop is gone and every pending reply has been released. Takes NULL. */
void mailbox_release(mailbox *m);

/* NULL when out of memory. */
klua_pending *pending_new(mailbox *m);
/* NULL until it has been resolved. The answer lasts until pending_release. */
const answer *pending_answer(const klua_pending *p);
wait_list *pending_waiters(klua_pending *p);
/* The task waits no more. Gives the notice if the reply has not been resolved. */
void pending_release(klua_pending *p, cancel_notice notice);
