/* Files and folders for klua.native.sys. */
#include "data/buffer.h"
#include "sys/sys.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_READ_LIMIT = 256 << 20, OPEN_FOLDERS = 16 };

/* Owns what a call has acquired while Lua may raise. */
typedef struct holder {
  buffer bytes;
  struct dirent **entries;
  int entry_count;
} holder;

static int holder_release(lua_State *L) {
  holder *h = lua_touserdata(L, 1);
  buffer_free(&h->bytes);
  for (; h->entry_count > 0; h->entry_count--)
    free(h->entries[h->entry_count - 1]);
  free(h->entries);
  h->entries = NULL;
  return 0;
}

static holder *push_holder(lua_State *L) {
  static const binding_type type = {
      .name = "klua.FileHolder", .release = holder_release, .closable = true};
  holder *h = binding_new(L, &type, sizeof *h, 0);
  lua_toclose(L, -1);
  return h;
}

static const char *check_path(lua_State *L, int index) {
  return sys_check_text(L, index, "a path");
}

static int sys_read(lua_State *L) {
  const char *path = check_path(L, 1);
  lua_Integer limit = luaL_optinteger(L, 2, DEFAULT_READ_LIMIT);
  holder *h = push_holder(L);
  h->bytes.budget = context_of(L)->budget;
  int error = buffer_add_file(&h->bytes, path, (size_t)limit);
  if (error == EFBIG)
    failure_raise(L, "Failed", "cannot read %s: it is larger than the limit of %I bytes", path,
                  limit);
  if (error)
    sys_raise(L, error, "read", path);
  lua_pushlstring(L, buffer_text(&h->bytes), h->bytes.size);
  return 1;
}

