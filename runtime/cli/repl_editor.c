#include "cli/repl_editor.h"

#include "cli/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define PASTE_MARKS_ON "\033[?2004h"
#define PASTE_MARKS_OFF "\033[?2004l"
#define PASTE_END L"\033[201~"

enum { TAB_STOP = 8, USUAL_COLUMNS = 80 };

struct repl_editor {
  klua_host *host;
  EditLine *line;   /* NULL if lines are not edited */
  char *plain_line; /* then, the last one */
  FILE *terminal;   /* stderr, with a buffer */
  repl_completer *complete;
  void *user;
  const char *prompt;
  bool draws;        /* there is a terminal on both sides */
  bool moves_cursor; /* and it knows escape sequences */
  bool hidden;       /* the line has made way for other output */
  bool mid_line;     /* which has not ended in a newline */
  repl_input stop;   /* why reading has to end; REPL_LINE while it need not */
};

/* A handler has no other way to its state. */
static volatile sig_atomic_t resized, continued;

static void on_terminal_signal(int number) {
  *(number == SIGWINCH ? &resized : &continued) = 1;
}

static repl_editor *editor_of(EditLine *line) {
  void *e = NULL;
  el_get(line, EL_CLIENTDATA, &e);
  return e;
}

static void emit(repl_editor *e, const char *sequence) {
  if (e->moves_cursor)
    fputs(sequence, e->terminal);
  fflush(e->terminal);
}

/* Output from elsewhere */

typedef struct position {
  int row, column, columns;
} position;

static void move_over(position *at, wchar_t character) {
  int width = character == L'\t' ? TAB_STOP - at->column % TAB_STOP : wcwidth(character);
  at->column += width < 0 ? (int)strlen("^X") : width;
  if (character == L'\n' || at->column >= at->columns) {
    at->column = character != L'\n' && character != L'\t' && at->column > at->columns ? width : 0;
    at->row++;
  }
}

static int rows_above_cursor(const repl_editor *e) {
  struct winsize size;
  bool sized = ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col;
  position at = {.columns = sized ? size.ws_col : USUAL_COLUMNS};
  wchar_t character;
  int used;
  for (const char *p = e->prompt; (used = mbtowc(&character, p, MB_CUR_MAX)) > 0; p += used)
    move_over(&at, character);
  const LineInfoW *text = el_wline(e->line);
  for (const wchar_t *p = text->buffer; p < text->cursor; p++)
    move_over(&at, *p);
  return at.row;
}

static void hide_line(repl_editor *e) {
  if (e->hidden || !e->draws)
    return;
  e->hidden = true;
  if (!e->moves_cursor)
    fputc('\n', e->terminal);
  else if (rows_above_cursor(e) > 0)
    fprintf(e->terminal, "\033[%dA", rows_above_cursor(e));
  emit(e, "\r\033[J");
}

static void restore_line(repl_editor *e) {
  if (!e->hidden)
    return;
  if (e->mid_line)
    fputc('\n', e->terminal);
  e->hidden = e->mid_line = false;
  el_set(e->line, EL_REFRESH);
}

static void print_output(void *user, const char *bytes, size_t size) {
  repl_editor *e = user;
  hide_line(e);
  fwrite(bytes, 1, size, stdout);
  fflush(stdout);
  e->mid_line = size && bytes[size - 1] != '\n' && isatty(STDOUT_FILENO);
}

static void print_log(void *user, klua_log_level level, const char *line) {
  hide_line(user);
  fprintf(stderr, "klua: %s%s\n", level == KLUA_LOG_WARNING ? "warning: " : "", line);
}

void repl_editor_show(repl_editor *e, const char *text) {
  hide_line(e);
  fprintf(stderr, "%s\n", text);
}

/* Input */

/* The shell that had the terminal meanwhile has changed its modes. */
static void take_terminal_back(repl_editor *e, const struct termios *modes) {
  tcsetattr(STDIN_FILENO, TCSADRAIN, modes);
  emit(e, "\r" PASTE_MARKS_ON);
  e->hidden = true;
}

