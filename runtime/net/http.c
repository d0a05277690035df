#include "net/http.h"

#include "data/text.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  CONNECT_TIMEOUT_S = 10,
  IDLE_CONNECTION_S = 50, /* under the idle limits of the API server and common load balancers */
  KEEPALIVE_S = 15,
  CALL_BUFFER_SIZE = 64 * 1024,
  KEPT_CONNECTIONS = 32,
};

/* A multi handle, and with it a set of connections. */
typedef struct pool {
  http *owner;
  CURLM *multi;
  timer timer;
  waker on_timer;
  chain sockets;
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
  CURL *easy;
  struct curl_slist *headers, *connect_to;
  http_flow (*sink)(void *user, const char *bytes, size_t size);
  void *user;
  waker *waker;
  http_outcome outcome;
  int status;
  bool stream, repeatable, sent, paused;
  char error[CURL_ERROR_SIZE];
};

static http_outcome outcome_of(CURLcode result) {
  switch (result) {
  case CURLE_OK:
    return HTTP_COMPLETE;
  case CURLE_PEER_FAILED_VERIFICATION:
  case CURLE_SSL_CERTPROBLEM:
  case CURLE_SSL_CACERT_BADFILE:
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

static void finish(transfer *t, CURLcode result) {
  t->outcome = outcome_of(result);
  if (result == CURLE_ABORTED_BY_CALLBACK)
    snprintf(t->error, sizeof t->error, "the connection was lost");
  else if (!t->error[0])
    snprintf(t->error, sizeof t->error, "%s", curl_easy_strerror(result));
  wake(t->waker);
}

static void drive(pool *p, curl_socket_t fd, int events) {
  int left;
  curl_multi_socket_action(p->multi, fd, events, &left);
  for (CURLMsg *message; (message = curl_multi_info_read(p->multi, &left));) {
    char *t;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &t);
    if (message->msg == CURLMSG_DONE)
      finish((transfer *)t, message->data.result);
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
static int fail_for_memory(CURL *easy) {
  char *t = NULL;
  curl_easy_getinfo(easy, CURLINFO_PRIVATE, &t);
  if (t)
    finish((transfer *)t, CURLE_OUT_OF_MEMORY);
  return 0;
}

static int watch_socket(CURL *easy, curl_socket_t fd, int what, void *user, void *assigned) {
  pool *p = user;
  socket_watch *s = assigned;
  if (what == CURL_POLL_REMOVE) {
    if (s)
      socket_watch_free(s);
    return 0;
  }
  if (!s) {
    if (!(s = calloc(1, sizeof *s)))
      return fail_for_memory(easy);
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

static size_t on_header(char *line, size_t one, size_t size, void *user) {
  (void)one;
  transfer *t = user;
  long status = 0;
  if (size <= 2 && (line[0] == '\r' || line[0] == '\n'))
    curl_easy_getinfo(t->easy, CURLINFO_RESPONSE_CODE, &status);
  if (status >= 200) {
    t->status = (int)status;
    if (t->stream)
      wake(t->waker);
  }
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
  (void)peer, (void)local, (void)peer_port, (void)local_port;
  transfer *t = user;
  if (t->sent && !t->repeatable)
    return CURL_PREREQFUNC_ABORT;
  t->sent = true;
  return CURL_PREREQFUNC_OK;
}

static bool append_line(struct curl_slist **list, const char *prefix, const char *line,
                        size_t size) {
  char *copy;
  if (asprintf(&copy, "%s%.*s", prefix, (int)size, line) < 0)
    return false;
  struct curl_slist *longer = curl_slist_append(*list, copy);
  free(copy);
  if (longer)
    *list = longer;
  return longer != NULL;
}

#define SET(option, value) (ok &= curl_easy_setopt(t->easy, CURLOPT_##option, value) == CURLE_OK)
#define PEM(text) (&(struct curl_blob){(void *)(text), strlen(text), CURL_BLOB_COPY})

static bool set_route(transfer *t, const http_route *route) {
  bool ok = true;
  SET(PROXY, route->proxy ? route->proxy : "");
  SET(NOPROXY, "");
  SET(SUPPRESS_CONNECT_HEADERS, 1L);
  SET(SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
  if (text_is_set(route->connect_to)) {
    ok &= append_line(&t->connect_to, "::", route->connect_to, strlen(route->connect_to));
    SET(CONNECT_TO, t->connect_to);
  }
  if (text_is_set(route->ca_pem) || route->insecure) {
    SET(CAINFO, NULL);
    SET(CAPATH, NULL);
  }
  if (text_is_set(route->ca_pem))
    SET(CAINFO_BLOB, PEM(route->ca_pem));
  if (route->insecure) {
    SET(SSL_VERIFYPEER, 0L);
    SET(SSL_VERIFYHOST, 0L);
  }
  if (text_is_set(route->certificate_pem) && text_is_set(route->key_pem)) {
    SET(SSLCERT_BLOB, PEM(route->certificate_pem));
    SET(SSLKEY_BLOB, PEM(route->key_pem));
    SET(KEYPASSWD, ""); /* or OpenSSL asks on the terminal */
  }
  return ok;
}

static bool set_message(transfer *t, const http_request *request) {
  bool ok = append_line(&t->headers, "Expect:", "", 0);
  for (const char *line = request->headers, *end; line && (end = strchr(line, '\n'));
       line = end + 1)
    ok &= append_line(&t->headers, "", line, (size_t)(end - line));
  SET(HTTPHEADER, t->headers);
  SET(URL, request->url);
  SET(PATH_AS_IS, 1L);
  SET(CUSTOMREQUEST, request->method);
  SET(NOBODY, (long)(strcmp(request->method, "HEAD") == 0));
  if (request->body) {
    SET(POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size);
    SET(POSTFIELDS, request->body);
  }
  if (request->gzip)
    SET(ACCEPT_ENCODING, "gzip");
  return ok;
}

static bool set_handling(transfer *t) {
  bool ok = true;
  SET(PRIVATE, t);
  SET(ERRORBUFFER, t->error);
  SET(NOSIGNAL, 1L);
  SET(PROTOCOLS_STR, "http,https");
  SET(HEADERFUNCTION, on_header);
  SET(HEADERDATA, t);
  SET(WRITEFUNCTION, on_body);
  SET(WRITEDATA, t);
  SET(PREREQFUNCTION, before_sending);
  SET(PREREQDATA, t);
  SET(CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
  SET(MAXAGE_CONN, (long)IDLE_CONNECTION_S);
  SET(TCP_KEEPALIVE, 1L);
  SET(TCP_KEEPIDLE, (long)KEEPALIVE_S);
  SET(TCP_KEEPINTVL, (long)KEEPALIVE_S);
  if (t->stream) {
    SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
  } else {
    SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_2TLS);
    SET(BUFFERSIZE, (long)CALL_BUFFER_SIZE);
  }
  return ok;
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
      .easy = curl_easy_init(),
      .sink = request->sink,
      .user = request->user,
      .waker = request->waker,
      .stream = request->stream,
      .repeatable = request->repeatable,
  };
  t->pool->transfers++;
  h->transfers++;
  bool ok = t->easy && set_handling(t) && set_route(t, &request->route) && set_message(t, request);
  /* Only TLS can turn out to be HTTP/2, which is worth waiting for. */
  if (ok && !t->stream && strncmp(request->url, "https:", 6) == 0)
    SET(PIPEWAIT, 1L);
  if (ok && curl_multi_add_handle(t->pool->multi, t->easy) == CURLM_OK)
    return t;
  transfer_free(t);
  return NULL;
}

void transfer_free(transfer *t) {
  if (!t)
    return;
  if (t->easy)
    curl_multi_remove_handle(t->pool->multi, t->easy);
  curl_easy_cleanup(t->easy);
  curl_slist_free_all(t->headers);
  curl_slist_free_all(t->connect_to);
  t->pool->transfers--;
  t->pool->owner->transfers--;
  pool_free_if_unused(t->pool);
  free(t);
}

void transfer_pause(transfer *t) {
  if (!t->paused && t->outcome == HTTP_RUNNING)
    t->paused = curl_easy_pause(t->easy, CURLPAUSE_RECV) == CURLE_OK;
}

void transfer_resume(transfer *t) {
  if (!t->paused || t->outcome != HTTP_RUNNING)
    return;
  t->paused = false;
  CURLcode result = curl_easy_pause(t->easy, CURLPAUSE_CONT);
  if (result != CURLE_OK)
    finish(t, result);
}

http_outcome transfer_outcome(const transfer *t) {
  return t->outcome;
}

const char *transfer_error(const transfer *t) {
  return t->error;
}

bool transfer_was_sent(const transfer *t) {
  return t->sent;
}

int transfer_status(const transfer *t) {
  return t->status;
}

const char *transfer_header(const transfer *t, const char *name, size_t nth) {
  struct curl_header *header;
  bool found = curl_easy_header(t->easy, name, nth, CURLH_HEADER, -1, &header) == CURLHE_OK;
  return found ? header->value : NULL;
}
