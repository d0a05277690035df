#include "net/wake.h"

static void wake_entries(waker *self) {
  wait_list *list = CONTAINER_OF(self, wait_list, waker);
  CHAIN_EACH (link, &list->entries)
    wake(CONTAINER_OF(link, wait_entry, link)->target);
}

void wait_list_init(wait_list *list) {
  *list = (wait_list){.waker = {wake_entries}};
}

void wait_list_join(wait_list *list, wait_entry *entry, waker *target) {
  entry->target = target;
  chain_append(&list->entries, &entry->link);
}

void wait_list_close(wait_list *list) {
  wake_entries(&list->waker);
  while (!chain_is_alone(&list->entries))
    chain_remove(list->entries.next);
}
