/* The cases that need no cluster. They are also built with the header of 0.1.0, so they use nothing
 * newer. */
#include "check.h"

#include <lauxlib.h>
#include <locale.h>
#include <lualib.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

static void calls(void) {
  klua_host *host = klua_new();
  CHECK_RUN(
      host,
      "hooks = {} function hooks.add(a, none, t) klua.sleep(0.01)"
      "  return { sum = a + t.n, none = none == nil, empty = t.empty } end "
      "function nothing() end function bad() return print end function same(...) return {...} end",
      KLUA_OK);
  CHECK(!klua_result(host));
  CHECK_OK(host, klua_call(host, "hooks.add", "[9007199254740992, null, {\"n\":1,\"empty\":[]}]"));
  CHECK_TEXT(klua_result(host), "{\"empty\":[],\"none\":true,\"sum\":9007199254740993}");
  CHECK_OK(host, klua_call(host, "same", "[1,2]"));
  CHECK_OK(host, klua_call(host, "same", klua_result(host)));
  CHECK_TEXT(klua_result(host), "[1,2]");
  CHECK_OK(host, klua_call(host, "nothing", NULL));
  CHECK_TEXT(klua_result(host), "null");
  CHECK(klua_call(host, "bad", NULL) == KLUA_FAILED && !klua_result(host));
  CHECK(klua_call(host, "hooks.absent", NULL) == KLUA_FAILED);
  CHECK_HAS(klua_error(host), "no function 'hooks.absent'");
  CHECK(klua_call(host, "nothing", "{}") == KLUA_FAILED);
  CHECK_HAS(klua_error(host), "JSON array");
  CHECK(klua_call(host, "nothing", "[1,") == KLUA_FAILED);
  CHECK(lua_gettop(klua_state(host)) == 0);
  klua_free(host);
}

static void echo(void *user, const char *arguments, klua_reply *reply) {
  ++*(int *)user;
  klua_reply_string(reply, "replaced");
  if (strcmp(arguments, "[\"fail\"]") == 0)
    klua_reply_error(reply, "Mine", "on request");
  else if (strcmp(arguments, "[\"broken\"]") == 0)
    klua_reply_json(reply, "{");
  else if (strcmp(arguments, "[]") != 0)
    klua_reply_json(reply, arguments);
}

static void reenter(void *user, const char *arguments, klua_reply *reply) {
  (void)arguments, (void)reply;
  CHECK(klua_run_string(user, "", NULL) == KLUA_MISUSE);
  CHECK(klua_step(user) == KLUA_MISUSE && klua_wait(user) == KLUA_MISUSE);
}

static void functions(void) {
  klua_host *host = klua_new_sandbox();
  int count = 0;
  CHECK_OK(host, klua_register(host, "echo", echo, &count));
  CHECK_OK(host, klua_register(host, "reenter", reenter, host));
  CHECK_RUN(host,
            "local got = echo(1, nil, { a = 'é' }) assert(got[2] == klua.null and got[3].a == 'é') "
            "assert(echo() == 'replaced') assert(select('#', reenter()) == 0) "
            "local _, err = pcall(echo, 'fail') assert(err.reason == 'Mine') "
            "assert(not pcall(echo, 'broken')) assert(not pcall(echo, print))",
            KLUA_OK);
  CHECK(count == 4);
  CHECK_TEXT(klua_error(host), "");
  klua_free(host);
}

static void output(void) {
  transcript out = {""}, log = {""};
  klua_host *host = klua_new();
  CHECK_RUN(host, "warn 'unasked' klua.json.decode '{\"a\":1,\"a\":2}'", KLUA_OK);
  CHECK_OK(host, klua_set_output(host, record, &out));
  klua_set_log(host, record_log, &log);
  CHECK_RUN(host, "print(1, nil) io.write('a', 2) io.stdout:write 'b' warn('x', '\\27')", KLUA_OK);
  CHECK_TEXT(out.text, "1\tnil\na2b");
  CHECK_TEXT(log.text, "! x\\x1b\n");
  klua_free(host);
}

