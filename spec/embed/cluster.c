/* The cases that talk to the cluster in KUBECONFIG, in the namespace SPEC_NAMESPACE. */
#include "check.h"

#include <dirent.h>
#include <pthread.h>
#include <signal.h>

#define CONFIG_MAP "local ConfigMap = kube:resource 'v1/ConfigMap' "

static klua_host *connect_host(klua_host *host) {
  CHECK_OK(host, klua_set_option(host, KLUA_NAMESPACE, getenv("SPEC_NAMESPACE")));
  return host;
}

static void server_errors(void) {
  transcript log = {""};
  klua_host *host = connect_host(klua_new());
  klua_set_log(host, record_log, &log);
  klua_set_flag(host, KLUA_LOG_REQUESTS, true);
  CHECK_RUN(host, CONFIG_MAP "ConfigMap:create { metadata = { name = 'Bad_Name' } }", KLUA_FAILED);
  CHECK(klua_error_code(host) == 422);
  CHECK_TEXT(klua_error_field(host, "reason"), "Invalid");
  CHECK_TEXT(klua_error_field(host, "verb"), "create");
  CHECK_HAS(klua_error_field(host, "causes"), "\"field\":\"metadata.name\"");
  CHECK_HAS(log.text, "- POST ");
  CHECK_OK(host, klua_set_option(host, KLUA_CONTEXT, "absent"));
  CHECK_RUN(host, "kube:version()", KLUA_FAILED);
  CHECK_TEXT(klua_error_field(host, "reason"), "Config");
  klua_free(host);
}

static void check_refused(klua_host *host, const char *code, const char *reason) {
  check(klua_run_string(host, code, "case") == KLUA_FAILED, code, __FILE__, __LINE__);
  CHECK_TEXT(klua_error_field(host, "reason"), reason);
  CHECK(klua_error_code(host) == 0);
}

static void namespaces(void) {
  static const char *const outside[] = {
      CONFIG_MAP "ConfigMap:get 'kube-system/x'",
      CONFIG_MAP "ConfigMap:list { all_namespaces = true }",
      CONFIG_MAP "ConfigMap:create { metadata = { name = 'x', namespace = 'default' } }",
      "kube:with({ namespace = 'default' }):resource('v1/ConfigMap'):list()",
      "kube:resource('v1/Node'):list()",
      "kube:resource('v1/Namespace'):patch(kube.namespace, {metadata = {labels = {a = 'b'}}})",
      "kube:request('GET', '/api/v1/namespaces/default/secrets')",
      "kube:request('GET', '/api/v1/watch/namespaces/default/secrets')",
      "kube:request('GET', '/api/v1/secrets')",
      "kube:request('GET', '/metrics')",
      "kube:with { as = 'someone' }",
  };
  klua_host *host = connect_host(klua_new_sandbox());
  CHECK_OK(host, klua_allow_namespace(host, getenv("SPEC_NAMESPACE")));
  CHECK_RUN(host,
            CONFIG_MAP "ConfigMap:create { metadata = { name = 'inside' }, data = {} } "
                       "kube:resource 'cm' kube:version() assert(kube:can('get', 'pods'))",
            KLUA_OK);
  for (size_t i = 0; i < sizeof outside / sizeof *outside; i++)
    check_refused(host, outside[i], "Forbidden");
  CHECK_RUN(host,
            "for _, up in ipairs { '/../default', '/%2e%2e/default', '%2f..%2fdefault' } do"
            "  local path = '/api/v1/namespaces/' .. kube.namespace .. up .. '/configmaps'"
            "  assert(not select(2, pcall(kube.request, kube, 'GET', path)).items, path) end",
            KLUA_OK);
  klua_set_flag(host, KLUA_READ_ONLY, true);
  check_refused(host, "kube:with({ read_only = false }):resource('cm'):delete 'inside'",
                "ReadOnly");
  klua_free(host);
}

static bool refuse_secrets(void *user, const klua_request *request) {
  char line[256];
  int size = snprintf(line, sizeof line, "%s %s %s/%s\n", request->verb, request->resource,
                      request->namespace_name, request->name);
  record(user, line, (size_t)size);
  return strcmp(request->resource, "secrets") != 0;
}

static void guard(void) {
  transcript seen = {""};
  klua_host *host = klua_new_sandbox();
  klua_set_guard(host, refuse_secrets, &seen);
  CHECK_RUN(host, CONFIG_MAP "ConfigMap:find 'default/a'", KLUA_OK);
  check_refused(host, "kube:with({}):resource('v1/Secret'):delete 'default/b'", "Forbidden");
  check_refused(host, "kube:request('GET', '/api/v1/namespaces/default/secrets')", "Forbidden");
  CHECK_TEXT(seen.text, "get configmaps default/a\ndelete secrets default/b\n"
                        "list secrets default/\n");
  klua_free(host);
}

