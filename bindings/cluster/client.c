/* klua.native.client: the Client userdata. */
#include "cluster/cluster.h"

#include "data/text.h"
#include "kube/config/kubeconfig.h"

typedef struct client {
  kube_client *opened; /* NULL while it is lazy */
  bool released;
} client;

static const binding_type client_type;

static void forward_log(void *user, kube_log_kind kind, const char *line) {
  context_log(user, kind == KUBE_LOG_WARNING ? LOG_LEVEL_WARNING : LOG_LEVEL_REQUEST, "%s", line);
}

static kube_environment environment_of(context *c) {
  return (kube_environment){c->http, &c->budget, &c->policy, forward_log, c};
}

static kube_options read_options(lua_State *L, int index) {
  kube_options options = {
      .kubeconfig = binding_text_field(L, index, "kubeconfig"),
      .context = binding_text_field(L, index, "context"),
      .namespace = binding_text_field(L, index, "namespace"),
      .server = binding_text_field(L, index, "server"),
      .token = binding_text_field(L, index, "token"),
      .ca_file = binding_text_field(L, index, "ca_file"),
      .as = binding_text_field(L, index, "as"),
      .field_manager = binding_text_field(L, index, "field_manager"),
      .timeout = binding_number_field(L, index, "timeout", 0),
      .dry_run = binding_flag_field(L, index, "dry_run"),
      .read_only = binding_flag_field(L, index, "read_only"),
  };
  const kube_policy *policy = context_of(L)->policy;
  if (options.as && policy && policy->fixed_identity)
    failure_raise(L, "Forbidden", "this script may not impersonate");
  return options;
}

static void fill(const char **option, const char *fallback) {
  if (!*option && text_is_set(fallback))
    *option = fallback;
}

static void add_default_credentials(kube_options *options, const kube_options *defaults) {
  if (!options->token) {
    fill(&options->token, defaults->token);
    fill(&options->certificate_data, defaults->certificate_data);
    fill(&options->key_data, defaults->key_data);
    options->token_source = defaults->token_source;
  }
  if (!options->ca_file) {
    fill(&options->ca_file, defaults->ca_file);
    fill(&options->ca_data, defaults->ca_data);
  }
}

/* A script that names a cluster in one way does not get the host's other way of naming one: the
 * host's credentials would go to the script's server. */
static void add_defaults(kube_options *options, const kube_options *defaults) {
  if (!defaults)
    return;
  bool names_entry = options->kubeconfig || options->context;
  if (names_entry || !options->server) {
    if (!options->kubeconfig)
      fill(&options->kubeconfig_data, defaults->kubeconfig_data);
    fill(&options->kubeconfig, defaults->kubeconfig);
    fill(&options->context, defaults->context);
  }
  if (!names_entry && !options->server) {
    fill(&options->server, defaults->server);
    add_default_credentials(options, defaults);
  }
  fill(&options->namespace, defaults->namespace);
  fill(&options->as, defaults->as);
  fill(&options->field_manager, defaults->field_manager);
  options->timeout = options->timeout > 0 ? options->timeout : defaults->timeout;
  options->dry_run |= defaults->dry_run;
  options->read_only |= defaults->read_only;
}

static void open_with(lua_State *L, client *self, kube_options options) {
  context *c = context_of(L);
  kube_environment env = environment_of(c);
  fault f = {.reason = ""};
  add_defaults(&options, c->defaults);
  if (!(self->opened = kube_client_open(&options, &env, &f)))
    binding_raise(L, &f);
}

kube_client *client_check(lua_State *L, int index) {
  client *self = binding_check(L, index, &client_type);
  if (self->released)
    failure_raise(L, "Failed", "the client is closed");
  if (!self->opened)
    open_with(L, self, (kube_options){0});
  return self->opened;
}

static int client_release(lua_State *L) {
  client *self = lua_touserdata(L, 1);
  if (binding_postpone_release(L, POSTPONE_ALWAYS))
    return 0;
  kube_client_release(self->opened);
  *self = (client){.released = true};
  return 0;
}

