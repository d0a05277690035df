/* The program's functions, as a script calls them. */
#include "host/host.h"

#include "data/text.h"
#include "host/pending.h"

#include <errno.h>

#define TICKET_TYPE "klua.Ticket"

typedef struct registration {
  klua_function *function;
  void *user;
  /* Only while registering. */
  const char *name;
  bool defined;
} registration;

/* What it holds is on the Lua stack, above `base`, so nothing leaks when the call raises: a reason
 * and a text, or a ticket. */
struct klua_reply {
  lua_State *L;
  int base;
  answer answer;
  bool deferred, failed;
  klua_pending *pending;
  cancel_notice notice;
};

/* A task's hold on a deferred reply. It is closed however the wait ends. */
typedef struct ticket {
  klua_pending *pending;
  cancel_notice notice;
} ticket;

static int close_ticket(lua_State *L) {
  ticket *t = luaL_checkudata(L, 1, TICKET_TYPE), held = *t;
  t->pending = NULL;
  if (held.pending)
    pending_release(held.pending, held.notice);
  return 0;
}

static void push_ticket_metatable(lua_State *L) {
  static const luaL_Reg metamethods[] = {{"__close", close_ticket}, {"__gc", close_ticket}, {0}};
  if (luaL_getmetatable(L, TICKET_TYPE) == LUA_TTABLE)
    return;
  lua_pop(L, 1);
  luaL_newlib(L, metamethods);
  lua_pushvalue(L, -1);
  lua_setfield(L, LUA_REGISTRYINDEX, TICKET_TYPE);
}

static int push_ticket(lua_State *L) {
  klua_reply *reply = lua_touserdata(L, 1);
  klua_host *host = host_of(L);
  ticket *t = lua_newuserdatauv(L, sizeof *t, 0);
  *t = (ticket){0};
  push_ticket_metatable(L);
  lua_setmetatable(L, -2);
  if (!host->mailbox && !(host->mailbox = mailbox_new(context_of(L)->loop)))
    failure_raise(L, "Failed", "cannot wait for the host's reply: %s", strerror(errno));
  if (!(reply->pending = t->pending = pending_new(host->mailbox)))
    luaL_error(L, "not enough memory");
  return 1;
}

static int push_texts(lua_State *L) {
  const klua_reply *reply = lua_touserdata(L, 1);
  lua_pushstring(L, reply->answer.reason);
  lua_pushstring(L, reply->answer.text);
  return 2;
}

/* Protected, since an error must not jump over the program's frames. */
static void fill_reply(klua_reply *reply, lua_CFunction push) {
  lua_settop(reply->L, reply->base);
  lua_pushcfunction(reply->L, push);
  lua_pushlightuserdata(reply->L, reply);
  reply->failed = lua_pcall(reply->L, 1, LUA_MULTRET, 0) != LUA_OK;
}

static void set_answer(klua_reply *reply, answer a) {
  if (reply->deferred)
    return;
  reply->answer = a;
  fill_reply(reply, push_texts);
}

void klua_reply_json(klua_reply *reply, const char *json) {
  set_answer(reply, answer_of(ANSWER_JSON, json));
}

void klua_reply_string(klua_reply *reply, const char *text) {
  set_answer(reply, answer_of(ANSWER_STRING, text));
}

void klua_reply_error(klua_reply *reply, const char *reason, const char *message) {
  set_answer(reply, answer_of_error(reason, message));
}

klua_pending *klua_reply_defer(klua_reply *reply) {
  if (!reply->deferred)
    fill_reply(reply, push_ticket);
  reply->deferred = true;
  return reply->pending;
}

void klua_reply_on_cancel(klua_reply *reply, klua_cancelled *cancelled, void *user) {
  reply->notice = (cancel_notice){cancelled, user};
}

