#include "kube/config/settings.h"

#include "data/text.h"
#include "net/loop.h"
#include "net/url.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount/"

static bool is_in_cluster(void) {
  return text_is_set(getenv("KUBERNETES_SERVICE_HOST")) &&
         text_is_set(getenv("KUBERNETES_SERVICE_PORT")) &&
         access(SERVICE_ACCOUNT "token", F_OK) == 0;
}

static bool gives_kubeconfig(const kube_options *options) {
  return options->kubeconfig || options->kubeconfig_data;
}

static bool gives_user(const kube_options *options) {
  return options->token || options->token_source || options->certificate_data;
}

static bool use_service_account(kube_settings *settings, const kube_options *options, fault *f) {
  const char *host = getenv("KUBERNETES_SERVICE_HOST");
  buffer_format(&settings->server, host && strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s",
                host, getenv("KUBERNETES_SERVICE_PORT"));
  buffer_add_text(&settings->context, "in-cluster");
  if (!gives_user(options))
    buffer_add_text(&settings->user.token_file, SERVICE_ACCOUNT "token");
  buffer_add_text(&settings->ca_file, SERVICE_ACCOUNT "ca.crt");
  return options->ca_file || options->ca_data ||
         kube_read_setting_file(&settings->ca, "the CA", SERVICE_ACCOUNT "ca.crt", f);
}

static void default_namespace(buffer *namespace) {
  const char *from_pod = getenv("POD_NAMESPACE");
  if (is_in_cluster() && text_is_set(from_pod))
    buffer_add_text(namespace, from_pod);
  else if (is_in_cluster())
    buffer_add_file(namespace, SERVICE_ACCOUNT "namespace", CONFIG_FILE_MAX_SIZE);
  buffer_truncate(namespace, strcspn(buffer_text(namespace), " \t\r\n"));
  if (!namespace->size)
    buffer_add_text(namespace, "default");
}

static bool unknown_context(const kubeconfig *config, const char *name, fault *f) {
  json *names = kubeconfig_contexts(config);
  suggestion nearest = {.wanted = name};
  JSON_EACH (known, names)
    suggestion_offer(&nearest, json_key(known));
  fault_set(f, "Config", "there is no context \"%s\" in %s%s%s%s", name,
            buffer_text(&config->searched), nearest.best ? "; did you mean '" : "",
            nearest.best ? nearest.best : "", nearest.best ? "'?" : "");
  json_free(names);
  return false;
}

static bool blame(const kubeconfig_entry *entry, const char *kind, fault *f) {
  if (text_is(f->reason, "Invalid"))
    fault_set_reason(f, "Config");
  return fault_prefix(f, "%s: %s \"%s\"", entry->file, kind, entry->name);
}

static bool use_context(kube_settings *settings, const kubeconfig *config, const char *name,
                        const kube_options *options, fault *f) {
  kubeconfig_entry context, cluster, user;
  if (!kubeconfig_find(config, "context", name, &context))
    return unknown_context(config, name, f);
  buffer_add_text(&settings->context, name);
  if (!settings_read_text(&settings->namespace, context.fields, "namespace", f))
    return blame(&context, "context", f);

  const char *cluster_name = json_get_text(context.fields, "cluster");
  const char *user_name = json_get_text(context.fields, "user");
  bool has_cluster = kubeconfig_find(config, "cluster", cluster_name, &cluster);
  bool has_user = kubeconfig_find(config, "user", user_name, &user);
  if (!has_cluster || (text_is_set(user_name) && !has_user)) {
    const char *missing = has_cluster ? user_name : cluster_name;
    fault_set(f, "Config", "its %s \"%s\" is not defined", has_cluster ? "user" : "cluster",
              missing ? missing : "");
    return blame(&context, "context", f);
  }
  if (!settings_read_cluster(settings, &cluster, options, f) ||
      !(settings->server.size || options->server || fault_set(f, "Config", "server is missing")))
    return blame(&cluster, "cluster", f);
  return !has_user || gives_user(options) || settings_read_user(&settings->user, &user, f) ||
         blame(&user, "user", f);
}

static bool use_kubeconfig(kube_settings *settings, const kubeconfig *config,
                           const kube_options *options, fault *f) {
  const char *name = options->context ? options->context : kubeconfig_current_context(config);
  if (name)
    return use_context(settings, config, name, options, f);
  if (options->server)
    return true;
  if (!gives_kubeconfig(options) && is_in_cluster())
    return use_service_account(settings, options, f);
  if (json_first(config->files) || options->kubeconfig_data)
    return fault_set(f, "Config",
                     "no current-context is set in %s; choose one with --context, or use --local "
                     "for a private local cluster",
                     buffer_text(&config->searched));
  return fault_set(f, "Config",
                   "no cluster is configured: found no kubeconfig at %s, and no pod's service "
                   "account. Set KUBECONFIG, pass --kubeconfig, or use --local for a private local "
                   "cluster",
                   buffer_text(&config->searched));
}

