#include "data/certificate.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <time.h>

static void add_distinguished_name(buffer *out, const X509_NAME *name) {
  const unsigned long keeping_utf8 = XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB;
  BIO *text = BIO_new(BIO_s_mem());
  out->failed |= !text || X509_NAME_print_ex(text, name, 0, keeping_utf8) < 0;
  char *bytes = NULL;
  long size = out->failed ? 0 : BIO_get_mem_data(text, &bytes);
  if (size > 0)
    buffer_add(out, bytes, (size_t)size);
  BIO_free(text);
}

static void add_common_name(buffer *out, const X509_NAME *subject) {
  int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  if (index < 0)
    return;
  unsigned char *utf8 = NULL;
  int size =
      ASN1_STRING_to_UTF8(&utf8, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
  if (size > 0)
    buffer_add(out, utf8, (size_t)size);
  OPENSSL_free(utf8);
}

static void add_serial(buffer *out, const ASN1_INTEGER *serial) {
  for (int i = 0; i < ASN1_STRING_length(serial); i++)
    buffer_format(out, "%02x", ASN1_STRING_get0_data(serial)[i]);
}

static void add_alternative_name(buffer *out, const GENERAL_NAME *name) {
  int type;
  const ASN1_STRING *value = GENERAL_NAME_get0_value(name, &type);
  if (type != GEN_DNS && type != GEN_EMAIL && type != GEN_URI && type != GEN_IPADD)
    return;
  const unsigned char *bytes = ASN1_STRING_get0_data(value);
  int size = ASN1_STRING_length(value);
  char address[INET6_ADDRSTRLEN];
  if (type == GEN_IPADD && (size == sizeof(struct in_addr) || size == sizeof(struct in6_addr))) {
    int family = size == sizeof(struct in_addr) ? AF_INET : AF_INET6;
    buffer_add_text(out, inet_ntop(family, bytes, address, sizeof address));
  } else {
    for (int i = 0; i < size; i++)
      buffer_format(out, bytes[i] >= ' ' && bytes[i] <= '~' ? "%c" : "\\x%02x", bytes[i]);
  }
  buffer_add_char(out, '\n');
}

static bool add_alternative_names(buffer *out, const X509 *x509) {
  enum { ABSENT = -1 };
  int criticality;
  GENERAL_NAMES *names = X509_get_ext_d2i(x509, NID_subject_alt_name, &criticality, NULL);
  if (!names)
    return criticality == ABSENT;
  for (int i = 0; i < sk_GENERAL_NAME_num(names); i++)
    add_alternative_name(out, sk_GENERAL_NAME_value(names, i));
  GENERAL_NAMES_free(names);
  return true;
}

static bool read_time(int64_t *seconds, const ASN1_TIME *time) {
  struct tm parts;
  if (!ASN1_TIME_to_tm(time, &parts))
    return false;
  *seconds = timegm(&parts);
  return true;
}

static bool read_fields(certificate *out, X509 *x509) {
  add_distinguished_name(&out->subject, X509_get_subject_name(x509));
  add_distinguished_name(&out->issuer, X509_get_issuer_name(x509));
  add_common_name(&out->common_name, X509_get_subject_name(x509));
  add_serial(&out->serial, X509_get0_serialNumber(x509));
  out->is_ca = X509_get_extension_flags(x509) & EXFLAG_CA;
  return add_alternative_names(&out->names, x509) &&
         read_time(&out->not_before, X509_get0_notBefore(x509)) &&
         read_time(&out->not_after, X509_get0_notAfter(x509));
}

certificate_result certificate_read(certificate *out, const char *der, size_t size) {
  /* An error left in OpenSSL's queue would be taken for that of the next TLS call. */
  ERR_set_mark();
  const unsigned char *at = (const unsigned char *)der;
  X509 *x509 = d2i_X509(NULL, &at, (long)size);
  bool is_sound = x509 && read_fields(out, x509);
  X509_free(x509);
  ERR_pop_to_mark();
  if (out->subject.failed || out->issuer.failed || out->common_name.failed || out->serial.failed ||
      out->names.failed)
    return CERTIFICATE_NO_MEMORY;
  return is_sound ? CERTIFICATE_OK : CERTIFICATE_MALFORMED;
}

void certificate_free(certificate *c) {
  buffer_free(&c->subject);
  buffer_free(&c->issuer);
  buffer_free(&c->common_name);
  buffer_free(&c->serial);
  buffer_free(&c->names);
}