/* The answer's reason and text are on top. */
static int deliver(lua_State *L, answer_kind kind) {
  if (kind == ANSWER_ERROR) {
    failure_wrap(L, lua_tostring(L, -2));
    failure_throw(L);
  }
  if (kind == ANSWER_JSON) {
    host_decode(L, "the host's reply");
    host_turn_null_to_nil(L);
  }
  return kind == ANSWER_NONE ? 0 : 1;
}

/* The ticket is on top. */
static int await_answer(lua_State *L) {
  klua_pending *pending = ((ticket *)lua_touserdata(L, -1))->pending;
  const answer *a;
  while (!(a = pending_answer(pending)))
    task_wait(L, WAIT_IO, pending_waiters(pending), NEVER, await_answer);
  lua_pushstring(L, a->reason);
  lua_pushstring(L, a->text);
  return deliver(L, a->kind);
}

/* Replaces the whole stack with a JSON array of it. */
static const char *encode_arguments(lua_State *L) {
  int count = lua_gettop(L);
  lua_createtable(L, count, 0);
  for (int i = 1; i <= count; i++) {
    if (lua_isnil(L, i))
      host_push_private(L, "klua.native.json", "null");
    else
      lua_pushvalue(L, i);
    lua_rawseti(L, -2, i);
  }
  host_push_private(L, "klua.native.json", "array_shape");
  lua_setmetatable(L, -2);
  host_encode(L);
  lua_insert(L, 1);
  lua_settop(L, 1);
  return lua_tostring(L, 1);
}

static int call_registered(lua_State *L) {
  const registration *r = lua_touserdata(L, lua_upvalueindex(1));
  const char *arguments = encode_arguments(L);
  limits_check(L);
  klua_reply reply = {.L = L, .base = lua_gettop(L)};
  r->function(r->user, arguments, &reply);
  if (reply.failed)
    return lua_error(L);
  if (!reply.deferred)
    return deliver(L, reply.answer.kind);
  ((ticket *)lua_touserdata(L, -1))->notice = reply.notice;
  lua_toclose(L, -1);
  return await_answer(L);
}

/* Pushes the table that is to hold the name's last part, and that part. False if the way to it is
 * taken by another kind of value. It is raw, so that no code of a script's runs. */
static bool push_place(lua_State *L, const char *name) {
  lua_pushglobaltable(L);
  for (const char *dot; (dot = strchr(name, '.')); name = dot + 1) {
    lua_pushlstring(L, name, (size_t)(dot - name));
    int type = lua_rawget(L, -2);
    if (type == LUA_TNIL) {
      lua_pop(L, 1);
      lua_newtable(L);
      lua_pushlstring(L, name, (size_t)(dot - name));
      lua_pushvalue(L, -2);
      lua_rawset(L, -4);
    } else if (type != LUA_TTABLE) {
      return false;
    }
    lua_remove(L, -2);
  }
  lua_pushstring(L, name);
  return true;
}

static int define_function(lua_State *L) {
  registration *r = host_pop_data(L);
  if (!push_place(L, r->name))
    return 0;
  *(registration *)lua_newuserdatauv(L, sizeof *r, 0) = *r;
  lua_pushcclosure(L, call_registered, 1);
  lua_rawset(L, -3);
  r->defined = true;
  return 0;
}

static bool is_dotted_name(const char *name) {
  return text_is_set(name) && *name != '.' && name[strlen(name) - 1] != '.' && !strstr(name, "..");
}

klua_status klua_register(klua_host *host, const char *name, klua_function *function, void *user) {
  if (!is_dotted_name(name) || !function)
    return host_fail(host, KLUA_MISUSE, "klua_register needs a function, and a name such as a.b");
  registration r = {.name = name, .function = function, .user = user};
  klua_status status = host_protect(host, define_function, 0, &r);
  if (status == KLUA_OK && !r.defined)
    return host_fail(host, KLUA_MISUSE, "cannot define %s inside a value that is no table", name);
  return status;
}
