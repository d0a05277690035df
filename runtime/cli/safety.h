/* --plan, --ask, --journal and --undo-on-error. The work is klua.command.safety's. */
#pragma once

#include "cli/flags.h"
#include "klua.h"

klua_status safety_begin(klua_host *host, const flags *f);
/* Shows the plan, or takes a failed run's writes back. */
klua_status safety_finish(klua_host *host, const flags *f, bool has_failed);
