/* Child processes for klua.native.sys. */
#include "net/process.h"
#include "data/text.h"
#include "sys/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct child {
  process *process; /* NULL once closed */
  pid_t pid;
  wait_list waiters;
  bool has_input;
  int input; /* a socket, because writing to a closed pipe would raise SIGPIPE */
} child;

static const binding_type child_type;

static int child_close_input(lua_State *L) {
  child *c = binding_check(L, 1, &child_type);
  if (c->has_input)
    close(c->input);
  c->has_input = false;
  return 0;
}

static int child_release(lua_State *L) {
  child *c = binding_check(L, 1, &child_type);
  process_free(c->process);
  c->process = NULL;
  wait_list_close(&c->waiters);
  return child_close_input(L);
}

static child *check_open(lua_State *L) {
  child *c = binding_check(L, 1, &child_type);
  if (!c->process)
    failure_raise(L, "Failed", "the process has been closed");
  return c;
}

/* The deadline is at index 2. */
static int wait_finish(lua_State *L) {
  int status;
  for (child *c; c = check_open(L), !process_poll(c->process, &status);) {
    if (loop_now() >= lua_tonumber(L, 2))
      return 0;
    task_wait(L, WAIT_IO, &c->waiters, lua_tonumber(L, 2), wait_finish);
  }
  lua_pushinteger(L, status);
  return 1;
}

static int child_wait(lua_State *L) {
  double deadline = loop_now() + luaL_optnumber(L, 2, NEVER);
  lua_settop(L, 1);
  lua_pushnumber(L, deadline);
  return wait_finish(L);
}

static int check_signal(lua_State *L, int index) {
  static const char *const names[] = {"HUP", "INT", "KILL", "TERM", "STOP", "CONT", NULL};
  static const int numbers[] = {SIGHUP, SIGINT, SIGKILL, SIGTERM, SIGSTOP, SIGCONT};
  return numbers[luaL_checkoption(L, index, NULL, names)];
}

static int child_signal(lua_State *L) {
  child *c = check_open(L);
  process_signal(c->process, check_signal(L, 2));
  return 0;
}

static int child_kill(lua_State *L) {
  child *c = binding_check(L, 1, &child_type);
  if (c->process)
    process_attach(c->process);
  return child_release(L);
}

static int child_write(lua_State *L) {
  size_t size;
  const child *c = check_open(L);
  const char *bytes = luaL_checklstring(L, 2, &size);
  lua_pushboolean(L, c->has_input && send(c->input, bytes, size, MSG_NOSIGNAL) == (ssize_t)size);
  return 1;
}

static bool push_child_field(lua_State *L, const char *key) {
  lua_pushinteger(L, ((child *)binding_check(L, 1, &child_type))->pid);
  return text_is(key, "pid");
}

static const binding_type child_type = {
    .name = "klua.Process",
    .release = child_release,
    .closable = true,
    .methods = (const luaL_Reg[]){{"wait", child_wait},
                                  {"signal", child_signal},
                                  {"write", child_write},
                                  {"close_input", child_close_input},
                                  {"kill", child_kill},
                                  {"close", child_release},
                                  {NULL, NULL}},
    .push_field = push_child_field,
};

/* Pushes a NULL-terminated array that borrows the strings of the table at `index`, if it is one. */
static const char *const *push_strings(lua_State *L, int index, const char *what) {
  index = lua_absindex(L, index);
  size_t count = lua_istable(L, index) ? lua_rawlen(L, index) : 0;
  const char **strings = lua_newuserdatauv(L, (count + 1) * sizeof *strings, 0);
  for (size_t i = 0; i < count; i++) {
    lua_rawgeti(L, index, (lua_Integer)i + 1);
    strings[i] = sys_check_text(L, -1, what);
    lua_pop(L, 1);
  }
  strings[count] = NULL;
  return strings;
}

/* Fills in `stdio`. Returns what could not be opened, with errno set, or NULL. */
static const char *open_streams(child *c, const char *const paths[3], bool feed, int stdio[3]) {
  for (int i = 0; i < 3; i++) {
    int flags = i == STDIN_FILENO ? O_RDONLY : O_WRONLY | O_CREAT | O_APPEND;
    if (paths[i] && (stdio[i] = open(paths[i], flags | O_CLOEXEC | O_NOCTTY, 0600)) < 0)
      return paths[i];
  }
  int ends[2];
  if (!feed || paths[STDIN_FILENO])
    return NULL;
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return "a socket";
  stdio[STDIN_FILENO] = ends[0];
  c->input = ends[1];
  c->has_input = true;
  return NULL;
}

void sys_read_command(lua_State *L, process_options *options) {
  luaL_checktype(L, 1, LUA_TTABLE);
  luaL_checktype(L, 2, LUA_TTABLE);
  luaL_argcheck(L, lua_rawlen(L, 1) > 0, 1, "no program");
  options->argv = push_strings(L, 1, "an argument");
  lua_getfield(L, 2, "env");
  options->env = push_strings(L, -1, "a variable");
  options->directory = binding_text_field(L, 2, "cwd");
}

static int sys_spawn(lua_State *L) {
  process_options options = {.stdio = {PROCESS_NULL, PROCESS_NULL, PROCESS_NULL}};
  sys_read_command(L, &options);
  options.tie = binding_flag_field(L, 2, "detached") ? PROCESS_DETACHED : PROCESS_SERVER;
  const char *const paths[] = {binding_text_field(L, 2, "stdin"),
                               binding_text_field(L, 2, "stdout"),
                               binding_text_field(L, 2, "stderr")};
  bool feed = binding_flag_field(L, 2, "feed");
  if (binding_flag_field(L, 2, "terminal")) {
    options.tie = PROCESS_CHILD;
    options.stdio[0] = options.stdio[1] = options.stdio[2] = PROCESS_INHERIT;
  }
  loop *l = context_of(L)->loop;
  child *c = binding_new(L, &child_type, sizeof *c, 0);
  wait_list_init(&c->waiters);
  options.waker = &c->waiters.waker;

  const char *unopened = open_streams(c, paths, feed, options.stdio);
  c->process = unopened ? NULL : process_start(l, &options);
  int error = errno;
  for (int i = 0; i < 3; i++)
    if (options.stdio[i] >= 0)
      close(options.stdio[i]);
  if (!c->process)
    sys_raise(L, error, unopened ? "open" : "run", unopened ? unopened : options.argv[0]);
  c->pid = process_id(c->process);
  return 1;
}

static int sys_kill(lua_State *L) {
  lua_Integer pid = luaL_checkinteger(L, 1);
  /* Zero and below would address whole groups. */
  luaL_argcheck(L, pid > 0 && pid <= INT_MAX, 1, "not a process id");
  lua_pushboolean(L, kill((pid_t)pid, check_signal(L, 2)) == 0);
  return 1;
}

const luaL_Reg sys_process_functions[] = {{"spawn", sys_spawn}, {"kill", sys_kill}, {NULL, NULL}};
