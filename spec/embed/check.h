/* What the C programs of embed_spec.lua share. Each runs the case named by its argument. */
#pragma once

#include <klua.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
#define CHECK_TEXT(text, wanted) check_text(text, wanted, true, __FILE__, __LINE__)
#define CHECK_HAS(text, part) check_text(text, part, false, __FILE__, __LINE__)
#define CHECK_RUN(host, code, wanted)                                                              \
  check_status(host, klua_run_string(host, code, "case"), wanted, __FILE__, __LINE__)
#define CHECK_OK(host, call) check_status(host, call, KLUA_OK, __FILE__, __LINE__)

static inline void check(bool ok, const char *what, const char *file, int line) {
  if (!ok) {
    fprintf(stderr, "%s:%d: %s\n", file, line, what);
    _Exit(EXIT_FAILURE);
  }
}

static inline void check_text(const char *text, const char *wanted, bool whole, const char *file,
                              int line) {
  bool ok = text && (whole ? strcmp(text, wanted) == 0 : strstr(text, wanted) != NULL);
  check(ok, text ? text : "NULL", file, line);
}

static inline void check_status(const klua_host *host, klua_status status, klua_status wanted,
                                const char *file, int line) {
  check(status == wanted, *klua_error(host) ? klua_error(host) : klua_status_text(status), file,
        line);
}

typedef struct transcript {
  char text[4096];
} transcript;

static inline void record(void *user, const char *bytes, size_t size) {
  transcript *t = user;
  size_t used = strlen(t->text);
  snprintf(t->text + used, sizeof t->text - used, "%.*s", (int)size, bytes);
}

static inline void record_log(void *user, klua_log_level level, const char *line) {
  record(user, level == KLUA_LOG_WARNING ? "! " : "- ", 2);
  record(user, line, strlen(line));
  record(user, "\n", 1);
}

typedef struct test_case {
  const char *name;
  void (*run)(void);
} test_case;

static inline int run_case(const test_case *cases, const char *name) {
  while (cases->name && strcmp(cases->name, name) != 0)
    cases++;
  if (!cases->name)
    return EXIT_FAILURE;
  cases->run();
  return EXIT_SUCCESS;
}
