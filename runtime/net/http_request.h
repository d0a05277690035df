/* What a transfer sends, by which route, and where the reply goes. */
#pragma once

#include "net/wake.h"

/* How to reach a server. NULL and "" mean "not set". */
typedef struct http_route {
  const char *proxy;      /* the environment's proxy settings are never read here */
  const char *connect_to; /* "host:port" to dial in place of the URL's */
  const char *ca_pem;     /* replaces the roots (roots.h); for an https proxy, adds to them */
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
  bool stream;           /* long-lived: gets an HTTP/1.1 connection to itself */
  bool repeatable;       /* libcurl may send it again when a reused connection turns out dead */
  const double *send_by; /* optional, and borrowed: from this time on, it is not sent */
  bool upgrade;          /* a stream whose headers ask to switch protocols: see transfer_wire */
  /* Runs inside libcurl. The waker fires after each call for a stream, and when a transfer ends. */
  http_flow (*sink)(void *user, const char *bytes, size_t size);
  void *user;
  waker *waker;
} http_request;
