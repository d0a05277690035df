/* The cases of hosting_spec.lua. The environment has what each connects with. */
#include "check.h"

#define CONFIG_MAP "local ConfigMap = kube:resource 'v1/ConfigMap' "
#define CREATE CONFIG_MAP "ConfigMap:create { metadata = { name = 'a' }, data = { n = '1' } } "

static klua_host *new_tenant(void) {
  klua_host *host = klua_new_sandbox();
  CHECK_OK(host, klua_set_option(host, KLUA_NAMESPACE, getenv("SPEC_NAMESPACE")));
  CHECK_OK(host, klua_allow_namespace(host, getenv("SPEC_NAMESPACE")));
  CHECK_OK(host, klua_set_max_memory(host, 16 << 20));
  return host;
}

static void plan(void) {
  klua_host *host = new_tenant();
  CHECK_RUN(host, "earlier = kube:resource 'v1/ConfigMap'", KLUA_OK);
  CHECK(!klua_changes(host));
  CHECK_OK(host, klua_set_flag(host, KLUA_PLAN, true));
  CHECK_OK(host, klua_set_flag(host, KLUA_DRY_RUN, false));
  CHECK_RUN(host, CREATE "assert(earlier:patch('a', { data = { n = '2' } }) and kube.dry_run)",
            KLUA_OK);
  puts(klua_changes(host));

  CHECK_RUN(host, "if", KLUA_FAILED);
  CHECK_TEXT(klua_changes(host), "{\"changes\":[],\"incomplete\":true,\"version\":1}");
  CHECK_RUN(host, "function make(name) earlier:create { metadata = { name = name } } end", KLUA_OK);
  klua_job *first = klua_submit(host, "make", "[\"first\"]");
  CHECK_OK(host, klua_call(host, "make", "[\"second\"]"));
  CHECK(klua_job_wait(first) == KLUA_OK);
  klua_job_free(first);
  CHECK_HAS(klua_changes(host), "/first");
  CHECK_HAS(klua_changes(host), "/second");

  CHECK(klua_start_string(host, CREATE "error 'halfway'", NULL) == KLUA_PENDING);
  CHECK(klua_set_flag(host, KLUA_PLAN, false) == KLUA_MISUSE);
  CHECK(klua_wait(host) == KLUA_FAILED);
  CHECK_OK(host, klua_set_flag(host, KLUA_PLAN, false));
  puts(klua_changes(host));

  CHECK_RUN(host, "assert(not earlier:find 'a') " CREATE, KLUA_OK);
  CHECK(!klua_changes(host));
  CHECK_HAS(klua_error(host), "there is no plan");
  klua_free(host);
}

static void plan_with_jobs(void) {
  klua_host *host = klua_new();
  CHECK_OK(host, klua_set_flag(host, KLUA_PLAN, true));
  CHECK_RUN(host,
            "function skip(name) klua.run({ name }, { dry_run = 'skip' }) end "
            "function stubborn() pcall(klua.sleep, 60) end skip 'true'",
            KLUA_OK);
  klua_job *job = klua_submit(host, "skip", "[\"false\"]");
  CHECK(!klua_changes(host));
  CHECK_HAS(klua_error(host), "not finished");
  CHECK(klua_job_wait(job) == KLUA_OK);
  klua_job_free(job);
  CHECK_HAS(klua_changes(host), "run true");
  CHECK_HAS(klua_changes(host), "run false");
  CHECK(!strstr(klua_changes(host), "incomplete"));

  job = klua_submit(host, "stubborn", NULL);
  CHECK(klua_step(host) == KLUA_PENDING);
  klua_job_cancel(job);
  CHECK(klua_job_wait(job) == KLUA_OK);
  klua_job_free(job);
  CHECK_HAS(klua_changes(host), "\"incomplete\":true");
  klua_free(host);
}

static void plan_with_kept_tasks(void) {
  klua_host *host = klua_new_sandbox();
  CHECK_OK(host, klua_set_flag(host, KLUA_KEEP_TASKS, true));
  CHECK_OK(host, klua_set_flag(host, KLUA_PLAN, true));
  CHECK_RUN(host, "kept = klua.spawn(klua.sleep, 60)", KLUA_OK);
  CHECK_HAS(klua_changes(host), "\"incomplete\":true");
  CHECK(klua_set_flag(host, KLUA_PLAN, false) == KLUA_MISUSE);
  CHECK_HAS(klua_error(host), "kept tasks");
  CHECK_RUN(host, "assert(kube.dry_run) kept:cancel() pcall(kept.join, kept)", KLUA_OK);
  CHECK_RUN(host, "klua.spawn(error, 'unseen') klua.sleep(0.001)", KLUA_OK);
  CHECK_HAS(klua_changes(host), "\"incomplete\":true");
  CHECK_OK(host, klua_set_flag(host, KLUA_PLAN, false));
  klua_free(host);
}