static void override(buffer *setting, const char *value) {
  if (value) {
    buffer_truncate(setting, 0);
    buffer_add_text(setting, value);
  }
}

/* The credentials that a host has in memory. */
static bool use_memory(kube_settings *settings, const kube_options *options, fault *f) {
  if (options->ca_data && options->ca_file)
    return fault_set(f, "Config", "KLUA_CA_FILE and KLUA_CA_DATA are both set; keep one");
  if (!options->certificate_data != !options->key_data)
    return fault_set(f, "Config",
                     "KLUA_CLIENT_CERTIFICATE_DATA and KLUA_CLIENT_KEY_DATA need each other");
  if (options->ca_data)
    buffer_truncate(&settings->ca_file, 0);
  override(&settings->ca, options->ca_data);
  override(&settings->user.certificate, options->certificate_data);
  override(&settings->user.key, options->key_data);
  settings->user.token_source = options->token_source;
  settings->user.source_generation = options->token_source ? options->token_source->generation : 0;
  return true;
}

static bool normalize_server(buffer *server, fault *f) {
  url parts;
  if (server->failed)
    return fault_no_memory(f);
  if (!url_parse(&parts, buffer_text(server)) || !text_has_word("http https", parts.scheme))
    return fault_set(f, "Config", "the server's address is not an http or https URL");
  buffer_truncate(server, 0);
  buffer_format(server, "%s://%s%s%s%s", parts.scheme, parts.host, parts.port[0] ? ":" : "",
                parts.port, parts.path);
  while (server->size && server->data[server->size - 1] == '/')
    buffer_truncate(server, server->size - 1);
  return true;
}

#define BUFFERS_OF(s)                                                                              \
  {                                                                                                \
    &(s)->context, &(s)->namespace, &(s)->server, &(s)->ca, &(s)->ca_file, &(s)->tls_server_name,  \
        &(s)->proxy_url, &(s)->user.token, &(s)->user.token_file, &(s)->user.basic,                \
        &(s)->user.certificate, &(s)->user.certificate_file, &(s)->user.key, &(s)->user.key_file,  \
        &(s)->user.impersonation, &(s)->user.exec_command, NULL                                    \
  }

bool kube_settings_load(kube_settings *settings, const kube_options *options,
                        const kube_environment *env, fault *f) {
  /* A bare `server` stands alone, so that a context's credentials never go to another host. */
  if (!options->server || gives_kubeconfig(options) || options->context) {
    kubeconfig config = {0};
    bool ok =
        kubeconfig_load(&config, options, env, f) && use_kubeconfig(settings, &config, options, f);
    kubeconfig_free(&config);
    if (!ok)
      return false;
  }
  override(&settings->server, options->server);
  override(&settings->namespace, options->namespace);
  override(&settings->ca_file, options->ca_file);
  settings->ca_read_at = loop_now();
  override(&settings->user.token, options->token);
  if (!use_memory(settings, options, f))
    return false;
  if (!settings->namespace.size)
    default_namespace(&settings->namespace);
  if (!normalize_server(&settings->server, f) ||
      (options->ca_file && !kube_read_setting_file(&settings->ca, "the CA", options->ca_file, f)))
    return false;

  buffer *buffers[] = BUFFERS_OF(settings);
  for (buffer **b = buffers; *b; b++)
    if ((*b)->failed)
      return fault_no_memory(f);
  return true;
}

void kube_settings_free(kube_settings *settings) {
  json_free(settings->exec_extension);
  json_free(settings->user.exec);
  buffer *buffers[] = BUFFERS_OF(settings);
  for (buffer **b = buffers; *b; b++)
    buffer_free(*b);
  *settings = (kube_settings){0};
}

unsigned kube_settings_renew_ca(kube_settings *settings, double max_age) {
  if (!settings->ca_file.size || loop_now() < settings->ca_read_at + max_age)
    return settings->ca_generation;
  settings->ca_read_at = loop_now();
  const char *path = settings->ca_file.data;
  struct stat info;
  buffer fresh = {0};
  fault ignored;
  /* A pipe can be read only once. */
  if (stat(path, &info) == 0 && S_ISREG(info.st_mode) &&
      kube_read_setting_file(&fresh, "the CA", path, &ignored) &&
      !text_is(fresh.data, settings->ca.data)) {
    buffer_free(&settings->ca);
    settings->ca = fresh;
    return ++settings->ca_generation;
  }
  buffer_free(&fresh);
  return settings->ca_generation;
}
