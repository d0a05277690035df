/* Runs a rule that someone else wrote: in a sandbox, with a read-only view of one namespace and one
 * function of ours. Usage: functions [NAMESPACE] */
#include <klua.h>
#include <stdio.h>

static const char rule[] = "function check(label)\n"
                           "  local count = 0\n"
                           "  for map in kube:resource('v1/ConfigMap'):each() do\n"
                           "    count = count + 1\n"
                           "    if not klua.dig(map, 'metadata', 'labels', label) then\n"
                           "      report(map.metadata.name, 'has no label ' .. label)\n"
                           "    end\n"
                           "  end\n"
                           "  return { checked = count }\n"
                           "end\n";

static void report(void *user, const char *arguments, klua_reply *reply) {
  int *findings = user;
  if (++*findings > 100)
    klua_reply_error(reply, "TooMany", "a rule may report 100 findings");
  else
    printf("finding: %s\n", arguments);
}

int main(int argc, char **argv) {
  const char *namespace = argc > 1 ? argv[1] : "default";
  int findings = 0;
  klua_host *host = klua_new_sandbox();
  if (!host)
    return 1;

  /* KLUA_OK is 0, so this stops at the first failure. */
  bool failed =
      klua_set_option(host, KLUA_NAMESPACE, namespace) || klua_allow_namespace(host, namespace) ||
      klua_set_flag(host, KLUA_READ_ONLY, true) || klua_set_max_time(host, 30) ||
      klua_set_max_memory(host, 64 << 20) || klua_register(host, "report", report, &findings) ||
      klua_run_string(host, rule, "rule") || klua_call(host, "check", "[\"team\"]");
  if (failed)
    fprintf(stderr, "%s\n", klua_error(host));
  else
    printf("result: %s, findings: %d\n", klua_result(host), findings);
  klua_free(host);
  return failed;
}
