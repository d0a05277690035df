#include "kube/request/call.h"

#include "data/text.h"
#include "kube/request/guard.h"
#include "kube/request/retry.h"
#include "kube/request/status.h"

#include <stdio.h>
#include <stdlib.h>

enum { STREAM_BACKLOG = 64 * 1024, SHORTEST_SECRET = 8 };

static bool prepare(kube_call *call, const kube_request *request) {
  const kube_connection *connection = call->client->connection;
  fault *f = &call->fault;
  buffer_add(&call->body, request->body, request->body_size);
  if (call->body.failed)
    return fault_no_memory(f);
  if (!kube_target_parse(&call->target, request, f) ||
      !guard_request(call->client, &call->target, &call->body, f))
    return false;

  snprintf(call->method, sizeof call->method, "%s", request->method);
  call->has_body = request->body || text_has_word("POST PUT PATCH", request->method);
  call->writes = action_is_write(&call->target.action) && !call->target.action.dry_run;
  call->repeatable = !call->writes || request->repeatable;
  call->fence = call->writes ? request->fence : NULL;
  call->needs_version = version_matters_to(&call->target);
  const char *type = request->content_type ? request->content_type : "application/json";
  if (request->body && text_starts_with(call->target.action.verb, "delete"))
    type = "application/json"; /* the guard has read it as that */
  buffer_format(&call->headers, "User-Agent: klua/" KLUA_VERSION "\n%s%s%s",
                buffer_text(&connection->host_header), buffer_text(&call->client->impersonation),
                request->headers ? request->headers : "");
  return header_add(&call->headers, "Accept",
                    request->accept ? request->accept : "application/json, */*", f) &&
         (!call->has_body || header_add(&call->headers, "Content-Type", type, f)) &&
         (!call->headers.failed || fault_no_memory(f));
}

void kube_call_start(kube_call *call, kube_client *client, const kube_request *request, waker *w) {
  call->client = kube_client_retain(client);
  call->waker = w;
  call->stream = request->stream;
  call->upgrade = request->upgrade;
  call->deadline = kube_client_deadline(client, request->deadline);
  call->reply.budget = call->body.budget = kube_client_budget(client);
  call->progress = prepare(call, request) ? KUBE_PENDING : KUBE_FAILED;
}

static void stop_asking(server_version *version) {
  if (!version->call)
    return;
  kube_call_free(version->call);
  free(version->call);
  version->call = NULL;
  wake(&version->waiters.waker);
}

static void stop_awaiting_version(kube_call *call) {
  if (chain_is_alone(&call->version_entry.link))
    return;
  server_version *version = &call->client->connection->version;
  wait_list_leave(&call->version_entry);
  if (chain_is_alone(&version->waiters.entries))
    stop_asking(version);
}

void kube_call_free(kube_call *call) {
  stop_awaiting_version(call);
  transfer_free(call->transfer);
  timer_stop(&call->timer);
  if (call->client)
    credentials_cancel(&call->client->connection->credentials, &call->ticket);
  kube_client_release(call->client);
  json_free(call->status);
  kube_target_free(&call->target);
  buffer_free(&call->reply);
  buffer_free(&call->headers);
  buffer_free(&call->body);
  *call = (kube_call){0};
}

static bool is_success(int code) {
  return code >= 200 && code < 300;
}

static http_flow receive(void *user, const char *bytes, size_t size) {
  kube_call *call = user;
  buffer *reply = &call->reply;
  /* Text that the reader has searched holds no newline: it is one line, which has to grow. */
  if (call->stream && reply->size - call->searched >= STREAM_BACKLOG &&
      is_success(transfer_status(call->transfer)))
    return HTTP_PAUSE;
  call->oversized = size > REPLY_MAX_SIZE - reply->size;
  if (!call->oversized)
    buffer_add(reply, bytes, size);
  return call->oversized || reply->failed ? HTTP_ABORT : HTTP_TAKEN;
}

