/* The setters of klua.h. */
#include "host/host.h"

#include <stdlib.h>

/* Jobs share the global `kube`, so one in flight would go on as another user. */
static klua_status refuse_new_client(klua_host *host) {
  return host_fail(host, KLUA_MISUSE,
                   "`kube` cannot change while a job is in flight; use a host for each identity");
}

klua_status klua_set_option(klua_host *host, klua_option option, const char *value) {
  kube_options *d = &host->defaults;
  const char **targets[OPTION_COUNT] = {
      [KLUA_KUBECONFIG] = &d->kubeconfig,
      [KLUA_CONTEXT] = &d->context,
      [KLUA_NAMESPACE] = &d->namespace,
      [KLUA_SERVER] = &d->server,
      [KLUA_TOKEN] = &d->token,
      [KLUA_CA_FILE] = &d->ca_file,
      [KLUA_AS] = &d->as,
      [KLUA_FIELD_MANAGER] = &d->field_manager,
      [KLUA_KUBECONFIG_DATA] = &d->kubeconfig_data,
      [KLUA_CA_DATA] = &d->ca_data,
      [KLUA_CLIENT_CERTIFICATE_DATA] = &d->certificate_data,
      [KLUA_CLIENT_KEY_DATA] = &d->key_data,
  };
  if ((unsigned)option >= OPTION_COUNT)
    return host_fail(host, KLUA_MISUSE, "unknown option %d", (int)option);
  /* Taken as unset, an empty variable would lead to some other cluster. */
  if (value && !*value)
    return host_fail(host, KLUA_MISUSE, "an option cannot be empty; NULL unsets it");
  if (host_has_jobs(host))
    return refuse_new_client(host);
  char *copy = value ? strdup(value) : NULL;
  if (value && !copy)
    return host_fail(host, KLUA_NO_MEMORY, "not enough memory");
  free(host->options[option]);
  *targets[option] = host->options[option] = copy;
  return host_protect(host, host_renew_client, 0, NULL);
}

klua_status klua_set_token_source(klua_host *host, klua_token_source *source, void *user) {
  if (host_has_jobs(host))
    return refuse_new_client(host);
  host->token_source = (kube_token_source){source, user, host->token_source.generation + 1};
  host->defaults.token_source = source ? &host->token_source : NULL;
  return host_protect(host, host_renew_client, 0, NULL);
}

static klua_status set_seconds(klua_host *host, double *setting, double seconds) {
  if (!(seconds >= 0))
    return host_fail(host, KLUA_MISUSE, "a time must be 0 or more seconds");
  *setting = seconds;
  return KLUA_OK;
}

klua_status klua_set_request_timeout(klua_host *host, double seconds) {
  if (host_has_jobs(host))
    return refuse_new_client(host);
  klua_status status = set_seconds(host, &host->defaults.timeout, seconds);
  return status == KLUA_OK ? host_protect(host, host_renew_client, 0, NULL) : status;
}

klua_status klua_revoke_clients(klua_host *host) {
  if (host_has_jobs(host))
    return refuse_new_client(host);
  host->policy.generation++;
  scheduler_wake_all(host->context); /* those that wait on a stream have to notice */
  return host_protect(host, host_renew_client, 0, NULL);
}

klua_status klua_set_step_budget(klua_host *host, double seconds) {
  return set_seconds(host, &host->step_budget, seconds);
}

klua_status klua_set_max_cpu_time(klua_host *host, double seconds) {
  return set_seconds(host, &host->max_cpu_time, seconds);
}

klua_status klua_set_max_time(klua_host *host, double seconds) {
  return set_seconds(host, &host->max_time, seconds);
}

klua_status klua_set_max_memory(klua_host *host, size_t bytes) {
  host->max_memory = bytes;
  return KLUA_OK;
}

klua_status klua_set_flag(klua_host *host, klua_flag flag, bool on) {
  if (flag == KLUA_PLAN)
    return host_set_planning(host, on);
  bool *targets[] = {
      [KLUA_DRY_RUN] = &host->dry_run,
      [KLUA_READ_ONLY] = &host->policy.read_only,
      [KLUA_LOG_REQUESTS] = &host->context->log_requests,
      [KLUA_LOG_TO_STDERR] = &host->log_to_stderr,
      [KLUA_KEEP_TASKS] = &host->keep_tasks,
      [KLUA_STEP_MAY_BLOCK] = &host->step_may_block,
      [KLUA_LOG_AS_JSON] = &host->context->log_as_json,
  };
  if ((unsigned)flag >= sizeof targets / sizeof *targets)
    return host_fail(host, KLUA_MISUSE, "unknown flag %d", (int)flag);
  *targets[flag] = on;
  host->policy.dry_run = host->dry_run || host->plan.is_on;
  host->context->log_is_stderr = host->log_to_stderr && !host->log;
  return KLUA_OK;
}
