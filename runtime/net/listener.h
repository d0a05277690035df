/* A TCP socket that takes connections, watched by the loop. */
#pragma once

#include "data/fault.h"
#include "net/loop.h"

typedef struct listener listener;

/* `host` is an IPv4 or IPv6 address, with no brackets; names are not looked up. Port 0 picks a free
 * one. NULL on failure. */
listener *listener_open(loop *l, const char *host, int port, waker *w, fault *f);
void listener_free(listener *self);
int listener_port(const listener *self);

/* A new connection's descriptor, which does not block and is the caller's to close. With -1 there
 * is none now, and the waker fires when there may be. Connections wait in the kernel for as long as
 * this is not called. */
int listener_accept(listener *self);
