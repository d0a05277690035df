#include "net/http.h"

#include "net/easy.h"
#include "net/goaway.h"
#include "net/upgrade.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { KEPT_CONNECTIONS = 32, REPLY_HEADERS_MAX_SIZE = 1 << 20 };

/* A multi handle, and with it a set of connections. */
typedef struct pool {
  http *owner;
  CURLM *multi;
  timer timer;
  waker on_timer;
  chain sockets, sendings;
  buffer roots; /* read at first need */
  size_t transfers;
} pool;

typedef struct socket_watch {
  io_watch watch;
  pool *pool;
  chain link;
} socket_watch;

/* Streams have their own pool: libcurl 7.88 buffers 32 MB for a paused HTTP/2 stream, and with both
 * versions in one pool it can send a call down a stream's socket. */
struct http {
  loop *loop;
  pool *calls, *streams;
  size_t transfers;
  bool curl_ready;
};

struct transfer {
  pool *pool;
  easy easy;
  const double *send_by;
  http_flow (*sink)(void *user, const char *bytes, size_t size);
  void *user;
  waker *waker;
  http_outcome outcome;
  int status;
  buffer reply_headers; /* lines that each end in a NUL */
  int times_sent;
  sending last_sending;
  bool stream, repeatable, paused, upgrades;
  upgrade upgrade;
  wire wire;
  waker on_wire;
};

static http_outcome outcome_of(CURLcode result) {
  switch (result) {
  case CURLE_OK:
    return HTTP_COMPLETE;
  case CURLE_PEER_FAILED_VERIFICATION:
  case CURLE_SSL_CACERT_BADFILE:
    return HTTP_UNTRUSTED;
  case CURLE_SSL_CERTPROBLEM:
  case CURLE_BAD_FUNCTION_ARGUMENT:
  case CURLE_URL_MALFORMAT:
  case CURLE_UNSUPPORTED_PROTOCOL:
  case CURLE_WRITE_ERROR:
  case CURLE_OUT_OF_MEMORY:
    return HTTP_REFUSED;
  default:
    return HTTP_BROKEN;
  }
}

/* libcurl reports this as a failure to connect or to resolve. Its resolver needs two. */
static bool is_out_of_descriptors(void) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0)
    return errno == EMFILE || errno == ENFILE;
  close(ends[0]);
  close(ends[1]);
  return false;
}

static void finish(transfer *t, CURLcode result) {
  t->outcome = outcome_of(result);
  sending_end(&t->last_sending);
  if (t->outcome == HTTP_BROKEN && transfer_was_declined(t))
    snprintf(t->easy.error, sizeof t->easy.error, "the server was closing the connection");
  else if (result == CURLE_ABORTED_BY_CALLBACK)
    snprintf(t->easy.error, sizeof t->easy.error, "the connection was lost");
  else if (t->outcome == HTTP_BROKEN && !transfer_was_sent(t) && is_out_of_descriptors())
    snprintf(t->easy.error, sizeof t->easy.error, HTTP_NO_DESCRIPTORS);
  else if (!t->easy.error[0])
    snprintf(t->easy.error, sizeof t->easy.error, "%s", curl_easy_strerror(result));
  wake(t->waker);
}

static void advance_upgrade(waker *self) {
  transfer *t = CONTAINER_OF(self, transfer, on_wire);
  const upgrade *u = &t->upgrade;
  if (t->outcome != HTTP_RUNNING)
    return;
  CURLcode result = upgrade_advance(&t->upgrade, &t->wire, &t->reply_headers);
  t->times_sent = u->sent > 0;
  if (result == CURLE_AGAIN)
    return;
  t->status = u->status;
  if (u->body.size && t->sink(t->user, u->body.data, u->body.size) != HTTP_TAKEN)
    result = CURLE_WRITE_ERROR;
  finish(t, result);
}

/* libcurl is done with an upgrade once it has connected. Using the connection at once also keeps
 * libcurl from taking it for an idle one. */
static void take_over(transfer *t, CURLcode result) {
  if (!t->upgrades || result != CURLE_OK) {
    finish(t, result);
    return;
  }
  t->on_wire.fire = advance_upgrade;
  wire_open(&t->wire, t->easy.handle, t->pool->owner->loop, &t->on_wire);
  advance_upgrade(&t->on_wire);
}

static void drive(pool *p, curl_socket_t fd, int events) {
  int left;
  curl_multi_socket_action(p->multi, fd, events, &left);
  for (CURLMsg *message; (message = curl_multi_info_read(p->multi, &left));) {
    char *t;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &t);
    if (message->msg == CURLMSG_DONE)
      take_over((transfer *)t, message->data.result);
  }
}

