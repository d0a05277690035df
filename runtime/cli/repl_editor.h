/* Reads lines with libedit, while the host's tasks go on. */
#pragma once

#include "klua.h"

#include <histedit.h>

typedef struct repl_editor repl_editor;

/* Answers Tab, with repl_editor_insert or repl_editor_show. The texts are those around the cursor.
 */
typedef void repl_completer(void *user, const char *before, const char *after);

typedef enum repl_input {
  REPL_LINE,
  REPL_SIGNAL, /* see signals_received */
  REPL_END,    /* of the input */
  REPL_EXITED, /* a task called os.exit */
} repl_input;

/* Borrows `entries`. NULL when out of memory. */
repl_editor *repl_editor_new(klua_host *host, History *entries, repl_completer *complete,
                             void *user);
void repl_editor_free(repl_editor *e);

/* The line has no final newline, but a pasted one may hold others. It lasts until the next read. */
repl_input repl_editor_read(repl_editor *e, const char *prompt, const char **line, size_t *size);

void repl_editor_insert(repl_editor *e, const char *text);
/* Prints lines above the one that is being edited. */
void repl_editor_show(repl_editor *e, const char *text);
