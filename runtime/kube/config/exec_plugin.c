#include "kube/config/exec_plugin.h"

#include "data/text.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { OUTPUT_MAX_SIZE = 1 << 20 };

static bool add_setting(json *object, const char *key, const buffer *value) {
  return !value->size || json_add(object, key, json_new_text(value->data));
}

static bool describe_cluster(json *cluster, const kube_settings *settings) {
  buffer ca = {0};
  base64_encode(&ca, buffer_text(&settings->ca), settings->ca.size);
  bool ok = cluster && !ca.failed && add_setting(cluster, "server", &settings->server) &&
            add_setting(cluster, "tls-server-name", &settings->tls_server_name) &&
            add_setting(cluster, "certificate-authority-data", &ca) &&
            add_setting(cluster, "proxy-url", &settings->proxy_url) &&
            (!settings->insecure ||
             json_add(cluster, "insecure-skip-tls-verify", json_new_boolean(true))) &&
            (!settings->disable_compression ||
             json_add(cluster, "disable-compression", json_new_boolean(true))) &&
            (!settings->exec_extension ||
             json_add(cluster, "config", json_copy(settings->exec_extension)));
  buffer_free(&ca);
  return ok;
}

static void write_exec_info(buffer *out, const kube_settings *settings, bool interactive) {
  const json *exec = settings->user.exec;
  json *info = json_new_object(), *spec = json_add(info, "spec", json_new_object());
  out->failed |= !(spec && json_add(info, "kind", json_new_text("ExecCredential")) &&
                   json_add(info, "apiVersion", json_copy(json_get(exec, "apiVersion"))) &&
                   json_add(spec, "interactive", json_new_boolean(interactive)) &&
                   (!json_is_true(json_get(exec, "provideClusterInfo")) ||
                    describe_cluster(json_add(spec, "cluster", json_new_object()), settings)));
  buffer_add_text(out, "KUBERNETES_EXEC_INFO=");
  json_write(out, info, 0);
  json_free(info);
}

static bool collect_output(void *user, const char *bytes, size_t size) {
  buffer *output = user;
  buffer_add(output, bytes, size);
  return !output->failed && output->size <= OUTPUT_MAX_SIZE;
}

/* Sets errno on failure. */
static process *launch(exec_plugin *plugin, const kube_settings *settings, bool interactive,
                       loop *l, waker *w) {
  const json *args = json_get(settings->user.exec, "args");
  const json *variables = json_get(settings->user.exec, "env");
  buffer packed = {0}; /* the variables, each ending in a NUL */
  JSON_EACH (variable, variables) {
    const char *value = json_get_text(variable, "value");
    buffer_format(&packed, "%s=%s%c", json_get_text(variable, "name"), value ? value : "", 0);
  }
  write_exec_info(&packed, settings, interactive);

  process *started = NULL;
  const char **argv = calloc(json_count(args) + json_count(variables) + 4, sizeof *argv);
  int error = ENOMEM;
  if (argv && !packed.failed) {
    const char **next = argv;
    *next++ = settings->user.exec_command.data;
    JSON_EACH (argument, args)
      *next++ = json_text(argument);
    const char **env = ++next;
    for (size_t at = 0; at < packed.size; at += strlen(packed.data + at) + 1)
      *next++ = packed.data + at;
    started = process_start(l, &(process_options){
                                   .argv = argv,
                                   .env = env,
                                   .stdio = {interactive ? PROCESS_INHERIT : PROCESS_NULL,
                                             PROCESS_NULL, PROCESS_INHERIT},
                                   .on_output = collect_output,
                                   .user = &plugin->output,
                                   .waker = w,
                               });
    error = errno;
  }
  free(argv);
  buffer_free(&packed);
  errno = error;
  return started;
}

