/* What klua keeps for one Lua state. */
#pragma once

#include "net/http.h"

#include <lua.h>
#include <stdio.h>

/* Registry key of the function that loads the library's own modules, private ones included. */
#define LIBRARY_REQUIRE_KEY "klua.require"

typedef enum log_level { LOG_LEVEL_WARNING, LOG_LEVEL_NOTICE, LOG_LEVEL_REQUEST } log_level;

/* Tasks that are cancelled, limited and waited for together. A task joins the group of the one that
 * spawns it. */
typedef struct task_group {
  struct quota *quota;     /* optional; in force while its tasks run */
  waker waker;             /* optional; fired when a task has run, or a failure is overdue */
  struct task *foreground; /* what an interrupt cancels; with NULL, every task */
  bool interrupted;        /* its owner clears this */
  bool idle;               /* an interrupt counts only if it comes while one of the tasks runs */
  chain link, live, unjoined_failures, warned_failures;
} task_group;

typedef struct context {
  loop *loop;
  http *http;
  http *outside_http; /* for servers other than clusters, so that neither disturbs the other */

  /* A host sets these, and owns what they point to. All are optional. */
  struct budget *budget;
  const struct kube_options *defaults;                        /* of klua.connect */
  const struct kube_policy *policy;                           /* binds every client */
  void (*log)(void *user, log_level level, const char *line); /* stderr until replaced */
  void *log_user;
  FILE *output;     /* replaces stdout; see context_print */
  bool never_block; /* a task's wait that cannot yield raises */
  /* A script's __tostring is running in no task, so what it started would escape its limits. */
  bool is_wording_error;
  double pause_at; /* from this time on, the scheduler's turn ends as soon as it can */
  bool log_requests, log_as_json;
  bool log_is_stderr;  /* a replaced log still goes to stderr, so progress may be drawn there */
  bool progress_shown; /* see context_show_progress */

  /* The scheduler's (task.c). */
  chain live, ready, turn_end;
  task_group tasks;     /* those that are in no other group */
  chain other_groups;   /* their owners link them here, so that interrupts reach them */
  struct task *current; /* NULL outside any task */
  struct task *paused;  /* stopped by `pause_at`; it is the next to run */
} context;

/* Creates the context at first use. It lives until the state is closed. May raise. */
context *context_of(lua_State *L);

/* Control characters are escaped, so a line may quote cluster data. */
void context_log(const context *c, log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The default log. */
void context_log_to_stderr(void *user, log_level level, const char *line);

/* Writes a script's results, and raises if that fails. In a task, a closed pipe is an interrupt. */
void context_print(lua_State *L, const char *bytes, size_t size);

/* Whether stderr is a terminal, and the place where the log goes. */
bool context_can_show_progress(const context *c);
/* Replaces the transient line on stderr; "" removes it. So does the next line of the log. */
void context_show_progress(context *c, const char *text);
