/* Calls between C and Lua, in both directions. */
#include "host/host.h"

#include "data/text.h"

typedef struct call {
  const char *function, *arguments;
} call;

/* Replaces the JSON text on top with its value. */
static void decode(lua_State *L, const char *what) {
  host_push_private(L, "klua.native.json", "decode");
  lua_insert(L, -2);
  lua_pushstring(L, what);
  lua_call(L, 2, 1);
}

/* Replaces the value on top with its JSON text. */
static void encode(lua_State *L) {
  host_push_private(L, "klua.native.json", "encode");
  lua_insert(L, -2);
  lua_call(L, 1, 1);
}

static void turn_null_to_nil(lua_State *L) {
  host_push_private(L, "klua.native.json", "null");
  bool is_null = lua_rawequal(L, -1, -2);
  lua_pop(L, is_null ? 2 : 1);
  if (is_null)
    lua_pushnil(L);
}

static void push_named_function(lua_State *L, const char *name) {
  lua_pushglobaltable(L);
  for (const char *part = name;; part++) {
    size_t size = strcspn(part, ".");
    lua_pushlstring(L, part, size);
    lua_gettable(L, -2);
    lua_remove(L, -2);
    part += size;
    if (!*part && lua_isfunction(L, -1))
      return;
    if (!*part || !lua_istable(L, -1))
      failure_raise(L, "Invalid", "the script has no function '%s'", name);
  }
}

static int encode_result(lua_State *L, int status, lua_KContext unused) {
  (void)status, (void)unused;
  encode(L);
  return 1;
}

/* Takes the function's name and the arguments' JSON. */
static int call_by_name(lua_State *L) {
  const char *text = lua_tostring(L, 2);
  if (text[strspn(text, " \t\r\n")] != '[')
    failure_raise(L, "Invalid", "the arguments must be a JSON array");
  decode(L, "the arguments");
  push_named_function(L, lua_tostring(L, 1));
  int count = (int)lua_rawlen(L, 2);
  luaL_checkstack(L, count + LUA_MINSTACK, "too many arguments");
  for (int i = 1; i <= count; i++) {
    lua_rawgeti(L, 2, i);
    turn_null_to_nil(L);
  }
  lua_callk(L, count, 1, 0, encode_result);
  return encode_result(L, LUA_OK, 0);
}

static int prepare_call(lua_State *L) {
  const call *c = host_pop_data(L);
  host_of(L)->run.is_call = true;
  lua_pushcfunction(L, call_by_name);
  lua_pushstring(L, c->function);
  lua_pushstring(L, c->arguments ? c->arguments : "[]");
  return host_spawn(L);
}

klua_status klua_start_call(klua_host *host, const char *function, const char *arguments) {
  if (!function)
    return host_fail(host, KLUA_MISUSE, "the function's name is NULL");
  return host_start(host, prepare_call, 0, &(call){function, arguments});
}

klua_status klua_call(klua_host *host, const char *function, const char *arguments) {
  return host_complete(host, klua_start_call(host, function, arguments));
}

const char *klua_result(const klua_host *host) {
  return host->result.data;
}

static int prepare_function(lua_State *L) {
  host_pop_data(L);
  host_of(L)->run.keeps_results = true;
  return host_spawn(L);
}

klua_status klua_run_function(klua_host *host, int argument_count) {
  if (argument_count < 0 || argument_count >= lua_gettop(host->L))
    return host_fail(host, KLUA_MISUSE, "the stack holds no function with %d arguments",
                     argument_count);
  return host_complete(host, host_start(host, prepare_function, argument_count + 1, NULL));
}

typedef struct registration {
  const char *name; /* only while registering */
  klua_function *function;
  void *user;
} registration;

typedef enum reply_kind { REPLY_NONE, REPLY_JSON, REPLY_STRING, REPLY_ERROR } reply_kind;

/* Its texts are on the Lua stack, so nothing leaks when the call raises. */
struct klua_reply {
  lua_State *L;
  int base;
  reply_kind kind;
  const char *reason, *text;
  bool out_of_memory;
};

static int push_reply_texts(lua_State *L) {
  const klua_reply *reply = lua_touserdata(L, 1);
  lua_pushstring(L, reply->reason);
  lua_pushstring(L, reply->text);
  return 2;
}

/* Protected, since an error must not jump over the program's frames. */
static void set_reply(klua_reply *reply, reply_kind kind, const char *reason, const char *text) {
  *reply = (klua_reply){reply->L, reply->base, text ? kind : REPLY_NONE, reason, text, false};
  lua_settop(reply->L, reply->base);
  lua_pushcfunction(reply->L, push_reply_texts);
  lua_pushlightuserdata(reply->L, reply);
  reply->out_of_memory = lua_pcall(reply->L, 1, 2, 0) != LUA_OK;
}

void klua_reply_json(klua_reply *reply, const char *json) {
  set_reply(reply, REPLY_JSON, NULL, json);
}

void klua_reply_string(klua_reply *reply, const char *text) {
  set_reply(reply, REPLY_STRING, NULL, text);
}

void klua_reply_error(klua_reply *reply, const char *reason, const char *message) {
  set_reply(reply, REPLY_ERROR, reason ? reason : "Failed", message ? message : "failed");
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
  encode(L);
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
  if (reply.out_of_memory)
    return lua_error(L);
  if (reply.kind == REPLY_ERROR) {
    failure_wrap(L, lua_tostring(L, -2));
    failure_throw(L);
  }
  if (reply.kind == REPLY_JSON) {
    decode(L, "the host's reply");
    turn_null_to_nil(L);
  }
  return reply.kind == REPLY_NONE ? 0 : 1;
}

static int define_function(lua_State *L) {
  const registration *r = host_pop_data(L);
  *(registration *)lua_newuserdatauv(L, sizeof *r, 0) = *r;
  lua_pushcclosure(L, call_registered, 1);
  host_set_global(L, r->name);
  return 0;
}

klua_status klua_register(klua_host *host, const char *name, klua_function *function, void *user) {
  if (!text_is_set(name) || strchr(name, '.') || !function)
    return host_fail(host, KLUA_MISUSE, "klua_register needs a function and a name without dots");
  return host_protect(host, define_function, 0, &(registration){name, function, user});
}
