/* Tells whether a task is in a __close handler. Lua keeps no such flag, so this reads the stack. */
#pragma once

#include "task/task.h"

/* `L` is the running thread: the task's own, or a coroutine inside it. */
bool cleanup_is_running(lua_State *L, const task *t);
/* For the call hook of the task's thread. A handler that ends in a tail call leaves no trace on the
 * stack, so it has to be seen as it starts. */
void cleanup_note_call(task *t);