bool exec_plugin_start(exec_plugin *plugin, const kube_settings *settings, loop *l, waker *w,
                       fault *f) {
  const char *command = settings->user.exec_command.data;
  const char *mode = json_get_text(settings->user.exec, "interactiveMode");
  const char *hint = json_get_text(settings->user.exec, "installHint");
  bool interactive = !text_is(mode, "Never") && isatty(STDIN_FILENO);
  if (text_is(mode, "Always") && !interactive)
    return fault_set(f, "Config", "the credential plugin %s needs a terminal on standard input",
                     command);
  plugin->started = loop_now();
  plugin->interactive = interactive;
  if ((plugin->process = launch(plugin, settings, interactive, l, w)))
    return true;
  bool hinted = errno == ENOENT && text_is_set(hint);
  return fault_set(f, "Config", "cannot run the credential plugin %s: %s%s%s", command,
                   strerror(errno), hinted ? "\n" : "", hinted ? hint : "");
}

static bool parse_timestamp(const char *text, double *seconds) {
  struct tm parts = {0};
  const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
  char *zone = (char *)rest;
  double fraction = rest && *rest == '.' ? float_parse(rest, &zone) : 0;
  if (!zone || !(rest = strptime(zone, "%z", &parts)) || *rest)
    return false;
  long offset = parts.tm_gmtoff;
  *seconds = (double)(timegm(&parts) - offset) + fraction;
  return true;
}

/* The output holds secrets, so no message quotes it. */
static bool read_credential(const json *reply, const json *exec, credential *result, fault *f) {
  const json *status = json_get(reply, "status");
  const char *token = json_get_text(status, "token");
  const char *certificate = json_get_text(status, "clientCertificateData");
  const char *key = json_get_text(status, "clientKeyData");
  const char *expiry = json_get_text(status, "expirationTimestamp");
  if (!text_is(json_get_text(reply, "apiVersion"), json_get_text(exec, "apiVersion")))
    return fault_set(f, "Config", "its output is not an ExecCredential of %s",
                     json_get_text(exec, "apiVersion"));
  if (text_is_set(certificate) != text_is_set(key) || !(text_is_set(token) || text_is_set(key)))
    return fault_set(f, "Config", "it gave neither a token nor a certificate with its key");
  result->expires = NEVER;
  if (expiry && !parse_timestamp(expiry, &result->expires))
    return fault_set(f, "Config", "its expirationTimestamp is not an RFC 3339 time");
  buffer_add_text(&result->token, token ? token : "");
  buffer_add_text(&result->certificate, certificate ? certificate : "");
  buffer_add_text(&result->key, key ? key : "");
  return true;
}

static bool read_output(const buffer *output, int status, const json *exec, credential *result,
                        fault *f) {
  if (output->failed)
    return fault_no_memory(f);
  if (output->size > OUTPUT_MAX_SIZE)
    return fault_set(f, "Config", "its output is over the limit of 1 MiB");
  if (status != 0)
    return fault_set(f, "Config", "it failed with exit status %d", status);
  json *reply = json_parse(&(json_reader){.fault = f}, buffer_text(output), output->size);
  bool ok = reply ? read_credential(reply, exec, result, f)
                  : fault_set(f, "Config", "its output is not JSON");
  json_free(reply);
  return ok;
}

kube_progress exec_plugin_poll(exec_plugin *plugin, const kube_settings *settings,
                               credential *result, fault *f) {
  int status;
  if (!process_poll(plugin->process, &status) && plugin->output.size <= OUTPUT_MAX_SIZE)
    return KUBE_PENDING;
  bool ok = read_output(&plugin->output, status, settings->user.exec, result, f) ||
            fault_prefix(f, "the credential plugin %s", settings->user.exec_command.data);
  exec_plugin_stop(plugin);
  return ok ? KUBE_DONE : KUBE_FAILED;
}

void exec_plugin_stop(exec_plugin *plugin) {
  process_free(plugin->process);
  plugin->process = NULL;
  buffer_free(&plugin->output);
}