/* Runs tasks until there is input. False when reading has to end instead. */
static bool await_input(repl_editor *e) {
  struct termios modes;
  bool has_modes = e->draws && tcgetattr(STDIN_FILENO, &modes) == 0;
  while (e->stop == REPL_LINE && !signals_received()) {
    if (continued && has_modes)
      take_terminal_back(e, &modes);
    if (resized && e->draws) {
      hide_line(e);
      el_resize(e->line);
    }
    resized = continued = 0;
    restore_line(e);

    struct pollfd fds[] = {{STDIN_FILENO, POLLIN, 0}, {klua_fd(e->host), POLLIN, 0}};
    if (poll(fds, 2, klua_timeout_ms(e->host)) < 0 || signals_received())
      continue;
    if (fds[0].revents)
      return true;
    if (klua_step(e->host) == KLUA_EXITED)
      e->stop = REPL_EXITED;
  }
  if (e->stop == REPL_LINE)
    e->stop = REPL_SIGNAL;
  return false;
}

/* A byte at a time, so that what follows the line is left for io.read. False at the end of the
 * input, and when reading has to stop. */
static bool read_byte(repl_editor *e, char *byte) {
  while (await_input(e)) {
    ssize_t count = read(STDIN_FILENO, byte, 1);
    if (count >= 0 || (errno != EINTR && errno != EAGAIN))
      return count == 1;
  }
  return false;
}

static int read_character(EditLine *line, wchar_t *character) {
  repl_editor *e = editor_of(line);
  mbstate_t state = {0};
  char byte;
  while (read_byte(e, &byte)) {
    /* Without a terminal, libedit would end one line at CR and another at LF. */
    if (byte == '\r' && !e->draws)
      continue;
    size_t used = mbrtowc(character, &byte, 1, &state);
    if (used == (size_t)-1)
      *character = L'\xFFFD';
    if (used != (size_t)-2)
      return 1;
  }
  return e->stop == REPL_LINE ? 0 : -1;
}

/* Keys */

void repl_editor_insert(repl_editor *e, const char *text) {
  el_insertstr(e->line, text);
}

static unsigned char on_tab(EditLine *line, int key) {
  (void)key;
  repl_editor *e = editor_of(line);
  const LineInfo *text = el_line(line);
  char *before = strndup(text->buffer, (size_t)(text->cursor - text->buffer));
  char *after = strndup(text->cursor, (size_t)(text->lastchar - text->cursor));
  if (before && after) {
    const char *own_line = strrchr(before, '\n') ? strrchr(before, '\n') + 1 : before;
    if (own_line[strspn(own_line, " \t")])
      e->complete(e->user, before, after);
    else
      repl_editor_insert(e, "  ");
  }
  free(before);
  free(after);
  restore_line(e);
  return CC_REFRESH;
}

/* What is pasted is text: its tabs do not complete, and its newlines do not run it. */
static unsigned char on_paste(EditLine *line, int key) {
  (void)key;
  size_t matched = 0, newlines = 0;
  wchar_t text[2] = {0}, previous = 0;
  for (; PASTE_END[matched] && el_wgetc(line, text) == 1; previous = *text) {
    if (*text == PASTE_END[matched]) {
      matched++;
      continue;
    }
    matched = *text == *PASTE_END;
    if (*text == L'\r' || *text == L'\n') {
      newlines += previous != L'\r' || *text == L'\r';
    } else if (*text == L'\t' || *text >= L' ') {
      for (; newlines > 0; newlines--)
        el_winsertstr(line, L"\n");
      el_winsertstr(line, text);
    }
  }
  return CC_REFRESH;
}

static char *prompt_of(EditLine *line) {
  return (char *)editor_of(line)->prompt;
}

static void bind_keys(EditLine *line) {
  static const char *const keys[][2] = {
      {"^I", "klua-complete"},      {"\\e[200~", "klua-paste"},
      {"^R", "em-inc-search-prev"}, {"^W", "ed-delete-prev-word"},
      {"^U", "vi-kill-line-prev"},  {"\\e[3~", "ed-delete-next-char"},
      {"\\e[1~", "ed-move-to-beg"}, {"\\e[4~", "ed-move-to-end"},
      {"\\e[1;5D", "ed-prev-word"}, {"\\e[1;5C", "em-next-word"},
  };
  /* The wide call keeps these literals, where the other would keep copies and never free them. */
  el_wset(line, EL_ADDFN, L"klua-complete", L"Complete the word", on_tab);
  el_wset(line, EL_ADDFN, L"klua-paste", L"Insert pasted text", on_paste);
  el_set(line, EL_EDITOR, "emacs");
  el_source(line, NULL);
  for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
    el_set(line, EL_BIND, keys[i][0], keys[i][1], NULL);
}

