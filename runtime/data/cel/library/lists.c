/* Lists, and lists taken as sets. */
#include "data/cel/library/library.h"

#include <stdlib.h>

enum { FIRST, LAST };

/* An error for the first item of a kind that has no order, and else CEL_NOTHING. */
static cel_value check_ordered(cel_machine *m, const cel_list *list) {
  for (size_t i = 0; i < list->count; i++) {
    cel_value item = list->items[i];
    cel_spend_on_bytes(m, CEL_BYTES_PER_STEP + cel_text_size(item));
    if (item.kind != CEL_DOUBLE && cel_order(item, item) == CEL_UNORDERED)
      return cel_mismatch(item);
  }
  return (cel_value){.kind = CEL_NOTHING};
}

static cel_value is_sorted(const cel_call *call) {
  const cel_list *list = call->args[0].list;
  cel_value error = check_ordered(call->m, list);
  if (error.kind == CEL_ERROR)
    return error;
  for (size_t i = 1; i < list->count; i++)
    if (cel_order(list->items[i - 1], list->items[i]) == IS_GREATER)
      return cel_bool(false);
  return cel_bool(true);
}

static cel_value extreme(const cel_call *call) {
  const cel_list *list = call->args[0].list;
  cel_value error = check_ordered(call->m, list);
  if (error.kind == CEL_ERROR)
    return error;
  if (list->count == 0)
    return cel_error("an empty list has no min() or max()");
  cel_value best = list->items[0];
  for (size_t i = 1; i < list->count; i++)
    if (cel_order(list->items[i], best) == call->variant)
      best = list->items[i];
  return best;
}

static cel_value sum(const cel_call *call) {
  const cel_list *list = call->args[0].list;
  if (list->count == 0)
    return (cel_value){CEL_INT, .is_empty_sum = true};
  cel_spend(call->m, list->count);
  cel_value total = {.kind = list->items[0].kind};
  size_t i = 0;
  do
    total = cel_compute(total, '+', list->items[i]);
  while (++i < list->count && total.kind != CEL_ERROR);
  return total;
}

static cel_value index_of(const cel_call *call) {
  const cel_list *list = call->args[0].list;
  cel_spend_on_pairs(call->m, 1, list->count);
  for (size_t i = 0; i < list->count; i++) {
    size_t position = call->variant == FIRST ? i : list->count - 1 - i;
    if (cel_is_true(cel_equal(call->m, list->items[position], call->args[1])))
      return cel_int((int64_t)position);
  }
  return cel_int(-1);
}

static cel_value end_item(const cel_call *call) {
  const cel_list *list = call->args[0].list;
  if (list->count == 0)
    return cel_none();
  return cel_some(call->m, list->items[call->variant == FIRST ? 0 : list->count - 1]);
}

/* Sets */

/* Whether some item of `items` is in `list`, or with `wanted` false, whether some item is not. */
static bool has_some(cel_machine *m, const cel_list *list, const cel_list *items, bool wanted) {
  cel_spend_on_pairs(m, items->count, list->count + 1);
  for (size_t i = 0; i < items->count; i++)
    if (cel_is_true(cel_list_has(m, list, items->items[i])) == wanted)
      return true;
  return false;
}

static cel_value contains(const cel_call *call) {
  return cel_bool(!has_some(call->m, call->args[0].list, call->args[1].list, false));
}

static cel_value equivalent(const cel_call *call) {
  return cel_bool(contains(call).boolean &&
                  !has_some(call->m, call->args[1].list, call->args[0].list, false));
}

static cel_value intersects(const cel_call *call) {
  return cel_bool(has_some(call->m, call->args[1].list, call->args[0].list, true));
}

/* Kubernetes 1.34 evaluates the rest, but takes them in no new rule. */

static cel_value range(const cel_call *call) {
  int64_t count = call->args[0].integer < 0 ? 0 : call->args[0].integer;
  cel_spend(call->m, (size_t)(count < INT32_MAX ? count : INT32_MAX));
  cel_list *numbers = cel_new_list(call->m, (size_t)count);
  for (int64_t i = 0; i < count; i++)
    numbers->items[numbers->count++] = cel_int(i);
  return cel_list_value(numbers);
}

static cel_value slice(const cel_call *call) {
  const cel_list *list = call->args[0].list;
  uint64_t start = call->args[1].natural, end = call->args[2].natural;
  if (start > end || end > list->count)
    return cel_error("index out of range");
  cel_list *part = cel_new_list(call->m, end - start);
  while (start < end)
    part->items[part->count++] = list->items[start++];
  return cel_list_value(part);
}

