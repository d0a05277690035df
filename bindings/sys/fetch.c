/* A plain GET for klua.native.sys. It knows nothing of clusters or their credentials. */
#include "data/text.h"
#include "kube/config/proxy.h"
#include "net/url.h"
#include "sys/sys.h"

#define DEFAULT_TIMEOUT_S 60.0
enum { DEFAULT_SIZE_LIMIT = 64 << 20, MAX_REDIRECTS = 10 };
enum { OPTIONS_SLOT = 2, FETCH_SLOT };

typedef struct fetch {
  buffer url, shown; /* the first URL is shown, without its password and query */
  transfer *transfer;
  buffer body, proxy;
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
  buffer_free(&f->shown);
  buffer_free(&f->body);
  buffer_free(&f->proxy);
  wait_list_close(&f->waiters);
  *f = (fetch){0};
  return 0;
}

static const char *shown(const fetch *f) {
  return f->shown.size ? f->shown.data : "the URL";
}

static _Noreturn void give_up(lua_State *L, const fetch *f, const char *reason, const char *cause) {
  failure_raise(L, reason, "cannot fetch %s: %s", shown(f), cause);
}

static http_flow take_body(void *user, const char *bytes, size_t size) {
  fetch *f = user;
  f->too_large = size > f->size_limit - f->body.size;
  if (!f->too_large)
    buffer_add(&f->body, bytes, size);
  return f->too_large || f->body.failed ? HTTP_ABORT : HTTP_TAKEN;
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
  if (!f->redirects && url_parse(&u, f->url.data))
    buffer_format(&f->shown, "%s://%s%s%s%s", u.scheme, u.host, *u.port ? ":" : "", u.port, u.path);
  if (was_secure && !text_starts_with(f->url.data, "https:"))
    give_up(L, f, "Failed", "it redirects to a URL that is not https");
  if (!text_starts_with(f->url.data, "https:") && !text_starts_with(f->url.data, "http:"))
    give_up(L, f, "Invalid", "only http and https are supported");
}

static void start(lua_State *L, fetch *f, const char *target) {
  move_to(L, f, target);
  transfer_free(f->transfer);
  f->transfer = NULL;
  buffer_truncate(&f->body, 0);
  buffer_truncate(&f->proxy, 0);
  if (!proxy_from_environment(f->url.data, &f->proxy))
    give_up(L, f, "Config", "HTTPS_PROXY or HTTP_PROXY does not hold a proxy's URL");
  const char *token = f->redirects ? NULL : binding_text_field(L, OPTIONS_SLOT, "token");
  http_request request = {
      .method = "GET",
      .url = f->url.data,
      .route = {.proxy = f->proxy.data, .ca_pem = binding_text_field(L, OPTIONS_SLOT, "ca")},
      .headers = lua_pushfstring(L, "User-Agent: klua/" KLUA_VERSION "\nAuthorization:%s%s\n",
                                 token ? " Bearer " : "", token ? token : ""),
      .gzip = true,
      .stream = true, /* a download must not hold up the connection that calls share */
      .repeatable = true,
      .sink = take_body,
      .user = f,
      .waker = &f->waiters.waker,
  };
  if (f->proxy.failed || !(f->transfer = transfer_start(context_of(L)->http, &request)))
    binding_raise_no_memory(L);
  lua_pop(L, 1);
}

/* Raises unless the transfer, which has ended, brought a whole reply. */
static void check_outcome(lua_State *L, const fetch *f) {
  if (f->body.failed)
    binding_raise_no_memory(L);
  if (f->too_large)
    give_up(
        L, f, "Failed",
        lua_pushfstring(L, "it is larger than the limit of %I bytes", (lua_Integer)f->size_limit));
  if (transfer_outcome(f->transfer) != HTTP_COMPLETE)
    give_up(L, f, "Unreachable", transfer_error(f->transfer));
}

static _Noreturn void raise_status(lua_State *L, const fetch *f, int code) {
  fault refusal = {0};
  fault_set(&refusal, code == 404 ? "NotFound" : "Failed",
            "cannot fetch %s: the server answered HTTP %d", shown(f), code);
  refusal.code = code;
  binding_raise(L, &refusal);
}

static int fetch_finish(lua_State *L) {
  fetch *f = lua_touserdata(L, FETCH_SLOT);
  for (;;) {
    while (transfer_outcome(f->transfer) == HTTP_RUNNING) {
      if (loop_now() >= f->deadline)
        give_up(L, f, "Timeout", "no complete answer in time");
      task_wait(L, WAIT_IO, &f->waiters, f->deadline, fetch_finish);
    }
    check_outcome(L, f);
    int code = transfer_status(f->transfer);
    if (code / 100 == 2)
      break;
    const char *target = code / 100 == 3 ? transfer_header(f->transfer, "Location", 0) : NULL;
    if (!target)
      raise_status(L, f, code);
    if (++f->redirects > MAX_REDIRECTS)
      give_up(L, f, "Failed", "too many redirects");
    start(L, f, target);
  }
  lua_pushlstring(L, buffer_text(&f->body), f->body.size);
  return 1;
}

int sys_fetch(lua_State *L) {
  static const binding_type type = {
      .name = "klua.Fetch", .release = fetch_release, .closable = true};
  const char *target = sys_check_text(L, 1, "a URL");
  lua_settop(L, OPTIONS_SLOT);
  fetch *f = binding_new(L, &type, sizeof *f, 0);
  lua_toclose(L, FETCH_SLOT);
  wait_list_init(&f->waiters);
  f->body.budget = context_of(L)->budget;
  f->size_limit = (size_t)binding_number_field(L, OPTIONS_SLOT, "max_size", DEFAULT_SIZE_LIMIT);
  f->deadline = loop_now() + binding_number_field(L, OPTIONS_SLOT, "timeout", DEFAULT_TIMEOUT_S);
  start(L, f, target);
  return fetch_finish(L);
}
