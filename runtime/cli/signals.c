#include "cli/signals.h"

#include <errno.h>
#include <lua.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

/* timeout(1) signals the process and then its group. Signals as close as this are one. */
#define SAME_SIGNAL_MS 250

/* A handler has no other way to its state. */
static klua_host *_Atomic target;
static atomic_int received;
static atomic_llong received_at_ms;
static struct termios first_modes;

static long long now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static bool stdout_is_closed(void) {
  int saved = errno;
  struct pollfd out = {.fd = STDOUT_FILENO};
  bool closed = poll(&out, 1, 0) > 0;
  errno = saved;
  return closed;
}

/* For an end without clean-up, during an exec that has made the terminal raw. */
static void restore_terminal(void) {
  struct termios modes;
  bool is_ours = tcgetpgrp(STDIN_FILENO) == getpgrp() && tcgetattr(STDIN_FILENO, &modes) == 0;
  if (is_ours && (first_modes.c_oflag & OPOST) && !(modes.c_oflag & OPOST))
    tcsetattr(STDIN_FILENO, TCSANOW, &first_modes);
}

static void on_quit(int number) {
  restore_terminal();
  signal(number, SIG_DFL);
  raise(number);
}

static void on_signal(int number) {
  if (number == SIGPIPE && !stdout_is_closed())
    return;
  if (!received)
    received_at_ms = now_ms();
  int earlier = 0;
  if (atomic_compare_exchange_strong(&received, &earlier, number)) {
    klua_host *host = target;
    if (host)
      klua_interrupt(host);
  } else if (number == SIGINT && now_ms() - received_at_ms > SAME_SIGNAL_MS) {
    restore_terminal();
    _exit(128 + number);
  }
}

void signals_install(void) {
  static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
  /* Without SA_RESTART, so that a script blocked in io.read wakes up. */
  struct sigaction action = {.sa_handler = on_signal}, before;
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
    sigaction(numbers[i], NULL, &before);
    bool under_nohup = numbers[i] == SIGHUP && before.sa_handler == SIG_IGN;
    if (!under_nohup)
      sigaction(numbers[i], &action, NULL);
  }
  sigaction(SIGQUIT, NULL, &before);
  if (before.sa_handler == SIG_DFL && tcgetattr(STDIN_FILENO, &first_modes) == 0)
    sigaction(SIGQUIT, &(struct sigaction){.sa_handler = on_quit}, NULL);
}

static int return_execute_results(lua_State *L, int status, lua_KContext count) {
  (void)L;
  (void)status;
  return (int)count;
}

/* Upvalues: Lua's os.execute, and klua.sleep. */
static int execute(lua_State *L) {
  int count = lua_tocfunction(L, lua_upvalueindex(1))(L);
  bool was_signalled = count == 3 && strcmp(lua_tostring(L, -2), "signal") == 0;
  if (was_signalled && lua_tointeger(L, -1) == SIGINT) {
    raise(SIGINT);
    /* A wait raises Cancelled here, before the script can start its next command. */
    lua_pushvalue(L, lua_upvalueindex(2));
    lua_pushinteger(L, 0);
    lua_callk(L, 1, 0, count, return_execute_results);
  }
  return count;
}

static int replace_execute(lua_State *L) {
  lua_getglobal(L, "os");
  if (lua_getfield(L, -1, "execute") == LUA_TNIL) /* a sandbox */
    return 0;
  lua_getglobal(L, "klua");
  lua_getfield(L, -1, "sleep");
  lua_remove(L, -2);
  lua_pushcclosure(L, execute, 2);
  lua_setfield(L, -2, "execute");
  return 0;
}

klua_status signals_wrap_execute(klua_host *host) {
  lua_pushcfunction(klua_state(host), replace_execute);
  return klua_run_function(host, 0);
}

void signals_direct_to(klua_host *host) {
  target = host;
}

int signals_received(void) {
  return received;
}

void signals_forget(void) {
  received = 0;
}
