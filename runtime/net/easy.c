#include "net/easy.h"

#include "data/text.h"
#include "net/roots.h"

enum {
  CONNECT_TIMEOUT_S = 10,
  IDLE_CONNECTION_S = 50, /* under the idle limits of the API server and common load balancers */
  KEEPALIVE_S = 15,
  CALL_BUFFER_SIZE = 64 * 1024,
};

void easy_check(easy *e, const char *option, CURLcode result) {
  if (result == CURLE_OK || e->setup != CURLE_OK)
    return;
  e->setup = result;
  const curl_version_info_data *curl = curl_version_info(CURLVERSION_NOW);
  snprintf(e->error, sizeof e->error, "libcurl %s with %s refuses the option %s: %s", curl->version,
           curl->ssl_version ? curl->ssl_version : "no TLS", option,
           result == CURLE_NOT_BUILT_IN ? "klua needs one built with OpenSSL"
                                        : curl_easy_strerror(result));
}

static void check_memory(easy *e, bool enough) {
  if (!enough)
    e->setup = CURLE_OUT_OF_MEMORY;
}

static void append_line(easy *e, struct curl_slist **list, const char *prefix, const char *line,
                        size_t size) {
  buffer copy = {0};
  buffer_format(&copy, "%s%.*s", prefix, (int)size, line);
  struct curl_slist *longer = copy.failed ? NULL : curl_slist_append(*list, copy.data);
  buffer_free(&copy);
  check_memory(e, longer != NULL);
  if (longer)
    *list = longer;
}

#define PEM(text) (&(struct curl_blob){(void *)(text), strlen(text), CURL_BLOB_COPY})

static void load_roots(easy *e, buffer *roots) {
  if (!roots->size)
    roots_read(roots, curl_version_info(CURLVERSION_NOW)->cainfo);
  check_memory(e, !roots->failed);
  if (roots->failed)
    buffer_free(roots);
}

static void set_server_trust(easy *e, const http_route *route, buffer *roots) {
  bool has_ca = text_is_set(route->ca_pem);
  if (has_ca || route->insecure || roots_replace_system_folder()) {
    EASY_SET(e, CAINFO, NULL);
    EASY_SET(e, CAPATH, NULL);
  }
  if (route->insecure) {
    EASY_SET(e, SSL_VERIFYPEER, 0L);
    EASY_SET(e, SSL_VERIFYHOST, 0L);
  } else if (has_ca) {
    EASY_SET(e, CAINFO_BLOB, PEM(route->ca_pem));
  } else if (roots_are_chosen() || !curl_version_info(CURLVERSION_NOW)->cainfo) {
    load_roots(e, roots);
    if (roots->size)
      EASY_SET(e, CAINFO_BLOB, (&(struct curl_blob){roots->data, roots->size, CURL_BLOB_NOCOPY}));
  }
}

/* As in client-go, the server's TLS settings hold for the proxy too; a plain server has none. */
static void set_proxy_trust(easy *e, const http_route *route, bool secure, buffer *roots) {
  if (secure && route->insecure) {
    EASY_SET(e, PROXY_SSL_VERIFYPEER, 0L);
    EASY_SET(e, PROXY_SSL_VERIFYHOST, 0L);
    return;
  }
  if (roots_replace_system_folder()) {
    EASY_SET(e, PROXY_CAINFO, NULL);
    EASY_SET(e, PROXY_CAPATH, NULL);
  }
  buffer pem = {0};
  if (text_is_set(route->ca_pem))
    buffer_format(&pem, "%s\n", route->ca_pem);
  load_roots(e, roots);
  buffer_add_text(&pem, buffer_text(roots));
  check_memory(e, !pem.failed);
  if (pem.size)
    EASY_SET(e, PROXY_CAINFO_BLOB, PEM(pem.data));
  buffer_free(&pem);
}

static void set_route(easy *e, const http_route *route, bool secure, buffer *roots) {
  const char *proxy = route->proxy ? route->proxy : "";
  EASY_SET(e, PROXY, proxy);
  EASY_SET(e, NOPROXY, "");
  EASY_SET(e, SUPPRESS_CONNECT_HEADERS, 1L);
  if (text_starts_with(proxy, "https:"))
    set_proxy_trust(e, route, secure, roots);
  if (text_is_set(route->connect_to)) {
    append_line(e, &e->connect_to, "::", route->connect_to, strlen(route->connect_to));
    EASY_SET(e, CONNECT_TO, e->connect_to);
  }
  if (!secure)
    return;
  EASY_SET(e, SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
  set_server_trust(e, route, roots);
  if (text_is_set(route->certificate_pem) && text_is_set(route->key_pem)) {
    EASY_SET(e, SSLCERT_BLOB, PEM(route->certificate_pem));
    EASY_SET(e, SSLKEY_BLOB, PEM(route->key_pem));
    EASY_SET(e, KEYPASSWD, ""); /* or OpenSSL asks on the terminal */
  }
}

static void set_message(easy *e, const http_request *request) {
  append_line(e, &e->headers, "Expect:", "", 0);
  for (const char *line = request->headers, *end; line && (end = strchr(line, '\n'));
       line = end + 1)
    append_line(e, &e->headers, "", line, (size_t)(end - line));
  EASY_SET(e, HTTPHEADER, e->headers);
  EASY_SET(e, URL, request->url);
  EASY_SET(e, PATH_AS_IS, 1L);
  EASY_SET(e, CUSTOMREQUEST, request->method);
  EASY_SET(e, NOBODY, (long)(strcmp(request->method, "HEAD") == 0));
  if (request->body) {
    EASY_SET(e, POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size);
    EASY_SET(e, POSTFIELDS, request->body);
  }
  if (request->gzip)
    EASY_SET(e, ACCEPT_ENCODING, "gzip");
}

static void set_connection(easy *e, bool stream, bool secure) {
#if CURL_AT_LEAST_VERSION(7, 85, 0)
  EASY_SET(e, PROTOCOLS_STR, "http,https");
#else
  EASY_SET(e, PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
  EASY_SET(e, CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
  EASY_SET(e, MAXAGE_CONN, (long)IDLE_CONNECTION_S);
  EASY_SET(e, TCP_KEEPALIVE, 1L);
  EASY_SET(e, TCP_KEEPIDLE, (long)KEEPALIVE_S);
  EASY_SET(e, TCP_KEEPINTVL, (long)KEEPALIVE_S);
  if (stream) {
    EASY_SET(e, HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
  } else {
    EASY_SET(e, HTTP_VERSION, (long)CURL_HTTP_VERSION_2TLS);
    EASY_SET(e, BUFFERSIZE, (long)CALL_BUFFER_SIZE);
    /* Only TLS can turn out to be HTTP/2, which is worth waiting for. */
    EASY_SET(e, PIPEWAIT, (long)secure);
  }
}

void easy_prepare(easy *e, const http_request *request, buffer *roots) {
  e->handle = curl_easy_init();
  check_memory(e, e->handle != NULL);
  if (!e->handle)
    return;
  bool secure = text_starts_with(request->url, "https:");
  EASY_SET(e, ERRORBUFFER, e->error);
  EASY_SET(e, NOSIGNAL, 1L);
  set_connection(e, request->stream, secure);
  set_route(e, &request->route, secure, roots);
  set_message(e, request);
  if (request->upgrade) {
    EASY_SET(e, CONNECT_ONLY, 1L);
    EASY_SET(e, HTTPPROXYTUNNEL, 1L);
  }
}

void easy_free(easy *e) {
  curl_easy_cleanup(e->handle);
  curl_slist_free_all(e->headers);
  curl_slist_free_all(e->connect_to);
}
