/* HTTP requests for klua.native.sys. They know nothing of clusters or their credentials. */
#include "data/text.h"
#include "kube/config/proxy.h"
#include "net/url.h"
#include "sys/sys.h"

#include <strings.h>

#define DEFAULT_TIMEOUT_S 60.0
#define SAFE_METHODS "GET HEAD OPTIONS"
enum { DEFAULT_SIZE_LIMIT = 64 << 20, MAX_REDIRECTS = 10 };
enum { OPTIONS_SLOT = 2, FETCH_SLOT };
enum { OPTIONS_VALUE = 1 }; /* keeps the strings that are borrowed from it */

typedef struct fetch {
  buffer url, subject; /* errors start with the subject */
  url origin;
  bool has_left_origin;
  const char *method, *payload;
  size_t payload_size;
  transfer *transfer;
  buffer body, proxy, headers;
  size_t size_limit;
  bool too_large;
  int redirects;
  double deadline;
  wait_list waiters;
} fetch;

static int fetch_release(lua_State *L) {
  fetch *f = lua_touserdata(L, 1);
  transfer_free(f->transfer);
  buffer_free(&f->url);
  buffer_free(&f->subject);
  buffer_free(&f->body);
  buffer_free(&f->proxy);
  buffer_free(&f->headers);
  wait_list_close(&f->waiters);
  *f = (fetch){0};
  return 0;
}

static const char *subject(const fetch *f) {
  return f->subject.size ? f->subject.data : "cannot fetch the URL";
}

static _Noreturn void give_up(lua_State *L, const fetch *f, const char *reason, const char *cause) {
  failure_raise(L, reason, "%s: %s", subject(f), cause);
}

/* For a request that got no whole answer. */
static _Noreturn void break_off(lua_State *L, const fetch *f, const char *reason,
                                const char *cause) {
  if (!text_has_word(SAFE_METHODS, f->method) && transfer_was_sent(f->transfer))
    failure_raise(L, "OutcomeUnknown", "%s: %s; the server may have acted on it", subject(f),
                  cause);
  give_up(L, f, reason, cause);
}

static http_flow take_body(void *user, const char *bytes, size_t size) {
  fetch *f = user;
  f->too_large = size > f->size_limit - f->body.size;
  if (!f->too_large)
    buffer_add(&f->body, bytes, size);
  return f->too_large || f->body.failed ? HTTP_ABORT : HTTP_TAKEN;
}

static bool is_same_origin(const url *a, const url *b) {
  return text_is(a->scheme, b->scheme) && strcasecmp(a->host, b->host) == 0 &&
         text_is(url_port(a), url_port(b));
}

/* `target` may be relative to the present URL. */
static void move_to(lua_State *L, fetch *f, const char *target) {
  bool was_secure = text_starts_with(buffer_text(&f->url), "https:");
  const char *problem = url_follow(&f->url, target);
  if (f->url.failed)
    binding_raise_no_memory(L);
  if (problem)
    give_up(L, f, "Invalid", problem);
  url u;
  bool is_parsed = url_parse(&u, f->url.data);
  if (f->redirects)
    f->has_left_origin |= !is_parsed || !is_same_origin(&f->origin, &u);
  else if (is_parsed)
    f->origin = u;
  /* The password and the query are left out. */
  if (!f->subject.size && !f->redirects && is_parsed)
    buffer_format(&f->subject, "cannot fetch %s://%s%s%s%s", u.scheme, u.host, *u.port ? ":" : "",
                  u.port, u.path);
  if (was_secure && !text_starts_with(f->url.data, "https:"))
    give_up(L, f, "Failed", "it redirects to a URL that is not https");
  if (!text_starts_with(f->url.data, "https:") && !text_starts_with(f->url.data, "http:"))
    give_up(L, f, "Invalid", "only http and https are supported");
}

static void choose_headers(lua_State *L, fetch *f) {
  const char *common = binding_text_field(L, OPTIONS_SLOT, "headers");
  const char *private = binding_text_field(L, OPTIONS_SLOT, "origin_headers");
  const char *token = binding_text_field(L, OPTIONS_SLOT, "token");
  buffer_truncate(&f->headers, 0);
  if (!common || !strcasestr(common, "User-Agent:"))
    buffer_add_text(&f->headers, "User-Agent: klua/" KLUA_VERSION "\n");
  buffer_add_text(&f->headers, common ? common : "");
  if (private && !f->has_left_origin)
    buffer_add_text(&f->headers, private);
  if (token && !f->redirects)
    buffer_format(&f->headers, "Authorization: Bearer %s\n", token);
}