static void identity_of_jobs(void) {
  klua_host *host = klua_new();
  CHECK_OK(host, klua_set_option(host, KLUA_AS, "alice"));
  CHECK_RUN(host, "local first = kube function is_same() return rawequal(kube, first) end",
            KLUA_OK);
  klua_job *job = klua_submit(host, "is_same", NULL);
  CHECK(klua_set_option(host, KLUA_AS, NULL) == KLUA_MISUSE);
  CHECK_HAS(klua_error(host), "a host for each identity");
  CHECK(klua_set_token_source(host, NULL, NULL) == KLUA_MISUSE);
  CHECK(klua_set_request_timeout(host, 1) == KLUA_MISUSE);
  CHECK(klua_revoke_clients(host) == KLUA_MISUSE);
  CHECK(klua_job_wait(job) == KLUA_OK);
  CHECK_TEXT(klua_job_result(job), "true");
  CHECK_OK(host, klua_set_option(host, KLUA_AS, NULL));
  klua_job_free(job);
  klua_free(host);
}

static void plan_and_system(void) {
  klua_host *host = klua_new();
  CHECK_OK(host, klua_set_flag(host, KLUA_PLAN, true));
  CHECK_RUN(host, "klua.run { 'true' }", KLUA_FAILED);
  CHECK_TEXT(klua_error_field(host, "reason"), "ReadOnly");
  CHECK_RUN(host, "klua.run({ 'false' }, { dry_run = 'skip' })", KLUA_OK);
  CHECK_HAS(klua_changes(host), "run false");
  klua_free(host);
}

static void plan_limits(void) {
  static const char *const endless[] = {
      "fill(kube)",
      "kube:plan(fill)",
      "fill(kube:journal().client)",
  };
  for (size_t i = 0; i < sizeof endless / sizeof *endless; i++) {
    klua_host *host = new_tenant();
    CHECK_OK(host, klua_set_max_memory(host, 6 << 20));
    CHECK_RUN(host,
              "function fill(client) for n = 1, 100 do client:resource('v1/ConfigMap'):create {"
              "  metadata = { name = 'c' .. n }, data = { a = ('a'):rep(200000) } } "
              "  made = n end end",
              KLUA_OK);
    CHECK_OK(host, klua_set_flag(host, KLUA_PLAN, i == 0));
    CHECK_RUN(host, endless[i], KLUA_MEMORY_LIMIT);
    if (i == 0) {
      CHECK(!klua_changes(host));
      CHECK_TEXT(klua_error_field(host, "reason"), "MemoryLimit");
      CHECK_OK(host, klua_set_max_memory(host, 64 << 20));
      CHECK_HAS(klua_changes(host), "\"incomplete\":true");
    }
    CHECK_RUN(host, "assert(made > 2)", KLUA_OK);
    klua_free(host);
  }
}

static void check_code(void) {
  klua_host *host = klua_new_sandbox();
  CHECK_OK(host, klua_check(host, "\xEF\xBB\xBF#!/usr/bin/env klua\nran = true", NULL));
  CHECK(klua_check(host, "local a = 1\nif a then", "rule") == KLUA_FAILED);
  CHECK_HAS(klua_error(host), "rule:2: 'end' expected");
  CHECK_TEXT(klua_error_field(host, "where"), "rule:2");
  CHECK(klua_check(host, "\x1BLua", NULL) == KLUA_FAILED);
  CHECK(klua_check(host, NULL, NULL) == KLUA_MISUSE);

  enum { SIZE = 4 << 20 };
  char *large = calloc(1, SIZE + 1);
  for (size_t i = 0; i < SIZE; i++)
    large[i] = "f()\n"[i % 4];
  CHECK_OK(host, klua_set_max_memory(host, 1 << 20));
  CHECK(klua_start_string(host, "assert(not ran)", NULL) == KLUA_PENDING);
  CHECK(klua_check(host, large, NULL) == KLUA_MEMORY_LIMIT);
  CHECK_OK(host, klua_wait(host));
  CHECK_OK(host, klua_set_max_memory(host, 0));
  CHECK_OK(host, klua_set_max_time(host, 1e-6));
  CHECK(klua_check(host, large, NULL) == KLUA_TIME_LIMIT);
  free(large);
  klua_free(host);
}

