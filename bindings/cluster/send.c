/* klua.native.call: single requests, and replies that are read line by line. */
#include "cluster/cluster.h"

#include "data/text.h"
#include "kube/request/guard.h"

enum { WORK_SLOT = MESSAGE_SLOT + 1 };

typedef struct call_work {
  wait_list waiters;
  request_text text;
  kube_call call;
} call_work;

static const binding_type work_type;

static int work_release(lua_State *L) {
  call_work *work = binding_check(L, 1, &work_type);
  if (binding_postpone_release(L, POSTPONE_IF_HELD))
    return 0;
  kube_call_free(&work->call);
  request_text_free(&work->text);
  wait_list_close(&work->waiters);
  return 0;
}

static int lines_open(lua_State *L);
static int lines_next(lua_State *L);

static const binding_type work_type = {
    .name = "klua.Call",
    .release = work_release,
    .closable = true,
    .methods =
        (const luaL_Reg[]){
            {"open", lines_open}, {"next", lines_next}, {"close", work_release}, {NULL, NULL}},
};

static call_work *push_work(lua_State *L) {
  lua_settop(L, MESSAGE_SLOT);
  call_work *work = binding_new(L, &work_type, sizeof *work, 2);
  wait_list_init(&work->waiters);
  return work;
}

static void start(lua_State *L, bool stream) {
  call_work *work = push_work(L);
  kube_request request;
  kube_client *client = request_read(L, &work->text, &request);
  request.stream = stream;
  request.fence = task_push_fence(L);
  lua_setiuservalue(L, WORK_SLOT, 2);
  kube_call_start(&work->call, client, &request, &work->waiters.waker);
}

static void await_reply(lua_State *L, call_work *work, int address, lua_CFunction resume) {
  kube_progress progress;
  while (work->call.client && (progress = kube_call_poll(&work->call)) != KUBE_DONE) {
    if (progress == KUBE_FAILED)
      request_raise_call(L, address, work->call.client, &work->call);
    task_wait(L, WAIT_IO, &work->waiters, NEVER, resume);
  }
}

static void push_decoded(lua_State *L, const kube_call *call) {
  value_box *box = value_box_push(L);
  box->reader.name = "the reply";
  packed_choice choice = {.drop_managed_fields =
                              !binding_flag_field(L, ADDRESS_SLOT, "managed_fields")};
  span text = {buffer_text(&call->reply), call->reply.size};
  const packed *reply = packed_parse(&box->reader, text, choice, &box->bytes);
  if (!reply) {
    fault_set_reason(&box->fault, call->writes ? "OutcomeUnknown" : "Failed");
    request_raise(L, ADDRESS_SLOT, call->client, &box->fault);
  }
  value_unpack(L, reply, false);
  if (binding_flag_field(L, MESSAGE_SLOT, "metadata_only")) {
    lua_getfield(L, ADDRESS_SLOT, "resource");
    const resource *r = resource_check(L, lua_gettop(L));
    lua_pop(L, 1);
    object_stamp(L, &r->type, true);
  }
}

static int send_finish(lua_State *L) {
  call_work *work = lua_touserdata(L, WORK_SLOT);
  const kube_call *call = &work->call;
  await_reply(L, work, ADDRESS_SLOT, send_finish);
  const char *reply = binding_text_field(L, MESSAGE_SLOT, "reply");
  const char *type = kube_call_header(call, "Content-Type");
  bool is_json = call->reply.size && type && text_starts_with(type, "application/json");
  if (call->upgrade)
    channels_push(L, &work->call);
  else if (!reply || (text_is(reply, "either") && is_json))
    push_decoded(L, call);
  else
    lua_pushlstring(L, buffer_text(&call->reply), call->reply.size);
  lua_pushinteger(L, call->code);
  return 2;
}

static int call_send(lua_State *L) {
  start(L, false);
  lua_toclose(L, WORK_SLOT);
  return send_finish(L);
}

static int call_lines(lua_State *L) {
  start(L, true);
  lua_pushvalue(L, ADDRESS_SLOT);
  lua_setiuservalue(L, WORK_SLOT, 1);
  return 1;
}

/* The stack is the call, the deadline of this wait, and the address. */
static int next_finish(lua_State *L) {
  call_work *work = lua_touserdata(L, 1);
  double deadline = luaL_optnumber(L, 2, NEVER);
  const char *line = NULL;
  size_t size = 0;
  await_reply(L, work, 3, next_finish);
  kube_progress progress;
  while (work->call.client &&
         (progress = kube_call_read_line(&work->call, &line, &size)) != KUBE_DONE) {
    if (progress == KUBE_PENDING && loop_now() >= deadline)
      fault_set(&work->call.fault, "Timeout", "timed out waiting for the next line");
    if (fault_is_set(&work->call.fault))
      request_raise(L, 3, work->call.client, &work->call.fault);
    task_wait(L, WAIT_IO, &work->waiters, deadline, next_finish);
  }
  if (!line)
    return work_release(L);
  bool is_unfinished = line[size] != '\n';
  lua_pushlstring(L, line, size);
  lua_pushboolean(L, is_unfinished);
  return 2;
}

static int lines_open(lua_State *L) {
  call_work *work = binding_check(L, 1, &work_type);
  binding_check_not_held(L);
  lua_settop(L, 1);
  lua_getiuservalue(L, 1, 1);
  await_reply(L, work, 2, lines_open);
  return 0;
}

static int lines_next(lua_State *L) {
  binding_check(L, 1, &work_type);
  binding_check_not_held(L);
  lua_settop(L, 2);
  lua_getiuservalue(L, 1, 1);
  return next_finish(L);
}

static void set_text(lua_State *L, const char *key, const char *text) {
  lua_pushstring(L, *text ? text : NULL);
  lua_setfield(L, -2, key);
}

static int call_action(lua_State *L) {
  call_work *work = push_work(L);
  lua_toclose(L, WORK_SLOT);
  kube_request request;
  kube_client *client = request_read(L, &work->text, &request);
  if (!kube_target_parse(&work->call.target, &request, &work->call.fault))
    request_raise(L, ADDRESS_SLOT, client, &work->call.fault);
  const kube_action *action = &work->call.target.action;
  lua_newtable(L);
  set_text(L, "verb", action->verb);
  set_text(L, "group", action->group);
  set_text(L, "version", action->version);
  set_text(L, "plural", action->resource);
  set_text(L, "namespace", action->namespace);
  set_text(L, "name", action->name);
  set_text(L, "subresource", action->subresource);
  set_text(L, "query", buffer_text(&work->call.target.query));
  lua_pushboolean(L, action->dry_run);
  lua_setfield(L, -2, "dry_run");
  lua_pushboolean(L, action_is_write(action));
  return 2;
}

NATIVE_FUNCTIONS(call) = {
    {"action", call_action}, {"send", call_send}, {"lines", call_lines}, {NULL, NULL}};
