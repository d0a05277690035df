/* Ctrl-C, SIGTERM, SIGHUP and a closed stdout: each interrupts the script, which then cleans up. A
 * second Ctrl-C ends the process at once, as SIGQUIT does. */
#pragma once

#include "klua.h"

void signals_install(void);
/* system() ignores Ctrl-C while it waits. This makes a command of os.execute that dies of SIGINT
 * interrupt the script too, as in a shell. */
klua_status signals_wrap_execute(klua_host *host);
/* Chooses the host to interrupt. NULL for none, as before freeing it. */
void signals_direct_to(klua_host *host);
/* The first signal that came, or 0. */
int signals_received(void);
/* Makes the next Ctrl-C count as the first. */
void signals_forget(void);
