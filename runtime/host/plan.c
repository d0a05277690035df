/* KLUA_PLAN and klua_changes. lua/klua/change/plan/hosted.lua has the plan itself. */
#include "host/host.h"

#define MODULE "klua.change.plan.hosted"

static int call_module(lua_State *L) {
  host_push_private(L, MODULE, host_pop_data(L));
  lua_call(L, 0, 0);
  return 0;
}

static bool has_kept_tasks(const klua_host *host) {
  return !chain_is_alone(&host->run.tasks->live);
}

klua_status host_renew_plan(klua_host *host, bool is_for_job) {
  host_plan *plan = &host->plan;
  if (is_for_job && plan->is_on && plan->exists)
    return KLUA_OK;
  if (!host_is_idle(host) || !(plan->is_on || plan->exists))
    return KLUA_OK;
  klua_status status = host_protect(host, call_module, 0, plan->is_on ? "begin" : "drop");
  plan->exists = plan->is_on && status == KLUA_OK;
  plan->is_incomplete = has_kept_tasks(host);
  return status;
}

klua_status host_set_planning(klua_host *host, bool on) {
  if (on == host->plan.is_on)
    return KLUA_OK;
  /* A script that began under a plan would store its second half. */
  if (!host_is_idle(host) || host->busy)
    return host_fail(host, KLUA_MISUSE, "KLUA_PLAN cannot change while a script is running");
  if (has_kept_tasks(host))
    return host_fail(host, KLUA_MISUSE, "KLUA_PLAN cannot change while kept tasks are running");
  /* After a failure the host stores nothing, whichever was asked for. */
  host->plan.is_on = true;
  klua_status status =
      on ? host_renew_plan(host, false) : host_protect(host, call_module, 0, "stop");
  host->plan.is_on = on || status != KLUA_OK;
  host->plan.exists &= status == KLUA_OK;
  host->policy.dry_run = host->dry_run || host->plan.is_on;
  return status;
}

static int encode_plan(lua_State *L) {
  host_plan *plan = &host_of(L)->plan;
  host_push_private(L, MODULE, "encode");
  lua_pushboolean(L, plan->is_incomplete);
  lua_call(L, 1, 1);
  buffer_free(&plan->json);
  buffer_add_text(&plan->json, lua_tostring(L, -1));
  return plan->json.failed ? luaL_error(L, "not enough memory") : 0;
}

/* The script has chosen the objects, and so what their diffs cost. */
static klua_status encode_within_limits(klua_host *host) {
  host_run bounds = {0};
  run_renew_quota(host, &bounds);
  host_limit_memory(host, true);
  quota *outer = limits_apply(host->L, &bounds.quota);
  klua_status status = host_protect(host, encode_plan, 0, NULL);
  limits_apply(host->L, outer);
  host_limit_memory(host, false);
  if (!bounds.quota.reached)
    return status;
  lua_gc(host->L, LUA_GCCOLLECT);
  return run_fail_at_limit(host, &bounds);
}

const char *klua_changes(klua_host *host) {
  if (host->busy)
    host_fail(host, KLUA_MISUSE, "a callback cannot read its own host's plan");
  else if (!host->plan.exists)
    host_fail(host, KLUA_MISUSE, "there is no plan: the last run or job was not under KLUA_PLAN");
  else if (!host_is_idle(host))
    host_fail(host, KLUA_MISUSE, "the plan is not finished: a run or job is in progress");
  else if (encode_within_limits(host) == KLUA_OK)
    return host->plan.json.data;
  return NULL;
}
