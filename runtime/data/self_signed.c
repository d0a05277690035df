#include "data/self_signed.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

enum { SERIAL_BITS = 127 };

static bool set_serial(X509 *x509) {
  BIGNUM *number = BN_new();
  bool ok = number && BN_rand(number, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
            BN_to_ASN1_INTEGER(number, X509_get_serialNumber(x509));
  BN_free(number);
  return ok;
}

static bool add_extension(X509 *x509, int id, const char *value) {
  X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, NULL, id, value);
  bool ok = extension && X509_add_ext(x509, extension, -1);
  X509_EXTENSION_free(extension);
  return ok;
}

static bool fill(X509 *x509, EVP_PKEY *key, const self_signed_request *request) {
  X509_NAME *subject = X509_get_subject_name(x509);
  const unsigned char *common_name = (const unsigned char *)request->common_name;
  return X509_set_version(x509, X509_VERSION_3) && set_serial(x509) &&
         X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_UTF8, common_name, -1, -1, 0) &&
         X509_set_issuer_name(x509, subject) &&
         ASN1_TIME_set(X509_getm_notBefore(x509), (time_t)request->not_before) &&
         ASN1_TIME_set(X509_getm_notAfter(x509), (time_t)request->not_after) &&
         X509_set_pubkey(x509, key) &&
         add_extension(x509, NID_basic_constraints, "critical,CA:FALSE") &&
         add_extension(x509, NID_ext_key_usage, "serverAuth") &&
         add_extension(x509, NID_subject_alt_name, request->names) &&
         X509_sign(x509, key, EVP_sha256());
}

bool self_signed_make(buffer *pem, const self_signed_request *request) {
  ERR_set_mark();
  BIO *in = BIO_new_mem_buf(request->key, -1), *out = BIO_new(BIO_s_mem());
  EVP_PKEY *key = in ? PEM_read_bio_PrivateKey(in, NULL, NULL, "") : NULL;
  X509 *x509 = X509_new();
  bool ok = key && x509 && out && fill(x509, key, request) && PEM_write_bio_X509(out, x509);
  if (ok) {
    char *bytes;
    long size = BIO_get_mem_data(out, &bytes);
    buffer_add(pem, bytes, (size_t)size);
  }
  X509_free(x509);
  EVP_PKEY_free(key);
  BIO_free(in);
  BIO_free(out);
  ERR_pop_to_mark();
  return ok && !pem->failed;
}
