/* A server's connection, on a pair of sockets. However a stream is cut up, it holds the limits and
 * gives the same requests. The input's own bytes choose the cuts. */
#include "fuzz.h"

#include "net/connection.h"

#include <sys/socket.h>
#include <unistd.h>

enum { MAX_BODY_SIZE = 64 };

static void record(buffer *requests, const incoming *r) {
  size_t endings = 0;
  for (size_t i = 0; i < r->headers.size; i++)
    endings += r->headers.data[i] == '\0';
  REQUIRE(endings % 2 == 0);
  REQUIRE(r->body.size <= MAX_BODY_SIZE && r->target.size);
  buffer_format(requests, "%s %s %d %zu %zu\n", r->method, r->target.data, r->keeps_alive, endings,
                r->body.size);
  buffer_add(requests, buffer_text(&r->body), r->body.size);
}

/* Returns whether the stream was refused. */
static bool converse(const char *at, const char *end, bool is_cut, buffer *requests) {
  int ends[2];
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
  loop *l = loop_new();
  connection *c = connection_new(l, ends[0], (connection_options){.max_body_size = MAX_BODY_SIZE});
  const incoming *r = connection_request(c);
  connection_state state;
  while ((state = connection_read(c)) != CONNECTION_ENDED && !r->refusal) {
    char reply[256];
    while (read(ends[1], reply, sizeof reply) > 0)
      continue;
    if (state == CONNECTION_READY) {
      record(requests, r);
      connection_next(c);
      connection_write(c, "reply", strlen("reply"));
    } else if (at == end) {
      shutdown(ends[1], SHUT_WR);
    } else {
      size_t left = (size_t)(end - at), piece = is_cut ? 1U + (unsigned char)*at % 16U : left;
      ssize_t sent = write(ends[1], at, piece < left ? piece : left);
      at += sent > 0 ? sent : 0;
    }
  }
  bool is_refused = r->refusal;
  connection_linger(c);
  connection_free(c);
  close(ends[1]);
  loop_free(l);
  return is_refused;
}

int LLVMFuzzerTestOneInput(const char *input, size_t size) {
  buffer whole = {0}, cut = {0};
  bool is_refused = converse(input, input + size, false, &whole);
  REQUIRE(is_refused == converse(input, input + size, true, &cut));
  REQUIRE(whole.size == cut.size && memcmp(buffer_text(&whole), buffer_text(&cut), cut.size) == 0);
  buffer_free(&whole);
  buffer_free(&cut);
  return 0;
}