repl_editor *repl_editor_new(klua_host *host, History *entries, repl_completer *complete,
                             void *user) {
  repl_editor *e = calloc(1, sizeof *e);
  if (!e)
    return NULL;
  *e = (repl_editor){.host = host, .complete = complete, .user = user, .prompt = ""};
  /* Without a locale for UTF-8, as in an image, libedit would drop all but ASCII. */
  if (!setlocale(LC_CTYPE, "C.UTF-8"))
    return e;
  int fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
  if (fd >= 0 && !(e->terminal = fdopen(fd, "w")))
    close(fd);
  if (!e->terminal || !(e->line = el_init("klua", stdin, e->terminal, stderr))) {
    repl_editor_free(e);
    return NULL;
  }
  const char *type = getenv("TERM");
  e->draws = isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
  e->moves_cursor = e->draws && type && *type && strcmp(type, "dumb") != 0;
  el_set(e->line, EL_CLIENTDATA, e);
  el_set(e->line, EL_PROMPT, prompt_of);
  el_set(e->line, EL_HIST, history, entries);
  el_wset(e->line, EL_GETCFN, read_character);
  bind_keys(e->line);

  struct sigaction action = {.sa_handler = on_terminal_signal, .sa_flags = SA_RESTART};
  sigaction(SIGWINCH, &action, NULL);
  sigaction(SIGCONT, &action, NULL);
  return e;
}

void repl_editor_free(repl_editor *e) {
  if (e && e->line)
    el_end(e->line);
  if (e && e->terminal)
    fclose(e->terminal);
  if (e)
    free(e->plain_line);
  free(e);
}

/* Reads a line as the terminal itself hands it over. */
static repl_input read_plainly(repl_editor *e, const char **line, size_t *size) {
  free(e->plain_line);
  e->plain_line = NULL;
  FILE *text = open_memstream(&e->plain_line, size);
  if (!text)
    return REPL_END;
  if (isatty(STDIN_FILENO))
    fputs(e->prompt, stderr);
  char byte = 0;
  while (byte != '\n' && read_byte(e, &byte)) {
    if (byte != '\r' && byte != '\n')
      fputc(byte, text);
  }
  bool has_line = fclose(text) == 0 && (byte == '\n' || *size > 0);
  *line = e->plain_line;
  return has_line || e->stop != REPL_LINE ? e->stop : REPL_END;
}

repl_input repl_editor_read(repl_editor *e, const char *prompt, const char **line, size_t *size) {
  e->prompt = prompt;
  e->stop = REPL_LINE;
  e->hidden = e->mid_line = false;
  continued = 0;
  fflush(stdout);
  if (!e->line)
    return read_plainly(e, line, size);
  if (e->draws) {
    klua_set_output(e->host, print_output, e);
    klua_set_log(e->host, print_log, e);
    /* Before the prompt shows, or the terminal itself would echo a quick first key. */
    el_set(e->line, EL_PREP_TERM, 1);
  }
  emit(e, PASTE_MARKS_ON);
  int count;
  *line = el_gets(e->line, &count);
  emit(e, PASTE_MARKS_OFF);
  klua_set_output(e->host, NULL, NULL);
  klua_set_log(e->host, NULL, NULL);

  if (*line && e->stop == REPL_LINE) {
    *size = strlen(*line);
    *size -= *size && (*line)[*size - 1] == '\n';
    return REPL_LINE;
  }
  if (e->draws && !e->hidden) {
    fputs(e->stop == REPL_SIGNAL ? "^C\n" : "\n", e->terminal);
    emit(e, "\033[J");
  }
  return e->stop == REPL_LINE ? REPL_END : e->stop;
}
