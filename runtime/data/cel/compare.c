#include "data/cel/compare.h"

#include "data/cel/syntax.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static double as_double(cel_value number) {
  if (number.kind == CEL_DOUBLE)
    return number.real;
  return number.kind == CEL_INT ? (double)number.integer : (double)number.natural;
}

static int order_numbers(cel_value a, cel_value b) {
  if (a.kind == CEL_DOUBLE || b.kind == CEL_DOUBLE) {
    double x = as_double(a), y = as_double(b);
    return isnan(x) || isnan(y) ? CEL_UNORDERED : ORDER(x, y);
  }
  bool a_is_negative = a.kind == CEL_INT && a.integer < 0;
  bool b_is_negative = b.kind == CEL_INT && b.integer < 0;
  if (a_is_negative != b_is_negative)
    return a_is_negative ? -1 : 1;
  return ORDER(a.natural, b.natural);
}

int cel_order(cel_value a, cel_value b) {
  if (cel_is_number(a) && cel_is_number(b))
    return order_numbers(a, b);
  switch (a.kind == b.kind ? a.kind : CEL_NOTHING) {
  case CEL_BOOL:
    return ORDER(a.boolean, b.boolean);
  case CEL_STRING:
  case CEL_BYTES:
    return span_compare(a.text, b.text);
  case CEL_DURATION:
    return ORDER(a.integer, b.integer);
  case CEL_TIMESTAMP:
    if (a.time.seconds != b.time.seconds)
      return ORDER(a.time.seconds, b.time.seconds);
    return ORDER(a.time.nanoseconds, b.time.nanoseconds);
  default:
    return CEL_UNORDERED;
  }
}

/* Equality */

cel_value cel_list_has(cel_machine *m, const cel_list *list, cel_value item) {
  cel_value result = cel_bool(false);
  for (size_t i = 0; i < list->count && !cel_is_true(result); i++) {
    cel_value same = cel_equal(m, item, list->items[i]);
    if (same.kind == CEL_ERROR || same.boolean)
      result = same;
  }
  return result;
}

/* Only the left one decides whether the order of the items counts. */
static cel_value equal_lists(cel_machine *m, const cel_list *a, const cel_list *b) {
  cel_value same = cel_bool(a->count == b->count);
  for (size_t i = 0; i < b->count && cel_is_true(same); i++) {
    same = cel_equal(m, a->items[i], b->items[i]);
    if (cel_is_unordered(a) && !cel_is_true(same))
      same = cel_list_has(m, a, b->items[i]);
  }
  return same;
}

static const cel_entry *find_entry(const cel_map *map, cel_value key);

/* Of an object's hidden members, the server compares only the undeclared ones that both have. */
static cel_value equal_maps(cel_machine *m, const cel_map *a, const cel_map *b) {
  cel_value same = cel_bool(a->count == b->count);
  for (size_t i = 0; i < a->count && cel_is_true(same); i++) {
    const cel_entry *entry = &a->entries[i], *other = find_entry(b, entry->key);
    cel_spend_on_bytes(m, CEL_BYTES_PER_STEP + cel_text_size(entry->key));
    if (!entry->is_hidden || (other && entry->value.kind != CEL_NULL))
      same = other ? cel_equal(m, entry->value, other->value) : cel_bool(false);
  }
  return same;
}

static cel_value equal_of_one_kind(cel_machine *m, cel_value a, cel_value b) {
  switch (a.kind) {
  case CEL_NULL:
    return cel_bool(true);
  case CEL_LIST:
    return equal_lists(m, a.list, b.list);
  case CEL_MAP:
    return equal_maps(m, a.map, b.map);
  case CEL_TYPE:
    return cel_bool(a.type == b.type);
  case CEL_OPTIONAL:
    return a.held && b.held ? cel_equal(m, *a.held, *b.held) : cel_bool(a.held == b.held);
  case CEL_QUANTITY:
    if (b.quantity->is_sum)
      return cel_error("the server takes no result of add() or sub() after ==; use compareTo()");
    return cel_bool(decimal_compare(&a.quantity->value, &b.quantity->value) == 0);
  case CEL_IP:
  case CEL_CIDR:
    return cel_bool(memcmp(a.network, b.network, sizeof *a.network) == 0);
  case CEL_SEMVER:
    cel_spend_on_bytes(m, a.version->prerelease.size);
    return cel_bool(!memcmp(a.version->numbers, b.version->numbers, sizeof a.version->numbers) &&
                    span_compare(a.version->prerelease, b.version->prerelease) == 0);
  case CEL_STRING:
  case CEL_BYTES:
  case CEL_URL:
  case CEL_FORMAT:
    cel_spend_on_bytes(m, MIN(a.text.size, b.text.size));
    return cel_bool(span_compare(a.text, b.text) == 0);
  default:
    return cel_bool(cel_order(a, b) == 0);
  }
}

cel_value cel_equal(cel_machine *m, cel_value a, cel_value b) {
  if (a.kind == CEL_ERROR || b.kind == CEL_ERROR)
    return a.kind == CEL_ERROR ? a : b;
  cel_descend(m);
  cel_value same = a.kind == b.kind ? equal_of_one_kind(m, a, b) : cel_bool(cel_order(a, b) == 0);
  cel_ascend(m);
  return same;
}

/* Maps */

static bool is_key(cel_value key) {
  return cel_order(key, key) == 0;
}

static int order_keys(cel_value a, cel_value b) {
  int order = cel_order(a, b);
  return order == CEL_UNORDERED ? ORDER(a.kind, b.kind) : order;
}

static int by_key(const void *left, const void *right) {
  const cel_entry *a = left, *b = right;
  int order = order_keys(a->key, b->key);
  return order ? order : ORDER(a->position, b->position);
}

cel_value cel_finish_map(cel_machine *m, cel_map *map) {
  for (size_t i = 0; i < map->count; i++) {
    cel_value key = map->entries[i].key;
    cel_spend_on_bytes(m, cel_text_size(key));
    if (!is_key(key))
      cel_give_up(m, "a map has a key that cannot be ordered");
    map->entries[i].position = (uint32_t)i;
  }
  qsort(map->entries, map->count, sizeof *map->entries, by_key);
  size_t kept = 0;
  for (size_t i = 0; i < map->count; i++)
    if (i + 1 == map->count || order_keys(map->entries[i].key, map->entries[i + 1].key) != 0)
      map->entries[kept++] = map->entries[i];
  map->count = kept;
  return (cel_value){CEL_MAP, .map = map};
}

static int key_to_entry(const void *key, const void *entry) {
  return order_keys(*(const cel_value *)key, ((const cel_entry *)entry)->key);
}

static const cel_entry *find_entry(const cel_map *map, cel_value key) {
  return is_key(key) ? bsearch(&key, map->entries, map->count, sizeof *map->entries, key_to_entry)
                     : NULL;
}

cel_value cel_map_get(cel_machine *m, const cel_map *map, cel_value key) {
  cel_spend_on_bytes(m, cel_text_size(key));
  if (cel_is_object(map) && key.kind == CEL_STRING &&
      memmem(key.text.bytes, key.text.size, "__", 2))
    key.text = cel_unescape(key.text, cel_take(m, key.text.size));
  const cel_entry *found = find_entry(map, key);
  return found && !found->is_hidden ? found->value : (cel_value){.kind = CEL_NOTHING};
}
