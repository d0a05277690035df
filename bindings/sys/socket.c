/* A loopback port and the connections that it takes, for klua.native.sys. */
#include "net/listener.h"
#include "sys/sys.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PIECE_SIZE = 32 << 10 };
enum { BYTES_SLOT = 2, SENT_SLOT };

typedef struct connection {
  int fd;
  bool is_open, has_ended;
  io_watch watch;
  int awaited;
  wait_list waiters;
} connection;

typedef struct port {
  listener *listener; /* NULL once closed */
  wait_list waiters;
} port;

static const binding_type connection_type, port_type;

/* Unless it has been ended, the peer gets a reset: it must not take a part for the whole. */
static int connection_release(lua_State *L) {
  connection *c = binding_check(L, 1, &connection_type);
  io_watch_stop(&c->watch);
  wait_list_close(&c->waiters);
  if (!c->is_open)
    return 0;
  const struct linger reset = {.l_onoff = !c->has_ended};
  setsockopt(c->fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
  close(c->fd);
  c->is_open = false;
  return 0;
}

static connection *check_open(lua_State *L) {
  connection *c = binding_check(L, 1, &connection_type);
  if (!c->is_open)
    failure_raise(L, "Failed", "the connection has been closed");
  return c;
}

static void on_ready(io_watch *watch, int events) {
  (void)events;
  connection *c = CONTAINER_OF(watch, connection, watch);
  io_watch_stop(watch);
  c->awaited = 0;
  wake(&c->waiters.waker);
}

static void await(lua_State *L, connection *c, int event, lua_CFunction resume) {
  c->awaited |= event;
  if (!io_watch_start(&c->watch, context_of(L)->loop, c->fd, c->awaited))
    sys_raise(L, errno, "watch", "a connection");
  task_wait(L, WAIT_IO, &c->waiters, NEVER, resume);
}

static int connection_read(lua_State *L) {
  for (;;) {
    connection *c = check_open(L);
    char piece[PIECE_SIZE];
    ssize_t size = recv(c->fd, piece, sizeof piece, 0);
    if (size < 0 && errno == EAGAIN) {
      await(L, c, IO_READ, connection_read);
      continue;
    }
    if (size > 0)
      lua_pushlstring(L, piece, (size_t)size);
    else
      lua_pushnil(L);
    lua_pushboolean(L, size < 0);
    return 2;
  }
}

static int connection_write(lua_State *L) {
  size_t size, sent = (size_t)luaL_optinteger(L, SENT_SLOT, 0);
  const char *bytes = luaL_checklstring(L, BYTES_SLOT, &size);
  while (sent < size) {
    connection *c = check_open(L);
    ssize_t more = send(c->fd, bytes + sent, size - sent, MSG_NOSIGNAL);
    if (more < 0 && errno != EAGAIN)
      break;
    sent += more < 0 ? 0 : (size_t)more;
    lua_settop(L, BYTES_SLOT);
    lua_pushinteger(L, (lua_Integer)sent);
    if (sent < size)
      await(L, c, IO_WRITE, connection_write);
  }
  lua_pushboolean(L, sent == size);
  return 1;
}

/* A peer that has gone takes no more, but the kernel goes on counting what it left. */
static int connection_is_delivered(lua_State *L) {
  struct pollfd peer = {.fd = check_open(L)->fd};
  int waiting = 0;
  ioctl(peer.fd, TIOCOUTQ, &waiting);
  lua_pushboolean(L, waiting == 0 || poll(&peer, 1, 0) > 0);
  return 1;
}

static int connection_finish(lua_State *L) {
  connection *c = check_open(L);
  c->has_ended = true;
  shutdown(c->fd, SHUT_WR);
  return 0;
}

static const binding_type connection_type = {
    .name = "klua.Connection",
    .release = connection_release,
    .closable = true,
    .methods = (const luaL_Reg[]){{"read", connection_read},
                                  {"write", connection_write},
                                  {"is_delivered", connection_is_delivered},
                                  {"finish", connection_finish},
                                  {"close", connection_release},
                                  {NULL, NULL}},
};

static int port_release(lua_State *L) {
  port *p = binding_check(L, 1, &port_type);
  listener_free(p->listener);
  p->listener = NULL;
  wait_list_close(&p->waiters);
  return 0;
}

static int accept_finish(lua_State *L) {
  port *p = lua_touserdata(L, 1);
  connection *c = lua_touserdata(L, 2);
  while (p->listener && (c->fd = listener_accept(p->listener)) < 0)
    task_wait(L, WAIT_IO, &p->waiters, NEVER, accept_finish);
  c->is_open = p->listener != NULL;
  return c->is_open ? 1 : 0;
}

static int port_accept(lua_State *L) {
  binding_check(L, 1, &port_type);
  lua_settop(L, 1);
  connection *c = binding_new(L, &connection_type, sizeof *c, 0);
  c->watch.ready = on_ready;
  wait_list_init(&c->waiters);
  return accept_finish(L);
}

static const binding_type port_type = {
    .name = "klua.Port",
    .release = port_release,
    .closable = true,
    .methods = (const luaL_Reg[]){{"accept", port_accept}, {"close", port_release}, {NULL, NULL}},
};

int sys_listen(lua_State *L) {
  int number = (int)luaL_checkinteger(L, 1);
  port *p = binding_new(L, &port_type, sizeof *p, 0);
  wait_list_init(&p->waiters);
  fault f;
  p->listener = listener_open(context_of(L)->loop, "127.0.0.1", number, &p->waiters.waker, &f);
  if (!p->listener)
    binding_raise(L, &f);
  lua_pushinteger(L, listener_port(p->listener));
  return 2;
}
