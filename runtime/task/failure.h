/* The error table that klua raises: `reason`, `message` and `causes`, and where they apply `code`,
 * `context`, `where`, `verb`, `object` and `item`. */
#pragma once

#include <lua.h>
#include <stdbool.h>

/* How the chunk name of each of the library's Lua files starts. */
#define LIBRARY_CHUNK_PREFIX "=[klua] "

/* Replaces the message on top of the stack with an error table. */
void failure_wrap(lua_State *L, const char *reason);
/* `format` is lua_pushfstring's. */
_Noreturn void failure_raise(lua_State *L, const char *reason, const char *format, ...);
/* Raises the value on top of the stack. */
_Noreturn void failure_throw(lua_State *L);

bool failure_is(lua_State *L, int index);
bool failure_has_reason(lua_State *L, int index, const char *reason);
/* Pushes "file:line" of the innermost function that is not the library's, or nil. */
void failure_push_position(lua_State *L);
/* The same without allocating. False, with `out` untouched, when there is none. */
bool failure_find_position(lua_State *L, char *out, size_t capacity);
/* For a message handler. Pushes "file:line" of where the error at `index` was first raised, or nil.
 */
void failure_push_origin(lua_State *L, int index);
/* The length of the "file:line" with which Lua starts its messages; 0 if there is none. */
size_t failure_position_length(const char *message);