static void on_socket_ready(io_watch *watch, int events) {
  drive(CONTAINER_OF(watch, socket_watch, watch)->pool, watch->fd,
        (events & IO_READ ? CURL_CSELECT_IN : 0) | (events & IO_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_timer(waker *self) {
  drive(CONTAINER_OF(self, pool, on_timer), CURL_SOCKET_TIMEOUT, 0);
}

static void socket_watch_free(socket_watch *s) {
  io_watch_stop(&s->watch);
  chain_remove(&s->link);
  free(s);
}

/* Its socket cannot be watched, so it would stall. libcurl's own handles have no transfer. */
static int fail_for_memory(CURL *handle) {
  char *t = NULL;
  curl_easy_getinfo(handle, CURLINFO_PRIVATE, &t);
  if (t)
    finish((transfer *)t, CURLE_OUT_OF_MEMORY);
  return 0;
}

static int watch_socket(CURL *handle, curl_socket_t fd, int what, void *user, void *assigned) {
  pool *p = user;
  socket_watch *s = assigned;
  if (what == CURL_POLL_REMOVE) {
    if (s)
      socket_watch_free(s);
    return 0;
  }
  if (!s) {
    if (!(s = calloc(1, sizeof *s)))
      return fail_for_memory(handle);
    s->pool = p;
    s->watch.ready = on_socket_ready;
    chain_append(&p->sockets, &s->link);
    curl_multi_assign(p->multi, fd, s);
  }
  io_watch_start(&s->watch, p->owner->loop, fd,
                 (what & CURL_POLL_IN ? IO_READ : 0) | (what & CURL_POLL_OUT ? IO_WRITE : 0));
  return 0;
}

static int set_timer(CURLM *multi, long milliseconds, void *user) {
  (void)multi;
  pool *p = user;
  double due = milliseconds < 0 ? NEVER : loop_now() + (double)milliseconds / 1000;
  timer_start(&p->timer, p->owner->loop, due, &p->on_timer);
  return 0;
}

static pool *pool_new(http *h) {
  if (!h->curl_ready && !(h->curl_ready = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK))
    return NULL;
  pool *p = calloc(1, sizeof *p);
  if (!p || !(p->multi = curl_multi_init())) {
    free(p);
    return NULL;
  }
  p->owner = h;
  p->on_timer.fire = on_timer;
  curl_multi_setopt(p->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
  curl_multi_setopt(p->multi, CURLMOPT_SOCKETDATA, p);
  curl_multi_setopt(p->multi, CURLMOPT_TIMERFUNCTION, set_timer);
  curl_multi_setopt(p->multi, CURLMOPT_TIMERDATA, p);
  curl_multi_setopt(p->multi, CURLMOPT_MAXCONNECTS, (long)KEPT_CONNECTIONS);
  return p;
}

/* A pool lives while it is current or has transfers. */
static void pool_free_if_unused(pool *p) {
  if (!p || p->transfers || p == p->owner->calls || p == p->owner->streams)
    return;
  curl_multi_cleanup(p->multi);
  for (chain *link = p->sockets.next, *next; link && link != &p->sockets; link = next) {
    next = link->next;
    socket_watch_free(CONTAINER_OF(link, socket_watch, link));
  }
  timer_stop(&p->timer);
  buffer_free(&p->roots);
  free(p);
}

static void retire(pool **current) {
  pool *p = *current;
  *current = NULL;
  pool_free_if_unused(p);
}

http *http_new(loop *l) {
  http *h = calloc(1, sizeof *h);
  if (h)
    h->loop = l;
  return h;
}

void http_free(http *h) {
  if (!h)
    return;
  http_drop_connections(h);
  if (h->curl_ready)
    curl_global_cleanup();
  free(h);
}

loop *http_loop(const http *h) {
  return h->loop;
}

size_t http_transfer_count(const http *h) {
  return h->transfers;
}

void http_drop_connections(http *h) {
  retire(&h->calls);
  retire(&h->streams);
}

/* The headers are kept here, as libcurl before 7.84 does not keep them. */
static size_t on_header(char *line, size_t one, size_t size, void *user) {
  (void)one;
  transfer *t = user;
  if (t->status)
    return size; /* a trailer */
  size_t length = size;
  while (length && strchr(" \t\r\n", line[length - 1]))
    length--;
  if (length) {
    buffer_format(&t->reply_headers, "%.*s%c", (int)length, line, 0);
    return t->reply_headers.failed || t->reply_headers.size > REPLY_HEADERS_MAX_SIZE ? 0 : size;
  }
  long status = 0;
  curl_easy_getinfo(t->easy.handle, CURLINFO_RESPONSE_CODE, &status);
  if (status < 200) {
    buffer_truncate(&t->reply_headers, 0);
    return size;
  }
  t->status = (int)status;
  if (t->stream)
    wake(t->waker);
  return size;
}

static size_t on_body(char *bytes, size_t one, size_t size, void *user) {
  (void)one;
  transfer *t = user;
  http_flow flow = t->sink(t->user, bytes, size);
  t->paused = flow == HTTP_PAUSE;
  if (t->stream)
    wake(t->waker);
  return flow == HTTP_TAKEN ? size : t->paused ? CURL_WRITEFUNC_PAUSE : 0;
}

/* libcurl repeats any request, a POST too, when a reused connection dies before the reply. */
static int before_sending(void *user, char *peer, char *local, int peer_port, int local_port) {
  transfer *t = user;
  if ((t->times_sent && !t->repeatable) || (t->send_by && loop_now() >= *t->send_by))
    return CURL_PREREQFUNC_ABORT;
  t->times_sent++;
  sending_begin(&t->last_sending, &t->pool->sendings, local, local_port, peer, peer_port);
  return CURL_PREREQFUNC_OK;
}

static int on_log(CURL *handle, curl_infotype type, char *text, size_t size, void *user) {
  (void)handle;
  transfer *t = user;
  if (type == CURLINFO_TEXT)
    sending_read_log(&t->last_sending, &t->pool->sendings, text, size);
  return 0;
}

static void set_callbacks(transfer *t) {
  easy *e = &t->easy;
  EASY_SET(e, PRIVATE, t);
  EASY_SET(e, HEADERFUNCTION, on_header);
  EASY_SET(e, HEADERDATA, t);
  EASY_SET(e, WRITEFUNCTION, on_body);
  EASY_SET(e, WRITEDATA, t);
  EASY_SET(e, PREREQFUNCTION, before_sending);
  EASY_SET(e, PREREQDATA, t);
  EASY_SET(e, DEBUGFUNCTION, on_log);
  EASY_SET(e, DEBUGDATA, t);
  EASY_SET(e, VERBOSE, (long)!t->stream); /* for goaway.h; a stream is not HTTP/2 */
}

transfer *transfer_start(http *h, const http_request *request) {
  pool **current = request->stream ? &h->streams : &h->calls;
  if (!*current && !(*current = pool_new(h)))
    return NULL;
  transfer *t = malloc(sizeof *t);
  if (!t)
    return NULL;
  *t = (transfer){
      .pool = *current,
      .sink = request->sink,
      .user = request->user,
      .waker = request->waker,
      .stream = request->stream,
      .repeatable = request->repeatable,
      .send_by = request->send_by,
      .upgrades = request->upgrade,
  };
  t->pool->transfers++;
  h->transfers++;
  easy *e = &t->easy;
  easy_prepare(e, request, &t->pool->roots);
  if (t->upgrades && !upgrade_prepare(&t->upgrade, request))
    e->setup = CURLE_OUT_OF_MEMORY;
  if (e->setup == CURLE_OK)
    set_callbacks(t);
  if (e->setup == CURLE_OK && curl_multi_add_handle(t->pool->multi, e->handle) == CURLM_OK)
    return t;
  if (e->setup == CURLE_OK || e->setup == CURLE_OUT_OF_MEMORY) {
    transfer_free(t);
    return NULL;
  }
  t->outcome = HTTP_REFUSED;
  wake(t->waker);
  return t;
}

void transfer_free(transfer *t) {
  if (!t)
    return;
  wire_close(&t->wire);
  upgrade_free(&t->upgrade);
  if (t->easy.handle)
    curl_multi_remove_handle(t->pool->multi, t->easy.handle);
  easy_free(&t->easy);
  sending_end(&t->last_sending);
  buffer_free(&t->reply_headers);
  t->pool->transfers--;
  t->pool->owner->transfers--;
  pool_free_if_unused(t->pool);
  free(t);
}

void transfer_resume(transfer *t) {
  if (!t->paused || t->outcome != HTTP_RUNNING)
    return;
  t->paused = false;
  CURLcode result = curl_easy_pause(t->easy.handle, CURLPAUSE_CONT);
  if (result != CURLE_OK)
    finish(t, result);
}

wire *transfer_wire(transfer *t, waker *w) {
  t->waker = t->wire.waker = w;
  return &t->wire;
}

http_outcome transfer_outcome(const transfer *t) {
  return t->outcome;
}

const char *transfer_error(const transfer *t) {
  return t->easy.error;
}

bool transfer_was_sent(const transfer *t) {
  return t->times_sent > (transfer_was_declined(t) ? 1 : 0);
}

bool transfer_was_declined(const transfer *t) {
  return t->last_sending.unprocessed && !t->reply_headers.size;
}

int transfer_status(const transfer *t) {
  return t->status;
}

const buffer *transfer_header_lines(const transfer *t) {
  return &t->reply_headers;
}

const char *transfer_header(const transfer *t, const char *name, size_t nth) {
  const buffer *lines = &t->reply_headers;
  size_t size = strlen(name);
  for (size_t at = 0; at < lines->size; at += strlen(lines->data + at) + 1) {
    const char *line = lines->data + at;
    if (strncasecmp(line, name, size) == 0 && line[size] == ':' && nth-- == 0)
      return line + size + 1 + strspn(line + size + 1, " \t");
  }
  return NULL;
}
