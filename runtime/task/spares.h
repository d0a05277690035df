/* Keeps some of the small blocks that Lua frees, for its next requests of the same size. The
 * collector frees thousands at a time, which is more than malloc keeps at hand. */
#pragma once

#include <lua.h>

enum { LARGEST_SPARE = 256 };

typedef struct spares {
  void *by_size[LARGEST_SPARE + 1]; /* each block starts with the address of the next */
  size_t bytes;
} spares;

/* Puts zeroed spares in place of the allocator of luaL_newstate. They must outlive the state. */
void spares_attach(lua_State *L, spares *s);
/* After lua_close. */
void spares_free(spares *s);
