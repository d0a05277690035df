/* The command line. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { EXIT_USAGE = 2 };

/* Strings point into argv. */
typedef struct flags {
  const char *kubeconfig, *context, *namespace, *as;
  double request_timeout, max_time;
  size_t max_memory;
  bool dry_run, read_only, local, sandbox, interactive, verbose, version, help;
  const char *plan_file, *journal, *log_format;
  bool plan, plan_full, ask, undo_on_error;

  /* At most one of these is set. The script "-" is stdin. */
  const char *script, *code, *expression, *subcommand;
  /* These go with `expression`. */
  const char *format;
  bool all_namespaces;
  /* What becomes `arg`, from arg[0] on. */
  const char **arguments;
  int argument_count;
  /* How many of those stand before any "--". */
  int flaggable_count;
  /* The exit status after an error. */
  int failure_status;
} flags;

/* Rearranges argv. On wrong usage it prints why and returns false. */
bool flags_parse(flags *f, int argc, char **argv);
/* For a script that leaves klua's flags to klua: takes those that are still among its arguments.
 * On wrong usage it prints why and returns false. */
bool flags_take_rest(flags *f);
/* Whether that would take this word. */
bool flags_has(const char *word);
void flags_print_help(void);
/* What follows the dashes at the start of `word`, typographic ones included. */
const char *flags_skip_dashes(const char *word);
