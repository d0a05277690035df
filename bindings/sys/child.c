/* Children whose streams a script feeds and reads, for klua.native.sys. */
#include "net/piped.h"
#include "sys/sys.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

enum { PIECE_SIZE = 64 << 10 };
enum { DEADLINE_SLOT = 2 };
enum { INPUT_VALUE = 1 }; /* the string that is being sent */

typedef struct child {
  piped *piped; /* NULL once closed */
  wait_list waiters;
} child;

static const binding_type child_type;

static int child_release(lua_State *L) {
  child *c = binding_check(L, 1, &child_type);
  piped_free(c->piped);
  c->piped = NULL;
  wait_list_close(&c->waiters);
  return 0;
}

static child *check_open(lua_State *L) {
  child *c = binding_check(L, 1, &child_type);
  if (!c->piped)
    failure_raise(L, "Failed", "the process has been closed");
  return c;
}

static int child_send(lua_State *L) {
  size_t size;
  const char *bytes = luaL_checklstring(L, 2, &size);
  piped_send(check_open(L)->piped, bytes, size);
  lua_settop(L, 2);
  lua_setiuservalue(L, 1, INPUT_VALUE);
  return 0;
}

static int child_flush(lua_State *L) {
  for (child *c; c = check_open(L), piped_is_sending(c->piped);)
    task_wait(L, WAIT_IO, &c->waiters, NEVER, child_flush);
  return 0;
}

static int child_end_input(lua_State *L) {
  piped_end_input(check_open(L)->piped);
  return 0;
}

static int take_output(lua_State *L) {
  piped *p = check_open(L)->piped;
  char piece[PIECE_SIZE];
  int stream;
  size_t size = piped_read(p, piece, sizeof piece, &stream);
  if (!size)
    return 0;
  lua_pushlstring(L, piece, size);
  lua_pushstring(L, stream == STDOUT_FILENO ? "stdout" : "stderr");
  return 2;
}

/* It waits even when output is ready, so that a talkative child cannot starve other tasks. */
static int child_read(lua_State *L) {
  child *c = check_open(L);
  double deadline = luaL_optnumber(L, DEADLINE_SLOT, NEVER);
  int status;
  if (piped_poll(c->piped, &status))
    return 0;
  task_wait(L, WAIT_IO, &c->waiters, deadline, take_output);
  return take_output(L);
}

static int child_status(lua_State *L) {
  int status;
  if (!piped_poll(check_open(L)->piped, &status))
    return 0;
  lua_pushinteger(L, status);
  return 1;
}

static int child_terminate(lua_State *L) {
  piped_signal_group(check_open(L)->piped, SIGTERM);
  return 0;
}

static const binding_type child_type = {
    .name = "klua.Child",
    .release = child_release,
    .closable = true,
    .methods = (const luaL_Reg[]){{"send", child_send},
                                  {"flush", child_flush},
                                  {"end_input", child_end_input},
                                  {"read", child_read},
                                  {"status", child_status},
                                  {"terminate", child_terminate},
                                  {"close", child_release},
                                  {NULL, NULL}},
};

int sys_start(lua_State *L) {
  process_options options = {0};
  sys_read_command(L, &options);
  task_check_cancelled(L);
  loop *l = context_of(L)->loop;
  child *c = binding_new(L, &child_type, sizeof *c, INPUT_VALUE);
  wait_list_init(&c->waiters);
  options.waker = &c->waiters.waker;
  if (!(c->piped = piped_start(l, options)))
    sys_raise(L, errno, "run", options.argv[0]);
  return 1;
}
