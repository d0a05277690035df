/* A connection that a server has accepted: requests come in one at a time, and bytes go out. */
#pragma once

#include "net/incoming.h"
#include "net/loop.h"
#include "net/tls.h"

typedef struct connection connection;

typedef struct connection_options {
  size_t max_body_size;
  budget *budget;
  waker *waker;
} connection_options;

typedef enum connection_state {
  CONNECTION_PENDING,
  CONNECTION_READY,
  CONNECTION_ENDED, /* by the peer, or by a failure */
} connection_state;

/* Takes the socket, which must not block, also when it fails for want of memory. */
connection *connection_new(loop *l, int fd, connection_options options);
void connection_free(connection *c);
/* Makes it speak TLS. Call it before reading. False without memory. */
bool connection_secure(connection *c, tls_identity *identity);

/* Ready once the request is complete or refused. It stays so until `connection_next`. */
connection_state connection_read(connection *c);
const incoming *connection_request(const connection *c);
void connection_next(connection *c);

/* Copies the bytes. They are sent by `connection_flush`, which is ready when none are left. */
void connection_write(connection *c, const char *bytes, size_t size);
connection_state connection_flush(connection *c);

/* Ends the sending side, and drops what arrives until the peer ends too. To close with bytes unread
 * would reset the connection, and could wipe out the last reply. Flush first. Never ready. */
connection_state connection_linger(connection *c);
