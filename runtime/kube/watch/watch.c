#include "kube/watch/watch.h"

#include "data/text.h"
#include "kube/request/retry.h"
#include "kube/request/status.h"

#include <stdio.h>

/* A server that is starting answers 403 and 404 for a while, so a refusal has to last. */
#define REFUSAL_PATIENCE_S 3.0
#define REFUSAL_PATIENCE_AFTER_OUTAGE_S 20.0
#define QUIET_OUTAGE_S 15.0
#define FIRST_REST_S 0.1
#define LONGEST_REST_S 5.0
/* A stream that ends sooner than this with nothing said counts as a failure. */
#define SHORTEST_GOOD_STREAM_S 1.0

enum { PAGE_SIZE = 500 };

/* What one step of the machine came to. */
typedef enum step { STEP_AGAIN, STEP_WAIT, STEP_EVENT } step;

void kube_watch_start(kube_watch *watch, kube_client *client, const kube_watch_options *options,
                      waker *w) {
  watch->client = kube_client_retain(client);
  watch->waker = w;
  watch->options = *options;
  watch->last.budget = watch->seen.budget = kube_client_budget(client);
  watch->away_since = watch->refused_since = NEVER;
}

static void stop_requests(kube_watch *watch) {
  kube_pager_free(&watch->pager);
  kube_call_free(&watch->call);
  timer_stop(&watch->timer);
}

void kube_watch_free(kube_watch *watch) {
  stop_requests(watch);
  seen_free(&watch->seen);
  buffer_free(&watch->version);
  buffer_free(&watch->last);
  kube_client_release(watch->client);
  *watch = (kube_watch){0};
}

static step give_up(kube_watch *watch) {
  stop_requests(watch);
  watch->state = WATCH_FAILED;
  return STEP_AGAIN;
}

static step out_of_memory(kube_watch *watch) {
  fault_no_memory(&watch->fault);
  return give_up(watch);
}

static step rest(kube_watch *watch, bool failed) {
  stop_requests(watch);
  watch->failures += failed;
  watch->state = WATCH_RESTING;
  /* One failure after good progress is an ordinary break: go straight back. */
  watch->due = watch->failures < 2
                   ? 0
                   : loop_now() + backoff(watch->failures - 1, FIRST_REST_S, LONGEST_REST_S);
  return STEP_AGAIN;
}

static void note_answer(kube_watch *watch) {
  watch->fault.reason[0] = '\0';
  watch->answered = true;
}

static void note_progress(kube_watch *watch) {
  watch->failures = 0;
  watch->had_outage = watch->warned = false;
  watch->away_since = watch->refused_since = NEVER;
}

static step ride_out_outage(kube_watch *watch) {
  const kube_environment *env = &watch->client->connection->env;
  double now = loop_now();
  watch->had_outage = true;
  watch->refused_since = NEVER;
  watch->away_since = fmin(watch->away_since, now);
  bool is_own_fault = strstr(watch->fault.message, HTTP_NO_DESCRIPTORS);
  if (!watch->warned && (is_own_fault || now > watch->away_since + QUIET_OUTAGE_S)) {
    char line[sizeof watch->fault.message + 512];
    snprintf(line, sizeof line, "watch %.400s: %s; still trying", watch->options.path,
             watch->fault.message);
    env->log(env->user, KUBE_LOG_WARNING, line);
    watch->warned = true;
  }
  return rest(watch, true);
}

static step ride_out_refusal(kube_watch *watch) {
  double now = loop_now();
  double patience = watch->had_outage ? REFUSAL_PATIENCE_AFTER_OUTAGE_S : REFUSAL_PATIENCE_S;
  watch->refused_since = fmin(watch->refused_since, now);
  if (now >= watch->refused_since + patience)
    return give_up(watch);
  rest(watch, true);
  watch->due = fmin(watch->due, watch->refused_since + patience);
  return STEP_AGAIN;
}

/* Decides on watch->fault. Before the server has ever answered, a mistake is likelier than an
 * outage, and is reported. */
static step recover(kube_watch *watch) {
  const fault *f = &watch->fault;
  /* Config is a credential plugin that fails, as when its own server is away. */
  bool lost = text_has_word("Unreachable Timeout Config", f->reason) && !f->code;
  if (f->code == 410 || strstr(f->message, "Too large resource version")) {
    buffer_truncate(&watch->version, 0);
    return rest(watch, true);
  }
  if (f->code == 429 || f->code >= 500 || (lost && watch->answered))
    return ride_out_outage(watch);
  if (f->code == 403 || (watch->answered && (f->code == 401 || f->code == 404)))
    return ride_out_refusal(watch);
  return give_up(watch);
}

static step recover_from(kube_watch *watch, const kube_call *call) {
  watch->fault = call->fault;
  watch->unrouted = kube_call_was_unrouted(call);
  return recover(watch);
}

