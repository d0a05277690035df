/* HTTP transfers on libcurl's multi interface. Redirects are never followed. */
#pragma once

#include "data/buffer.h"
#include "net/http_request.h"
#include "net/loop.h"

/* The transfer_error of a process that has too many open files. */
#define HTTP_NO_DESCRIPTORS "too many open files: this process has no file descriptor left"

enum { HTTP_SWITCHED = 101 };

typedef struct http http;
typedef struct transfer transfer;
typedef struct wire wire;

typedef enum http_outcome {
  HTTP_RUNNING,
  HTTP_COMPLETE,
  HTTP_BROKEN,    /* the network failed; another try may work */
  HTTP_UNTRUSTED, /* the certificate did not verify; another try needs another CA */
  HTTP_REFUSED,   /* a bad setting or the sink; another try will not work */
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
void transfer_resume(transfer *t);
/* The connection of an upgrade that is complete with the status 101. It wakes `w` from now on, and
 * lasts as long as the transfer. */
wire *transfer_wire(transfer *t, waker *w);

http_outcome transfer_outcome(const transfer *t);
const char *transfer_error(const transfer *t);
/* Whether the server may have seen the request. */
bool transfer_was_sent(const transfer *t);
/* Whether it went out, but the server declared that it would not process it. */
bool transfer_was_declined(const transfer *t);
/* 0 until all the headers are in. */
int transfer_status(const transfer *t);
/* The status line and every header. Each ends in a NUL. */
const buffer *transfer_header_lines(const transfer *t);
/* The nth header of this name, or NULL. Valid until the transfer is freed. */
const char *transfer_header(const transfer *t, const char *name, size_t nth);
