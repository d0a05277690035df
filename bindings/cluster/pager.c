/* klua.native.pager: the objects of a list, one at a time. */
#include "cluster/cluster.h"

#include "kube/watch/pager.h"

enum { DEFAULT_PAGE_SIZE = 500 };

typedef struct pager_work {
  feed feed;
  kube_pager pager;
} pager_work;

static const binding_type pager_type;

static int pager_release(lua_State *L) {
  pager_work *work = binding_check(L, 1, &pager_type);
  if (binding_postpone_release(L, POSTPONE_IF_HELD))
    return 0;
  kube_pager_free(&work->pager);
  feed_release(&work->feed);
  return 0;
}

static void await_item(lua_State *L, pager_work *work, lua_CFunction resume) {
  binding_check_not_held(L);
  kube_progress progress;
  while ((progress = kube_pager_poll(&work->pager)) == KUBE_PENDING)
    task_wait(L, WAIT_IO, &work->feed.waiters, NEVER, resume);
  if (progress == KUBE_FAILED) {
    lua_getiuservalue(L, 1, FEED_ADDRESS_VALUE);
    request_raise_call(L, -1, work->pager.client, &work->pager.call);
  }
}

static int pager_ready(lua_State *L) {
  await_item(L, binding_check(L, 1, &pager_type), pager_ready);
  return 0;
}

static int pager_next(lua_State *L) {
  pager_work *work = binding_check(L, 1, &pager_type);
  await_item(L, work, pager_next);
  if (!kube_pager_has_item(&work->pager))
    return 0;
  binding_hold(L);
  const packed *item = kube_pager_take(&work->pager);
  if (work->pager.options.as_table || work->pager.options.as_text)
    value_unpack(L, item, false);
  else
    feed_push_object(L, &work->feed, item, false);
  return 1;
}

static int pager_member(lua_State *L) {
  pager_work *work = binding_check(L, 1, &pager_type);
  const char *key = luaL_checkstring(L, 2);
  binding_hold(L);
  const packed *member = packed_get((const packed *)work->pager.page.data, key);
  if (member)
    value_unpack(L, member, false);
  return member ? 1 : 0;
}

static const binding_type pager_type = {
    .name = "klua.Pager",
    .release = pager_release,
    .closable = true,
    .methods = (const luaL_Reg[]){{"ready", pager_ready},
                                  {"next", pager_next},
                                  {"member", pager_member},
                                  {"close", pager_release},
                                  {NULL, NULL}},
};

static long count_field(lua_State *L, const char *key, long fallback) {
  return (long)fmin(binding_number_field(L, MESSAGE_SLOT, key, (double)fallback), INT32_MAX);
}

static int pager_start(lua_State *L) {
  kube_request request;
  pager_work *work = feed_push(L, &pager_type, sizeof *work, &request);
  kube_list_options options = {
      .path = request.path,
      .query = request.query,
      .accept = request.accept,
      .page_size = count_field(L, "page_size", DEFAULT_PAGE_SIZE),
      .limit = count_field(L, "limit", 0),
      .deadline = request.deadline,
      .timeout = binding_number_field(L, MESSAGE_SLOT, "page_timeout", 0),
      .cached = binding_flag_field(L, MESSAGE_SLOT, "cached"),
      .may_lag = binding_flag_field(L, MESSAGE_SLOT, "may_lag"),
      .as_table = binding_flag_field(L, MESSAGE_SLOT, "as_table"),
      .as_text = binding_flag_field(L, MESSAGE_SLOT, "as_text"),
      .managed_fields = binding_flag_field(L, ADDRESS_SLOT, "managed_fields"),
      .only = (const packed *)work->feed.only.data,
  };
  kube_pager_start(&work->pager, work->feed.client, &options, &work->feed.waiters.waker);
  return 1;
}

NATIVE_FUNCTIONS(pager) = {{"start", pager_start}, {NULL, NULL}};