static cel_value reverse(const cel_call *call) {
  const cel_list *list = call->args[0].list;
  cel_list *reversed = cel_new_list(call->m, list->count);
  for (size_t i = list->count; i > 0; i--)
    reversed->items[reversed->count++] = list->items[i - 1];
  return cel_list_value(reversed);
}

static cel_value distinct(const cel_call *call) {
  const cel_list *list = call->args[0].list;
  cel_list *kept = cel_new_list(call->m, list->count);
  for (size_t i = 0; i < list->count; i++)
    if (!cel_is_true(cel_list_has(call->m, kept, list->items[i])))
      kept->items[kept->count++] = list->items[i];
  return cel_list_value(kept);
}

/* Returns how many items that makes, and with `flat` appends them. */
static size_t flatten_into(cel_machine *m, const cel_list *list, int64_t depth, cel_list *flat) {
  size_t count = 0;
  cel_descend(m);
  cel_spend(m, list->count);
  for (size_t i = 0; i < list->count; i++) {
    bool goes_deeper = list->items[i].kind == CEL_LIST && depth > 0;
    count += goes_deeper ? flatten_into(m, list->items[i].list, depth - 1, flat) : 1;
    if (flat && !goes_deeper)
      flat->items[flat->count++] = list->items[i];
  }
  cel_ascend(m);
  return count;
}

static cel_value flatten(const cel_call *call) {
  int64_t depth = call->args[1].kind == CEL_INT ? call->args[1].integer : 1;
  if (depth < 0)
    return cel_error("the depth of flatten() is negative");
  cel_list *flat = cel_new_list(call->m, flatten_into(call->m, call->args[0].list, depth, NULL));
  flatten_into(call->m, call->args[0].list, depth, flat);
  return cel_list_value(flat);
}

static int by_key(const void *left, const void *right) {
  const cel_value *a = *(const cel_value *const *)left, *b = *(const cel_value *const *)right;
  int order = cel_order(*a, *b);
  return order == 0 || order == CEL_UNORDERED ? (a > b) - (a < b) : order;
}

cel_value cel_sort(cel_machine *m, const cel_list *items, const cel_list *keys) {
  cel_value error = check_ordered(m, keys);
  if (error.kind == CEL_ERROR)
    return error;
  const cel_value **ranked = cel_take(m, keys->count * sizeof *ranked);
  for (size_t i = 0; i < keys->count; i++) {
    if (keys->items[i].kind != keys->items[0].kind)
      return cel_no_overload();
    ranked[i] = &keys->items[i];
  }
  qsort(ranked, keys->count, sizeof *ranked, by_key);
  cel_list *sorted = cel_new_list(m, keys->count);
  for (size_t i = 0; i < keys->count; i++)
    sorted->items[sorted->count++] = items->items[ranked[i] - keys->items];
  return cel_list_value(sorted);
}

static cel_value sort(const cel_call *call) {
  return cel_sort(call->m, call->args[0].list, call->args[0].list);
}

const cel_function cel_list_functions[] = {
    {"isSorted", METHOD, {CEL_LIST}, is_sorted, 0},
    {"min", METHOD, {CEL_LIST}, extreme, IS_LESS},
    {"max", METHOD, {CEL_LIST}, extreme, IS_GREATER},
    {"sum", METHOD, {CEL_LIST}, sum, 0},
    {"indexOf", METHOD, {CEL_LIST, CEL_ANY}, index_of, FIRST},
    {"lastIndexOf", METHOD, {CEL_LIST, CEL_ANY}, index_of, LAST},
    {"first", METHOD, {CEL_LIST}, end_item, FIRST},
    {"last", METHOD, {CEL_LIST}, end_item, LAST},
    {"sets.contains", GLOBAL, {CEL_LIST, CEL_LIST}, contains, 0},
    {"sets.equivalent", GLOBAL, {CEL_LIST, CEL_LIST}, equivalent, 0},
    {"sets.intersects", GLOBAL, {CEL_LIST, CEL_LIST}, intersects, 0},
    {"lists.range", GLOBAL, {CEL_INT}, range, 0},
    {"slice", METHOD, {CEL_LIST, CEL_INT, CEL_INT}, slice, 0},
    {"reverse", METHOD, {CEL_LIST}, reverse, 0},
    {"distinct", METHOD, {CEL_LIST}, distinct, 0},
    {"flatten", METHOD, {CEL_LIST}, flatten, 0},
    {"flatten", METHOD, {CEL_LIST, CEL_INT}, flatten, 0},
    {"sort", METHOD, {CEL_LIST}, sort, 0},
    {0},
};