static void stale_caches(void) {
  static const char *const makers[] = {
      CONFIG_MAP "cache = ConfigMap:cache()",
      CONFIG_MAP "cache = ConfigMap:cache() klua.sleep(0)",
  };
  klua_host *host = connect_host(klua_new_sandbox());
  for (int i = 0; i < 2; i++) {
    CHECK_RUN(host, makers[i], KLUA_OK);
    check_refused(host, "cache:list()", "Failed");
    CHECK_HAS(klua_error(host), "no longer kept current");
  }
  klua_set_flag(host, KLUA_KEEP_TASKS, true);
  CHECK_RUN(host, makers[0], KLUA_OK);
  klua_set_max_cpu_time(host, 0.02);
  CHECK_RUN(host, "function spin() while true do end end", KLUA_OK);
  klua_job *job = klua_submit(host, "spin", NULL);
  CHECK(klua_job_wait(job) == KLUA_TIME_LIMIT);
  klua_job_free(job);
  klua_set_max_cpu_time(host, 0);
  CHECK_RUN(host,
            CONFIG_MAP "ConfigMap:create { metadata = { name = 'new' } } "
                       "while not cache:get 'new' do klua.sleep(0.01) end",
            KLUA_OK);
  klua_set_max_time(host, 0.02);
  CHECK_RUN(host, "spin()", KLUA_TIME_LIMIT);
  klua_set_max_time(host, 0);
  check_refused(host, "cache:get 'new'", "Failed");
  CHECK_HAS(klua_error(host), "a limit was reached");
  klua_free(host);
}

static void revoking(void) {
  static const char *const stale[] = {
      "cache:list()",
      "watcher:join()",
      "R:list()",
      "old:with({ timeout = 9 }):resource('v1/ConfigMap'):list()",
      "old:request('GET', '/version')",
  };
  klua_host *host = connect_host(klua_new_sandbox());
  klua_set_flag(host, KLUA_KEEP_TASKS, true);
  CHECK_RUN(host,
            "old, R = kube, kube:resource 'v1/ConfigMap' cache = R:cache() "
            "local watch = R:watch() "
            "watcher = klua.spawn(function() for _ in watch do end end) R:list()",
            KLUA_OK);
  CHECK_OK(host, klua_set_option(host, KLUA_AS, "nobody"));
  CHECK_RUN(host, "R:list()", KLUA_OK);
  CHECK_OK(host, klua_revoke_clients(host));
  for (size_t i = 0; i < sizeof stale / sizeof *stale; i++) {
    check_refused(host, stale[i], "Forbidden");
    CHECK_HAS(klua_error(host), "revoked");
  }
  CHECK_RUN(host, CONFIG_MAP "ConfigMap:list()", KLUA_FAILED);
  CHECK(klua_error_code(host) == 403);
  CHECK_HAS(klua_error(host), "nobody");
  klua_free(host);
}

static int count_descriptors(void) {
  DIR *folder = opendir("/proc/self/fd");
  int count = 0;
  while (folder && readdir(folder))
    count++;
  CHECK(folder && closedir(folder) == 0);
  return count;
}

/* LeakSanitizer looks for lost memory at the end. */
static void cycles(void) {
  static const char *const scripts[] = {
      "klua.yaml.encode(klua.map({ 1, 2 }, klua.copy))",
      "klua.spawn(klua.sleep, 3600) klua.sleep(0) error 'failed'",
      "while true do all = { all } end",
      CONFIG_MAP "ConfigMap:list()",
  };
  static const klua_status outcomes[] = {KLUA_OK, KLUA_FAILED, KLUA_MEMORY_LIMIT, KLUA_OK};
  int descriptors = count_descriptors();
  for (int i = 0; i < 1000; i++) {
    int kind = i % 20 < 4 ? i % 20 : i % 2;
    klua_host *host = connect_host(i % 3 ? klua_new() : klua_new_sandbox());
    klua_set_max_memory(host, 2 << 20);
    CHECK_RUN(host, scripts[kind], outcomes[kind]);
    if (kind == 3) {
      CHECK(klua_start_string(host, scripts[kind], NULL) == KLUA_PENDING);
      klua_step(host);
    }
    klua_free(host);
  }
  CHECK(count_descriptors() == descriptors);
  for (int number = 1; number < SIGSYS; number++) {
    struct sigaction action;
    bool is_sanitizers = number == SIGSEGV || number == SIGBUS || number == SIGFPE;
    sigaction(number, NULL, &action);
    CHECK(is_sanitizers || action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
  }
}

static void *interrupt(void *host) {
  klua_interrupt(host);
  return NULL;
}

static pthread_t *interrupter(void) {
  static _Thread_local pthread_t thread;
  return &thread;
}

static void start_interrupter(void *host, const char *arguments, klua_reply *reply) {
  (void)arguments, (void)reply;
  CHECK(pthread_create(interrupter(), NULL, interrupt, host) == 0);
}

static void *use_hosts(void *unused) {
  for (int i = 0; i < 4; i++) {
    klua_host *host = connect_host(i % 2 ? klua_new() : klua_new_sandbox());
    klua_register(host, "start_interrupter", start_interrupter, host);
    CHECK_RUN(host,
              CONFIG_MAP
              "klua.map({ 1, 2, 3 }, function(n) ConfigMap:create {"
              "  metadata = { generateName = 'a' }, data = { n = klua.yaml.encode(n / 4) }"
              "} end) assert(not pcall(klua.json.decode, '[1,')) "
              "start_interrupter() while true do end",
              KLUA_INTERRUPTED);
    pthread_join(*interrupter(), NULL);
    klua_free(host);
  }
  return unused;
}

static void threads(void) {
  pthread_t workers[4];
  for (int i = 0; i < 4; i++)
    CHECK(pthread_create(&workers[i], NULL, use_hosts, NULL) == 0);
  for (int i = 0; i < 4; i++)
    pthread_join(workers[i], NULL);
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      {"server_errors", server_errors},
      {"namespaces", namespaces},
      {"guard", guard},
      {"stale_caches", stale_caches},
      {"revoking", revoking},
      {"cycles", cycles},
      {"threads", threads},
      {0},
  };
  return run_case(cases, argv[argc - 1]);
}
