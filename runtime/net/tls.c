#include "net/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

enum { RECORD_SIZE = 16 << 10 };

/* Without one, OpenSSL would ask on the terminal. */
#define NO_PASSWORD ""

static bool use_chain(SSL_CTX *identity, const char *pem) {
  BIO *text = BIO_new_mem_buf(pem, -1);
  X509 *next = text ? PEM_read_bio_X509(text, NULL, NULL, NO_PASSWORD) : NULL;
  bool ok = next && SSL_CTX_use_certificate(identity, next);
  X509_free(next);
  while (ok && (next = PEM_read_bio_X509(text, NULL, NULL, NO_PASSWORD))) {
    ok = SSL_CTX_add1_chain_cert(identity, next);
    X509_free(next);
  }
  BIO_free(text);
  return ok && ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
}

static const char *configure(SSL_CTX *identity, const char *cert, const char *key_pem) {
  SSL_CTX_set_min_proto_version(identity, TLS1_2_VERSION);
  SSL_CTX_set_options(identity, SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_session_cache_mode(identity, SSL_SESS_CACHE_OFF);
  if (!use_chain(identity, cert))
    return "the certificate is not PEM, is cut short, or is too weak";
  BIO *text = BIO_new_mem_buf(key_pem, -1);
  EVP_PKEY *key = text ? PEM_read_bio_PrivateKey(text, NULL, NULL, NO_PASSWORD) : NULL;
  const char *problem = NULL;
  if (!key)
    problem = "the key is not PEM, is cut short, or needs a password";
  else if (!SSL_CTX_use_PrivateKey(identity, key) || !SSL_CTX_check_private_key(identity))
    problem = "the key does not belong to the certificate";
  EVP_PKEY_free(key);
  BIO_free(text);
  return problem;
}

/* Throughout, OpenSSL's queue is left empty: an error in it would be taken for the next call's. */

tls_identity *tls_identity_new(const char *cert, const char *key, fault *f) {
  SSL_CTX *identity = SSL_CTX_new(TLS_server_method());
  const char *problem = identity ? configure(identity, cert, key) : NULL;
  ERR_clear_error();
  if (!identity) {
    fault_no_memory(f);
  } else if (problem) {
    fault_set(f, "Invalid", "%s", problem);
    SSL_CTX_free(identity);
    return NULL;
  }
  return identity;
}

void tls_identity_free(tls_identity *identity) {
  SSL_CTX_free(identity);
}

tls_session *tls_session_new(tls_identity *identity) {
  SSL *session = SSL_new(identity);
  BIO *in = BIO_new(BIO_s_mem()), *out = BIO_new(BIO_s_mem());
  if (!session || !in || !out) {
    SSL_free(session);
    BIO_free(in);
    BIO_free(out);
    ERR_clear_error();
    return NULL;
  }
  SSL_set_bio(session, in, out);
  SSL_set_accept_state(session);
  return session;
}

void tls_session_free(tls_session *session) {
  SSL_free(session);
}

static void take_output(SSL *session, buffer *wire) {
  char *bytes;
  long size = BIO_get_mem_data(SSL_get_wbio(session), &bytes);
  if (size > 0) {
    buffer_add(wire, bytes, (size_t)size);
    (void)BIO_reset(SSL_get_wbio(session));
  }
  ERR_clear_error();
}

bool tls_decrypt(tls_session *session, const char *bytes, size_t size, buffer *plain,
                 buffer *wire) {
  ERR_clear_error();
  bool is_taken = BIO_write(SSL_get_rbio(session), bytes, (int)size) > 0;
  char record[RECORD_SIZE];
  int got;
  while ((got = SSL_read(session, record, sizeof record)) > 0)
    buffer_add(plain, record, (size_t)got);
  bool goes_on = is_taken && SSL_get_error(session, got) == SSL_ERROR_WANT_READ;
  take_output(session, wire);
  return goes_on;
}

bool tls_encrypt(tls_session *session, const char *bytes, size_t size, buffer *wire) {
  bool ok = true;
  for (size_t at = 0; ok && at < size; at += RECORD_SIZE) {
    ok = SSL_write(session, bytes + at, size - at < RECORD_SIZE ? (int)(size - at) : RECORD_SIZE) >
         0;
    take_output(session, wire);
  }
  return ok;
}

void tls_say_goodbye(tls_session *session, buffer *wire) {
  SSL_shutdown(session);
  take_output(session, wire);
}
