/* IP addresses and CIDRs. Zones, leading zeros and IPv4-mapped addresses are refused. */
#include "data/cel/library/library.h"

#include <arpa/inet.h>
#include <stdlib.h>

enum { IPV4 = 32, IPV6 = 128, GROUPS = 8 };

static bool is_within(const cel_network *inner, const cel_network *outer) {
  if (inner->bits != outer->bits || inner->prefix < outer->prefix)
    return false;
  for (int bit = 0; bit < outer->prefix; bit++)
    if ((inner->bytes[bit / 8] ^ outer->bytes[bit / 8]) & 0x80 >> bit % 8)
      return false;
  return true;
}

static bool read_address(cel_machine *m, span text, cel_network *out) {
  static const cel_network mapped = {{[10] = 0xFF, [11] = 0xFF}, IPV6, 96};
  int bits = memchr(text.bytes, ':', text.size) ? IPV6 : IPV4;
  *out = (cel_network){.bits = bits, .prefix = bits};
  return inet_pton(bits == IPV6 ? AF_INET6 : AF_INET, cel_c_string(m, text), out->bytes) == 1 &&
         !is_within(out, &mapped);
}

static cel_value keep(cel_machine *m, cel_kind kind, const cel_network *network) {
  return (cel_value){kind, .network = cel_keep(m, network, sizeof *network)};
}

static cel_value read_ip(cel_machine *m, span text) {
  cel_network ip;
  return read_address(m, text, &ip) ? keep(m, CEL_IP, &ip) : cel_fail_on(m, "not an IP", text);
}

static cel_value read_cidr(cel_machine *m, span text) {
  cel_network cidr = {0};
  span address, length = text;
  span_cut(&length, '/', &address);
  bool is_number = length.size >= 1 && length.size <= 3 && span_has_only(length, DIGITS) &&
                   (length.size == 1 || *length.bytes != '0');
  bool is_sound = is_number && read_address(m, address, &cidr);
  cidr.prefix = is_sound ? (int)strtol(cel_c_string(m, length), NULL, 10) : 0;
  if (!is_sound || cidr.prefix > cidr.bits)
    return cel_fail_on(m, "not a CIDR", text);
  return keep(m, CEL_CIDR, &cidr);
}

static cel_value parse_ip(const cel_call *call) {
  return cel_parsed(call, read_ip(call->m, call->args[0].text));
}

static cel_value parse_cidr(const cel_call *call) {
  return cel_parsed(call, read_cidr(call->m, call->args[0].text));
}

static unsigned group_at(const uint8_t *bytes, int index) {
  return (unsigned)bytes[2 * index] << 8 | bytes[2 * index + 1];
}

/* Not by inet_ntop, which writes some addresses with dots. */
static void write_ipv6(buffer *out, const uint8_t *bytes) {
  int gap = GROUPS, longest = 1;
  for (int i = 0, zeros = 0; i < GROUPS; i++) {
    zeros = group_at(bytes, i) ? 0 : zeros + 1;
    if (zeros > longest) {
      longest = zeros;
      gap = i + 1 - zeros;
    }
  }
  for (int i = 0; i < GROUPS; i++) {
    if (i == gap)
      buffer_add_text(out, "::");
    else if (i < gap || i >= gap + longest)
      buffer_format(out, "%s%x", i == 0 || i == gap + longest ? "" : ":", group_at(bytes, i));
  }
}

void cel_write_network(buffer *out, cel_value v) {
  const uint8_t *bytes = v.network->bytes;
  if (v.network->bits == IPV4)
    buffer_format(out, "%d.%d.%d.%d", bytes[0], bytes[1], bytes[2], bytes[3]);
  else
    write_ipv6(out, bytes);
  if (v.kind == CEL_CIDR)
    buffer_format(out, "/%d", v.network->prefix);
}

static cel_value is_canonical(const cel_call *call) {
  cel_value ip = read_ip(call->m, call->args[0].text);
  if (ip.kind == CEL_ERROR)
    return ip;
  cel_write_network(cel_begin_text(call->m), ip);
  return cel_equal(call->m, cel_end_text(call->m), call->args[0]);
}

static cel_value family(const cel_call *call) {
  return cel_int(call->args[0].network->bits == IPV4 ? 4 : 6);
}

