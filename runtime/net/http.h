/* HTTP transfers on libcurl's multi interface. Redirects are never followed. */
#pragma once

#include "net/loop.h"

typedef struct http http;
typedef struct transfer transfer;

/* How to reach a server. NULL and "" mean "not set". */
typedef struct http_route {
  const char *proxy;      /* the environment's proxy settings are never read here */
  const char *connect_to; /* "host:port" to dial in place of the URL's */
  const char *ca_pem;     /* replaces the system's roots */
  const char *certificate_pem, *key_pem;
  bool insecure;
} http_route;

/* What a sink answers. */
typedef enum http_flow {
  HTTP_TAKEN,
  HTTP_PAUSE, /* not taken: offered again after transfer_resume. For streams only. */
  HTTP_ABORT,
} http_flow;

typedef struct http_request {
  const char *method, *url;
  http_route route;
  const char *headers; /* each line ends in "\n" */
  const char *body;    /* borrowed until the transfer is freed; all else is copied */
  size_t body_size;
  bool gzip;
  bool stream;     /* long-lived: gets an HTTP/1.1 connection to itself */
  bool repeatable; /* libcurl may send it again when a reused connection turns out dead */
  /* Runs inside libcurl. The waker fires after each call for a stream, and when a transfer ends. */
  http_flow (*sink)(void *user, const char *bytes, size_t size);
  void *user;
  waker *waker;
} http_request;

typedef enum http_outcome {
  HTTP_RUNNING,
  HTTP_COMPLETE,
  HTTP_BROKEN,  /* the network failed; another try may work */
  HTTP_REFUSED, /* TLS, a bad setting or the sink; another try will not */
} http_outcome;

/* Costs nothing until the first transfer. Free every transfer before it. */
http *http_new(loop *l);
void http_free(http *h);
loop *http_loop(const http *h);
size_t http_transfer_count(const http *h);
/* Later transfers get new connections. libcurl would keep reusing one that has gone silent. */
void http_drop_connections(http *h);

/* Nothing is sent before the loop runs. NULL when out of memory. */
transfer *transfer_start(http *h, const http_request *request);
void transfer_free(transfer *t);
/* Leaves what arrives in the socket until transfer_resume. For streams only. */
void transfer_pause(transfer *t);
void transfer_resume(transfer *t);

http_outcome transfer_outcome(const transfer *t);
const char *transfer_error(const transfer *t);
/* Whether the server may have seen the request. */
bool transfer_was_sent(const transfer *t);
/* 0 until all the headers are in. */
int transfer_status(const transfer *t);
/* The nth header of this name, or NULL. Valid until the next call. */
const char *transfer_header(const transfer *t, const char *name, size_t nth);
