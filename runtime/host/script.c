/* Loading scripts, their arguments and the modules beside them. */
#include "host/host.h"

#include "data/text.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define ARGUMENTS_KEY "klua.arguments"

enum { LARGEST_SCRIPT = 64 << 20 };

typedef struct argument_list {
  int count;
  const char *const *values;
} argument_list;

static int set_arguments(lua_State *L) {
  const argument_list *list = host_pop_data(L);
  lua_newtable(L);
  lua_newtable(L);
  for (int i = 0; i < list->count; i++) {
    lua_pushstring(L, list->values[i]);
    lua_pushvalue(L, -1);
    lua_rawseti(L, 1, i);
    lua_rawseti(L, 2, i);
  }
  lua_setfield(L, LUA_REGISTRYINDEX, ARGUMENTS_KEY);
  host_set_global(L, "arg");
  return 0;
}

klua_status klua_set_arguments(klua_host *host, int count, const char *const *values) {
  return host_protect(host, set_arguments, 0, &(argument_list){count, values});
}

static void push_arguments(lua_State *L) {
  int list = lua_gettop(L) + 1;
  if (lua_getfield(L, LUA_REGISTRYINDEX, ARGUMENTS_KEY) == LUA_TTABLE) {
    int count = (int)lua_rawlen(L, list);
    luaL_checkstack(L, count + LUA_MINSTACK, "too many arguments");
    for (int i = 1; i <= count; i++)
      lua_rawgeti(L, list, i);
  }
  lua_remove(L, list);
}

static void refuse_utf16(lua_State *L, const char *name, const char *start, size_t size) {
  if (size > 1 &&
      (!memcmp(start, "\xFF\xFE", 2) || !memcmp(start, "\xFE\xFF", 2) || !start[0] || !start[1]))
    luaL_error(L, "%s is UTF-16 or binary; save it as UTF-8", name);
}

void host_load_script(lua_State *L, const host_script *s) {
  const char *code = s->code;
  refuse_utf16(L, s->name, code, s->size);
  if (text_starts_with(code, BYTE_ORDER_MARK))
    code += strlen(BYTE_ORDER_MARK);
  if (text_starts_with(code, "#!"))
    code += strcspn(code, "\r\n");
  const char *chunk_name = lua_pushfstring(L, "%s%s", s->is_file ? "@" : "=", s->name);
  if (limits_load(L, code, s->size - (size_t)(code - s->code), chunk_name) != LUA_OK)
    lua_error(L);
  lua_remove(L, -2);
}

static int load_script(lua_State *L) {
  host_load_script(L, host_pop_data(L));
  push_arguments(L);
  return host_spawn(L);
}

klua_status klua_start_string(klua_host *host, const char *code, const char *name) {
  if (!code)
    return host_fail(host, KLUA_MISUSE, "the code is NULL");
  host_script s = {.code = code, .size = strlen(code), .name = name ? name : "script"};
  return host_start(host, load_script, 0, &s);
}

static int read_stdin(buffer *out) {
  char piece[BUFSIZ];
  for (size_t size; (size = fread(piece, 1, sizeof piece, stdin)) > 0;) {
    buffer_add(out, piece, size);
    if (out->failed || out->size > LARGEST_SCRIPT)
      return out->failed ? ENOMEM : EFBIG;
  }
  return ferror(stdin) ? errno : 0;
}

/* Links are followed, so that a script linked into a bin folder finds its modules. */
static void remember_folder(klua_host *host, const char *path) {
  char real[PATH_MAX];
  buffer_free(&host->script_folder);
  if (path && realpath(path, real))
    buffer_add(&host->script_folder, real, (size_t)(strrchr(real, '/') - real) + 1);
}

klua_status klua_start_file(klua_host *host, const char *path) {
  buffer source = {0};
  int error = path ? buffer_add_file(&source, path, LARGEST_SCRIPT) : read_stdin(&source);
  host_script s = {buffer_text(&source), path ? path : "stdin", source.size, .is_file = true};
  klua_status status = error ? host_fail(host, error == ENOMEM ? KLUA_NO_MEMORY : KLUA_FAILED,
                                         "cannot read %s: %s", s.name, strerror(error))
                             : host_start(host, load_script, 0, &s);
  buffer_free(&source);
  if (status == KLUA_PENDING)
    remember_folder(host, path);
  return status;
}

klua_status klua_run_string(klua_host *host, const char *code, const char *name) {
  return host_complete(host, klua_start_string(host, code, name));
}

klua_status klua_run_file(klua_host *host, const char *path) {
  return host_complete(host, klua_start_file(host, path));
}

/* A searcher, because package.path cannot hold a folder with ';' or '?' in its name. */
static int search_beside_script(lua_State *L) {
  const buffer *folder = &host_of(L)->script_folder;
  if (!folder->size)
    return 0;
  const char *name = luaL_gsub(L, luaL_checkstring(L, 1), ".", "/");
  const char *file = lua_pushfstring(L, "%s%s.lua", folder->data, name);
  const char *init = lua_pushfstring(L, "%s%s/init.lua", folder->data, name);
  const char *path = access(file, F_OK) == 0 ? file : init;
  if (access(path, F_OK) != 0) {
    lua_pushfstring(L, "no file '%s'\n\tno file '%s'", file, init);
    return 1;
  }
  if (luaL_loadfilex(L, path, "t") != LUA_OK) {
    char start[2];
    FILE *source = fopen(path, "re");
    size_t size = source ? fread(start, 1, sizeof start, source) : 0;
    if (source)
      fclose(source);
    refuse_utf16(L, path, start, size);
    return lua_error(L);
  }
  lua_pushstring(L, path);
  return 2;
}

void host_open_script_modules(lua_State *L) {
  lua_getglobal(L, "package");
  lua_getfield(L, -1, "searchers");
  for (lua_Integer i = luaL_len(L, -1); i > 1; i--) {
    lua_rawgeti(L, -1, i);
    lua_rawseti(L, -2, i + 1);
  }
  lua_pushcfunction(L, search_beside_script);
  lua_rawseti(L, -2, 2);
  lua_pop(L, 2);
}
