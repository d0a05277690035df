/* klua.native.display: how much of a terminal a character takes. */
#include "binding.h"

#include <locale.h>
#include <wchar.h>

static int locale_release(lua_State *L) {
  locale_t *locale = lua_touserdata(L, 1);
  if (*locale)
    freelocale(*locale);
  *locale = (locale_t)0;
  return 0;
}

static const binding_type locale_type = {.name = "klua.Locale", .release = locale_release};

/* The upvalue is a UTF-8 locale, so that the process's own does not matter. */
static int character_width(lua_State *L) {
  wchar_t character = (wchar_t)luaL_checkinteger(L, 1);
  locale_t before = uselocale(*(locale_t *)lua_touserdata(L, lua_upvalueindex(1)));
  int width = wcwidth(character);
  uselocale(before);
  lua_pushinteger(L, width < 0 ? 1 : width);
  return 1;
}

NATIVE_MODULE(display) {
  lua_newtable(L);
  locale_t *locale = binding_new(L, &locale_type, sizeof(locale_t), 0);
  *locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
  lua_pushcclosure(L, character_width, 1);
  lua_setfield(L, -2, "character_width");
  return 1;
}
