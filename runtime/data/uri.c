#include "data/uri.h"

#include <arpa/inet.h>
#include <stdlib.h>

#define IN_USER ALPHANUMERIC "-._:~!$&'()*+,;=%@"
#define IN_HOST ALPHANUMERIC "-._:~!$&'()*+,;=%[]<>\""

/* The byte that the "%" at this position stands for, or -1. */
static int escaped_byte(span text, size_t at) {
  if (text.size - at < 3 || !span_has_only((span){text.bytes + at + 1, 2}, HEX_DIGITS))
    return -1;
  return (int)strtol((char[3]){text.bytes[at + 1], text.bytes[at + 2]}, NULL, 16);
}

bool uri_has_sound_escapes(span text) {
  for (size_t i = 0; i < text.size; i++)
    if (text.bytes[i] == '%' && escaped_byte(text, i) < 0)
      return false;
  return true;
}

void uri_unescape(buffer *out, span text, char plus) {
  for (size_t i = 0; i < text.size; i++) {
    if (text.bytes[i] == '%') {
      buffer_add_char(out, (char)escaped_byte(text, i));
      i += 2;
    } else {
      buffer_add_char(out, text.bytes[i] == '+' ? plus : text.bytes[i]);
    }
  }
}

/* Of ASCII, only "%" itself may be escaped. */
static bool is_host_text(span host) {
  for (size_t i = 0; i < host.size; i++) {
    char c = host.bytes[i];
    if (c == '%' && escaped_byte(host, i) < 0x80 && escaped_byte(host, i) != '%')
      return false;
    if (!(c & 0x80) && !strchr(IN_HOST, c))
      return false;
  }
  return true;
}

static bool is_ipv6_with_zone(span zone) {
  span address;
  if (span_cut(&zone, '%', &address) && (zone.size <= 2 || strncmp(zone.bytes, "25", 2) != 0))
    return false;
  char text[INET6_ADDRSTRLEN] = {0};
  return address.size < sizeof text &&
         inet_pton(AF_INET6, memcpy(text, address.bytes, address.size), &(struct in6_addr){0}) == 1;
}

static bool is_host(span host) {
  const char *end = host.bytes + host.size, *port = memrchr(host.bytes, ':', host.size);
  const char *opener = memrchr(host.bytes, '[', host.size);
  if (opener) {
    const char *closer = memrchr(opener, ']', (size_t)(end - opener));
    if (!closer || !is_ipv6_with_zone(span_between(opener + 1, closer)))
      return false;
    port = closer + 1 < end ? closer + 1 : NULL;
  }
  return is_host_text(host) &&
         (!port || (*port == ':' && span_has_only(span_between(port + 1, end), DIGITS)));
}

static bool read_authority(span authority, uri_parts *out) {
  const char *at = memrchr(authority.bytes, '@', authority.size);
  span user = span_between(authority.bytes, at ? at : authority.bytes);
  out->host = at ? span_between(at + 1, authority.bytes + authority.size) : authority;
  return span_has_only(user, IN_USER) && uri_has_sound_escapes(user) && is_host(out->host);
}

bool uri_parse(const char *text, uri_form form, uri_parts *out) {
  span none = {text, 0}, whole = span_of(text), rest;
  *out = (uri_parts){none, none, none, none};
  for (const char *c = text; *c; c++)
    if ((unsigned char)*c < ' ' || *c == 0x7F)
      return false;
  span fragment = whole;
  if (form == URI_REFERENCE && span_cut(&fragment, '#', &whole) && !uri_has_sound_escapes(fragment))
    return false;
  if (span_is(whole, "*")) {
    out->path = whole;
    return true;
  }
  size_t scheme_size = strspn(text, LETTERS) ? strspn(text, ALPHANUMERIC "+-.") : 0;
  if (scheme_size && text[scheme_size] == ':')
    span_cut(&whole, ':', &out->scheme);
  span_cut(&whole, '?', &rest);
  out->query = whole;
  if (!rest.size || *rest.bytes != '/')
    return out->scheme.size > 0;

  const char *end = rest.bytes + rest.size;
  bool may_have_host =
      out->scheme.size || (form == URI_REFERENCE && !text_starts_with(rest.bytes, "///"));
  if (may_have_host && text_starts_with(rest.bytes, "//")) {
    const char *slash = memchr(rest.bytes + 2, '/', rest.size - 2);
    if (!read_authority(span_between(rest.bytes + 2, slash ? slash : end), out))
      return false;
    rest = span_between(slash ? slash : end, end);
  }
  out->path = rest;
  return uri_has_sound_escapes(rest);
}
