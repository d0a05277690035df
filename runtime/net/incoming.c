#include "net/incoming.h"

#include <strings.h>

enum { BAD_REQUEST = 400, BODY_TOO_LARGE = 413, HEAD_TOO_LARGE = 431, UNAVAILABLE = 503 };

/* The result stops the parser. */
static int refuse(incoming *r, int status) {
  r->refusal = status;
  return -1;
}

static int add_to_head(incoming *r, buffer *part, const char *bytes, size_t size) {
  if (r->target.size + r->headers.size + size > INCOMING_MAX_HEAD_SIZE)
    return refuse(r, HEAD_TOO_LARGE);
  if (memchr(bytes, '\0', size))
    return refuse(r, BAD_REQUEST);
  buffer_add(part, bytes, size);
  return 0;
}

static int on_begin(http_parser *parser) {
  ((incoming *)parser->data)->has_begun = true;
  return 0;
}

static int on_target(http_parser *parser, const char *bytes, size_t size) {
  incoming *r = parser->data;
  return add_to_head(r, &r->target, bytes, size);
}

/* Trailers are dropped: they must not pass for headers, which a proxy may have checked. */
static int add_to_header(incoming *r, bool is_value, const char *bytes, size_t size) {
  if (r->has_head)
    return 0;
  if (is_value != r->is_in_value)
    buffer_add_char(&r->headers, '\0');
  r->is_in_value = is_value;
  return add_to_head(r, &r->headers, bytes, size);
}

static int on_name(http_parser *parser, const char *bytes, size_t size) {
  return add_to_header(parser->data, false, bytes, size);
}

static int on_value(http_parser *parser, const char *bytes, size_t size) {
  return add_to_header(parser->data, true, bytes, size);
}

static bool has_header(const buffer *headers, const char *name, const char *value) {
  for (size_t at = 0; at < headers->size;) {
    const char *own_name = headers->data + at, *own_value = own_name + strlen(own_name) + 1;
    if (strcasecmp(own_name, name) == 0 && strcasecmp(own_value, value) == 0)
      return true;
    at = (size_t)(own_value - headers->data) + strlen(own_value) + 1;
  }
  return false;
}

static int on_head(http_parser *parser) {
  incoming *r = parser->data;
  r->has_head = true;
  if (r->is_in_value)
    buffer_add_char(&r->headers, '\0');
  else if (r->headers.size)
    return refuse(r, BAD_REQUEST);
  if (r->target.failed || r->headers.failed)
    return refuse(r, UNAVAILABLE);
  if (parser->http_major != 1)
    return refuse(r, BAD_REQUEST);
  if ((parser->flags & F_CONTENTLENGTH) && parser->content_length > r->max_body_size)
    return refuse(r, BODY_TOO_LARGE);
  r->method = http_method_str(parser->method);
  r->keeps_alive = parser->http_minor > 0 && http_should_keep_alive(parser);
  r->wants_continue = parser->http_minor > 0 && has_header(&r->headers, "Expect", "100-continue");
  return 0;
}

static int on_body(http_parser *parser, const char *bytes, size_t size) {
  incoming *r = parser->data;
  if (size > r->max_body_size - r->body.size)
    return refuse(r, BODY_TOO_LARGE);
  buffer_add(&r->body, bytes, size);
  return r->body.failed ? refuse(r, UNAVAILABLE) : 0;
}

static int on_complete(http_parser *parser) {
  ((incoming *)parser->data)->is_complete = true;
  http_parser_pause(parser, 1);
  return 0;
}

void incoming_reset(incoming *r) {
  buffer_free(&r->target);
  buffer_free(&r->headers);
  buffer_free(&r->body);
  *r = (incoming){
      .max_body_size = r->max_body_size,
      .target = r->target,
      .headers = r->headers,
      .body = r->body,
  };
  http_parser_init(&r->parser, HTTP_REQUEST);
}

size_t incoming_feed(incoming *r, const char *bytes, size_t size) {
  static const http_parser_settings settings = {
      .on_message_begin = on_begin,
      .on_url = on_target,
      .on_header_field = on_name,
      .on_header_value = on_value,
      .on_headers_complete = on_head,
      .on_body = on_body,
      .on_message_complete = on_complete,
  };
  /* To the parser, no bytes mean the end of the stream. */
  if (!size || r->is_complete || r->refusal)
    return 0;
  r->parser.data = r;
  size_t taken = http_parser_execute(&r->parser, &settings, bytes, size);
  enum http_errno problem = HTTP_PARSER_ERRNO(&r->parser);
  if (!r->is_complete && !r->refusal && (problem != HPE_OK || taken < size))
    refuse(r, problem == HPE_HEADER_OVERFLOW ? HEAD_TOO_LARGE : BAD_REQUEST);
  return taken;
}
