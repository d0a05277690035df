/* Files that stay open, for klua.native.sys: a journal, and the terminal. */
#include "sys/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

typedef struct open_file {
  bool is_open;
  int fd;
} open_file;

static const binding_type file_type;

static int file_release(lua_State *L) {
  open_file *file = binding_check(L, 1, &file_type);
  if (file->is_open)
    close(file->fd);
  file->is_open = false;
  return 0;
}

static _Noreturn void raise_errno(lua_State *L, const char *action) {
  int error = errno;
  lua_getiuservalue(L, 1, 1);
  sys_raise(L, error, action, lua_tostring(L, -1));
}

/* The descriptor, moved to the offset at `index` if there is one. */
static int seek(lua_State *L, int index, const char *action) {
  const open_file *file = binding_check(L, 1, &file_type);
  int fd = file->is_open ? file->fd : -1;
  if (!lua_isnoneornil(L, index) && lseek(fd, luaL_checkinteger(L, index), SEEK_SET) < 0)
    raise_errno(L, action);
  return fd;
}

static int file_read(lua_State *L) {
  char bytes[16384];
  struct pollfd input = {.fd = seek(L, 2, "read"), .events = POLLIN};
  if (poll(&input, 1, 0) <= 0)
    return 0;
  ssize_t size = read(input.fd, bytes, sizeof bytes);
  if (size < 0)
    raise_errno(L, "read");
  lua_pushlstring(L, bytes, (size_t)size);
  return 1;
}

static int file_write(lua_State *L) {
  size_t size;
  const char *bytes = luaL_checklstring(L, 2, &size);
  if (!sys_write_all(seek(L, 3, "write"), bytes, size))
    raise_errno(L, "write");
  return 0;
}

static int file_sync(lua_State *L) {
  lua_settop(L, 1);
  if (fdatasync(seek(L, 2, "write")) != 0)
    raise_errno(L, "write");
  return 0;
}

static const binding_type file_type = {
    .name = "klua.OpenFile",
    .release = file_release,
    .closable = true,
    .methods = (const luaL_Reg[]){{"read", file_read},
                                  {"write", file_write},
                                  {"sync", file_sync},
                                  {"close", file_release},
                                  {NULL, NULL}},
};

/* A crash can lose a new file, however well it was synced, until its folder is. Some folders cannot
 * be read or synced, which is no reason to do without the file. */
static void sync_folder_of(const char *path) {
  char copy[PATH_MAX];
  snprintf(copy, sizeof copy, "%s", path);
  int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder >= 0) {
    fsync(folder);
    close(folder);
  }
}

int sys_open(lua_State *L) {
  enum { NEW, OLD, TERMINAL };
  const char *path = sys_check_text(L, 1, "a path");
  int kind = luaL_checkoption(L, 2, NULL, (const char *[]){"new", "old", "terminal", NULL});
  open_file *file = binding_new(L, &file_type, sizeof *file, 1);
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, -2, 1);
  file->fd = open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | (kind == NEW ? O_CREAT | O_EXCL : 0), 0600);
  if (!(file->is_open = file->fd >= 0))
    sys_raise(L, errno, kind == NEW ? "create" : "open", path);
  if (kind != TERMINAL && flock(file->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    failure_raise(L, "Failed", "cannot open %s: another run is still using it", path);
  if (kind == NEW)
    sync_folder_of(path);
  return 1;
}
