#include "kube/watch/pager.h"

#include "data/text.h"

#include <stdio.h>

static void request_page(kube_pager *pager, const char *token) {
  const kube_list_options *options = &pager->options;
  long size = options->page_size, wanted = options->limit - pager->received;
  char limit[24];
  snprintf(limit, sizeof limit, "%ld", options->limit && wanted < size ? wanted : size);

  buffer query = {0};
  buffer_add_text(&query, options->query ? options->query : "");
  query_add(&query, "limit", limit);
  if (token) {
    query_add(&query, "continue", token);
  } else if (options->cached) {
    query_add(&query, "resourceVersion", "0");
  } else if (options->may_lag) {
    query_add(&query, "resourceVersion", "1");
    query_add(&query, "resourceVersionMatch", "NotOlderThan");
  }
  /* The clock starts when the consumer needs the page: its own work is no timeout. */
  kube_request request = {.method = "GET",
                          .path = options->path,
                          .query = query.data,
                          .accept = options->accept ? options->accept : "application/json",
                          .deadline = NEVER};
  if (query.failed || pager->resource_version.failed) {
    fault_no_memory(&pager->call.fault);
    pager->call.progress = KUBE_FAILED;
  } else {
    kube_call_start(&pager->call, pager->client, &request, pager->waker);
  }
  pager->awaited = false;
  buffer_free(&query);
}

void kube_pager_start(kube_pager *pager, kube_client *client, const kube_list_options *options,
                      waker *w) {
  pager->client = kube_client_retain(client);
  pager->waker = w;
  pager->options = *options;
  pager->page.budget = kube_client_budget(client);
  request_page(pager, NULL);
}

static bool read_page(kube_pager *pager) {
  kube_call *call = &pager->call;
  const kube_list_options *options = &pager->options;
  json_reader reader = {.name = "the reply", .fault = &call->fault};
  packed_document list = options->as_text ? PACKED_TEXTS : PACKED_LIST;
  packed_choice choice = {options->as_table ? PACKED_TABLE : list, !options->managed_fields,
                          options->only};
  span text = {buffer_text(&call->reply), call->reply.size};
  const packed *page = packed_parse(&reader, text, choice, &pager->page);
  const packed *items = packed_get(page, options->as_table ? "rows" : "items");
  if (packed_type(items) != JSON_ARRAY && packed_type(items) != JSON_NULL) {
    if (page)
      fault_set(&call->fault, "Failed", "the reply is not a list: it has no items");
    fault_set_reason(&call->fault, "Failed");
    call->progress = KUBE_FAILED;
    buffer_free(&pager->page);
    return false;
  }
  pager->has_expired = false;
  pager->items_left = packed_count(items);
  pager->next_item = pager->items_left ? packed_first(items) : NULL;
  /* The next page goes into the same memory: fresh pages from the kernel cost as much as gzip. */
  buffer reply = call->reply;
  call->reply = (buffer){0};
  kube_call_free(call);
  call->reply = reply;

  const packed *metadata = packed_get(page, "metadata");
  const char *token = packed_get_text(metadata, "continue");
  const char *version = packed_get_text(metadata, "resourceVersion");
  if (version && !pager->resource_version.size)
    buffer_add_text(&pager->resource_version, version);
  pager->received += (long)pager->items_left;
  if (text_is_set(token) && (!options->limit || pager->received < options->limit)) {
    request_page(pager, token);
    /* Sends it now: a consumer that never waits would otherwise hold it back. */
    kube_call_poll(call);
    loop_run(kube_client_loop(pager->client), 0);
  }
  return true;
}

/* The server refuses a page of a version that it has compacted, but offers to go on from the
 * present. The cache of a type that nobody writes stays at such a version. */
static bool go_on_after_expiry(kube_pager *pager) {
  kube_call *call = &pager->call;
  const char *token = json_get_text(json_get(call->status, "metadata"), "continue");
  if (!pager->options.may_lag || pager->has_expired || !text_is_set(token))
    return false;
  json *status = call->status;
  call->status = NULL;
  kube_call_free(call);
  request_page(pager, token);
  json_free(status);
  pager->has_expired = true;
  return true;
}

kube_progress kube_pager_poll(kube_pager *pager) {
  const kube_list_options *options = &pager->options;
  kube_call *call = &pager->call;
  while (!kube_pager_has_item(pager) && (call->client || call->progress == KUBE_FAILED)) {
    if (!pager->awaited) {
      double timeout = options->timeout > 0 ? options->timeout : pager->client->timeout;
      call->deadline = options->deadline > 0 ? options->deadline : loop_now() + timeout;
      pager->awaited = true;
    }
    kube_progress progress = kube_call_poll(call);
    if (progress == KUBE_FAILED && go_on_after_expiry(pager))
      continue;
    if (progress != KUBE_DONE)
      return progress;
    if (!read_page(pager))
      return KUBE_FAILED;
  }
  return KUBE_DONE;
}

const packed *kube_pager_take(kube_pager *pager) {
  const packed *item = pager->next_item;
  pager->next_item = packed_next(item);
  pager->items_left--;
  return item;
}

void kube_pager_free(kube_pager *pager) {
  kube_call_free(&pager->call);
  buffer_free(&pager->page);
  buffer_free(&pager->resource_version);
  kube_client_release(pager->client);
  *pager = (kube_pager){0};
}