static void version(void) {
  char text[32];
  snprintf(text, sizeof text, "%d.%d.%d", KLUA_VERSION_NUMBER >> 16, KLUA_VERSION_NUMBER >> 8 & 255,
           KLUA_VERSION_NUMBER & 255);
  CHECK_TEXT(KLUA_VERSION, text);
  CHECK_TEXT(klua_version(), text);
}

static void check_fails(klua_host *host, const char *code, const char *reason, const char *text) {
  CHECK_RUN(host, code, KLUA_FAILED);
  CHECK_TEXT(klua_error_field(host, "reason"), reason);
  CHECK_HAS(klua_error(host), text);
}

static void kubeconfig_data(void) {
  klua_host *host = klua_new();
  CHECK_OK(host, klua_set_option(host, KLUA_KUBECONFIG_DATA, getenv("SPEC_KUBECONFIG")));
  CHECK_RUN(host,
            "kube:resource('ns'):get 'default' "
            "klua.connect({ context = klua.contexts()[1] }):resource('ns'):get 'default'",
            KLUA_OK);
  check_fails(host, "klua.connect { kubeconfig = '/absent' }", "Config", "cannot read");
  CHECK_OK(host, klua_set_option(host, KLUA_KUBECONFIG_DATA, "users: 1"));
  check_fails(host, "kube:version()", "Config", "KLUA_KUBECONFIG_DATA: line 1");
  CHECK_OK(host, klua_set_option(host, KLUA_KUBECONFIG, "/absent"));
  check_fails(host, "kube:version()", "Config", "both set");
  klua_free(host);
}

static klua_host *new_bare_host(void) {
  klua_host *host = klua_new();
  CHECK_OK(host, klua_set_option(host, KLUA_SERVER, getenv("SPEC_SERVER")));
  CHECK_OK(host, klua_set_option(host, KLUA_CA_DATA, getenv("SPEC_CA")));
  return host;
}

static void certificate_data(void) {
  klua_host *host = new_bare_host();
  CHECK_OK(host, klua_set_option(host, KLUA_CLIENT_CERTIFICATE_DATA, getenv("SPEC_CERTIFICATE")));
  check_fails(host, "kube:request('GET', '/who')", "Config", "need each other");
  CHECK_OK(host, klua_set_option(host, KLUA_CLIENT_KEY_DATA, getenv("SPEC_KEY")));
  CHECK_RUN(host,
            "assert(kube:request('GET', '/who').name == 'tenant') "
            "local own = klua.connect { token = 'own' } "
            "assert(not own:request('GET', '/who').name)",
            KLUA_OK);
  CHECK_OK(host, klua_set_option(host, KLUA_CA_DATA, NULL));
  check_fails(host, "kube:request('GET', '/who')", "Unreachable", "certificate");
  klua_free(host);
}

typedef struct tokens {
  const char *present, *next;
  int refusals;
} tokens;

static const char *give_token(void *user, bool was_refused) {
  tokens *t = user;
  if (was_refused) {
    t->refusals++;
    t->present = t->next;
  }
  return t->present;
}

static void token_source(void) {
  static const char get[] = "earlier = earlier or kube earlier:request('GET', '/api/v1/nodes')";
  klua_host *host = new_bare_host();
  tokens t = {"expired", getenv("SPEC_TOKEN"), 0};
  CHECK_OK(host, klua_set_token_source(host, give_token, &t));
  CHECK_RUN(host, get, KLUA_OK);
  CHECK_RUN(host, get, KLUA_OK);
  CHECK(t.refusals == 1);
  t = (tokens){"wrong", "wrong", 0};
  check_fails(host, get, "Unauthorized", "");
  CHECK(t.refusals == 1);
  t.present = NULL;
  check_fails(host, get, "Unauthorized", "gave no token");
  t.present = "a\r\nImpersonate-User: b";
  check_fails(host, get, "Config", "line break");

  tokens other = {getenv("SPEC_TOKEN"), NULL, 0};
  CHECK_OK(host, klua_set_token_source(host, give_token, &other));
  check_fails(host, get, "Unauthorized", "replaced");
  CHECK_RUN(host, "kube:request('GET', '/api/v1/nodes')", KLUA_OK);
  klua_free(host);
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      {"plan", plan},
      {"plan_and_system", plan_and_system},
      {"plan_with_jobs", plan_with_jobs},
      {"plan_with_kept_tasks", plan_with_kept_tasks},
      {"identity_of_jobs", identity_of_jobs},
      {"plan_limits", plan_limits},
      {"check", check_code},
      {"version", version},
      {"kubeconfig_data", kubeconfig_data},
      {"certificate_data", certificate_data},
      {"token_source", token_source},
      {0},
  };
  return run_case(cases, argv[argc - 1]);
}
