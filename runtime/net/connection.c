#include "net/connection.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define CONTINUE "HTTP/1.1 100 Continue\r\n\r\n"

enum { PIECE_SIZE = 64 << 10 };

struct connection {
  loop *loop;
  waker *waker;
  int fd;
  io_watch watch;
  tls_session *tls;
  incoming request;
  buffer input, output; /* decrypted; as it goes on the wire */
  size_t parsed, sent;
  bool has_input_ended, is_broken, is_lingering;
};

static void on_ready(io_watch *watch, int events) {
  (void)events;
  io_watch_stop(watch);
  wake(CONTAINER_OF(watch, connection, watch)->waker);
}

static connection_state await(connection *c, int events) {
  return io_watch_start(&c->watch, c->loop, c->fd, events) ? CONNECTION_PENDING : CONNECTION_ENDED;
}

static bool is_worth_repeating(ssize_t result) {
  return result < 0 && (errno == EAGAIN || errno == EINTR);
}

connection *connection_new(loop *l, int fd, connection_options options) {
  connection *c = calloc(1, sizeof *c);
  if (!c) {
    close(fd);
    return NULL;
  }
  *c = (connection){.loop = l, .waker = options.waker, .fd = fd, .watch.ready = on_ready};
  c->input.budget = c->output.budget = options.budget;
  c->request.target.budget = c->request.headers.budget = c->request.body.budget = options.budget;
  c->request.max_body_size = options.max_body_size;
  incoming_reset(&c->request);
  return c;
}

bool connection_secure(connection *c, tls_identity *identity) {
  c->tls = tls_session_new(identity);
  return c->tls;
}

void connection_free(connection *c) {
  if (!c)
    return;
  io_watch_stop(&c->watch);
  close(c->fd);
  tls_session_free(c->tls);
  incoming_reset(&c->request);
  buffer_free(&c->input);
  buffer_free(&c->output);
  free(c);
}

void connection_write(connection *c, const char *bytes, size_t size) {
  if (c->tls)
    c->is_broken |= !tls_encrypt(c->tls, bytes, size, &c->output);
  else
    buffer_add(&c->output, bytes, size);
}

connection_state connection_flush(connection *c) {
  if (c->is_broken || c->output.failed)
    return CONNECTION_ENDED;
  while (c->sent < c->output.size) {
    ssize_t sent = send(c->fd, c->output.data + c->sent, c->output.size - c->sent, MSG_NOSIGNAL);
    if (sent < 0)
      return is_worth_repeating(sent) ? await(c, IO_WRITE) : CONNECTION_ENDED;
    c->sent += (size_t)sent;
  }
  buffer_free(&c->output);
  c->sent = 0;
  return CONNECTION_READY;
}

static void receive(connection *c) {
  char piece[PIECE_SIZE];
  ssize_t size = recv(c->fd, piece, sizeof piece, 0);
  if (size <= 0)
    c->has_input_ended = !is_worth_repeating(size);
  else if (c->tls)
    c->has_input_ended = !tls_decrypt(c->tls, piece, (size_t)size, &c->input, &c->output);
  else
    buffer_add(&c->input, piece, (size_t)size);
  c->is_broken |= c->input.failed;
}

/* Whether the request is there to be answered. If not, all input has been used. */
static bool parse(connection *c) {
  incoming *r = &c->request;
  c->parsed += incoming_feed(r, buffer_text(&c->input) + c->parsed, c->input.size - c->parsed);
  if (c->parsed == c->input.size) {
    buffer_free(&c->input);
    c->parsed = 0;
  }
  if (r->is_complete || r->refusal)
    return true;
  if (r->wants_continue)
    connection_write(c, CONTINUE, strlen(CONTINUE));
  r->wants_continue = false;
  return false;
}

/* One piece for each poll, so that a fast sender cannot starve the rest of the loop; and none while
 * output waits, so that a peer which never reads cannot pile it up. */
connection_state connection_read(connection *c) {
  if (parse(c))
    return CONNECTION_READY;
  connection_state flushed = connection_flush(c);
  if (flushed == CONNECTION_READY && !c->has_input_ended) {
    receive(c);
    if (!c->is_broken && parse(c))
      return CONNECTION_READY;
    flushed = connection_flush(c);
  }
  if (flushed != CONNECTION_READY)
    return flushed;
  return c->has_input_ended ? CONNECTION_ENDED : await(c, IO_READ);
}

const incoming *connection_request(const connection *c) {
  return &c->request;
}

void connection_next(connection *c) {
  incoming_reset(&c->request);
}

connection_state connection_linger(connection *c) {
  if (!c->is_lingering) {
    c->is_lingering = true;
    if (c->tls)
      tls_say_goodbye(c->tls, &c->output);
    connection_flush(c);
    shutdown(c->fd, SHUT_WR);
  }
  char piece[PIECE_SIZE];
  ssize_t size = recv(c->fd, piece, sizeof piece, 0);
  return size > 0 || is_worth_repeating(size) ? await(c, IO_READ) : CONNECTION_ENDED;
}
