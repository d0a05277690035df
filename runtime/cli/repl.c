#include "cli/repl.h"

#include "cli/signals.h"

#include <stdio.h>

int repl_run(klua_host *host) {
  char line[4096];
  while (fputs("> ", stderr), fgets(line, sizeof line, stdin)) {
    klua_status status = klua_run_string(host, line, "stdin");
    if (status == KLUA_EXITED)
      return klua_exit_code(host);
    if (status != KLUA_OK)
      fprintf(stderr, "%s\n", klua_error(host));
    signals_forget();
  }
  return 0;
}
