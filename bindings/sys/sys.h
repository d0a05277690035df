/* The parts of klua.native.sys. */
#pragma once

#include "binding.h"
#include "net/process.h"

extern const luaL_Reg sys_file_functions[], sys_process_functions[];
int sys_fetch(lua_State *L);
int sys_listen(lua_State *L);
int sys_open(lua_State *L);
int sys_request(lua_State *L);
int sys_start(lua_State *L);
int sys_take_keyboard(lua_State *L);

/* Reads the arguments (argv, { env, cwd }). Pushes what `options` then borrows from. */
void sys_read_command(lua_State *L, process_options *options);
/* On failure, errno says why. */
bool sys_write_all(int fd, const char *bytes, size_t size);

/* A string argument for the system, which would cut it at a NUL: that raises Invalid. */
const char *sys_check_text(lua_State *L, int index, const char *what);
/* Raises Failed: "cannot ACTION SUBJECT: " and what `error`, an errno value, means. */
_Noreturn void sys_raise(lua_State *L, int error, const char *action, const char *subject);
