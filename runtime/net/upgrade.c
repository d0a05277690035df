#include "net/upgrade.h"

#include "data/text.h"

enum { REFUSAL_MAX_SIZE = 1 << 20, PIECE_SIZE = 4096 };

bool upgrade_prepare(upgrade *u, const http_request *request) {
  const char *host = strstr(request->url, "://") + strlen("://");
  const char *path = host + strcspn(host, "/");
  const char *user_end = memrchr(host, '@', (size_t)(path - host));
  if (user_end)
    host = user_end + 1;
  buffer_format(&u->request, "%s %s HTTP/1.1\r\n", request->method, path);
  bool has_host = false;
  for (span rest = span_of(request->headers), line; span_cut(&rest, '\n', &line);) {
    has_host |= span_starts_with(line, span_of("Host:"));
    buffer_format(&u->request, "%.*s\r\n", (int)line.size, line.bytes);
  }
  if (!has_host)
    buffer_format(&u->request, "Host: %.*s\r\n", (int)(path - host), host);
  buffer_add_text(&u->request, "\r\n");
  http_parser_init(&u->parser, HTTP_RESPONSE);
  u->parser.data = u;
  return !u->request.failed;
}

void upgrade_free(upgrade *u) {
  buffer_free(&u->request);
  buffer_free(&u->body);
}

static int on_headers(http_parser *parser) {
  upgrade *u = parser->data;
  u->status = (int)parser->status_code;
  return 0;
}

static int on_body(http_parser *parser, const char *bytes, size_t size) {
  upgrade *u = parser->data;
  buffer_add(&u->body, bytes, size);
  return u->body.failed || u->body.size > REFUSAL_MAX_SIZE;
}

static int on_end(http_parser *parser) {
  upgrade *u = parser->data;
  u->is_complete = true;
  return 0;
}

static void keep_header_byte(buffer *headers, char byte) {
  if (byte != '\r')
    buffer_add_char(headers, byte == '\n' ? (char)'\0' : byte);
}

/* The parser limits the size of the headers. */
static CURLcode read_some(upgrade *u, wire *w, buffer *headers) {
  static const http_parser_settings callbacks = {
      .on_headers_complete = on_headers, .on_body = on_body, .on_message_complete = on_end};
  char piece[PIECE_SIZE];
  size_t size;
  /* Headers are read by the byte, since what follows them belongs to the next protocol. */
  CURLcode result = wire_receive(w, piece, u->status ? sizeof piece : 1, &size);
  if (result != CURLE_OK && result != CURLE_GOT_NOTHING)
    return result;
  if (size && !u->status)
    keep_header_byte(headers, piece[0]);
  if (headers->failed)
    return CURLE_OUT_OF_MEMORY;
  http_parser_execute(&u->parser, &callbacks, piece, size);
  if (u->is_complete)
    return CURLE_OK;
  return size && HTTP_PARSER_ERRNO(&u->parser) != HPE_OK ? CURLE_WEIRD_SERVER_REPLY : result;
}

CURLcode upgrade_advance(upgrade *u, wire *w, buffer *headers) {
  CURLcode result = CURLE_OK;
  while (result == CURLE_OK && u->sent < u->request.size) {
    size_t sent;
    result = wire_send(w, u->request.data + u->sent, u->request.size - u->sent, &sent);
    u->sent += sent;
  }
  while (result == CURLE_OK && !u->is_complete)
    result = read_some(u, w, headers);
  return result;
}
