/* The interactive prompt. */
#pragma once

#include "klua.h"

/* Reads and runs lines until the input ends. Returns the exit status. The host has KLUA_KEEP_TASKS
 * and KLUA_STEP_MAY_BLOCK on. */
int repl_run(klua_host *host);
