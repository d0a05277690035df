#include "net/url.h"

#include <curl/curl.h>
#include <stdio.h>
#include <string.h>

static bool copy_part(CURLU *parsed, CURLUPart part, char *out, size_t capacity) {
  char *text = NULL;
  CURLUcode result = curl_url_get(parsed, part, &text, 0);
  bool ok = (result == CURLUE_OK || result == CURLUE_NO_PORT) &&
            (size_t)snprintf(out, capacity, "%s", text ? text : "") < capacity;
  curl_free(text);
  return ok;
}

bool url_parse(url *out, const char *text) {
  CURLU *parsed = curl_url();
  bool ok = parsed &&
            curl_url_set(parsed, CURLUPART_URL, text,
                         CURLU_GUESS_SCHEME | CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK &&
            copy_part(parsed, CURLUPART_SCHEME, out->scheme, sizeof out->scheme) &&
            copy_part(parsed, CURLUPART_HOST, out->host, sizeof out->host) &&
            copy_part(parsed, CURLUPART_PORT, out->port, sizeof out->port) &&
            copy_part(parsed, CURLUPART_PATH, out->path, sizeof out->path);
  curl_url_cleanup(parsed);
  if (ok && !strstr(text, "://"))
    snprintf(out->scheme, sizeof out->scheme, "http");
  return ok;
}

const char *url_port(const url *u) {
  return u->port[0] ? u->port : strcmp(u->scheme, "https") == 0 ? "443" : "80";
}

const char *url_follow(buffer *location, const char *reference) {
  CURLU *parsed = curl_url();
  char *text = NULL;
  CURLUcode code = parsed ? CURLUE_OK : CURLUE_OUT_OF_MEMORY;
  if (!code && location->size)
    code = curl_url_set(parsed, CURLUPART_URL, location->data, 0);
  if (!code)
    code = curl_url_set(parsed, CURLUPART_URL, reference, 0);
  if (!code)
    code = curl_url_get(parsed, CURLUPART_URL, &text, 0);
  buffer_truncate(location, 0);
  buffer_add_text(location, code ? "" : text);
  location->failed |= code == CURLUE_OUT_OF_MEMORY;
  curl_free(text);
  curl_url_cleanup(parsed);
  return code ? curl_url_strerror(code) : NULL;
}
