#include "kube/request/guard.h"

#include "data/text.h"

/* Whatever their method, these run commands or reach other servers. */
#define TUNNELS "exec attach portforward proxy"
/* The API server honours dryRun for these. An extension server's own actions may ignore it. */
#define DRY_RUNNABLE                                                                               \
  "status scale eviction binding token finalize approval ephemeralcontainers resize"

static bool is_review(const kube_action *action) {
  return text_is(action->verb, "create") && !*action->name &&
         text_has_word("authorization.k8s.io authentication.k8s.io", action->group);
}

bool action_is_write(const kube_action *action) {
  return text_has_word(TUNNELS, action->subresource) ||
         !(text_has_word("get list watch", action->verb) || is_review(action));
}

/* Given a body, a delete takes its options from there alone, and would ignore ?dryRun. */
static bool guard_delete_options(kube_action *action, buffer *body, fault *f) {
  json_reader reader = {.name = "the body of a delete", .fault = f};
  json *options = json_parse(&reader, body->data, body->size);
  bool ok = json_type_of(options) == JSON_OBJECT;
  action->dry_run |= json_first(json_get(options, "dryRun")) != NULL;
  if (ok && action->dry_run) {
    json_remove(options, "dryRun");
    ok = json_append(json_add(options, "dryRun", json_new_array()), json_new_text("All")) ||
         fault_no_memory(f);
    buffer_truncate(body, 0);
    json_write(body, options, 0);
  } else if (!ok && options) {
    fault_set(f, "Invalid", "the body of a delete must be a JSON object");
  }
  json_free(options);
  return ok;
}

static bool guard_write(const kube_client *client, kube_target *target, buffer *body, fault *f) {
  kube_action *action = &target->action;
  action->dry_run |= kube_client_is_dry_run(client);
  if (text_starts_with(action->verb, "delete") && body->size &&
      !text_is(action->subresource, "proxy") && !guard_delete_options(action, body, f))
    return false;
  if (!action->dry_run && kube_client_is_read_only(client))
    return fault_set(f, "ReadOnly", "refused: the client is read-only");
  if (!action->dry_run)
    return action->reviewed || !kube_client_policy(client)->needs_review ||
           fault_set(f, "Forbidden", "refused: the host has not reviewed it");

  if (!*action->resource ||
      (*action->subresource && !text_has_word(DRY_RUNNABLE, action->subresource)))
    return fault_set(f, "ReadOnly", "refused: %s cannot be done as a dry run",
                     *action->resource ? action->subresource : action->path);
  query_add(&target->query, "dryRun", "All");
  return !(target->query.failed || body->failed) || fault_no_memory(f);
}

bool guard_request(const kube_client *client, kube_target *target, buffer *body, fault *f) {
  if (kube_client_is_revoked(client, f))
    return false;
  if (!action_is_write(&target->action))
    target->action.dry_run = false;
  else if (!guard_write(client, target, body, f))
    return false;
  const kube_policy *policy = kube_client_policy(client);
  return !policy->allow || policy->allow(policy->user, &target->action, f);
}
