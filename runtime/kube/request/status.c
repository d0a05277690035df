#include "kube/request/status.h"

#include "data/text.h"

enum { QUOTED_TEXT_SIZE = 512, STATUS_MAX_SIZE = 16 << 20 };

static const char *reason_for(int code) {
  static const char *const reasons[] = {
      [400] = "BadRequest",
      [401] = "Unauthorized",
      [403] = "Forbidden",
      [404] = "NotFound",
      [405] = "MethodNotAllowed",
      [406] = "NotAcceptable",
      [409] = "Conflict",
      [410] = "Gone",
      [413] = "RequestEntityTooLarge",
      [415] = "UnsupportedMediaType",
      [422] = "Invalid",
      [429] = "TooManyRequests",
      [503] = "ServiceUnavailable",
      [504] = "Timeout",
  };
  if ((size_t)code < sizeof reasons / sizeof *reasons && reasons[code])
    return reasons[code];
  return code >= 500 ? "InternalError" : "Failed";
}

/* Past a Go-quoted string that starts at `text`. */
static const char *skip_quoted(const char *text, buffer *unquoted) {
  for (text++; *text && *text != '"'; text++) {
    text += *text == '\\' && text[1];
    if (unquoted)
      buffer_add_char(unquoted, *text);
  }
  return text + (*text == '"');
}

/* A refused patch quotes the whole patched object, which may be a Secret. */
static bool drop_quoted_object(json *holder, const char *lead) {
  const char *message = json_get_text(holder, "message");
  const char *start = message ? strstr(message, lead) : NULL;
  if (!start)
    return true;
  const char *rest = skip_quoted(start + strlen(lead) - 1, NULL);
  json *shorter = json_new_text(rest + strspn(rest, ": "));
  json_remove(holder, "message");
  return json_add(holder, "message", shorter) != NULL;
}

/* An apply that does not fit the schema gets a 500 with no reason, which quotes the values. */
static void tidy_untyped_apply(json *status) {
  static const char quote[] = ", got &";
  const char *message = json_get_text(status, "message");
  if (!message || !text_starts_with(message, "failed to create typed patch object"))
    return;
  buffer shorter = {0};
  for (const char *at; message && (at = strstr(message, quote)); message = strstr(at, "\n  ."))
    buffer_add(&shorter, message, (size_t)(at - message));
  buffer_add_text(&shorter, message ? message : "");
  json_remove(status, "message");
  json_remove(status, "reason");
  json_add(status, "message", json_new_text(buffer_text(&shorter)));
  json_add(status, "reason", json_new_text("Invalid"));
  buffer_free(&shorter);
}

void status_to_fault(const json *status, int code, fault *f) {
  const char *reason = json_get_text(status, "reason"), *message = json_get_text(status, "message");
  int64_t own_code = json_integer(json_get(status, "code"));
  code = code || own_code < 100 || own_code > 599 ? code : (int)own_code;
  reason = text_is_set(reason) ? reason : reason_for(code);
  fault_set(f, reason, "%s", text_is_set(message) ? message : reason);
  f->code = code;
}

json *status_read_reply(int code, const buffer *body, fault *f) {
  json_reader reader = {.budget = body->budget, .fault = f};
  json *status =
      body->size <= STATUS_MAX_SIZE ? json_parse(&reader, buffer_text(body), body->size) : NULL;
  budget_give(reader.budget, reader.charged);
  if (text_is(json_get_text(status, "kind"), "Status")) {
    tidy_untyped_apply(status);
    drop_quoted_object(status, "patch: Invalid value: \"");
    JSON_EACH (cause, json_get(json_get(status, "details"), "causes"))
      if (text_is(json_get_text(cause, "field"), "patch")) {
        drop_quoted_object(cause, "Invalid value: \"");
        json_remove(cause, "field");
      }
    status_to_fault(status, code, f);
    return status;
  }
  json_free(status);

  const char *text = buffer_text(body);
  size_t size = utf8_valid_prefix(text, strnlen(text, QUOTED_TEXT_SIZE));
  while (size && strchr(" \r\n", text[size - 1]))
    size--;
  if (code >= 300 && code < 400)
    fault_set(f, "Failed", "the server answered %d, and klua follows no redirect", code);
  else
    fault_set(f, reason_for(code), "the server answered %d%s%.*s", code, size ? ": " : "",
              (int)size, text);
  f->code = code;
  return NULL;
}

/* Each is CODE AGENT "TEXT", perhaps with a quoted date. */
const char *status_read_warning(buffer *out, const char *header) {
  const char *at = header + strspn(header, ", \t");
  buffer *text = text_starts_with(at, "299 ") ? out : NULL;
  while (*(at += strcspn(at, "\",")) == '"') {
    at = skip_quoted(at, text);
    text = NULL;
  }
  return at;
}
