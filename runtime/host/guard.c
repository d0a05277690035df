/* What a host lets its scripts ask of the cluster. */
#include "host/host.h"

#include "data/text.h"

klua_status klua_allow_namespace(klua_host *host, const char *name) {
  if (!text_is_set(name) || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")])
    return host_fail(host, KLUA_MISUSE, "'%s' is not the name of a namespace", name ? name : "");
  buffer_format(&host->namespaces, "%s ", name);
  return host->namespaces.failed ? host_fail(host, KLUA_NO_MEMORY, "not enough memory") : KLUA_OK;
}

void klua_set_guard(klua_host *host, klua_guard *guard, void *user) {
  host->guard = guard;
  host->guard_user = user;
}

static bool is_within(const char *path, const char *root) {
  return text_starts_with(path, root) && strchr("/", path[strlen(root)]);
}

static bool is_discovery(const kube_action *action) {
  const char *path = action->path;
  return !*action->resource && text_is(action->verb, "get") &&
         (is_within(path, "/api") || is_within(path, "/apis") || is_within(path, "/openapi") ||
          is_within(path, "/version"));
}

static bool is_in_allowed_namespace(const klua_host *host, const kube_action *action) {
  if (text_is(action->group, "authorization.k8s.io") &&
      text_is(action->resource, "selfsubjectaccessreviews"))
    return true;
  /* A Namespace counts as inside itself, but its labels set what may run there. */
  if (!*action->group && text_is(action->resource, "namespaces") && !text_is(action->verb, "get"))
    return false;
  return *action->namespace && !strchr(action->namespace, ' ') &&
         text_has_word(buffer_text(&host->namespaces), action->namespace);
}

bool host_allows(void *user, const kube_action *action, fault *f) {
  klua_host *host = user;
  if (limits_reached(host->L))
    return fault_set(f, "Cancelled", "the script has reached a limit");
  if (is_discovery(action))
    return true;
  const buffer *allowed = &host->namespaces;
  if (allowed->failed)
    return fault_no_memory(f);
  if (allowed->size && !is_in_allowed_namespace(host, action))
    return fault_set(f, "Forbidden", "refused: this script is confined to the namespaces: %.*s",
                     (int)allowed->size - 1, allowed->data);
  klua_request request = {
      .verb = action->verb,
      .group = action->group,
      .version = action->version,
      .resource = action->resource,
      .subresource = action->subresource,
      .namespace_name = action->namespace,
      .name = action->name,
      .path = action->path,
      .dry_run = action->dry_run,
  };
  return !host->guard || host->guard(host->guard_user, &request) ||
         fault_set(f, "Forbidden", "refused by the host");
}
