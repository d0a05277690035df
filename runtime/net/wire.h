/* The bytes of a connection that libcurl has made, inside its TLS and its proxy's tunnel. */
#pragma once

#include "net/loop.h"

#include <curl/curl.h>

/* Starts zeroed and must not move. */
typedef struct wire {
  CURL *handle; /* borrowed */
  loop *loop;
  waker *waker; /* fires once after CURLE_AGAIN; its user may change it */
  curl_socket_t fd;
  io_watch watch;
  int awaited;
} wire;

/* The handle has connected with CURLOPT_CONNECT_ONLY. */
void wire_open(wire *w, CURL *handle, loop *l, waker *on_ready);
/* Before the handle is freed. */
void wire_close(wire *w);

/* After CURLE_AGAIN, offer the same bytes at the same address again, as OpenSSL demands. */
CURLcode wire_send(wire *w, const char *bytes, size_t size, size_t *sent);
/* The end of the connection is CURLE_GOT_NOTHING. */
CURLcode wire_receive(wire *w, char *out, size_t capacity, size_t *received);
