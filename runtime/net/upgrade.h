/* A request to switch protocols, and its reply. libcurl cannot hand over a connection on which it
 * has spoken HTTP, so it only connects, and this one exchange is made here. */
#pragma once

#include "data/buffer.h"
#include "net/http_request.h"
#include "net/wire.h"

#include <http_parser.h>

/* Starts zeroed and must not move. */
typedef struct upgrade {
  buffer request;
  size_t sent;
  http_parser parser;
  int status; /* 0 until all the headers are in */
  buffer body;
  bool is_complete;
} upgrade;

/* False when out of memory. */
bool upgrade_prepare(upgrade *u, const http_request *request);
void upgrade_free(upgrade *u);

/* CURLE_OK once the reply is whole, and CURLE_AGAIN while the wire has to be waited for. It reads
 * nothing beyond a 101. Appends the header lines to `headers`, each with a NUL. */
CURLcode upgrade_advance(upgrade *u, wire *w, buffer *headers);
