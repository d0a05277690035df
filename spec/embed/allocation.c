/* Fails each allocation of klua, Lua and cJSON in turn, while the script in argv[1] runs. It is
 * linked with --wrap for the functions below. The sanitizers are the judge. */
#include "check.h"

#include <cJSON.h>
#include <lauxlib.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size), *__wrap_realloc(void *block, size_t size);
char *__real_strdup(const char *text), *__wrap_strdup(const char *text);
lua_State *__wrap_luaL_newstate(void);
void __real_lua_setallocf(lua_State *L, lua_Alloc f, void *user);
void __wrap_lua_setallocf(lua_State *L, lua_Alloc f, void *user);

static long allocations, first_failure, last_failure;
static bool is_state_new;

static bool fails(void) {
  allocations++;
  return allocations >= first_failure && allocations <= last_failure;
}

void *__wrap_malloc(size_t size) {
  return fails() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size) {
  return fails() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *block, size_t size) {
  return fails() ? NULL : __real_realloc(block, size);
}

char *__wrap_strdup(const char *text) {
  return fails() ? NULL : __real_strdup(text);
}

static void *allocate(void *user, void *block, size_t old_size, size_t size) {
  (void)user, (void)old_size;
  if (size)
    return __wrap_realloc(block, size);
  free(block);
  return NULL;
}

lua_State *__wrap_luaL_newstate(void) {
  is_state_new = true;
  return lua_newstate(allocate, NULL);
}

