/* klua.native.task: the Task userdata, sleeping, and what tasks wait on for each other. */
#include "binding.h"
#include "data/text.h"

static const binding_type task_type, signal_type, turns_type, fence_type;

static int join_finish(lua_State *L) {
  task *t = lua_touserdata(L, 1);
  while (t->state == TASK_RUNNING)
    task_wait(L, WAIT_TASKS, &t->joiners, NEVER, join_finish);
  task_acknowledge(L, t);
  lua_settop(L, 1);
  /* Left pending, the joiner's own cancellation would strike the cleanup that follows. */
  if (t->state == TASK_FAILED)
    task_check_cancelled(L);
  lua_getiuservalue(L, 1, TASK_OUTCOME);
  if (t->state == TASK_FAILED)
    failure_throw(L);
  int count = (int)binding_number_field(L, 2, "n", 0);
  luaL_checkstack(L, count, "too many results");
  for (int i = 1; i <= count; i++)
    lua_rawgeti(L, 2, i);
  return count;
}

static int task_join(lua_State *L) {
  task *t = binding_check(L, 1, &task_type);
  if (t == t->context->current)
    failure_raise(L, "Failed", "deadlock: a task cannot join itself");
  return join_finish(L);
}

static int task_cancel_method(lua_State *L) {
  task_cancel(binding_check(L, 1, &task_type));
  return 0;
}

static bool push_task_field(lua_State *L, const char *key) {
  const task *t = binding_check(L, 1, &task_type);
  lua_pushboolean(L, t->state != TASK_RUNNING);
  return text_is(key, "done");
}

static const binding_type task_type = {
    .name = TASK_TYPE,
    .release = task_finalize,
    .metamethods = (const luaL_Reg[]){{"__close", task_cancel_method}, {NULL, NULL}},
    .methods =
        (const luaL_Reg[]){{"join", task_join}, {"cancel", task_cancel_method}, {NULL, NULL}},
    .push_field = push_task_field,
};

static int spawn(lua_State *L) {
  if (!lua_isfunction(L, 1))
    failure_raise(L, "Invalid", "klua.spawn needs a function, got %s", luaL_typename(L, 1));
  task_spawn(L, lua_gettop(L) - 1);
  return 1;
}

static int spawn_background(lua_State *L) {
  spawn(L);
  ((task *)lua_touserdata(L, -1))->background = true;
  return 1;
}

static int set_due(lua_State *L) {
  ((task *)binding_check(L, 1, &task_type))->due = luaL_checknumber(L, 2);
  return 0;
}

static int tether_release(lua_State *L) {
  if (lua_getiuservalue(L, 1, 1) == LUA_TUSERDATA)
    task_cancel(lua_touserdata(L, -1));
  return 0;
}

/* In a sandbox, the library's Lua cannot set a finalizer of its own. */
static int new_tether(lua_State *L) {
  static const binding_type tether_type = {.name = "klua.Tether", .release = tether_release};
  binding_check(L, 1, &task_type);
  binding_new(L, &tether_type, 0, 1);
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, -2, 1);
  return 1;
}

/* The deadline is at index 1. */
static int sleep_finish(lua_State *L) {
  while (loop_now() < lua_tonumber(L, 1))
    task_wait(L, WAIT_IO, NULL, lua_tonumber(L, 1), sleep_finish);
  return 0;
}

static int sleep_seconds(lua_State *L) {
  if (lua_type(L, 1) != LUA_TNUMBER || isnan(lua_tonumber(L, 1)))
    failure_raise(L, "Invalid", "klua.sleep needs a number of seconds, got %s",
                  luaL_tolstring(L, 1, NULL));
  lua_pushnumber(L, loop_now() + lua_tonumber(L, 1));
  lua_replace(L, 1);
  /* Even a sleep of 0 gives the other tasks a turn. */
  task_wait(L, WAIT_IO, NULL, lua_tonumber(L, 1), sleep_finish);
  return sleep_finish(L);
}

static int can_join(lua_State *L) {
  lua_pushboolean(L, task_can_join(L));
  return 1;
}

static int signal_notify(lua_State *L) {
  wake(&((wait_list *)binding_check(L, 1, &signal_type))->waker);
  return 0;
}

static int signal_wait(lua_State *L) {
  wait_list *waiters = binding_check(L, 1, &signal_type);
  task_wait(L, WAIT_TASKS, waiters, luaL_optnumber(L, 2, NEVER), NULL);
  return 0;
}

static int signal_release(lua_State *L) {
  wait_list_close(lua_touserdata(L, 1));
  return 0;
}

static const binding_type signal_type = {
    .name = "klua.Signal",
    .release = signal_release,
    .methods = (const luaL_Reg[]){{"notify", signal_notify}, {"wait", signal_wait}, {NULL, NULL}},
};

static int new_signal(lua_State *L) {
  wait_list_init(binding_new(L, &signal_type, sizeof(wait_list), 0));
  return 1;
}

/* In C, because a limit runs no __close handler that is in Lua, and other jobs need the turn back.
 */
typedef struct turns {
  wait_list waiters;
  bool taken;
} turns;

static int turns_take(lua_State *L) {
  turns *self = binding_check(L, 1, &turns_type);
  while (self->taken)
    task_wait(L, WAIT_TASKS, &self->waiters, NEVER, turns_take);
  self->taken = true;
  lua_settop(L, 1);
  return 1;
}

static int turns_give_back(lua_State *L) {
  turns *self = binding_check(L, 1, &turns_type);
  self->taken = false;
  wait_list_close(&self->waiters);
  return 0;
}

static const binding_type turns_type = {
    .name = "klua.Turns",
    .release = turns_give_back,
    .closable = true,
    .methods = (const luaL_Reg[]){{"take", turns_take}, {NULL, NULL}},
};

static int new_turns(lua_State *L) {
  wait_list_init(&((turns *)binding_new(L, &turns_type, sizeof(turns), 0))->waiters);
  return 1;
}

static int fence_move(lua_State *L) {
  *(double *)binding_check(L, 1, &fence_type) = luaL_checknumber(L, 2);
  return 0;
}

static int fence_enclose(lua_State *L) {
  binding_check(L, 1, &fence_type);
  binding_check(L, 2, &task_type);
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, 2, TASK_FENCE);
  return 0;
}

static const binding_type fence_type = {
    .name = "klua.Fence",
    .methods = (const luaL_Reg[]){{"move", fence_move}, {"enclose", fence_enclose}, {NULL, NULL}},
};

static int new_fence(lua_State *L) {
  binding_new(L, &fence_type, sizeof(double), 0);
  return 1;
}

static int is_fenced_off(lua_State *L) {
  const double *fence = task_push_fence(L);
  lua_pushboolean(L, fence && loop_now() >= *fence);
  return 1;
}

NATIVE_MODULE(task) {
  static const luaL_Reg functions[] = {
      {"spawn", spawn},
      {"spawn_background", spawn_background},
      {"sleep", sleep_seconds},
      {"can_join", can_join},
      {"signal", new_signal},
      {"tether", new_tether},
      {"turns", new_turns},
      {"set_due", set_due},
      {"fence", new_fence},
      {"is_fenced_off", is_fenced_off},
      {NULL, NULL},
  };
  binding_push_metatable(L, &task_type);
  luaL_newlib(L, functions);
  return 1;
}