static bool push_client_field(lua_State *L, const char *key) {
  if (!text_has_word("context namespace server field_manager timeout dry_run read_only", key))
    return false;
  const kube_client *c = client_check(L, 1);
  if (text_is(key, "timeout"))
    lua_pushnumber(L, c->timeout);
  else if (text_is(key, "dry_run"))
    lua_pushboolean(L, kube_client_is_dry_run(c));
  else if (text_is(key, "read_only"))
    lua_pushboolean(L, kube_client_is_read_only(c));
  else
    lua_pushstring(L, text_is(key, "context")     ? c->connection->settings.context.data
                      : text_is(key, "server")    ? c->connection->settings.server.data
                      : text_is(key, "namespace") ? c->namespace.data
                                                  : c->field_manager.data);
  return true;
}

static int client_tostring(lua_State *L) {
  const kube_client *c = ((client *)lua_touserdata(L, 1))->opened;
  const kube_settings *settings = c ? &c->connection->settings : NULL;
  if (settings)
    lua_pushfstring(L, "klua.Client (%s, namespace %s)",
                    settings->context.size ? settings->context.data : settings->server.data,
                    c->namespace.data);
  else
    lua_pushliteral(L, "klua.Client (not yet connected)");
  return 1;
}

static const binding_type client_type = {
    .name = "klua.Client",
    .release = client_release,
    .metamethods = (const luaL_Reg[]){{"__tostring", client_tostring}, {NULL, NULL}},
    .script_methods =
        (const script_function[]){
            {"apply", "klua.client.objects"},
            {"bundles", "klua.bundle.installed"},
            {"can", "klua.client.discovery"},
            {"create", "klua.client.objects"},
            {"delete", "klua.client.objects"},
            {"drain", "klua.workload.drain"},
            {"events", "klua.client.relatives"},
            {"exec", "klua.workload.exec"},
            {"export", "klua.bundle.export"},
            {"forward", "klua.workload.forward"},
            {"install", "klua.crd.install"},
            {"journal", "klua.change.journal"},
            {"list", "klua.client.survey"},
            {"logs", "klua.workload.logs"},
            {"owners", "klua.client.relatives"},
            {"plan", "klua.change.plan"},
            {"request", "klua.client.request"},
            {"resource", "klua.client.discovery"},
            {"resources", "klua.client.discovery"},
            {"tree", "klua.client.relatives"},
            {"version", "klua.client.discovery"},
            {"with", "klua.client"},
            {NULL, NULL},
        },
    .push_field = push_client_field,
};

static int client_lazy(lua_State *L) {
  binding_new(L, &client_type, sizeof(client), 0);
  return 1;
}

static int client_open(lua_State *L) {
  kube_options options = read_options(L, 1);
  client *self = binding_new(L, &client_type, sizeof *self, 0);
  open_with(L, self, options);
  binding_hold(L); /* its end frees the clients that were collected */
  lua_pushvalue(L, -2);
  return 1;
}

static int client_derive(lua_State *L) {
  const kube_client *base = client_check(L, 1);
  kube_options options = read_options(L, 2);
  binding_hold(L); /* its end frees the clients that were collected */
  client *derived = binding_new(L, &client_type, sizeof *derived, 0);
  fault f = {.reason = ""};
  if (!(derived->opened = kube_client_derive(base, &options, &f)))
    binding_raise(L, &f);
  return 1;
}

static int client_check_argument(lua_State *L) {
  client_check(L, 1);
  return 0;
}

static int client_contexts(lua_State *L) {
  kube_options options = read_options(L, 1);
  value_box *box = value_box_push(L);
  context *c = context_of(L);
  kube_environment env = environment_of(c);
  add_defaults(&options, c->defaults);

  kubeconfig config = {0};
  if (kubeconfig_load(&config, &options, &env, &box->fault) &&
      !(box->tree = kubeconfig_contexts(&config)))
    fault_no_memory(&box->fault);
  kubeconfig_free(&config);
  if (!box->tree)
    binding_raise(L, &box->fault);
  value_push(L, box, box->tree);
  return 1;
}

static int client_host_namespace(lua_State *L) {
  const kube_options *defaults = context_of(L)->defaults;
  lua_pushstring(L, defaults ? defaults->namespace : NULL);
  return 1;
}

NATIVE_FUNCTIONS(client) = {
    {"lazy", client_lazy},
    {"open", client_open},
    {"derive", client_derive},
    {"check", client_check_argument},
    {"contexts", client_contexts},
    {"host_namespace", client_host_namespace},
    {NULL, NULL},
};
