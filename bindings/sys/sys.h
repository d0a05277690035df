/* The parts of klua.native.sys. */
#pragma once

#include "binding.h"

extern const luaL_Reg sys_file_functions[], sys_process_functions[];
int sys_fetch(lua_State *L);

/* A string argument for the system, which would cut it at a NUL: that raises Invalid. */
const char *sys_check_text(lua_State *L, int index, const char *what);
/* Raises Failed: "cannot ACTION SUBJECT: " and what `error`, an errno value, means. */
_Noreturn void sys_raise(lua_State *L, int error, const char *action, const char *subject);
