#include "cli/stray_flags.h"

#include "cli/private.h"
#include "data/text.h"

typedef struct stray_flag {
  const char *name, *value;
} stray_flag;

/* The value of the flag `name` at this argument, in any form that kubectl takes; or NULL. */
static const char *value_at(const flags *f, int index, const char *name) {
  const char *word = f->arguments[index], *letters = flags_skip_dashes(word);
  name = flags_skip_dashes(name);
  if (letters == word || !text_starts_with(letters, name))
    return NULL;
  const char *rest = letters + strlen(name);
  if (!*rest)
    return index + 1 < f->flaggable_count ? f->arguments[index + 1] : NULL;
  if (*rest == '=')
    return rest + 1;
  return text_starts_with(word, "-n") && text_is(name, "n") ? rest : NULL;
}

static int push_flag(lua_State *L, const void *data) {
  const stray_flag *stray = data;
  lua_pushstring(L, stray->name);
  lua_pushstring(L, stray->value);
  return 2;
}

static klua_status guard(klua_host *host, const flags *f, const char *name, const char *given) {
  klua_status status = KLUA_OK;
  for (int i = 1; i < f->flaggable_count && status == KLUA_OK; i++) {
    stray_flag stray = {name, value_at(f, i, name)};
    if (text_is_set(stray.value) && *stray.value != '-' && !text_is(stray.value, given))
      status = private_run(host, "klua.command.stray_flags", "guard", push_flag, &stray);
  }
  return status;
}

klua_status stray_flags_guard(klua_host *host, const flags *f) {
  bool failed = guard(host, f, "-n", f->namespace) || guard(host, f, "--namespace", f->namespace) ||
                guard(host, f, "--as", f->as);
  return failed ? KLUA_FAILED : KLUA_OK;
}
