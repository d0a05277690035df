/* The terminal on stdin in raw mode, for klua.native.sys. */
#include "sys/sys.h"

#include <errno.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

enum { PIECE_SIZE = 4096 };
enum { DEADLINE_SLOT = 2 };

typedef struct keyboard {
  bool is_raw;
  struct termios modes_before;
  io_watch watch;
  wait_list waiters;
} keyboard;

static const binding_type keyboard_type;

static int keyboard_release(lua_State *L) {
  keyboard *k = binding_check(L, 1, &keyboard_type);
  io_watch_stop(&k->watch);
  wait_list_close(&k->waiters);
  if (k->is_raw)
    tcsetattr(STDIN_FILENO, TCSANOW, &k->modes_before);
  k->is_raw = false;
  return 0;
}

static void on_key(io_watch *watch, int events) {
  (void)events;
  io_watch_stop(watch);
  wake(&CONTAINER_OF(watch, keyboard, watch)->waiters.waker);
}

/* It asks before it reads: O_NONBLOCK would reach every program that shares the terminal. */
static int take_keys(lua_State *L) {
  const keyboard *k = lua_touserdata(L, 1);
  struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
  char keys[PIECE_SIZE];
  if (!k->is_raw)
    return 0;
  bool is_ready = poll(&input, 1, 0) > 0;
  ssize_t size = is_ready ? read(STDIN_FILENO, keys, sizeof keys) : 0;
  if (is_ready && (size == 0 || (size < 0 && errno != EINTR && errno != EAGAIN)))
    return 0;
  lua_pushlstring(L, keys, size > 0 ? (size_t)size : 0);
  return 1;
}

static int keyboard_read(lua_State *L) {
  keyboard *k = binding_check(L, 1, &keyboard_type);
  double deadline = luaL_checknumber(L, DEADLINE_SLOT);
  if (!k->is_raw)
    return 0;
  if (!io_watch_start(&k->watch, context_of(L)->loop, STDIN_FILENO, IO_READ))
    sys_raise(L, errno, "watch", "the terminal");
  task_wait(L, WAIT_IO, &k->waiters, deadline, take_keys);
  return take_keys(L);
}

static const binding_type keyboard_type = {
    .name = "klua.Keyboard",
    .release = keyboard_release,
    .closable = true,
    .methods = (const luaL_Reg[]){{"read", keyboard_read}, {NULL, NULL}},
};

int sys_take_keyboard(lua_State *L) {
  keyboard *k = binding_new(L, &keyboard_type, sizeof *k, 0);
  k->watch.ready = on_key;
  wait_list_init(&k->waiters);
  if (tcgetattr(STDIN_FILENO, &k->modes_before) != 0)
    sys_raise(L, errno, "read the modes of", "the terminal");
  struct termios raw = k->modes_before;
  cfmakeraw(&raw);
  /* A second user would save the raw modes, and might put them back last. */
  if (raw.c_lflag == k->modes_before.c_lflag && raw.c_oflag == k->modes_before.c_oflag)
    failure_raise(L, "Failed", "the terminal is already in use");
  if (tcsetattr(STDIN_FILENO, TCSANOW, &raw) != 0)
    sys_raise(L, errno, "set the modes of", "the terminal");
  k->is_raw = true;
  return 1;
}
