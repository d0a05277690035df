/* The server's side of TLS, from bytes to bytes. OpenSSL never sees the socket, since its writes
 * could raise SIGPIPE. */
#pragma once

#include "data/buffer.h"
#include "data/fault.h"

/* A certificate, its chain and its key. */
typedef struct ssl_ctx_st tls_identity;
typedef struct ssl_st tls_session;

/* Both are PEM. NULL on failure. */
tls_identity *tls_identity_new(const char *cert, const char *key, fault *f);
/* Its sessions go on. */
void tls_identity_free(tls_identity *identity);

/* NULL without memory. */
tls_session *tls_session_new(tls_identity *identity);
void tls_session_free(tls_session *session);

/* Each of these appends what is to be sent to `wire`. False means that the session is over. */

/* Takes bytes from the peer, and appends what they say to `plain`. */
bool tls_decrypt(tls_session *session, const char *bytes, size_t size, buffer *plain, buffer *wire);
bool tls_encrypt(tls_session *session, const char *bytes, size_t size, buffer *wire);
void tls_say_goodbye(tls_session *session, buffer *wire);
