#include "kube/discovery/document.h"

#include "data/text.h"

#include <stdlib.h>

typedef struct cached_document {
  chain link;
  buffer path;
  kube_call call; /* zeroed unless it is being fetched */
  double started;
  json *tree; /* NULL after a failure */
  budget *budget;
  size_t charged;
  fault fault;
  double failed_at;
} cached_document;

static void forget(cached_document *d) {
  kube_call_free(&d->call);
  json_free(d->tree);
  budget_give(d->budget, d->charged);
  d->tree = NULL;
  d->charged = 0;
  d->started = d->failed_at = -NEVER;
}

static void free_documents(kube_connection *connection) {
  chain *head = &connection->documents;
  for (chain *link = head->next, *next; link && link != head; link = next) {
    next = link->next;
    cached_document *d = CONTAINER_OF(link, cached_document, link);
    forget(d);
    buffer_free(&d->path);
    free(d);
  }
  *head = (chain){0};
}

void kube_lookup_begin(kube_lookup *lookup, kube_client *client, double deadline, waker *w) {
  lookup->client = kube_client_retain(client);
  lookup->started = loop_now();
  lookup->deadline = kube_client_deadline(client, deadline);
  lookup->waker = w;
  wait_list_join(&client->connection->document_waiters, &lookup->entry, w);
}

void kube_lookup_end(kube_lookup *lookup) {
  if (!lookup->client)
    return;
  kube_connection *connection = lookup->client->connection;
  timer_stop(&lookup->timer);
  wait_list_leave(&lookup->entry);
  if (chain_is_alone(&connection->document_waiters.entries)) {
    CHAIN_EACH (link, &connection->documents) {
      cached_document *d = CONTAINER_OF(link, cached_document, link);
      if (d->call.client)
        forget(d);
    }
  }
  kube_client_release(lookup->client);
  *lookup = (kube_lookup){0};
}

static cached_document *find_or_add(kube_connection *connection, const char *path) {
  size_t size = strcspn(path, "?");
  CHAIN_EACH (link, &connection->documents) {
    cached_document *d = CONTAINER_OF(link, cached_document, link);
    if (strcspn(buffer_text(&d->path), "?") == size &&
        strncmp(buffer_text(&d->path), path, size) == 0)
      return d;
  }
  cached_document *d = calloc(1, sizeof *d);
  connection->free_documents = free_documents;
  if (d)
    chain_append(&connection->documents, &d->link);
  return d;
}

static void fetch(cached_document *d, kube_client *client, const char *path, const char *accept) {
  forget(d);
  buffer_free(&d->path);
  buffer_add_text(&d->path, path);
  d->started = loop_now();
  /* Each lookup keeps its own deadline; the fetch lasts while one of them waits. */
  kube_request request = {.method = "GET", .path = path, .accept = accept, .deadline = NEVER};
  kube_call_start(&d->call, client, &request, &client->connection->document_waiters.waker);
}

static void advance(cached_document *d, kube_connection *connection) {
  kube_progress progress = kube_call_poll(&d->call);
  if (progress == KUBE_PENDING)
    return;
  d->fault = d->call.fault;
  if (progress == KUBE_DONE) {
    const buffer *reply = &d->call.reply;
    json_reader reader = {.name = "the reply", .budget = reply->budget, .fault = &d->fault};
    d->tree = json_parse(&reader, buffer_text(reply), reply->size);
    d->budget = reader.budget;
    d->charged = reader.charged;
    if (!d->tree && text_is(d->fault.reason, "Invalid"))
      fault_set(&d->fault, "Failed", "%s did not answer with JSON for %s: is it a Kubernetes API?",
                connection->settings.server.data, buffer_text(&d->path));
  }
  d->failed_at = d->tree ? -NEVER : loop_now();
  kube_call_free(&d->call);
  wake(&connection->document_waiters.waker);
}

static kube_progress keep_waiting(kube_lookup *lookup, cached_document *d) {
  kube_connection *connection = lookup->client->connection;
  double now = loop_now();
  if (now < lookup->deadline) {
    timer_start(&lookup->timer, kube_client_loop(lookup->client),
                now < lookup->resume_at ? lookup->resume_at : lookup->deadline, lookup->waker);
    return KUBE_PENDING;
  }
  fault_set(&lookup->fault, "Timeout", "timed out waiting for %s",
            connection->settings.server.data);
  if (d && d->call.client) {
    /* Ends the fetch as any call that times out; other lookups start it again. */
    d->call.deadline = now;
    kube_call_poll(&d->call);
    lookup->fault = d->call.fault;
    forget(d);
    wake(&connection->document_waiters.waker);
  }
  return KUBE_FAILED;
}

kube_progress kube_document(kube_lookup *lookup, const char *path, const char *accept, double since,
                            const json **tree) {
  kube_connection *connection = lookup->client->connection;
  *tree = NULL;
  if (loop_now() < lookup->resume_at)
    return keep_waiting(lookup, NULL);
  cached_document *d = find_or_add(connection, path);
  if (!d) {
    fault_no_memory(&lookup->fault);
    return KUBE_FAILED;
  }
  if (d->call.client)
    advance(d, connection);
  /* A failure counts for the lookups that were waiting when it happened. */
  bool usable = text_is(d->path.data, path) && d->started >= since &&
                (d->tree || d->failed_at >= lookup->started);
  if (!d->call.client && !usable) {
    fetch(d, lookup->client, path, accept);
    advance(d, connection);
  }
  if (d->call.client)
    return keep_waiting(lookup, d);
  lookup->saw_cached |= d->started < lookup->started;
  *tree = d->tree;
  lookup->fault = d->tree ? (fault){0} : d->fault;
  return d->tree ? KUBE_DONE : KUBE_FAILED;
}

void kube_lookup_distrust_cache(kube_lookup *lookup) {
  lookup->fresh_since = lookup->started;
  lookup->client->connection->custom_types_doubted_at = lookup->started;
}

bool kube_lookup_refresh(kube_lookup *lookup) {
  if (!lookup->saw_cached || lookup->fresh_since >= lookup->started)
    return false;
  lookup->fresh_since = lookup->started;
  return true;
}

bool kube_lookup_pause(kube_lookup *lookup) {
  double now = loop_now(), resume_at = now + settling_pause(++lookup->pauses);
  if (resume_at >= lookup->deadline - 0.1)
    return false;
  lookup->fresh_since = now;
  lookup->resume_at = resume_at;
  return true;
}
