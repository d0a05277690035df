/* klua.native.sys: the only way from the library's Lua files to the system. This file has the
 * environment, the terminal, ports and hashes; the rest is in the files beside it. */
#include "sys/sys.h"

#include "data/crypto.h"
#include "kube/options.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <unistd.h>

const char *sys_check_text(lua_State *L, int index, const char *what) {
  size_t size;
  const char *text = binding_check_bytes(L, index, what, &size);
  if (strlen(text) != size)
    failure_raise(L, "Invalid", "%s cannot hold a NUL character", what);
  return text;
}

void sys_raise(lua_State *L, int error, const char *action, const char *subject) {
  failure_raise(L, "Failed", "cannot %s %s: %s", action, subject, strerror(error));
}

static int sys_getenv(lua_State *L) {
  const char *value = getenv(sys_check_text(L, 1, "a variable's name"));
  lua_pushstring(L, value && *value ? value : NULL);
  return 1;
}

static int sys_machine(lua_State *L) {
  struct utsname names;
  if (uname(&names) != 0)
    sys_raise(L, errno, "identify", "this machine");
  lua_pushstring(L, names.machine);
  lua_pushstring(L, names.nodename);
  return 2;
}

static int sys_free_port(lua_State *L) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  bool found = fd >= 0 && bind(fd, (struct sockaddr *)&address, size) == 0 &&
               getsockname(fd, (struct sockaddr *)&address, &size) == 0;
  int error = errno;
  if (fd >= 0)
    close(fd);
  if (!found)
    sys_raise(L, error, "find", "a free port on 127.0.0.1");
  lua_pushinteger(L, ntohs(address.sin_port));
  return 1;
}

/* The stream's descriptor; -1 for a stdout that the host captures. */
static int check_stream(lua_State *L, int index) {
  int fd = luaL_checkoption(L, index, NULL, (const char *[]){"stdin", "stdout", "stderr", NULL});
  return fd == STDOUT_FILENO && context_of(L)->output ? -1 : fd;
}

static int sys_isatty(lua_State *L) {
  lua_pushboolean(L, isatty(check_stream(L, 1)));
  return 1;
}

static int sys_terminal_size(lua_State *L) {
  struct winsize size;
  if (ioctl(check_stream(L, 1), TIOCGWINSZ, &size) != 0 || !size.ws_col)
    return 0;
  lua_pushinteger(L, size.ws_col);
  lua_pushinteger(L, size.ws_row);
  return 2;
}

static int sys_can_show_progress(lua_State *L) {
  lua_pushboolean(L, context_can_show_progress(context_of(L)));
  return 1;
}

static int sys_show_progress(lua_State *L) {
  context_show_progress(context_of(L), luaL_checkstring(L, 1));
  return 0;
}

static int sys_print(lua_State *L) {
  size_t size;
  const char *bytes = luaL_checklstring(L, 1, &size);
  context_print(L, bytes, size);
  return 0;
}

static int sys_guards(lua_State *L) {
  const kube_policy *policy = context_of(L)->policy;
  lua_pushboolean(L, policy && policy->dry_run);
  lua_pushboolean(L, policy && policy->read_only);
  return 2;
}

static int sys_random(lua_State *L) {
  int size = (int)luaL_checkinteger(L, 1);
  luaL_Buffer out;
  if (!crypto_random(luaL_buffinitsize(L, &out, (size_t)size), size))
    failure_raise(L, "Failed", "cannot get random bytes");
  luaL_pushresultsize(&out, (size_t)size);
  return 1;
}

static int sys_hash(lua_State *L) {
  size_t size;
  const char *algorithm = luaL_checkstring(L, 1), *bytes = luaL_checklstring(L, 2, &size);
  char hex[CRYPTO_TEXT_SIZE];
  if (!crypto_hash(algorithm, bytes, size, hex))
    failure_raise(L, "Failed", "cannot compute a %s hash", algorithm);
  lua_pushstring(L, hex);
  return 1;
}

static int sys_new_key(lua_State *L) {
  char pem[CRYPTO_TEXT_SIZE];
  if (!crypto_new_key(pem))
    failure_raise(L, "Failed", "cannot generate a key");
  lua_pushstring(L, pem);
  return 1;
}

/* Here, so that a sandbox cannot call it. */
static int sys_extend_grace(lua_State *L) {
  task *t = context_of(L)->current;
  if (t)
    t->kill_at = fmax(t->kill_at, luaL_checknumber(L, 1));
  return 0;
}

NATIVE_MODULE(sys) {
  static const luaL_Reg functions[] = {
      {"getenv", sys_getenv},
      {"machine", sys_machine},
      {"free_port", sys_free_port},
      {"isatty", sys_isatty},
      {"terminal_size", sys_terminal_size},
      {"can_show_progress", sys_can_show_progress},
      {"show_progress", sys_show_progress},
      {"print", sys_print},
      {"fetch", sys_fetch},
      {"open", sys_open},
      {"request", sys_request},
      {"start", sys_start},
      {"extend_grace", sys_extend_grace},
      {"listen", sys_listen},
      {"take_keyboard", sys_take_keyboard},
      {"guards", sys_guards},
      {"random", sys_random},
      {"hash", sys_hash},
      {"new_key", sys_new_key},
      {NULL, NULL},
  };
  luaL_newlib(L, functions);
  luaL_setfuncs(L, sys_file_functions, 0);
  luaL_setfuncs(L, sys_process_functions, 0);
  return 1;
}