static void start(lua_State *L, fetch *f, const char *target) {
  move_to(L, f, target);
  transfer_free(f->transfer);
  f->transfer = NULL;
  buffer_truncate(&f->body, 0);
  buffer_truncate(&f->proxy, 0);
  if (!proxy_from_environment(f->url.data, &f->proxy))
    give_up(L, f, "Config", "HTTPS_PROXY or HTTP_PROXY does not hold a proxy's URL");
  choose_headers(L, f);
  http_request request = {
      .method = f->method,
      .url = f->url.data,
      .route = {.proxy = f->proxy.data, .ca_pem = binding_text_field(L, OPTIONS_SLOT, "ca")},
      .headers = f->headers.data,
      .body = f->payload,
      .body_size = f->payload_size,
      .gzip = true,
      .stream = true, /* on a shared HTTP/2 connection, one stalled request would stall the next */
      .repeatable = text_has_word(SAFE_METHODS, f->method),
      .sink = take_body,
      .user = f,
      .waker = &f->waiters.waker,
  };
  if (f->proxy.failed || f->headers.failed ||
      !(f->transfer = transfer_start(context_of(L)->outside_http, &request)))
    binding_raise_no_memory(L);
}

/* Raises unless the transfer, which has ended, brought a whole reply. */
static void check_outcome(lua_State *L, const fetch *f) {
  if (f->body.failed)
    binding_raise_no_memory(L);
  if (f->too_large)
    give_up(L, f, "Failed",
            lua_pushfstring(L, "the reply is larger than the limit of %I bytes",
                            (lua_Integer)f->size_limit));
  if (transfer_outcome(f->transfer) != HTTP_COMPLETE)
    break_off(L, f, "Unreachable", transfer_error(f->transfer));
}

/* These say that the request was carried out, and where its result is. After any other redirect it
 * is sent again as it was: a POST that became a GET would succeed, and do nothing. */
static bool points_to_result(const fetch *f, int code) {
  return (code == 303 && !text_is(f->method, "HEAD")) ||
         (code == 302 && text_is(f->method, "POST"));
}

/* Returns when the last reply is in. `resume` is the caller. */
static fetch *complete(lua_State *L, lua_CFunction resume) {
  fetch *f = lua_touserdata(L, FETCH_SLOT);
  for (;;) {
    while (transfer_outcome(f->transfer) == HTTP_RUNNING) {
      if (loop_now() >= f->deadline)
        break_off(L, f, "Timeout", "no complete answer in time");
      task_wait(L, WAIT_IO, &f->waiters, f->deadline, resume);
    }
    check_outcome(L, f);
    int code = transfer_status(f->transfer);
    const char *target = code / 100 == 3 ? transfer_header(f->transfer, "Location", 0) : NULL;
    if (!target || binding_flag_field(L, OPTIONS_SLOT, "stays"))
      return f;
    if (++f->redirects > MAX_REDIRECTS)
      give_up(L, f, "Failed", "too many redirects");
    if (points_to_result(f, code)) {
      f->method = "GET";
      f->payload = NULL;
    }
    start(L, f, target);
  }
}

static void begin(lua_State *L) {
  static const binding_type type = {
      .name = "klua.Fetch", .release = fetch_release, .closable = true};
  const char *target = sys_check_text(L, 1, "a URL");
  lua_settop(L, OPTIONS_SLOT);
  fetch *f = binding_new(L, &type, sizeof *f, OPTIONS_VALUE);
  lua_toclose(L, FETCH_SLOT);
  lua_pushvalue(L, OPTIONS_SLOT);
  lua_setiuservalue(L, FETCH_SLOT, OPTIONS_VALUE);
  wait_list_init(&f->waiters);
  f->body.budget = context_of(L)->budget;
  f->size_limit = (size_t)binding_number_field(L, OPTIONS_SLOT, "max_size", DEFAULT_SIZE_LIMIT);
  f->deadline = loop_now() + binding_number_field(L, OPTIONS_SLOT, "timeout", DEFAULT_TIMEOUT_S);
  const char *method = binding_text_field(L, OPTIONS_SLOT, "method");
  const char *name = binding_text_field(L, OPTIONS_SLOT, "name");
  f->method = method ? method : "GET";
  buffer_add_text(&f->subject, name ? name : "");
  if (lua_istable(L, OPTIONS_SLOT) && lua_getfield(L, OPTIONS_SLOT, "body") == LUA_TSTRING)
    f->payload = lua_tolstring(L, -1, &f->payload_size);
  lua_settop(L, FETCH_SLOT);
  start(L, f, target);
}

static int fetch_finish(lua_State *L) {
  const fetch *f = complete(L, fetch_finish);
  int code = transfer_status(f->transfer);
  if (code / 100 != 2) {
    fault refusal = {0};
    fault_set(&refusal, code == 404 ? "NotFound" : "Failed", "%s: the server answered HTTP %d",
              subject(f), code);
    refusal.code = code;
    binding_raise(L, &refusal);
  }
  lua_pushlstring(L, buffer_text(&f->body), f->body.size);
  return 1;
}

int sys_fetch(lua_State *L) {
  begin(L);
  return fetch_finish(L);
}

static int request_finish(lua_State *L) {
  const fetch *f = complete(L, request_finish);
  const buffer *headers = transfer_header_lines(f->transfer);
  lua_pushinteger(L, transfer_status(f->transfer));
  lua_pushlstring(L, buffer_text(headers), headers->size);
  lua_pushlstring(L, buffer_text(&f->body), f->body.size);
  return 3;
}

int sys_request(lua_State *L) {
  begin(L);
  return request_finish(L);
}
