/* A client's WebSocket whose messages start with the number of a channel, as Kubernetes' do. The
 * handshake has been made. Nothing is read ahead, so a reader that stops holds the server back. */
#pragma once

#include "data/buffer.h"
#include "net/wire.h"

typedef struct websocket websocket;

typedef enum websocket_state {
  WEBSOCKET_OPEN,
  WEBSOCKET_CLOSED, /* by the server's close frame */
  WEBSOCKET_BROKEN,
} websocket_state;

/* Borrows the wire, and wakes its waker. A server that answers no ping for `patience` seconds
 * counts as gone. NULL when out of memory. */
websocket *websocket_new(wire *w, double patience, budget *memory);
void websocket_free(websocket *ws);

/* Takes bytes that have come on one channel. With 0 there are none now: see the state. */
size_t websocket_read(websocket *ws, char *out, size_t capacity, int *channel);
/* As far as it has been read. */
websocket_state websocket_state_of(const websocket *ws);
/* Why it is broken. */
const char *websocket_problem(const websocket *ws);

/* Queues one message. It is dropped if the server takes no more; reading then tells why. */
void websocket_send(websocket *ws, int channel, const char *bytes, size_t size);
/* Queues the close frame. */
void websocket_end(websocket *ws);
/* Sends what it can. True when nothing is left to send. */
bool websocket_flush(websocket *ws);
/* False once messages are dropped. */
bool websocket_takes_more(const websocket *ws);