enum { UNSPECIFIED, LOOPBACK, LINK_LOCAL, MULTICAST, BROADCAST, RANGES };

static bool is_in_range(const cel_network *ip, int range) {
  static const cel_network ranges[RANGES][2] = {
      [UNSPECIFIED] = {{{0}, IPV4, IPV4}, {{0}, IPV6, IPV6}},
      [LOOPBACK] = {{{127}, IPV4, 8}, {{[15] = 1}, IPV6, IPV6}},
      [LINK_LOCAL] = {{{169, 254}, IPV4, 16}, {{0xFE, 0x80}, IPV6, 10}},
      [MULTICAST] = {{{224}, IPV4, 4}, {{0xFF}, IPV6, 8}},
      [BROADCAST] = {{{255, 255, 255, 255}, IPV4, IPV4}},
  };
  return is_within(ip, &ranges[range][0]) || is_within(ip, &ranges[range][1]);
}

static cel_value in_range(const cel_call *call) {
  return cel_bool(is_in_range(call->args[0].network, call->variant));
}

static cel_value is_global_unicast(const cel_call *call) {
  for (int range = 0; range < RANGES; range++)
    if (is_in_range(call->args[0].network, range))
      return cel_bool(false);
  return cel_bool(true);
}

static cel_value is_link_local_multicast(const cel_call *call) {
  const cel_network *ip = call->args[0].network;
  if (ip->bits == IPV4)
    return cel_bool(is_within(ip, &(cel_network){{224}, IPV4, 24}));
  return cel_bool((group_at(ip->bytes, 0) & 0xFF0F) == 0xFF02);
}

/* The variant is the kind that a string stands for. */
static cel_value contains(const cel_call *call) {
  cel_value inner = call->args[1];
  if (inner.kind == CEL_STRING)
    inner = (call->variant == CEL_IP ? read_ip : read_cidr)(call->m, inner.text);
  if (inner.kind == CEL_ERROR)
    return inner;
  return cel_bool(is_within(inner.network, call->args[0].network));
}

static cel_value address_of(const cel_call *call) {
  cel_network ip = *call->args[0].network;
  ip.prefix = ip.bits;
  return keep(call->m, CEL_IP, &ip);
}

static cel_value masked(const cel_call *call) {
  cel_network cidr = *call->args[0].network;
  for (int bit = cidr.prefix; bit < cidr.bits; bit++)
    cidr.bytes[bit / 8] &= ~(0x80 >> bit % 8);
  return keep(call->m, CEL_CIDR, &cidr);
}

static cel_value prefix_length(const cel_call *call) {
  return cel_int(call->args[0].network->prefix);
}

const cel_function cel_network_functions[] = {
    {"ip", GLOBAL, {CEL_STRING}, parse_ip, PARSE},
    {"isIP", GLOBAL, {CEL_STRING}, parse_ip, TEST},
    {"ip.isCanonical", GLOBAL, {CEL_STRING}, is_canonical, 0},
    {"family", METHOD, {CEL_IP}, family, 0},
    {"isUnspecified", METHOD, {CEL_IP}, in_range, UNSPECIFIED},
    {"isLoopback", METHOD, {CEL_IP}, in_range, LOOPBACK},
    {"isLinkLocalUnicast", METHOD, {CEL_IP}, in_range, LINK_LOCAL},
    {"isLinkLocalMulticast", METHOD, {CEL_IP}, is_link_local_multicast, 0},
    {"isGlobalUnicast", METHOD, {CEL_IP}, is_global_unicast, 0},
    {"cidr", GLOBAL, {CEL_STRING}, parse_cidr, PARSE},
    {"isCIDR", GLOBAL, {CEL_STRING}, parse_cidr, TEST},
    {"containsIP", METHOD, {CEL_CIDR, CEL_IP}, contains, 0},
    {"containsIP", METHOD, {CEL_CIDR, CEL_STRING}, contains, CEL_IP},
    {"containsCIDR", METHOD, {CEL_CIDR, CEL_CIDR}, contains, 0},
    {"containsCIDR", METHOD, {CEL_CIDR, CEL_STRING}, contains, CEL_CIDR},
    {"ip", METHOD, {CEL_CIDR}, address_of, 0},
    {"masked", METHOD, {CEL_CIDR}, masked, 0},
    {"prefixLength", METHOD, {CEL_CIDR}, prefix_length, 0},
    {0},
};
