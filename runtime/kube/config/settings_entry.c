#include "kube/config/settings.h"

#include "data/text.h"
#include "kube/config/escape.h"

#include <stdio.h>

static bool wrong_type(const json *node, const char *key, const char *wanted, fault *f) {
  return fault_set(f, "Config", "line %d: %s must be %s", json_line(node), key, wanted);
}

static bool check_type(const json *fields, const char *key, json_type type, fault *f) {
  const json *node = json_get(fields, key);
  if (json_type_of(node) <= JSON_NULL || json_type_of(node) == type)
    return true;
  return wrong_type(node, key,
                    type == JSON_STRING    ? "text; put it in quotes"
                    : type == JSON_BOOLEAN ? "true or false"
                    : type == JSON_ARRAY   ? "a list"
                                           : "a mapping",
                    f);
}

static bool check_texts(const json *fields, const char *key, fault *f) {
  if (!check_type(fields, key, JSON_ARRAY, f))
    return false;
  JSON_EACH (item, json_get(fields, key))
    if (!json_text(item))
      return wrong_type(item, key, "a list of texts; put each in quotes", f);
  return true;
}

bool settings_read_text(buffer *out, const json *fields, const char *key, fault *f) {
  if (json_get_text(fields, key))
    buffer_add_text(out, json_get_text(fields, key));
  return check_type(fields, key, JSON_STRING, f);
}

static bool read_flag(bool *out, const json *fields, const char *key, fault *f) {
  *out = json_is_true(json_get(fields, key));
  return check_type(fields, key, JSON_BOOLEAN, f);
}

static bool read_path(buffer *out, const kubeconfig_entry *entry, const char *key, fault *f) {
  if (text_is_set(json_get_text(entry->fields, key)))
    kubeconfig_resolve_path(out, entry->file, json_get_text(entry->fields, key));
  return check_type(entry->fields, key, JSON_STRING, f);
}

/* Reads KEY, a path, or KEY-data, base64. */
static bool read_pem(buffer *data, buffer *path, const kubeconfig_entry *entry, const char *key,
                     fault *f) {
  char data_key[48];
  snprintf(data_key, sizeof data_key, "%s-data", key);
  const char *encoded = json_get_text(entry->fields, data_key);
  if (!read_path(path, entry, key, f) || !check_type(entry->fields, data_key, JSON_STRING, f))
    return false;
  if (!text_is_set(encoded))
    return true;
  if (path->size)
    return fault_set(f, "Config", "%s and %s are both set; keep one", key, data_key);
  if (base64_decode(data, encoded, strlen(encoded)))
    return true;
  return data->failed ? fault_no_memory(f) : fault_set(f, "Config", "%s is not base64", data_key);
}

static bool read_ca(kube_settings *settings, const kubeconfig_entry *cluster, fault *f) {
  buffer *path = &settings->ca_file;
  bool ok = read_pem(&settings->ca, path, cluster, "certificate-authority", f) &&
            (!path->failed || fault_no_memory(f)) &&
            (!path->size || kube_read_setting_file(&settings->ca, "the CA", path->data, f));
  ok = ok && read_flag(&settings->insecure, cluster->fields, "insecure-skip-tls-verify", f);
  if (ok && settings->insecure && settings->ca.size)
    return fault_set(f, "Config", "a CA and insecure-skip-tls-verify are both set; keep one");
  return ok;
}

bool settings_read_cluster(kube_settings *settings, const kubeconfig_entry *cluster,
                           const kube_options *options, fault *f) {
  const json *fields = cluster->fields;
  JSON_EACH (entry, json_get(fields, "extensions")) {
    const json *extension = json_get(entry, "extension");
    if (text_is(json_get_text(entry, "name"), "client.authentication.k8s.io/exec") && extension &&
        !settings->exec_extension && !(settings->exec_extension = json_copy(extension)))
      return fault_no_memory(f);
  }
  return (options->ca_file || options->ca_data || read_ca(settings, cluster, f)) &&
         (options->server ||
          (settings_read_text(&settings->server, fields, "server", f) &&
           settings_read_text(&settings->tls_server_name, fields, "tls-server-name", f))) &&
         settings_read_text(&settings->proxy_url, fields, "proxy-url", f) &&
         read_flag(&settings->disable_compression, fields, "disable-compression", f);
}

static bool add_headers(buffer *out, const char *name, const json *fields, const char *key,
                        fault *f) {
  if (!check_texts(fields, key, f))
    return false;
  JSON_EACH (value, json_get(fields, key))
    if (!header_add(out, name, json_text(value), f))
      return false;
  return true;
}

