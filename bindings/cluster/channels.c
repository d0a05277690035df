/* The stream that a request for exec or port forwarding has become. */
#include "cluster/cluster.h"

#include "net/websocket.h"

#define LONGEST_PATIENCE_S 60.0

enum { PIECE_SIZE = 64 << 10 };
enum { DEADLINE_SLOT = 2 };

typedef struct channels {
  wait_list waiters;
  kube_client *client;
  transfer *transfer;
  websocket *socket; /* NULL once closed */
} channels;

static const binding_type channels_type;

static int channels_release(lua_State *L) {
  channels *self = binding_check(L, 1, &channels_type);
  wait_list_close(&self->waiters);
  websocket_free(self->socket);
  transfer_free(self->transfer);
  kube_client_release(self->client);
  self->socket = NULL;
  self->transfer = NULL;
  self->client = NULL;
  return 0;
}

static channels *check_open(lua_State *L) {
  channels *self = binding_check(L, 1, &channels_type);
  fault f;
  if (!self->socket)
    failure_raise(L, "Failed", "the stream has been closed");
  if (kube_client_is_revoked(self->client, &f))
    binding_raise(L, &f);
  return self;
}

/* Bytes are copied out before Lua allocates, so a finalizer cannot free them meanwhile. */
static int read_finish(lua_State *L) {
  double deadline = luaL_optnumber(L, DEADLINE_SLOT, NEVER);
  for (;;) {
    channels *self = check_open(L);
    char piece[PIECE_SIZE];
    int channel;
    size_t size = websocket_read(self->socket, piece, sizeof piece, &channel);
    if (size) {
      lua_pushlstring(L, piece, size);
      lua_pushinteger(L, channel);
      return 2;
    }
    if (websocket_state_of(self->socket) != WEBSOCKET_OPEN || loop_now() >= deadline)
      return 0;
    task_wait(L, WAIT_IO, &self->waiters, deadline, read_finish);
  }
}

/* It waits even when bytes are ready, so that a fast stream cannot starve other tasks. */
static int channels_read(lua_State *L) {
  check_open(L);
  task_wait(L, WAIT_IO, NULL, 0, read_finish);
  return read_finish(L);
}

static int channels_state(lua_State *L) {
  static const char *const names[] = {
      [WEBSOCKET_OPEN] = "open", [WEBSOCKET_CLOSED] = "closed", [WEBSOCKET_BROKEN] = "broken"};
  const websocket *socket = check_open(L)->socket;
  const char *name = names[websocket_state_of(socket)], *problem = websocket_problem(socket);
  lua_pushstring(L, name);
  lua_pushstring(L, problem);
  return 2;
}

static int flush(lua_State *L) {
  channels *self;
  while (self = check_open(L), !websocket_flush(self->socket))
    task_wait(L, WAIT_IO, &self->waiters, NEVER, flush);
  lua_pushboolean(L, websocket_takes_more(self->socket));
  return 1;
}

static int channels_send(lua_State *L) {
  size_t size;
  const char *bytes = luaL_checklstring(L, 3, &size);
  websocket_send(check_open(L)->socket, (int)luaL_checkinteger(L, 2), bytes, size);
  task_wait(L, WAIT_IO, NULL, 0, flush);
  return flush(L);
}

static int channels_finish(lua_State *L) {
  websocket_end(check_open(L)->socket);
  return flush(L);
}

static const binding_type channels_type = {
    .name = "klua.Channels",
    .release = channels_release,
    .closable = true,
    .methods = (const luaL_Reg[]){{"read", channels_read},
                                  {"state", channels_state},
                                  {"send", channels_send},
                                  {"finish", channels_finish},
                                  {"close", channels_release},
                                  {NULL, NULL}},
};

void channels_push(lua_State *L, kube_call *call) {
  lua_createtable(L, 0, 3);
  lua_pushstring(L, kube_call_header(call, "Sec-WebSocket-Accept"));
  lua_setfield(L, -2, "accept");
  lua_pushstring(L, kube_call_header(call, "Sec-WebSocket-Protocol"));
  lua_setfield(L, -2, "protocol");
  channels *self = binding_new(L, &channels_type, sizeof *self, 0);
  wait_list_init(&self->waiters);
  self->client = kube_client_retain(call->client);
  self->transfer = kube_call_take_transfer(call);
  self->socket = websocket_new(transfer_wire(self->transfer, &self->waiters.waker),
                               fmin(self->client->timeout, LONGEST_PATIENCE_S),
                               kube_client_budget(self->client));
  if (!self->socket)
    binding_raise_no_memory(L);
  lua_setfield(L, -2, "channels");
}