static bool is_muted(const kube_watch *watch) {
  return watch->options.skip_initial && !watch->synced;
}

static step start_list(kube_watch *watch) {
  bool metadata_only = watch->options.metadata_only || is_muted(watch);
  kube_list_options options = {
      .path = watch->options.path,
      .query = watch->options.query,
      .accept = metadata_only ? ACCEPT_METADATA("PartialObjectMetadataList") : NULL,
      .page_size = PAGE_SIZE,
      .managed_fields = watch->options.managed_fields,
      .only = watch->options.only,
  };
  kube_pager_start(&watch->pager, watch->client, &options, watch->waker);
  watch->round++;
  watch->state = WATCH_LISTING;
  return STEP_AGAIN;
}

static step start_stream(kube_watch *watch) {
  /* The server ends a healthy stream before its silence could count against it. */
  double idle = watch->options.idle_timeout;
  char seconds[24];
  snprintf(seconds, sizeof seconds, "%ld",
           (long)fmax(1, 0.4 * idle + backoff(1, 0.4 * idle, 1800)));
  buffer query = {0};
  buffer_add_text(&query, watch->options.query ? watch->options.query : "");
  query_add(&query, "watch", "1");
  query_add(&query, "resourceVersion", watch->version.data);
  query_add(&query, "allowWatchBookmarks", "true");
  query_add(&query, "timeoutSeconds", seconds);
  kube_request request = {
      .method = "GET",
      .path = watch->options.path,
      .query = query.data,
      .accept = watch->options.metadata_only ? ACCEPT_METADATA("PartialObjectMetadata")
                                             : "application/json",
      .deadline = loop_now() + fmin(idle, watch->client->timeout),
      .stream = true,
  };
  bool ok = !query.failed;
  if (ok)
    kube_call_start(&watch->call, watch->client, &request, watch->waker);
  buffer_free(&query);
  watch->state = WATCH_CONNECTING;
  return ok ? STEP_AGAIN : out_of_memory(watch);
}

static step wait_until(kube_watch *watch, double due) {
  timer_start(&watch->timer, kube_client_loop(watch->client), due, watch->waker);
  return STEP_WAIT;
}

static step step_resting(kube_watch *watch) {
  if (watch->version.failed)
    return out_of_memory(watch);
  if (loop_now() < watch->due)
    return wait_until(watch, watch->due);
  return watch->version.size ? start_stream(watch) : start_list(watch);
}

static step report_gone(kube_watch *watch, seen_object *entry, kube_event *event) {
  span remains = packed_bytes(seen_remains(entry));
  buffer_truncate(&watch->last, 0);
  buffer_add(&watch->last, remains.bytes, remains.size);
  if (watch->last.failed)
    return out_of_memory(watch);
  seen_remove(&watch->seen, entry);
  *event = (kube_event){KUBE_DELETED, (const packed *)watch->last.data, true};
  return is_muted(watch) ? STEP_AGAIN : STEP_EVENT;
}

/* Reports how watch->held differs from what was known of it. */
static step compare_listed(kube_watch *watch, kube_event *event) {
  const packed *object = watch->held;
  seen_object *known = seen_find(&watch->seen, object);
  const packed *before = known ? seen_remains(known) : NULL;
  const char *uid = metadata_text(object, "uid");
  if (known && uid && !text_is(metadata_text(before, "uid"), uid))
    return report_gone(watch, known, event);

  watch->held = NULL;
  if (text_is(metadata_text(before, "resourceVersion"), metadata_text(object, "resourceVersion"))) {
    seen_keep(&watch->seen, known, watch->round);
    return STEP_AGAIN;
  }
  *event = (kube_event){known ? KUBE_MODIFIED : KUBE_ADDED, object, false};
  if (!seen_put(&watch->seen, object, watch->round))
    return out_of_memory(watch);
  return is_muted(watch) ? STEP_AGAIN : STEP_EVENT;
}

static step step_listing(kube_watch *watch, kube_event *event) {
  if (watch->held)
    return compare_listed(watch, event);
  kube_progress progress = kube_pager_poll(&watch->pager);
  if (progress != KUBE_DONE)
    return progress == KUBE_PENDING ? STEP_WAIT : recover_from(watch, &watch->pager.call);
  note_answer(watch);
  if (kube_pager_has_item(&watch->pager)) {
    watch->held = kube_pager_take(&watch->pager);
    return STEP_AGAIN;
  }
  if (!watch->pager.resource_version.size) {
    fault_set(&watch->fault, "Failed", "the list has no resourceVersion to watch from");
    return give_up(watch);
  }
  buffer_add_text(&watch->version, watch->pager.resource_version.data);
  kube_pager_free(&watch->pager);
  watch->state = WATCH_SWEEPING;
  return STEP_AGAIN;
}