static bool send_request(kube_call *call) {
  kube_connection *c = call->client->connection;
  call->ca_generation = kube_settings_renew_ca(&c->settings, CONFIG_FILE_CACHE_S);
  const credential *identity = &c->credentials.current;
  const kube_target *target = &call->target;
  buffer url = {0}, headers = {0};
  buffer_format(&url, "%s%s%s%s", c->base_url.data, target->path.data,
                target->query.size ? "?" : "", buffer_text(&target->query));
  buffer_format(&headers, "%s%s", call->headers.data, buffer_text(&c->credentials.authorization));
  buffer_truncate(&call->reply, 0);
  http_request request = {
      .method = call->method,
      .url = url.data,
      .route = {c->proxy.data, c->connect_to.data, c->settings.ca.data, identity->certificate.data,
                identity->key.data, c->settings.insecure},
      .headers = headers.data,
      .body = call->has_body ? buffer_text(&call->body) : NULL,
      .body_size = call->body.size,
      .gzip = !call->stream && !call->upgrade && !c->settings.disable_compression,
      .stream = call->stream || call->upgrade,
      .upgrade = call->upgrade,
      .repeatable = call->repeatable,
      .send_by = call->fence,
      .sink = receive,
      .user = call,
      .waker = call->waker,
  };
  if (!url.failed && !headers.failed)
    call->transfer = transfer_start(c->env.http, &request);
  buffer_free(&url);
  buffer_free(&headers);
  call->tries++;
  call->try_at = loop_now();
  return call->transfer || fault_no_memory(&call->fault);
}

static void log_try(const kube_call *call, const char *result) {
  const kube_environment *env = &call->client->connection->env;
  /* The words of a command may be credentials. */
  bool is_exec = text_is(call->target.action.subresource, "exec");
  const char *query = is_exec ? "" : buffer_text(&call->target.query);
  char line[2048];
  snprintf(line, sizeof line, "%s %.700s%s%.700s %s %d ms", call->method, call->target.path.data,
           *query ? "?" : "", query, result, (int)((loop_now() - call->try_at) * 1000));
  env->log(env->user, KUBE_LOG_REQUEST, line);
}

static void log_reply(const kube_call *call) {
  char code[16];
  snprintf(code, sizeof code, "%d", call->code);
  log_try(call, code);
  const char *header;
  for (size_t nth = 0; (header = transfer_header(call->transfer, "Warning", nth)); nth++) {
    while (*header) {
      buffer text = {0};
      header = status_read_warning(&text, header);
      if (text.size)
        kube_warn_once(call->client->connection, text.data);
      buffer_free(&text);
    }
  }
}

/* Some proxies quote the request in their error pages. */
static void hide_token(buffer *reply, const buffer *token) {
  for (char *at = reply->data; at && token->size >= SHORTEST_SECRET;) {
    at = memmem(at, reply->size - (size_t)(at - reply->data), token->data, token->size);
    if (at)
      at = (char *)memset(at, '*', token->size) + token->size;
  }
}

static void read_transport_failure(kube_call *call) {
  const char *server = call->client->connection->settings.server.data;
  if (call->oversized)
    fault_set(&call->fault, "Failed", "the reply is over the limit of 256 MiB%s",
              text_is(call->target.action.verb, "list") ? "; use a smaller page_size" : "");
  else if (call->reply.failed)
    fault_no_memory(&call->fault);
  else
    fault_set(&call->fault, "Unreachable", "%s %s: %s",
              transfer_was_sent(call->transfer) ? "lost the connection to" : "cannot reach", server,
              transfer_error(call->transfer));
}

static double retry_after(const kube_call *call) {
  const char *header = kube_call_header(call, "Retry-After");
  char *end = NULL;
  long seconds = header ? strtol(header, &end, 10) : -1;
  return seconds >= 0 && end != header && !*end ? (double)seconds : -1;
}

/* Sets the fault of a try that has ended. Returns the pause before the next, or -1. */
static double judge_failure(kube_call *call) {
  kube_connection *c = call->client->connection;
  failed_try attempt = {call->tries,
                        call->code,
                        retry_after(call),
                        transfer_was_sent(call->transfer),
                        call->repeatable,
                        transfer_was_declined(call->transfer),
                        NULL};
  call->may_be_done |= call->writes && retry_outcome_is_unknown(&attempt);
  json_free(call->status);
  call->status = NULL;
  if (!call->code) {
    log_try(call, "failed");
    read_transport_failure(call);
    http_outcome outcome = transfer_outcome(call->transfer);
    if (outcome == HTTP_UNTRUSTED && !attempt.sent)
      return kube_settings_renew_ca(&c->settings, 0) != call->ca_generation ? 0 : -1;
    return outcome == HTTP_BROKEN ? retry_delay(&attempt) : -1;
  }
  hide_token(&call->reply, &c->credentials.current.token);
  attempt.status = call->status = status_read_reply(call->code, &call->reply, &call->fault);
  if (call->code == 401) {
    /* The server closes the connection after a 401, and a new certificate needs a new one. */
    http_drop_connections(c->env.http);
    bool first = !call->renewed;
    call->renewed = true;
    return c->secure && first && credentials_reject(&c->credentials, &call->ticket) ? 0 : -1;
  }
  if (call->code == 404 && !call->status && *call->target.action.resource &&
      settling_is_going_on(&c->crds))
    return settling_pause(call->tries);
  return retry_delay(&attempt);
}