bool sys_write_all(int fd, const char *bytes, size_t size) {
  while (size) {
    ssize_t written = write(fd, bytes, size);
    if (written >= 0) {
      bytes += written;
      size -= (size_t)written;
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

/* Closes `fd`. Returns 0 or an errno value. */
static int write_and_close(int fd, const char *bytes, size_t size) {
  int error = sys_write_all(fd, bytes, size) ? 0 : errno;
  return close(fd) != 0 && !error ? errno : error;
}

static int sys_write(lua_State *L) {
  size_t size;
  const char *path = check_path(L, 1), *bytes = luaL_checklstring(L, 2, &size);
  mode_t mode = (mode_t)luaL_optinteger(L, 3, 0666);
  bool is_exact = lua_toboolean(L, 4);
  /* mkstemp would not apply the umask, which a library cannot read safely. */
  uint32_t suffix;
  if (getrandom(&suffix, sizeof suffix, 0) < 0)
    sys_raise(L, errno, "write", path);
  const char *draft = lua_pushfstring(L, "%s.%I.tmp", path, (lua_Integer)suffix);
  int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (fd < 0)
    sys_raise(L, errno, "write", path);
  /* Some file systems have no modes to set, and the umask only ever narrows one. */
  if (is_exact)
    fchmod(fd, mode);
  int error = write_and_close(fd, bytes, size);
  if (!error && rename(draft, path) == 0)
    return 0;
  error = error ? error : errno;
  unlink(draft);
  sys_raise(L, error, "write", path);
}

static void set_integer(lua_State *L, const char *key, lua_Integer value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, key);
}

static int sys_stat(lua_State *L) {
  const char *path = check_path(L, 1);
  struct stat info, link;
  if (stat(path, &info) != 0) {
    const char *cause = strerror(errno);
    lua_pushnil(L);
    lua_pushstring(L, cause);
    return 2;
  }
  lua_createtable(L, 0, 6);
  lua_pushstring(L, S_ISREG(info.st_mode) ? "file" : S_ISDIR(info.st_mode) ? "folder" : "other");
  lua_setfield(L, -2, "type");
  set_integer(L, "size", info.st_size);
  set_integer(L, "mode", info.st_mode & 07777);
  set_integer(L, "modified", info.st_mtime);
  lua_pushboolean(L, lstat(path, &link) == 0 && S_ISLNK(link.st_mode));
  lua_setfield(L, -2, "link");
  lua_pushboolean(L, S_ISREG(info.st_mode) && access(path, X_OK) == 0);
  lua_setfield(L, -2, "executable");
  return 1;
}

static int is_member(const struct dirent *entry) {
  return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

/* alphasort would follow the locale. */
static int by_bytes(const struct dirent **a, const struct dirent **b) {
  return strcmp((*a)->d_name, (*b)->d_name);
}

static int sys_list(lua_State *L) {
  const char *path = check_path(L, 1);
  holder *h = push_holder(L);
  h->entry_count = scandir(path, &h->entries, is_member, by_bytes);
  if (h->entry_count < 0)
    sys_raise(L, errno, "list", path);
  lua_createtable(L, h->entry_count, 0);
  for (int i = 0; i < h->entry_count; i++) {
    lua_pushstring(L, h->entries[i]->d_name);
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

static int sys_mkdir(lua_State *L) {
  const char *path = check_path(L, 1);
  mode_t mode = (mode_t)luaL_optinteger(L, 2, 0777);
  for (size_t end = 1, size = strlen(path); end <= size; end++) {
    if (end < size && path[end] != '/')
      continue;
    const char *part = lua_pushlstring(L, path, end);
    struct stat info;
    int error = mkdir(part, mode) == 0 ? 0 : errno;
    if (error && (stat(part, &info) != 0 || !S_ISDIR(info.st_mode)))
      sys_raise(L, error, "create the folder", part);
    lua_pop(L, 1);
  }
  return 0;
}

static int sys_realpath(lua_State *L) {
  const char *path = check_path(L, 1);
  char resolved[PATH_MAX];
  if (!realpath(path, resolved))
    sys_raise(L, errno, "find", path);
  lua_pushstring(L, resolved);
  return 1;
}

static int sys_temp_dir(lua_State *L) {
  const char *prefix = check_path(L, 1);
  const char *parent = lua_isnoneornil(L, 2) ? getenv("TMPDIR") : check_path(L, 2);
  parent = parent && *parent ? parent : "/tmp";
  char absolute[PATH_MAX], path[PATH_MAX + NAME_MAX];
  if (!realpath(parent, absolute) ||
      snprintf(path, sizeof path, "%s/%sXXXXXX", absolute, prefix) < 0 || !mkdtemp(path))
    sys_raise(L, errno, "create a folder in", parent);
  lua_pushstring(L, path);
  return 1;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk) {
  (void)info, (void)type, (void)walk;
  return remove(path) == 0 || errno == ENOENT ? 0 : -1;
}

static int sys_remove(lua_State *L) {
  const char *path = check_path(L, 1);
  if (nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT)
    sys_raise(L, errno, "remove", path);
  return 0;
}

static int sys_rename(lua_State *L) {
  const char *from = check_path(L, 1), *to = check_path(L, 2);
  if (rename(from, to) != 0)
    sys_raise(L, errno, "move a file to", to);
  return 0;
}

typedef struct file_lock {
  bool open;
  int fd;
} file_lock;

static const binding_type lock_type;

static int lock_release(lua_State *L) {
  file_lock *lock = binding_check(L, 1, &lock_type);
  if (lock->open)
    close(lock->fd);
  lock->open = false;
  return 0;
}

static const binding_type lock_type = {
    .name = "klua.Lock",
    .release = lock_release,
    .closable = true,
    .methods = (const luaL_Reg[]){{"close", lock_release}, {NULL, NULL}},
};

static int sys_try_lock(lua_State *L) {
  const char *path = check_path(L, 1);
  file_lock *lock = binding_new(L, &lock_type, sizeof *lock, 0);
  lock->fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (lock->fd < 0)
    sys_raise(L, errno, "lock", path);
  if ((lock->open = flock(lock->fd, LOCK_EX | LOCK_NB) == 0))
    return 1;
  int error = errno;
  close(lock->fd);
  if (error != EWOULDBLOCK)
    sys_raise(L, error, "lock", path);
  return 0;
}

const luaL_Reg sys_file_functions[] = {
    {"read", sys_read},         {"write", sys_write},   {"stat", sys_stat},
    {"list", sys_list},         {"mkdir", sys_mkdir},   {"realpath", sys_realpath},
    {"temp_dir", sys_temp_dir}, {"remove", sys_remove}, {"rename", sys_rename},
    {"try_lock", sys_try_lock}, {NULL, NULL},
};
