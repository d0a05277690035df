#include "kube/config/proxy.h"

#include "data/text.h"
#include "net/url.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

typedef struct address {
  int bits; /* 32, 128, or 0 for a name */
  unsigned char bytes[16];
} address;

static address address_of(const char *host) {
  char bare[INET6_ADDRSTRLEN + 1];
  host += *host == '[';
  snprintf(bare, sizeof bare, "%.*s", (int)strcspn(host, "]"), host);
  address a = {0};
  a.bits = inet_pton(AF_INET, bare, a.bytes) == 1    ? 32
           : inet_pton(AF_INET6, bare, a.bytes) == 1 ? 128
                                                     : 0;
  return a;
}

static bool in_network(const address *a, const address *network, long prefix) {
  if (!a->bits || a->bits != network->bits || prefix < 0 || prefix > a->bits)
    return false;
  for (long bit = 0; bit < prefix; bit++)
    if ((a->bytes[bit / 8] ^ network->bytes[bit / 8]) & (0x80 >> bit % 8))
      return false;
  return true;
}

static bool is_loopback(const char *host) {
  address a = address_of(host), v4 = address_of("127.0.0.0"), v6 = address_of("::1");
  return strcasecmp(host, "localhost") == 0 || in_network(&a, &v4, 8) || in_network(&a, &v6, 128);
}

/* "a.com" covers itself and its subdomains; ".a.com" and "*.a.com" only the subdomains. */
static bool in_domain(const char *host, const char *domain) {
  domain += text_starts_with(domain, "*.");
  size_t host_size = strlen(host), size = strlen(domain);
  if (size == 0 || size > host_size || strcasecmp(host + host_size - size, domain) != 0)
    return false;
  return *domain == '.' || size == host_size || host[host_size - size - 1] == '.';
}

static bool rule_covers(char *rule, const url *target) {
  address host = address_of(target->host);
  char *slash = strchr(rule, '/'), *colon = strrchr(rule, ':');
  if (slash) {
    *slash = '\0';
    address network = address_of(rule);
    char *end;
    long prefix = strtol(slash + 1, &end, 10);
    return end > slash + 1 && !*end && in_network(&host, &network, prefix);
  }
  if (colon && (colon == strchr(rule, ':') || colon[-1] == ']')) {
    *colon = '\0';
    if (colon[1] && strcmp(colon + 1, url_port(target)) != 0)
      return false;
  }
  address single = address_of(rule);
  if (single.bits)
    return in_network(&host, &single, single.bits);
  return strcmp(rule, "*") == 0 || (!host.bits && in_domain(target->host, rule));
}

static const char *setting(const char *upper, const char *lower) {
  const char *value = text_is_set(getenv(upper)) ? getenv(upper) : getenv(lower);
  return value ? value : "";
}

static bool is_exempt(const url *target) {
  static const char separators[] = ", \t";
  const char *rules = setting("NO_PROXY", "no_proxy");
  while (*(rules += strspn(rules, separators))) {
    char rule[sizeof target->host + sizeof target->port];
    size_t size = strcspn(rules, separators);
    snprintf(rule, sizeof rule, "%.*s", (int)size, rules);
    if (rule_covers(rule, target))
      return true;
    rules += size;
  }
  return is_loopback(target->host);
}

bool proxy_normalize(const char *configured, buffer *proxy_url) {
  url proxy;
  if (!url_parse(&proxy, configured) || !text_has_word("http https socks5 socks5h", proxy.scheme))
    return false;
  const char *separator = strstr(configured, "://"), *rest = separator ? separator + 3 : configured;
  const char *at = memrchr(rest, '@', strcspn(rest, "/"));
  /* Like kubectl, let a SOCKS proxy resolve names, and give an HTTP proxy port 80, not 1080. */
  bool socks = text_starts_with(proxy.scheme, "socks");
  buffer_format(proxy_url, "%s://%.*s%s:%s", socks ? "socks5h" : proxy.scheme,
                at ? (int)(at - rest) + 1 : 0, rest, proxy.host,
                socks && !proxy.port[0] ? "1080" : url_port(&proxy));
  return true;
}

bool proxy_from_environment(const char *target_url, buffer *proxy_url) {
  url target;
  if (!url_parse(&target, target_url) || is_exempt(&target))
    return true;
  const char *proxy = text_is(target.scheme, "https") ? setting("HTTPS_PROXY", "https_proxy")
                                                      : setting("HTTP_PROXY", "http_proxy");
  return !*proxy || proxy_normalize(proxy, proxy_url);
}