static bool read_impersonation(buffer *out, const json *fields, fault *f) {
  const char *user = json_get_text(fields, "as"), *uid = json_get_text(fields, "as-uid");
  const json *extra = json_get(fields, "as-user-extra");
  bool ok = check_type(fields, "as", JSON_STRING, f) &&
            check_type(fields, "as-uid", JSON_STRING, f) &&
            check_type(fields, "as-user-extra", JSON_OBJECT, f) &&
            (!text_is_set(uid) || header_add(out, "Impersonate-Uid", uid, f)) &&
            add_headers(out, "Impersonate-Group", fields, "as-groups", f);
  JSON_EACH (values, ok ? extra : NULL) {
    buffer name = {0};
    buffer_add_text(&name, "Impersonate-Extra-");
    percent_encode(&name, json_key(values), strlen(json_key(values)));
    out->failed |= name.failed;
    ok = ok && (name.failed || add_headers(out, name.data, extra, json_key(values), f));
    buffer_free(&name);
  }
  if (ok && !text_is_set(user) && out->size)
    return fault_set(f, "Config", "as-uid, as-groups and as-user-extra need 'as'");
  return ok && (!text_is_set(user) || header_add(out, "Impersonate-User", user, f));
}

static bool check_exec(const json *exec, fault *f) {
  const char *version = json_get_text(exec, "apiVersion");
  const char *mode = json_get_text(exec, "interactiveMode");
  bool v1 = text_is(version, "client.authentication.k8s.io/v1");
  if (!v1 && !text_is(version, "client.authentication.k8s.io/v1beta1"))
    return fault_set(f, "Config",
                     "exec.apiVersion must be client.authentication.k8s.io/v1 or v1beta1, not %s",
                     version ? version : "missing");
  if ((v1 || text_is_set(mode)) && !text_has_word("Never IfAvailable Always", mode))
    return fault_set(f, "Config", "exec.interactiveMode must be Never, IfAvailable or Always");
  if (!text_is_set(json_get_text(exec, "command")))
    return fault_set(f, "Config", "exec.command is missing");
  if (!check_texts(exec, "args", f) || !check_type(exec, "env", JSON_ARRAY, f))
    return false;
  JSON_EACH (variable, json_get(exec, "env")) {
    if (!text_is_set(json_get_text(variable, "name")))
      return wrong_type(variable, "exec.env", "a list of name and value", f);
    if (!check_type(variable, "value", JSON_STRING, f))
      return false;
  }
  return check_type(exec, "provideClusterInfo", JSON_BOOLEAN, f);
}

static bool read_exec(kube_user *user, const kubeconfig_entry *entry, fault *f) {
  const json *exec = json_get(entry->fields, "exec");
  if (json_type_of(exec) != JSON_OBJECT)
    return check_type(entry->fields, "exec", JSON_OBJECT, f);
  if (!check_exec(exec, f))
    return false;
  const char *command = json_get_text(exec, "command");
  if (strchr(command, '/'))
    kubeconfig_resolve_path(&user->exec_command, entry->file, command);
  else
    buffer_add_text(&user->exec_command, command);
  return (user->exec = json_copy(exec)) || fault_no_memory(f);
}

/* Of the old providers, only OIDC's stored token can be used, and it is not refreshed. */
static bool read_auth_provider(kube_user *user, const json *provider, fault *f) {
  const char *name = json_get_text(provider, "name");
  if (!name || user->token.size)
    return true;
  if (text_is(name, "oidc") &&
      !settings_read_text(&user->token, json_get(provider, "config"), "id-token", f))
    return false;
  return user->token.size ||
         fault_set(f, "Config", "the auth-provider \"%s\" is not supported; use an exec plugin",
                   name);
}

bool settings_read_user(kube_user *user, const kubeconfig_entry *entry, fault *f) {
  const json *fields = entry->fields;
  if (text_is_set(json_get_text(fields, "username"))) {
    buffer_format(&user->basic, "%s:", json_get_text(fields, "username"));
    if (!settings_read_text(&user->basic, fields, "password", f))
      return false;
  }
  if (!settings_read_text(&user->token, fields, "token", f) ||
      !read_path(&user->token_file, entry, "tokenFile", f) ||
      !read_pem(&user->certificate, &user->certificate_file, entry, "client-certificate", f) ||
      !read_pem(&user->key, &user->key_file, entry, "client-key", f))
    return false;
  if ((user->certificate.size || user->certificate_file.size) &&
      !(user->key.size || user->key_file.size))
    return fault_set(f, "Config", "a client certificate needs client-key or client-key-data");
  return read_auth_provider(user, json_get(fields, "auth-provider"), f) &&
         read_impersonation(&user->impersonation, fields, f) && read_exec(user, entry, f);
}
