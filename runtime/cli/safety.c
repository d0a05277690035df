#include "cli/safety.h"

#include "cli/private.h"

#include <stdio.h>
#include <unistd.h>

#define MODULE "klua.command.safety"

static bool is_wanted(const flags *f) {
  return f->plan || f->ask || f->journal || f->undo_on_error;
}

static void set_switch(lua_State *L, const char *name, bool is_on) {
  lua_pushboolean(L, is_on);
  lua_setfield(L, -2, name);
}

static void set_text(lua_State *L, const char *name, const char *text) {
  lua_pushstring(L, text);
  lua_setfield(L, -2, name);
}

static int push_flags(lua_State *L, const void *data) {
  const flags *f = data;
  lua_newtable(L);
  set_switch(L, "plan", f->plan);
  set_switch(L, "plan_full", f->plan_full);
  set_switch(L, "ask", f->ask);
  set_switch(L, "undo_on_error", f->undo_on_error);
  set_switch(L, "stores_nothing", f->dry_run || f->read_only);
  set_switch(L, "is_subcommand", f->subcommand != NULL);
  set_text(L, "plan_file", f->plan_file);
  set_text(L, "journal", f->journal);
  return 1;
}

static int push_boolean(lua_State *L, const void *data) {
  lua_pushboolean(L, *(const bool *)data);
  return 1;
}

klua_status safety_begin(klua_host *host, const flags *f) {
  return is_wanted(f) ? private_run(host, MODULE, "begin", push_flags, f) : KLUA_OK;
}

klua_status safety_finish(klua_host *host, const flags *f, bool has_failed) {
  if (f->dry_run && !f->plan && !f->interactive && isatty(STDERR_FILENO)) {
    fflush(stdout);
    fputs("klua: dry run: nothing was stored; --plan shows what would change\n", stderr);
  }
  if (!is_wanted(f))
    return KLUA_OK;
  /* The limits were for the script, and may be what has ended it. */
  klua_set_max_time(host, 0);
  klua_set_max_memory(host, 0);
  return private_run(host, MODULE, "finish", push_boolean, &has_failed);
}
