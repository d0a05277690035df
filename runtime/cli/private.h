/* Calling the library's private Lua modules. */
#pragma once

#include "klua.h"

#include <lua.h>

/* Pushes a function's arguments, made from `data`, and returns how many. It may raise. */
typedef int private_arguments(lua_State *L, const void *data);

/* Runs MODULE.FUNCTION as the host's foreground task. */
klua_status private_run(klua_host *host, const char *module, const char *function,
                        private_arguments *push_arguments, const void *data);