static kube_progress fail(kube_call *call) {
  if (call->may_be_done) {
    fault_prefix(&call->fault, "the outcome is unknown, as the server may have made the change");
    fault_set_reason(&call->fault, "OutcomeUnknown");
  }
  return KUBE_FAILED;
}

static kube_progress time_out(kube_call *call) {
  kube_connection *c = call->client->connection;
  if (call->transfer) {
    log_try(call, "timed out");
    call->may_be_done |= call->writes && transfer_was_sent(call->transfer);
    transfer_free(call->transfer);
    call->transfer = NULL;
    http_drop_connections(c->env.http);
  }
  bool on_plugin = !chain_is_alone(&call->ticket.entry.link);
  credentials_time_out(&c->credentials, &call->ticket);
  json_free(call->status);
  call->status = NULL;
  call->code = 0;
  fault_set(&call->fault, "Timeout", "timed out waiting for %s%s",
            on_plugin ? "the credential plugin " : "",
            on_plugin ? c->settings.user.exec_command.data : c->settings.server.data);
  return fail(call);
}

static kube_progress poll_transfer(kube_call *call) {
  http_outcome outcome = transfer_outcome(call->transfer);
  int code = transfer_status(call->transfer);
  bool streaming = call->stream && is_success(code);
  if (outcome == HTTP_RUNNING && !streaming)
    return KUBE_PENDING;
  /* A server that refuses a large body early also cuts the upload short. A 404 has to be whole:
   * only its text tells an absent object from an absent type. */
  bool refused_early = call->has_body && code >= 400 && code != 404;
  call->code = outcome == HTTP_COMPLETE || streaming || refused_early ? code : 0;
  if (call->code)
    log_reply(call);
  if (call->upgrade ? call->code == HTTP_SWITCHED : is_success(call->code)) {
    call->fault = (fault){0};
    if (call->writes)
      settling_note_write(&call->client->connection->crds, &call->target.action, &call->reply);
    return KUBE_DONE;
  }
  double pause = judge_failure(call);
  if (pause < 0 || loop_now() + pause >= call->deadline)
    return fail(call);
  transfer_free(call->transfer);
  call->transfer = NULL;
  call->try_at = loop_now() + pause;
  return KUBE_PENDING;
}

/* A refusal to tell settles it too. It fails only for what would also stop the call itself, and the
 * next call that waits then asks anew. */
static kube_progress ask_for_version(kube_call *call, server_version *version) {
  wait_list_join(&version->waiters, &call->version_entry, call->waker);
  if (!version->call) {
    if (!(version->call = calloc(1, sizeof *version->call))) {
      fault_no_memory(&call->fault);
      return KUBE_FAILED;
    }
    kube_request request = {.method = "GET", .path = VERSION_PATH};
    kube_call_start(version->call, call->client, &request, &version->waiters.waker);
  }
  kube_call *asking = version->call;
  asking->deadline = call->deadline;
  kube_progress progress = kube_call_poll(asking);
  if (progress == KUBE_PENDING) {
    timer_start(&call->timer, kube_client_loop(call->client), call->deadline, call->waker);
    return progress;
  }
  if (progress == KUBE_DONE)
    version_read(version, &asking->reply);
  version->settled = asking->code && asking->code != 401;
  if (!version->settled)
    call->fault = asking->fault;
  stop_asking(version);
  return version->settled ? KUBE_DONE : KUBE_FAILED;
}

