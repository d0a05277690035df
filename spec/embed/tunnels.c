/* tunnels KUBECONFIG: prints what a host's guard and its review make of exec and forward. */
#include <klua.h>

#include <stdio.h>
#include <string.h>

static const char script[] = "print(select(2, pcall(kube.exec, kube, 'p', { 'true' })).reason,"
                             "      select(2, pcall(kube.forward, kube, 'p', 80)).reason)";

static bool allow_get(void *user, const klua_request *request) {
  (void)user;
  if (*request->subresource)
    printf("%s %s/%s\n", request->verb, request->name, request->subresource);
  return strcmp(request->verb, "get") == 0;
}

static const char *allow_all(void *user, const klua_request *request, const char *before,
                             const char *after) {
  (void)user, (void)request, (void)before, (void)after;
  return NULL;
}

int main(int argc, char **argv) {
  klua_host *host = klua_new();
  klua_set_option(host, KLUA_KUBECONFIG, argv[argc - 1]);
  klua_set_guard(host, allow_get, NULL);
  bool ok = klua_run_string(host, script, "guarded") == KLUA_OK;
  klua_set_guard(host, NULL, NULL);
  klua_set_review(host, allow_all, NULL);
  ok = ok && klua_run_string(host, script, "reviewed") == KLUA_OK;
  klua_free(host);
  return !ok;
}
