/* How work in progress says "poll me again".
 *
 * Everything asynchronous in klua is a state machine with a poll function that never blocks. When
 * a poll cannot finish, the machine's waker fires once it is worth polling again. A waker only
 * sets a flag or moves a list entry, so it is safe inside any callback. Extra wakes are harmless.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* A circular intrusive list: both its head and its entries. A zeroed chain is valid and alone. */
typedef struct chain {
  struct chain *previous, *next;
} chain;

#define CHAIN_EACH(entry, head)                                                                    \
  for (chain *entry = (head)->next; entry && entry != (head); entry = entry->next)

static inline bool chain_is_alone(const chain *c) {
  return !c->next || c->next == c;
}

static inline void chain_remove(chain *entry) {
  if (entry->next) {
    entry->next->previous = entry->previous;
    entry->previous->next = entry->next;
  }
  entry->next = entry->previous = NULL;
}

/* Takes the entry out of any list that it is in. */
static inline void chain_append(chain *head, chain *entry) {
  chain_remove(entry);
  if (!head->next)
    head->next = head->previous = head;
  *entry = (chain){.previous = head->previous, .next = head};
  head->previous->next = entry;
  head->previous = entry;
}

/* The entry must be in no list. */
static inline void chain_prepend(chain *head, chain *entry) {
  chain_append(head->next ? head->next : head, entry);
}

typedef struct waker {
  void (*fire)(struct waker *self);
} waker;

static inline void wake(waker *w) {
  if (w && w->fire)
    w->fire(w);
}

/* A waker that passes each wake on to any number of others. */
typedef struct wait_list {
  waker waker;
  chain entries;
} wait_list;

typedef struct wait_entry {
  chain link;
  waker *target;
} wait_entry;

void wait_list_init(wait_list *list);
void wait_list_join(wait_list *list, wait_entry *entry, waker *target);
/* Wakes and unlinks every entry, so that the list can be freed. */
void wait_list_close(wait_list *list);

static inline void wait_list_leave(wait_entry *entry) {
  chain_remove(&entry->link);
}
