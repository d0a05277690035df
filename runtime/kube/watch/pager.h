/* A list, read a page at a time. The next page is asked for while this one is consumed. */
#pragma once

#include "data/json/packed.h"
#include "kube/request/call.h"

typedef struct kube_list_options {
  const char *path, *query, *accept; /* as in kube_request; they must outlive the pager */
  long page_size;
  long limit;      /* stop asking once this many have come; 0 for all */
  double deadline; /* of the whole list; 0 for none */
  double timeout;  /* of the wait for each page; 0 for the client's */
  bool cached;     /* the server's cache may answer, in one page */
  bool may_lag;    /* the same, but in pages, which need not be of one moment */
  bool as_table;   /* the items are the rows of a Table, which `accept` asks for */
  bool as_text;    /* each item is a string, with its JSON */
  bool managed_fields;
  const packed *only; /* as in packed_choice; it must outlive the pager */
} kube_list_options;

/* Starts zeroed and must not move. */
typedef struct kube_pager {
  kube_call call;          /* of the next page; after a failure, its fault and status say why */
  buffer page;             /* packed */
  buffer resource_version; /* of the list, once a page has come */

  kube_client *client;
  waker *waker;
  kube_list_options options;
  const packed *next_item;
  size_t items_left;
  long received;
  bool awaited;     /* the consumer is waiting for `call` */
  bool has_expired; /* since the last page */
} kube_pager;

void kube_pager_start(kube_pager *pager, kube_client *client, const kube_list_options *options,
                      waker *w);
/* Done when an item can be taken, or the list has ended. An expired continue token fails with 410.
 */
kube_progress kube_pager_poll(kube_pager *pager);
/* After a poll that is done: false at the end of the list. */
static inline bool kube_pager_has_item(const kube_pager *pager) {
  return pager->items_left > 0;
}
/* The next item, if it has one. It is valid until the next poll. */
const packed *kube_pager_take(kube_pager *pager);
/* Zeroes it. */
void kube_pager_free(kube_pager *pager);