static void errors(void) {
  klua_host *host = klua_new();
  CHECK_RUN(host, "x =", KLUA_FAILED);
  CHECK_HAS(klua_error(host), "case:1:");
  CHECK_RUN(host, "\nerror 'boom'", KLUA_FAILED);
  CHECK_TEXT(klua_error_field(host, "message"), "case:2: boom");
  CHECK_TEXT(klua_error_field(host, "reason"), "Failed");
  CHECK_HAS(klua_error_field(host, "traceback"), "main chunk");
  CHECK_RUN(host, "klua.sleep 'x'", KLUA_FAILED);
  CHECK_TEXT(klua_error_field(host, "reason"), "Invalid");
  CHECK_TEXT(klua_error_field(host, "where"), "case:1");
  CHECK(!klua_error_field(host, "verb") && !klua_error_field(host, "unknown"));
  CHECK_RUN(host, "error { size = 3 }", KLUA_FAILED);
  CHECK_TEXT(klua_error(host), "{\"size\":3}");
  CHECK_RUN(host, "error(setmetatable({}, { __tostring = error }))", KLUA_FAILED);
  CHECK_RUN(host, "os.exit(7)", KLUA_EXITED);
  CHECK(klua_exit_code(host) == 7);
  CHECK(klua_run_file(host, "/nonexistent/a.lua") == KLUA_FAILED);
  CHECK(klua_set_option(host, KLUA_CONTEXT, "") == KLUA_MISUSE);
  CHECK(klua_set_option(host, (klua_option)99, "x") == KLUA_MISUSE);
  CHECK(klua_set_max_time(host, -1) == KLUA_MISUSE && klua_wait(host) == KLUA_MISUSE);
  CHECK(klua_allow_namespace(host, "a b") == KLUA_MISUSE);
  CHECK_RUN(host, "", KLUA_OK);
  CHECK(!klua_error_field(host, "reason") && lua_gettop(klua_state(host)) == 0);
  klua_free(host);
}

static void lua_api(void) {
  klua_host *host = klua_new();
  lua_State *L = klua_state(host);
  CHECK(luaL_loadstring(L, "klua.sleep(0) return ... * 2, nil") == LUA_OK);
  lua_pushinteger(L, 21);
  CHECK_OK(host, klua_run_function(host, 1));
  CHECK(lua_gettop(L) == 2 && lua_tointeger(L, 1) == 42);
  CHECK(luaL_loadstring(L, "error 'no'") == LUA_OK);
  CHECK(klua_run_function(host, 0) == KLUA_FAILED && lua_gettop(L) == 2);
  klua_free(host);

  L = luaL_newstate();
  luaL_openlibs(L);
  luaL_requiref(L, "klua", luaopen_klua, 1);
  CHECK(!luaL_dostring(L, "return klua.json.encode(klua.map({ 1, 2 }, math.sqrt)[1])"));
  CHECK_TEXT(lua_tostring(L, -1), "1");
  lua_close(L);
}

static klua_status drive(klua_host *host, klua_status status) {
  while (status == KLUA_PENDING) {
    poll(&(struct pollfd){.fd = klua_fd(host), .events = POLLIN}, 1, klua_timeout_ms(host));
    status = klua_step(host);
  }
  return status;
}

static void stepping(void) {
  klua_host *host = klua_new();
  CHECK(klua_timeout_ms(host) == -1);
  CHECK(klua_start_string(host, "klua.sleep(3600)", NULL) == KLUA_PENDING);
  CHECK(klua_step(host) == KLUA_PENDING && klua_timeout_ms(host) > 3000 * 1000);
  CHECK(klua_start_string(host, "", NULL) == KLUA_MISUSE);
  klua_interrupt(host);
  CHECK(drive(host, KLUA_PENDING) == KLUA_INTERRUPTED);

  const char *blocking = "coroutine.wrap(klua.sleep)(0.01)";
  CHECK(drive(host, klua_start_string(host, blocking, NULL)) == KLUA_FAILED);
  CHECK_HAS(klua_error(host), "without blocking the host");
  klua_set_flag(host, KLUA_STEP_MAY_BLOCK, true);
  CHECK_OK(host, drive(host, klua_start_string(host, blocking, NULL)));

  klua_set_max_time(host, 0.05);
  CHECK(drive(host, klua_start_string(host, "klua.sleep(3600)", NULL)) == KLUA_TIME_LIMIT);
  klua_free(host);
}

