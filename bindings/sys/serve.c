/* klua.native.serve */
#include "binding.h"
#include "net/connection.h"
#include "net/listener.h"

enum { DEADLINE_SLOT = 2 };

typedef struct identity_box {
  tls_identity *identity;
} identity_box;

typedef struct listener_box {
  listener *listener; /* NULL once closed */
  size_t max_body_size;
  wait_list waiters;
} listener_box;

/* Only the task that serves it closes it, so its memory needs no hold. */
typedef struct connection_box {
  connection *connection; /* NULL once closed */
  wait_list waiters;
} connection_box;

static const binding_type connection_type, listener_type;

static int identity_release(lua_State *L) {
  identity_box *box = lua_touserdata(L, 1);
  tls_identity_free(box->identity);
  box->identity = NULL;
  return 0;
}

static const binding_type identity_type = {.name = "klua.TlsIdentity", .release = identity_release};

static int new_identity(lua_State *L) {
  const char *cert = luaL_checkstring(L, 1), *key = luaL_checkstring(L, 2);
  identity_box *box = binding_new(L, &identity_type, sizeof *box, 0);
  fault f = {0};
  if (!(box->identity = tls_identity_new(cert, key, &f)))
    binding_raise(L, &f);
  return 1;
}

static int connection_release(lua_State *L) {
  connection_box *box = binding_check(L, 1, &connection_type);
  connection_free(box->connection);
  box->connection = NULL;
  wait_list_close(&box->waiters);
  return 0;
}

static connection *check_open(lua_State *L) {
  const connection_box *box = binding_check(L, 1, &connection_type);
  if (!box->connection)
    failure_raise(L, "Failed", "the connection has been closed");
  return box->connection;
}

/* Polls until it is ready or has ended; or until the deadline, which leaves it pending. */
static connection_state settle(lua_State *L, connection_state (*poll)(connection *),
                               lua_CFunction resume) {
  connection_box *box = lua_touserdata(L, 1);
  double deadline = lua_tonumber(L, DEADLINE_SLOT);
  connection_state state;
  while ((state = poll(check_open(L))) == CONNECTION_PENDING && loop_now() < deadline)
    task_wait(L, WAIT_IO, &box->waiters, deadline, resume);
  return state;
}

static int secure(lua_State *L) {
  const identity_box *box = binding_check(L, 2, &identity_type);
  if (!connection_secure(check_open(L), box->identity))
    binding_raise_no_memory(L);
  return 0;
}

static connection_state poll_beginning(connection *c) {
  connection_state state = connection_read(c);
  return state == CONNECTION_PENDING && connection_request(c)->has_begun ? CONNECTION_READY : state;
}

static int await_request(lua_State *L) {
  lua_pushboolean(L, settle(L, poll_beginning, await_request) == CONNECTION_READY);
  return 1;
}

static void set_bytes(lua_State *L, const char *key, const buffer *bytes) {
  lua_pushlstring(L, buffer_text(bytes), bytes->size);
  lua_setfield(L, -2, key);
}

static int read_request(lua_State *L) {
  enum { REQUEST_TIMEOUT = 408 };
  connection_state state = settle(L, connection_read, read_request);
  if (state == CONNECTION_ENDED)
    return 0;
  const incoming *r = connection_request(check_open(L));
  if (!r->is_complete) {
    lua_pushnil(L);
    lua_pushinteger(L, r->refusal ? r->refusal : REQUEST_TIMEOUT);
    return 2;
  }
  lua_createtable(L, 0, 5);
  lua_pushstring(L, r->method);
  lua_setfield(L, -2, "method");
  lua_pushboolean(L, r->keeps_alive);
  lua_setfield(L, -2, "keeps_alive");
  set_bytes(L, "target", &r->target);
  set_bytes(L, "headers", &r->headers);
  set_bytes(L, "body", &r->body);
  connection_next(check_open(L));
  return 1;
}

static int flush(lua_State *L) {
  lua_pushboolean(L, settle(L, connection_flush, flush) == CONNECTION_READY);
  return 1;
}

static int send_bytes(lua_State *L) {
  size_t size;
  const char *bytes = luaL_checklstring(L, DEADLINE_SLOT + 1, &size);
  connection_write(check_open(L), bytes, size);
  lua_settop(L, DEADLINE_SLOT);
  return flush(L);
}

static int linger(lua_State *L) {
  settle(L, connection_linger, linger);
  return 0;
}

static const binding_type connection_type = {
    .name = "klua.ServedConnection",
    .release = connection_release,
    .closable = true,
    .methods = (const luaL_Reg[]){{"secure", secure},
                                  {"await", await_request},
                                  {"read", read_request},
                                  {"send", send_bytes},
                                  {"linger", linger},
                                  {"close", connection_release},
                                  {NULL, NULL}},
};

static int listener_release(lua_State *L) {
  listener_box *box = binding_check(L, 1, &listener_type);
  listener_free(box->listener);
  box->listener = NULL;
  wait_list_close(&box->waiters);
  return 0;
}

/* The connection's box is on top. */
static int accept_finish(lua_State *L) {
  listener_box *from = lua_touserdata(L, 1);
  connection_box *box = lua_touserdata(L, -1);
  int fd = -1;
  while (from->listener && (fd = listener_accept(from->listener)) < 0)
    task_wait(L, WAIT_IO, &from->waiters, NEVER, accept_finish);
  if (fd < 0)
    return 0;
  const context *c = context_of(L);
  connection_options options = {
      .max_body_size = from->max_body_size, .budget = c->budget, .waker = &box->waiters.waker};
  if (!(box->connection = connection_new(c->loop, fd, options)))
    binding_raise_no_memory(L);
  return 1;
}

static int accept_connection(lua_State *L) {
  binding_check(L, 1, &listener_type);
  connection_box *box = binding_new(L, &connection_type, sizeof *box, 0);
  wait_list_init(&box->waiters);
  return accept_finish(L);
}

static const binding_type listener_type = {
    .name = "klua.ServingListener",
    .release = listener_release,
    .closable = true,
    .methods = (const luaL_Reg[]){{"accept", accept_connection},
                                  {"close", listener_release},
                                  {NULL, NULL}},
};

static int listen_on(lua_State *L) {
  const char *host = luaL_checkstring(L, 1);
  int port = (int)luaL_checkinteger(L, 2);
  size_t max_body_size = (size_t)luaL_checkinteger(L, 3);
  loop *l = context_of(L)->loop;
  listener_box *box = binding_new(L, &listener_type, sizeof *box, 0);
  box->max_body_size = max_body_size;
  wait_list_init(&box->waiters);
  fault f = {0};
  if (!(box->listener = listener_open(l, host, port, &box->waiters.waker, &f)))
    binding_raise(L, &f);
  lua_pushinteger(L, listener_port(box->listener));
  return 2;
}

NATIVE_FUNCTIONS(serve) = {{"listen", listen_on}, {"identity", new_identity}, {NULL, NULL}};
