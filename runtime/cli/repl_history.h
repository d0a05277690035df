/* The prompt's history: in memory for the editor, and in a file that sessions share. */
#pragma once

#include <histedit.h>
#include <stdbool.h>

typedef struct repl_history {
  History *entries;
  char *path; /* NULL when nothing is saved */
} repl_history;

/* False when out of memory. A file that cannot be used gives a warning, here or later. */
bool repl_history_open(repl_history *h, bool saved);
void repl_history_add(repl_history *h, const char *entry);
/* Drops every entry that holds `text`. */
void repl_history_forget(repl_history *h, const char *text);
void repl_history_close(repl_history *h);
