/* What is done to a whole group of tasks. */
#include "task/task.h"

#include <lauxlib.h>

static task *task_of(chain *group_link) {
  return CONTAINER_OF(group_link, task, group_link);
}

void group_add(task_group *g, task *t) {
  t->group = g;
  chain_append(&g->live, &t->group_link);
}

void group_add_all(task_group *g, task_group *from) {
  while (!chain_is_alone(&from->live))
    group_add(g, task_of(from->live.next));
}

bool group_has_work(const task_group *g) {
  CHAIN_EACH (link, &g->live)
    if (!task_of(link)->background || task_of(link)->cancelled_at != NEVER)
      return true;
  return false;
}

void group_cancel(task_group *g) {
  CHAIN_EACH (link, &g->live)
    task_cancel(task_of(link));
}

void group_interrupt(task_group *g) {
  g->interrupted = true;
  if (g->foreground)
    task_cancel(g->foreground);
  else
    group_cancel(g);
}

void group_abort(lua_State *L, task_group *g) {
  while (!chain_is_alone(&g->live) && lua_checkstack(L, LUA_MINSTACK)) {
    task *t = task_of(g->live.next);
    t->kill_at = 0;
    scheduler_run_task(L, t);
  }
}

task *group_take_failure(lua_State *L, task_group *g) {
  chain *oldest = chain_is_alone(&g->warned_failures) ? &g->unjoined_failures : &g->warned_failures;
  if (chain_is_alone(oldest))
    return NULL;
  task *t = task_of(oldest->next);
  lua_rawgeti(L, LUA_REGISTRYINDEX, t->anchor);
  task_acknowledge(L, t);
  return t;
}

task *group_take_overdue_failure(lua_State *L, task_group *g) {
  task *t = chain_is_alone(&g->unjoined_failures) ? NULL : task_of(g->unjoined_failures.next);
  if (!t || t->timer.loop)
    return NULL;
  t->warned = true;
  chain_append(&g->warned_failures, &t->group_link);
  lua_rawgeti(L, LUA_REGISTRYINDEX, t->anchor);
  return t;
}
