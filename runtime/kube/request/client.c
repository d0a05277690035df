#include "kube/request/client.h"

#include "data/text.h"
#include "kube/config/proxy.h"
#include "kube/request/request.h"
#include "net/url.h"

#include <stdlib.h>

enum { DEFAULT_TIMEOUT_S = 60, REMEMBERED_WARNING_BYTES = 256 * 1024 };

static void connection_release(kube_connection *c) {
  if (!c || --c->references)
    return;
  if (c->free_documents)
    c->free_documents(c);
  settling_forget(&c->crds);
  json_free(c->types_without_schema);
  credentials_free(&c->credentials);
  kube_settings_free(&c->settings);
  buffer_free(&c->base_url);
  buffer_free(&c->connect_to);
  buffer_free(&c->host_header);
  buffer_free(&c->proxy);
  buffer_free(&c->warnings);
  free(c);
}

static bool plan_route(kube_connection *c, fault *f) {
  const kube_settings *settings = &c->settings;
  const char *name = buffer_text(&settings->tls_server_name);
  url server;
  if (!url_parse(&server, settings->server.data))
    return fault_no_memory(f);
  c->secure = text_is(server.scheme, "https");
  if (name[strcspn(name, "/?#@ \t\r\n")])
    return fault_set(f, "Config", "tls-server-name is not a host name");
  if (c->secure && *name) {
    buffer_format(&c->base_url, strchr(name, ':') ? "https://[%s]:%s%s" : "https://%s:%s%s", name,
                  url_port(&server), text_is(server.path, "/") ? "" : server.path);
    buffer_format(&c->connect_to, "%s:%s", server.host, url_port(&server));
    buffer_format(&c->host_header, "Host: %s%s%s\n", server.host, *server.port ? ":" : "",
                  server.port);
  } else {
    buffer_add_text(&c->base_url, settings->server.data);
  }
  /* A proxy's URL may hold a password, so the error does not quote it. */
  if (!(settings->proxy_url.size ? proxy_normalize(settings->proxy_url.data, &c->proxy)
                                 : proxy_from_environment(settings->server.data, &c->proxy)))
    return fault_set(f, "Config", "%s is not an http, https or socks5 URL",
                     settings->proxy_url.size ? "proxy-url"
                     : c->secure              ? "HTTPS_PROXY"
                                              : "HTTP_PROXY");
  return !(c->base_url.failed || c->connect_to.failed || c->host_header.failed ||
           c->proxy.failed) ||
         fault_no_memory(f);
}

kube_client *kube_client_open(const kube_options *options, const kube_environment *env, fault *f) {
  kube_connection *c = calloc(1, sizeof *c);
  if (!c) {
    fault_no_memory(f);
    return NULL;
  }
  c->references = 1;
  c->env = *env;
  c->generation = *env->policy ? (*env->policy)->generation : 0;
  wait_list_init(&c->document_waiters);
  wait_list_init(&c->version.waiters);
  credentials_init(&c->credentials, &c->settings, http_loop(env->http));

  kube_client *client = NULL;
  if (kube_settings_load(&c->settings, options, env, f) && plan_route(c, f)) {
    kube_client configured = {
        .connection = c,
        .namespace = c->settings.namespace,
        .impersonation = c->settings.user.impersonation,
        .timeout = DEFAULT_TIMEOUT_S,
    };
    client = kube_client_derive(&configured, options, f);
  }
  connection_release(c);
  return client;
}

kube_client *kube_client_derive(const kube_client *base, const kube_options *options, fault *f) {
  kube_client *client = malloc(sizeof *client);
  if (!client) {
    fault_no_memory(f);
    return NULL;
  }
  *client = (kube_client){
      .references = 1,
      .connection = base->connection,
      .timeout = options->timeout > 0 ? options->timeout : base->timeout,
      .dry_run = base->dry_run || options->dry_run,
      .read_only = base->read_only || options->read_only,
  };
  client->connection->references++;
  const char *manager = base->field_manager.size ? base->field_manager.data : "klua";
  buffer_add_text(&client->field_manager,
                  options->field_manager ? options->field_manager : manager);
  buffer_add_text(&client->namespace,
                  options->namespace ? options->namespace : buffer_text(&base->namespace));
  if (!options->as)
    buffer_add(&client->impersonation, base->impersonation.data, base->impersonation.size);

  bool ok = !options->as || header_add(&client->impersonation, "Impersonate-User", options->as, f);
  if (ok &&
      (client->namespace.failed || client->field_manager.failed || client->impersonation.failed))
    ok = fault_no_memory(f);
  if (ok)
    return client;
  kube_client_release(client);
  return NULL;
}

kube_client *kube_client_retain(kube_client *client) {
  client->references++;
  return client;
}

void kube_client_release(kube_client *client) {
  if (!client || --client->references)
    return;
  connection_release(client->connection);
  buffer_free(&client->namespace);
  buffer_free(&client->field_manager);
  buffer_free(&client->impersonation);
  free(client);
}

const kube_policy *kube_client_policy(const kube_client *client) {
  static const kube_policy unrestricted = {0};
  const kube_policy *policy = *client->connection->env.policy;
  return policy ? policy : &unrestricted;
}

bool kube_client_is_dry_run(const kube_client *client) {
  return client->dry_run || kube_client_policy(client)->dry_run;
}

bool kube_client_is_read_only(const kube_client *client) {
  return client->read_only || kube_client_policy(client)->read_only;
}

bool kube_client_is_revoked(const kube_client *client, fault *f) {
  bool revoked = client->connection->generation != kube_client_policy(client)->generation;
  if (revoked)
    fault_set(f, "Forbidden", "refused: the host has revoked this client; start again from `kube`");
  return revoked;
}

double kube_client_deadline(const kube_client *client, double deadline) {
  return deadline > 0 ? deadline : loop_now() + client->timeout;
}

void kube_warn_once(kube_connection *connection, const char *text) {
  buffer *seen = &connection->warnings;
  if (seen->size > REMEMBERED_WARNING_BYTES || seen->failed)
    buffer_free(seen);
  size_t start = seen->size;
  buffer_format(seen, "\n%s\n", text);
  if (!seen->failed && memmem(seen->data, start, seen->data + start, seen->size - start))
    buffer_truncate(seen, start);
  else
    connection->env.log(connection->env.user, KUBE_LOG_WARNING, text);
}
