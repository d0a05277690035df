#include "net/listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Without a free descriptor the socket stays ready, so watching it would spin. */
#define PAUSE_AFTER_FAILURE_S 0.1

struct listener {
  loop *loop;
  int fd, port;
  io_watch watch;
  timer pause;
  waker *waker;
};

static void on_ready(io_watch *watch, int events) {
  (void)events;
  io_watch_stop(watch);
  wake(CONTAINER_OF(watch, listener, watch)->waker);
}

static bool bind_and_listen(listener *self, const struct addrinfo *address) {
  const int on = 1;
  union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
  } bound = {.v6 = {0}};
  socklen_t size = sizeof bound;
  self->fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  /* Connections inherit TCP_NODELAY. */
  if (self->fd < 0 || setsockopt(self->fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) ||
      setsockopt(self->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) ||
      bind(self->fd, address->ai_addr, address->ai_addrlen) || listen(self->fd, SOMAXCONN) ||
      getsockname(self->fd, &bound.any, &size))
    return false;
  self->port = ntohs(address->ai_family == AF_INET ? bound.v4.sin_port : bound.v6.sin6_port);
  return true;
}

listener *listener_open(loop *l, const char *host, int port, waker *w, fault *f) {
  const struct addrinfo hints = {.ai_socktype = SOCK_STREAM,
                                 .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV};
  struct addrinfo *address;
  char service[16];
  snprintf(service, sizeof service, "%d", port);
  if (port < 0 || port > 65535 || getaddrinfo(host, service, &hints, &address)) {
    fault_set(f, "Invalid",
              "cannot listen on %s port %d: give an IP address and a port up to 65535", host, port);
    return NULL;
  }
  listener *self = malloc(sizeof *self);
  if (self)
    *self = (listener){.loop = l, .watch = {.ready = on_ready}, .waker = w};
  if (!self) {
    fault_no_memory(f);
  } else if (!bind_and_listen(self, address)) {
    fault_set(f, "Failed", "cannot listen on %s port %d: %s", host, port, strerror(errno));
    listener_free(self);
    self = NULL;
  }
  freeaddrinfo(address);
  return self;
}

void listener_free(listener *self) {
  if (!self)
    return;
  io_watch_stop(&self->watch);
  timer_stop(&self->pause);
  if (self->fd >= 0)
    close(self->fd);
  free(self);
}

int listener_port(const listener *self) {
  return self->port;
}

int listener_accept(listener *self) {
  int fd = accept4(self->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (fd >= 0)
    return fd;
  if (errno != EAGAIN || !io_watch_start(&self->watch, self->loop, self->fd, IO_READ))
    timer_start(&self->pause, self->loop, loop_now() + PAUSE_AFTER_FAILURE_S, self->waker);
  return -1;
}
