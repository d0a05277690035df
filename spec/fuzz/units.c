/* Quantities, durations and times. Times are parsed in Lua, where the fuzzer sees no branches, so
 * a hook counts the lines that run. */
#include "fuzz.h"

#include <klua.h>
#include <lauxlib.h>

static const char SCRIPT[] =
    "local function read(parse, text)\n"
    "  local ok, value = pcall(parse, text)\n"
    "  assert(ok or value.reason == 'Invalid', value)\n"
    "  assert(not ok or value == value, 'not a number')\n"
    "  return ok and value\n"
    "end\n"
    "local function near(a, b)\n"
    "  return a == b or math.abs(a - (b + 0.0)) <= math.abs(b + 0.0) * 1e-12\n"
    "end\n"
    "function check(text)\n"
    "  local quantity, duration = read(klua.quantity, text), read(klua.duration, text)\n"
    "  assert(not quantity or not tonumber(text) or near(quantity, tonumber(text)), 'quantity')\n"
    "  local twice = duration and text:find '^%d.*%D$' and read(klua.duration, text .. text)\n"
    "  assert(not twice or near(twice, 2 * duration), 'duration')\n"
    "  local time = read(klua.time.parse, text)\n"
    "  local ok, again = pcall(klua.time.format, time)\n"
    "  assert(not ok or klua.time.parse(again) == math.floor(time), 'time')\n"
    "end\n";

__attribute__((section("__libfuzzer_extra_counters"))) static unsigned char steps[1 << 14];

static void count_step(lua_State *L, lua_Debug *where) {
  static unsigned previous;
  (void)L;
  steps[(previous * 131 + (unsigned)where->currentline) % sizeof steps]++;
  previous = (unsigned)where->currentline;
}

int LLVMFuzzerTestOneInput(const char *input, size_t size) {
  static klua_host *host;
  if (!host)
    REQUIRE((host = klua_new()) && klua_run_string(host, SCRIPT, "units") == KLUA_OK);
  lua_State *L = klua_state(host);
  lua_sethook(L, count_step, LUA_MASKLINE, 0);
  lua_getglobal(L, "check");
  lua_pushlstring(L, input, size);
  if (lua_pcall(L, 1, 0, 0) != LUA_OK)
    broken(luaL_tolstring(L, -1, NULL), __FILE__, __LINE__);
  return 0;
}
