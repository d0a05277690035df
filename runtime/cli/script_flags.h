/* What klua.args needs of the command: klua's own flags, wherever they stand. */
#pragma once

#include "cli/flags.h"

#include <klua.h>

/* Puts a klua.ScriptFlags (command/args/init.lua) in the registry. `f` must outlive the host's
 * runs, and changes when the script uses it. */
klua_status script_flags_offer(klua_host *host, flags *f);