static kube_progress check_version(kube_call *call) {
  kube_connection *c = call->client->connection;
  kube_progress progress = c->version.settled ? KUBE_DONE : ask_for_version(call, &c->version);
  if (progress != KUBE_PENDING)
    stop_awaiting_version(call);
  if (progress != KUBE_DONE)
    return progress;
  call->needs_version = false;
  buffer warning = {0};
  bool ok = version_check(&c->version, &call->target, &warning, &call->fault);
  if (warning.size)
    kube_warn_once(c, warning.data);
  buffer_free(&warning);
  return ok ? KUBE_DONE : KUBE_FAILED;
}

/* A call may have been waiting, to try again or for credentials, when its client was revoked
 * or its Lease lapsed. */
static kube_progress authorize(kube_call *call) {
  kube_connection *c = call->client->connection;
  if (kube_client_is_revoked(call->client, &call->fault))
    return KUBE_FAILED;
  if (call->fence && loop_now() >= *call->fence) {
    fault_set(&call->fault, "Failed", "not sent, as this replica no longer holds the Lease");
    return KUBE_FAILED;
  }
  return c->secure ? credentials_poll(&c->credentials, &call->ticket, call->waker, &call->fault)
                   : KUBE_DONE;
}

static kube_progress advance(kube_call *call) {
  kube_progress progress = call->needs_version ? check_version(call) : KUBE_DONE;
  if (progress != KUBE_DONE)
    return progress;
  progress = call->transfer ? poll_transfer(call) : KUBE_PENDING;
  if (progress != KUBE_PENDING)
    return progress;
  double now = loop_now(), next = call->deadline;
  if (now >= call->deadline)
    return time_out(call);
  if (!call->transfer && now < call->try_at) {
    next = fmin(next, call->try_at);
  } else if (!call->transfer) {
    progress = authorize(call);
    if (progress == KUBE_FAILED || (progress == KUBE_DONE && !send_request(call))) {
      json_free(call->status);
      call->status = NULL;
      return fail(call);
    }
  }
  timer_start(&call->timer, kube_client_loop(call->client), next, call->waker);
  return KUBE_PENDING;
}

kube_progress kube_call_poll(kube_call *call) {
  if (call->progress == KUBE_PENDING && (call->progress = advance(call)) != KUBE_PENDING)
    timer_stop(&call->timer);
  return call->progress;
}

const char *kube_call_header(const kube_call *call, const char *name) {
  return call->transfer && call->code ? transfer_header(call->transfer, name, 0) : NULL;
}

transfer *kube_call_take_transfer(kube_call *call) {
  transfer *taken = call->transfer;
  call->transfer = NULL;
  return taken;
}

bool kube_call_was_unrouted(const kube_call *call) {
  bool names_object = json_get(json_get(call->status, "details"), "name") != NULL;
  return call->progress == KUBE_FAILED &&
         (call->code == 405 || (call->code == 404 && !names_object) ||
          (call->code == 400 && strstr(call->fault.message, "amespace")));
}

/* Hands out the text up to `end`, and `skip` bytes more are used up. */
static kube_progress take_line(kube_call *call, size_t end, size_t skip, const char **line,
                               size_t *size) {
  *line = call->reply.data + call->line_start;
  *size = end - call->line_start;
  call->line_start = call->searched = end + skip;
  return KUBE_DONE;
}

kube_progress kube_call_read_line(kube_call *call, const char **line, size_t *size) {
  buffer *reply = &call->reply;
  if (kube_client_is_revoked(call->client, &call->fault))
    return KUBE_FAILED;
  do {
    const char *text = buffer_text(reply);
    const char *newline = memchr(text + call->searched, '\n', reply->size - call->searched);
    if (newline)
      return take_line(call, (size_t)(newline - text), 1, line, size);
    if (call->line_start) {
      memmove(reply->data, reply->data + call->line_start, reply->size - call->line_start);
      buffer_truncate(reply, reply->size - call->line_start);
    }
    call->line_start = 0;
    call->searched = reply->size;
    transfer_resume(call->transfer);
  } while (call->searched < reply->size);

  http_outcome outcome = transfer_outcome(call->transfer);
  if (outcome == HTTP_RUNNING)
    return KUBE_PENDING;
  if (outcome != HTTP_COMPLETE) {
    read_transport_failure(call);
    return KUBE_FAILED;
  }
  *line = NULL;
  return reply->size ? take_line(call, reply->size, 0, line, size) : KUBE_DONE;
}
