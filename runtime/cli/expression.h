/* -p, with -o and -A. */
#pragma once

#include "cli/flags.h"

#include <klua.h>

/* Runs the expression in place of a script, and prints its values. */
klua_status expression_print(klua_host *host, const flags *f);
