/* A connection's present credentials, and their renewal. They stay in memory. */
#pragma once

#include "kube/config/exec_plugin.h"

typedef struct credentials {
  const kube_settings *settings;
  loop *loop;
  credential current;
  buffer authorization; /* the header line, or empty */
  unsigned generation;  /* counts finished renewals, failed ones too */
  bool valid;
  bool was_refused; /* the token source has yet to hear of a 401 */
  fault failure;    /* of the last renewal */
  exec_plugin plugin;
  wait_list waiters;
} credentials;

/* One caller's place in the queue. Starts zeroed. */
typedef struct credentials_ticket {
  wait_entry entry;
  unsigned generation; /* that the caller waits for, or has used */
} credentials_ticket;

void credentials_init(credentials *c, const kube_settings *settings, loop *l);
void credentials_free(credentials *c);

/* When done, `current` and `authorization` can be used. Callers share one run of a plugin. */
kube_progress credentials_poll(credentials *c, credentials_ticket *ticket, waker *w, fault *f);
/* Both give up a wait. A plugin runs on for the next caller, unless it seems stuck, or the last to
 * wait is cancelled and the plugin has the terminal. */
void credentials_time_out(credentials *c, credentials_ticket *ticket);
void credentials_cancel(credentials *c, credentials_ticket *ticket);
/* Reports a 401. Returns whether newer credentials may be had. */
bool credentials_reject(credentials *c, const credentials_ticket *ticket);
