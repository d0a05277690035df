/* klua.native.watch: the Watch userdata. */
#include "cluster/cluster.h"

#include "data/delta.h"
#include "kube/watch/watch.h"

enum { DEFAULT_IDLE_TIMEOUT_S = 60 };

typedef struct watch_work {
  feed feed;
  kube_watch watch;
  bool gives_compact;
  delta_sample sample;
  buffer compact;
} watch_work;

static const binding_type watch_type;

static int watch_release(lua_State *L) {
  watch_work *work = binding_check(L, 1, &watch_type);
  if (binding_postpone_release(L, POSTPONE_IF_HELD))
    return 0;
  kube_watch_free(&work->watch);
  buffer_free(&work->sample.memory);
  buffer_free(&work->compact);
  feed_release(&work->feed);
  return 0;
}

static _Noreturn void raise_failure(lua_State *L, const kube_watch *watch) {
  lua_getiuservalue(L, 1, FEED_ADDRESS_VALUE);
  request_push_error(L, -1, watch->client, &watch->fault, watch->unrouted);
  failure_throw(L);
}

static int push_event(lua_State *L, watch_work *work, const kube_event *event) {
  static const char *const names[] = {"ADDED", "MODIFIED", "DELETED", "SYNCED"};
  binding_hold(L);
  lua_pushstring(L, names[event->type]);
  if (!event->object)
    return 1;
  feed_push_object(L, &work->feed, event->object, event->partial);
  if (!work->gives_compact || event->type == KUBE_DELETED)
    return 2;
  buffer_truncate(&work->compact, 0);
  delta_write(&work->compact, &work->sample, packed_bytes(event->object));
  if (work->compact.failed)
    binding_raise_no_memory(L);
  lua_pushlstring(L, work->compact.data, work->compact.size);
  return 3;
}

static int watch_expand(lua_State *L) {
  const watch_work *work = binding_check(L, 1, &watch_type);
  span delta;
  delta.bytes = luaL_checklstring(L, 2, &delta.size);
  if (!work->watch.client)
    failure_raise(L, "Failed", "the cache is closed");
  binding_hold(L);
  char *object = lua_newuserdatauv(L, delta_restored_size(delta), 0);
  delta_restore(object, &work->sample, delta);
  feed_push_object(L, &work->feed, (const packed *)object, false);
  return 1;
}

static int watch_receive(lua_State *L) {
  watch_work *work = binding_check(L, 1, &watch_type);
  double deadline = luaL_optnumber(L, 2, NEVER);
  binding_check_not_held(L);
  while (work->watch.client && loop_now() < deadline) {
    kube_event event;
    kube_progress progress = kube_watch_poll(&work->watch, &event);
    if (progress == KUBE_DONE)
      return push_event(L, work, &event);
    if (progress == KUBE_FAILED)
      raise_failure(L, &work->watch);
    task_wait(L, WAIT_IO, &work->feed.waiters, deadline, watch_receive);
  }
  return 0;
}

static int watch_trouble(lua_State *L) {
  const watch_work *work = binding_check(L, 1, &watch_type);
  lua_pushstring(L, fault_is_set(&work->watch.fault) ? work->watch.fault.message : NULL);
  lua_pushboolean(L, fault_is_set(&work->watch.fault) && work->watch.refused_since != NEVER);
  lua_pushboolean(L, fault_is_set(&work->watch.fault) &&
                         strstr(work->watch.fault.message, HTTP_NO_DESCRIPTORS));
  return 3;
}

static int watch_fail(lua_State *L) {
  watch_work *work = binding_check(L, 1, &watch_type);
  if (!fault_is_set(&work->watch.fault))
    fault_set(&work->watch.fault, "Timeout", "timed out before the server answered");
  raise_failure(L, &work->watch);
}

static int watch_state(lua_State *L) {
  binding_check(L, 1, &watch_type);
  lua_getiuservalue(L, 1, FEED_SETTINGS_VALUE);
  return 1;
}

static int call_finish(lua_State *L, int status, lua_KContext unused) {
  (void)L, (void)status, (void)unused;
  return 2;
}

/* A Watch is its own iterator. */
static int watch_call(lua_State *L) {
  lua_settop(L, 1); /* with one more value, task/cleanup.c would take `next` for a handler */
  lua_getfield(L, 1, "next");
  lua_pushvalue(L, 1);
  lua_callk(L, 1, 2, 0, call_finish);
  return 2;
}

static const binding_type watch_type = {
    .name = "klua.Watch",
    .release = watch_release,
    .closable = true,
    .metamethods = (const luaL_Reg[]){{"__call", watch_call}, {NULL, NULL}},
    .methods = (const luaL_Reg[]){{"close", watch_release}, {NULL, NULL}},
    .script_methods = (const script_function[]){{"next", "klua.resource.watch"}, {NULL, NULL}},
};

static int watch_start(lua_State *L) {
  kube_request request;
  watch_work *work = feed_push(L, &watch_type, sizeof *work, &request);
  work->gives_compact = binding_flag_field(L, MESSAGE_SLOT, "compact");
  work->sample.memory.budget = work->compact.budget = context_of(L)->budget;
  kube_watch_options options = {
      .path = request.path,
      .query = request.query,
      .idle_timeout =
          fmin(binding_number_field(L, MESSAGE_SLOT, "idle_timeout", DEFAULT_IDLE_TIMEOUT_S), 3600),
      .skip_initial = binding_flag_field(L, MESSAGE_SLOT, "skip_initial"),
      .metadata_only = work->feed.metadata_only,
      .managed_fields = binding_flag_field(L, ADDRESS_SLOT, "managed_fields"),
      .only = (const packed *)work->feed.only.data,
  };
  kube_watch_start(&work->watch, work->feed.client, &options, &work->feed.waiters.waker);
  return 1;
}

NATIVE_FUNCTIONS(watch) = {
    {"start", watch_start}, {"receive", watch_receive}, {"trouble", watch_trouble},
    {"state", watch_state}, {"fail", watch_fail},       {"expand", watch_expand},
    {NULL, NULL},
};
