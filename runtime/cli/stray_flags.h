/* `-n` and `--as` among a script's own arguments. */
#pragma once

#include "cli/flags.h"

#include <klua.h>

/* Hands each one that klua was not given too to klua.command.stray_flags, which guards the host's
 * writes. Without one, no Lua runs. */
klua_status stray_flags_guard(klua_host *host, const flags *f);