/* A state's first new allocator keeps spare blocks, which would hide most allocations from here. */
void __wrap_lua_setallocf(lua_State *L, lua_Alloc f, void *user) {
  if (!is_state_new)
    __real_lua_setallocf(L, f, user);
  is_state_new = false;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void echo(void *user, const char *arguments, klua_reply *reply) {
  (void)user;
  klua_reply_json(reply, arguments);
}

static void later(void *user, const char *arguments, klua_reply *reply) {
  (void)user;
  klua_resolve_json(klua_reply_defer(reply), arguments);
}

static void resolve(void *user, klua_pending *pending) {
  (void)user;
  klua_resolve_error(pending, "Dropped", "nobody waits");
}

static void never(void *user, const char *arguments, klua_reply *reply) {
  (void)user, (void)arguments;
  klua_reply_defer(reply);
  klua_reply_on_cancel(reply, resolve, NULL);
}

static klua_status run(klua_host *host, const char *script) {
  klua_status status = klua_set_option(host, KLUA_NAMESPACE, "default");
  status = status ? status : klua_register(host, "echo", echo, NULL);
  status = status ? status : klua_run_string(host, script, "script");
  return status ? status : klua_call(host, "main", "[{\"a\":[1.5]}]");
}

/* Lua tries again after a failure, so it takes two in a row; or all from there on. */
static void fail_from(long first, long count) {
  allocations = 0;
  first_failure = first;
  last_failure = first + count - 1;
}

static void check_outcome(klua_host *host, klua_status status, const char *wanted) {
  if (status == KLUA_OK)
    CHECK_TEXT(klua_result(host), wanted);
  else
    CHECK(*klua_error(host) && klua_error_field(host, "reason"));
}

/* Calls `main` as a job, beside one that is dropped and one that is left to klua_free. */
static void run_jobs(const char *script, const char *wanted) {
  klua_host *host = klua_new();
  if (!host || klua_register(host, "app.later", later, NULL) ||
      klua_register(host, "app.never", never, NULL) || klua_revoke_clients(host) ||
      klua_set_step_budget(host, 1e-9) || klua_set_max_cpu_time(host, 3600) ||
      klua_run_string(host, script, "script")) {
    klua_free(host);
    return;
  }
  klua_job *dropped = klua_submit(host, "app.never", NULL);
  klua_job *left = klua_submit(host, "app.never", NULL);
  klua_job *job = klua_submit(host, "main", "[{\"a\":[1.5]}]");
  while (job && klua_job_status(job) == KLUA_PENDING)
    klua_step(host);
  if (!job)
    CHECK_HAS(klua_error(host), "memory");
  else if (klua_job_status(job) == KLUA_OK)
    CHECK_TEXT(klua_job_results(job), wanted);
  else
    CHECK(allocations >= first_failure && *klua_job_error(job));
  klua_job_free(dropped);
  klua_free(host);
  CHECK(!left || klua_job_status(left) != KLUA_PENDING);
  klua_job_free(left);
  klua_job_free(job);
}

/* Making the host is not failed again, since "new" has done that. */
static long fail_jobs(const char *script, const char *wanted) {
  fail_from(0, 0);
  klua_host *host = klua_new();
  long skipped = allocations, turn = 0;
  klua_free(host);
  for (bool failed = true; failed; turn++) {
    fail_from(skipped + turn / 2 + 1, turn % 2 ? 2 : 1L << 40);
    run_jobs(script, wanted);
    failed = allocations >= first_failure;
  }
  return turn / 2;
}

static const char *refuse_text(void *text, const klua_request *request, const char *before,
                               const char *after) {
  (void)request;
  CHECK(before && after);
  return strstr(after, text) ? "no" : NULL;
}

static const char *give_token(void *token, bool was_refused) {
  (void)was_refused;
  return token;
}

/* Connects with credentials from memory. */
static klua_status connect_host(klua_host *host) {
  klua_status status = klua_set_option(host, KLUA_KUBECONFIG_DATA, getenv("SPEC_KUBECONFIG"));
  status = status ? status : klua_set_option(host, KLUA_CA_DATA, getenv("SPEC_CA"));
  status = status ? status : klua_set_token_source(host, give_token, "token");
  status = status ? status : klua_check(host, "return kube.server", NULL);
  return status ? status : klua_run_string(host, "return kube.server", NULL);
}

static klua_status plan_write(klua_host *host) {
  klua_status status = klua_set_flag(host, KLUA_PLAN, true);
  status = status ? status : klua_call(host, "write", "[\"planned\"]");
  const char *changes = status ? NULL : klua_changes(host);
  if (changes)
    CHECK_HAS(changes, ": planned\\n");
  status = status || changes ? status : KLUA_FAILED;
  return status ? status : klua_set_flag(host, KLUA_PLAN, false);
}

static klua_status refuse_write(klua_host *host) {
  klua_status status = klua_set_review(host, refuse_text, "refused");
  CHECK(klua_call(host, "write", "[\"refused\"]") != KLUA_OK);
  return status || strcmp(klua_error_field(host, "reason"), "Forbidden") == 0 ? status
                                                                              : KLUA_FAILED;
}

/* The spec's server checks that none of these writes is for real. */
static long fail_policy(const char *script) {
  klua_host *host = klua_new_sandbox();
  CHECK_OK(host, connect_host(host));
  CHECK_RUN(host, script, KLUA_OK);
  fail_from(1, 1L << 40);
  CHECK(klua_set_review(host, refuse_text, "refused") != KLUA_OK);
  fail_from(0, 0);
  CHECK(klua_call(host, "write", "[\"unreviewed\"]") == KLUA_FAILED);
  CHECK_HAS(klua_error(host), "has not reviewed it");

  /* The first two are mostly Lua, and wait for the server in each turn. */
  static const struct {
    klua_status (*run)(klua_host *host);
    long stride;
  } parts[] = {{refuse_write, 3}, {plan_write, 7}, {connect_host, 1}};
  long turns = 0;
  for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
    CHECK_OK(host, parts[i].run(host));
    bool failed = true;
    for (long first = 1; failed; first += parts[i].stride, turns++) {
      fail_from(first, first % 2 ? 2 : 1L << 40);
      klua_status status = parts[i].run(host);
      failed = allocations >= first_failure;
      CHECK(status == KLUA_OK || (failed && *klua_error(host)));
    }
    fail_from(0, 0);
  }
  klua_free(host);
  return turns;
}

/* With "jobs" or "policy", see above. With "new", every turn has a new host. With "same", one warm
 * host has to survive them all. */
int main(int argc, char **argv) {
  CHECK(argc == 4);
  const char *script = argv[1], *wanted = argv[2];
  bool is_new = strcmp(argv[3], "new") == 0;
  cJSON_InitHooks(&(cJSON_Hooks){__wrap_malloc, free});
  if (strcmp(argv[3], "jobs") == 0) {
    printf("%ld\n", fail_jobs(script, wanted));
    return EXIT_SUCCESS;
  }
  if (strcmp(argv[3], "policy") == 0) {
    printf("%ld\n", fail_policy(script));
    return EXIT_SUCCESS;
  }
  klua_host *same = klua_new();
  CHECK_OK(same, run(same, script));
  long turn = 0;
  for (bool failed = true; failed; turn++) {
    fail_from(turn / 2 + 1, turn % 2 ? 2 : 1L << 40);
    klua_host *host = is_new ? klua_new() : same;
    if (host)
      check_outcome(host, run(host, script), wanted);
    failed = allocations >= first_failure;
    if (is_new)
      klua_free(host);
  }
  fail_from(0, 0);
  CHECK_OK(same, run(same, script));
  check_outcome(same, KLUA_OK, wanted);
  klua_free(same);
  printf("%ld\n", turn / 2);
  return EXIT_SUCCESS;
}