static void kept_tasks(void) {
  transcript log = {""};
  klua_host *host = klua_new();
  klua_set_log(host, record_log, &log);
  klua_set_flag(host, KLUA_KEEP_TASKS, true);
  CHECK_RUN(host,
            "klua.spawn(function() klua.sleep(0.01) error('late', 0) end) "
            "kept = klua.spawn(function() pcall(klua.sleep, 3600) klua.sleep(0.01) warn 'bye' end)",
            KLUA_OK);
  klua_interrupt(host);
  while (!*log.text)
    CHECK_OK(host, drive(host, KLUA_PENDING));
  klua_interrupt(host);
  CHECK_RUN(host, "klua.sleep(0) assert(not kept.done)", KLUA_OK);
  klua_free(host);
  CHECK_TEXT(log.text, "! a task failed: late\n! bye\n");
}

static void limits(void) {
  klua_host *host = klua_new_sandbox();
  klua_set_max_time(host, 0.05);
  CHECK_RUN(host, "pcall(function() while true do end end) went_on = true", KLUA_TIME_LIMIT);
  CHECK_TEXT(klua_error(host), "case:1: reached the time limit of 0.05 s");
  CHECK_TEXT(klua_error_field(host, "reason"), "TimeLimit");
  klua_set_max_time(host, 0);
  klua_set_max_memory(host, 4 << 20);
  CHECK_RUN(host, "pcall(function() while true do all = { all } end end) went_on = true",
            KLUA_MEMORY_LIMIT);
  CHECK_RUN(host, "all = nil", KLUA_OK);
  CHECK_RUN(host, "assert(not went_on) klua.map({ 1, 2 }, klua.copy)", KLUA_OK);
  klua_free(host);
}

static klua_host *interrupted_host;

static void on_alarm(int number) {
  (void)number;
  klua_interrupt(interrupted_host); // NOLINT(bugprone-signal-handler,cert-sig30-c)
}

static void set_alarm(void *user, const char *arguments, klua_reply *reply) {
  (void)user, (void)arguments, (void)reply;
  ualarm(20000, 0);
}

static void signals(void) {
  klua_host *host = interrupted_host = klua_new();
  klua_register(host, "set_alarm", set_alarm, NULL);
  signal(SIGALRM, on_alarm);
  CHECK_RUN(host, "set_alarm() klua.sleep(3600)", KLUA_INTERRUPTED);
  CHECK_RUN(host, "set_alarm() while true do end", KLUA_INTERRUPTED);
  CHECK_RUN(host, "klua.spawn(klua.sleep, 3600) set_alarm()", KLUA_INTERRUPTED);
  CHECK_RUN(host, "set_alarm() pcall(klua.sleep, 3600)", KLUA_OK);
  klua_free(host);
}

static void decimal_comma(void) {
  CHECK(setlocale(LC_ALL, "") && *localeconv()->decimal_point == ',');
  klua_host *host = klua_new();
  CHECK_RUN(host,
            "function sum(x) return { x + 0.25, klua.yaml.decode '1.5', klua.yaml.encode(0.5),"
            "  klua.quantity '1.5k', klua.duration '1.5s' } end",
            KLUA_OK);
  CHECK_OK(host, klua_call(host, "sum", "[1.5]"));
  CHECK_TEXT(klua_result(host), "[1.75,1.5,\"0.5\\n\",1500,1.5]");
  klua_free(host);
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      {"calls", calls},
      {"functions", functions},
      {"output", output},
      {"errors", errors},
      {"lua_api", lua_api},
      {"stepping", stepping},
      {"limits", limits},
      {"kept_tasks", kept_tasks},
      {"signals", signals},
      {"decimal_comma", decimal_comma},
      {0},
  };
  return run_case(cases, argv[argc - 1]);
}
