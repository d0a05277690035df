#include "cli/repl_history.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_ENTRIES = 2000, LONGEST_ENTRY = 16384 };

typedef void history_edit(History *entries, const char *text);

static History *new_entries(void) {
  HistEvent event;
  History *entries = history_init();
  if (entries) {
    history(entries, &event, H_SETSIZE, MOST_ENTRIES);
    history(entries, &event, H_SETUNIQUE, 1);
  }
  return entries;
}

static void enter(History *entries, const char *text) {
  HistEvent event;
  history(entries, &event, H_ENTER, text);
}

static void drop_matches(History *entries, const char *text) {
  HistEvent event;
  int found = history(entries, &event, H_FIRST);
  while (found == 0) {
    if (!strstr(event.str, text)) {
      found = history(entries, &event, H_NEXT);
    } else if ((found = history(entries, &event, H_DEL, event.num)) == 0) {
      free((char *)event.str); /* H_DEL hands over a copy */
      found = history(entries, &event, H_FIRST);
    }
  }
}

static char *find_path(void) {
  const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
  bool has_state = state && *state == '/';
  char *path;
  if (!has_state && !(home && *home))
    return NULL;
  int size = asprintf(&path, "%s%s/klua/history", has_state ? state : home,
                      has_state ? "" : "/.local/state");
  return size < 0 ? NULL : path;
}

static void make_folders(char *path) {
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(path, 0700);
    *slash = '/';
  }
}

static void stop_saving(repl_history *h, int error) {
  if (error)
    fprintf(stderr, "klua: warning: no history is saved in %s: %s\n", h->path, strerror(error));
  free(h->path);
  h->path = NULL;
}

/* Returns a descriptor that holds the file's lock, or -1. A link to /dev/null turns saving off. */
static int lock_file(repl_history *h) {
  if (!h->path)
    return -1;
  struct stat info;
  int fd = open(h->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0600);
  if (fd >= 0 && fstat(fd, &info) == 0 && S_ISREG(info.st_mode) && fchmod(fd, 0600) == 0) {
    flock(fd, LOCK_EX);
    return fd;
  }
  stop_saving(h, fd < 0 ? errno : 0);
  if (fd >= 0)
    close(fd);
  return -1;
}

/* The file is read again each time, so that sessions keep each other's entries. */
static void change(repl_history *h, history_edit *edit, const char *text) {
  edit(h->entries, text);
  int lock = lock_file(h);
  if (lock < 0)
    return;
  HistEvent event;
  History *saved = new_entries();
  if (saved) {
    history(saved, &event, H_LOAD, h->path);
    edit(saved, text);
    if (history(saved, &event, H_SAVE, h->path) < 0)
      stop_saving(h, errno);
    history_end(saved);
  }
  close(lock);
}

bool repl_history_open(repl_history *h, bool saved) {
  *h = (repl_history){.entries = new_entries()};
  if (h->entries && saved && (h->path = find_path()))
    make_folders(h->path);
  int lock = lock_file(h);
  if (lock >= 0) {
    HistEvent event;
    history(h->entries, &event, H_LOAD, h->path);
    close(lock);
  }
  return h->entries != NULL;
}

void repl_history_add(repl_history *h, const char *entry) {
  if (strlen(entry) <= LONGEST_ENTRY)
    change(h, enter, entry);
  else
    enter(h->entries, entry);
}

void repl_history_forget(repl_history *h, const char *text) {
  change(h, drop_matches, text);
}

void repl_history_close(repl_history *h) {
  if (h->entries)
    history_end(h->entries);
  free(h->path);
}