static step step_sweeping(kube_watch *watch, kube_event *event) {
  seen_object *missing = seen_missing(&watch->seen, watch->round);
  if (missing)
    return report_gone(watch, missing, event);
  watch->synced = true;
  watch->state = WATCH_RESTING;
  watch->due = 0;
  *event = (kube_event){.type = KUBE_SYNCED};
  return STEP_EVENT;
}

static step step_connecting(kube_watch *watch) {
  kube_progress progress = kube_call_poll(&watch->call);
  if (progress != KUBE_DONE)
    return progress == KUBE_PENDING ? STEP_WAIT : recover_from(watch, &watch->call);
  note_answer(watch);
  watch->stream_started = loop_now();
  watch->due = NEVER;
  watch->state = WATCH_STREAMING;
  return STEP_AGAIN;
}

static step read_error(kube_watch *watch, const char *line, size_t size) {
  json_reader reader = {.budget = watch->last.budget, .fault = &watch->fault};
  json *tree = json_parse(&reader, line, size);
  bool parsed = tree != NULL;
  if (parsed)
    status_to_fault(json_get(tree, "object"), 0, &watch->fault);
  json_free(tree);
  budget_give(reader.budget, reader.charged);
  if (!parsed)
    return give_up(watch);
  return watch->fault.code ? recover(watch) : ride_out_outage(watch);
}

static step read_event(kube_watch *watch, const char *line, size_t size, kube_event *event) {
  json_reader reader = {.name = "an event", .fault = &watch->fault};
  packed_choice choice = {PACKED_EVENT, !watch->options.managed_fields, watch->options.only};
  const packed *whole = packed_parse(&reader, (span){line, size}, choice, &watch->last);
  if (!whole && !text_is(watch->fault.reason, "Invalid"))
    return give_up(watch);
  const char *type = packed_get_text(whole, "type");
  const packed *object = packed_get(whole, "object");
  const char *version = metadata_text(object, "resourceVersion");
  if (text_is(type, "ERROR"))
    return read_error(watch, line, size);
  /* Most likely the stream was cut in mid-line. */
  if (!text_is_set(version) || !text_has_word("ADDED MODIFIED DELETED BOOKMARK", type)) {
    fault_set(&watch->fault, "Failed", "the server sent something that is not an event");
    return ride_out_refusal(watch);
  }
  note_progress(watch);
  buffer_truncate(&watch->version, 0);
  buffer_add_text(&watch->version, version);
  if (text_is(type, "BOOKMARK"))
    return STEP_AGAIN;

  *event = (kube_event){text_is(type, "ADDED")      ? KUBE_ADDED
                        : text_is(type, "MODIFIED") ? KUBE_MODIFIED
                                                    : KUBE_DELETED,
                        object, false};
  if (event->type != KUBE_DELETED)
    return seen_put(&watch->seen, object, watch->round) ? STEP_EVENT : out_of_memory(watch);
  seen_object *known = seen_find(&watch->seen, object);
  if (known)
    seen_remove(&watch->seen, known);
  return STEP_EVENT;
}

static step step_streaming(kube_watch *watch, kube_event *event) {
  const char *line = NULL;
  size_t size = 0;
  kube_progress progress = kube_call_read_line(&watch->call, &line, &size);
  if (progress == KUBE_DONE && line) {
    watch->due = NEVER;
    return size ? read_event(watch, line, size, event) : STEP_AGAIN;
  }
  double now = loop_now();
  /* Silence counts from when the consumer starts to wait. */
  watch->due = fmin(watch->due, now + watch->options.idle_timeout);
  if (progress == KUBE_PENDING && now < watch->due)
    return wait_until(watch, watch->due);

  bool lasted = now > watch->stream_started + SHORTEST_GOOD_STREAM_S;
  if (lasted)
    note_progress(watch);
  if (progress == KUBE_FAILED)
    return recover_from(watch, &watch->call);
  if (progress == KUBE_PENDING)
    http_drop_connections(watch->client->connection->env.http);
  return rest(watch, !lasted);
}

kube_progress kube_watch_poll(kube_watch *watch, kube_event *event) {
  for (step result = STEP_AGAIN;;) {
    switch (watch->state) {
    case WATCH_RESTING:
      result = step_resting(watch);
      break;
    case WATCH_LISTING:
      result = step_listing(watch, event);
      break;
    case WATCH_SWEEPING:
      result = step_sweeping(watch, event);
      break;
    case WATCH_CONNECTING:
      result = step_connecting(watch);
      break;
    case WATCH_STREAMING:
      result = step_streaming(watch, event);
      break;
    case WATCH_FAILED:
      return KUBE_FAILED;
    }
    if (result != STEP_AGAIN)
      return result == STEP_EVENT ? KUBE_DONE : KUBE_PENDING;
  }
}
