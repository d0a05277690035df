/* The macros that evaluate a body for each item of a list, a map or an optional. */
#include "data/cel/walk.h"

#include "data/cel/library/library.h"

typedef struct loop {
  cel_machine *m;
  const cel_node *node;
  cel_value range;
  size_t count;
  cel_value key; /* of the present item: its index in a list */
} loop;

/* Sets the variables to an item, and evaluates the body. CEL_NOTHING if the filter refuses it. */
static cel_value visit(loop *l, size_t position) {
  cel_value *variables = &l->m->locals[l->node->slot];
  bool is_list = l->range.kind == CEL_LIST;
  l->key = is_list ? cel_int((int64_t)position) : l->range.map->entries[position].key;
  cel_value item = is_list ? l->range.list->items[position] : l->range.map->entries[position].value;
  variables[0] = is_list && l->node->variable_count == 1 ? item : l->key;
  if (l->node->variable_count == 2)
    variables[1] = item;

  const cel_node *filter = l->node->first->next, *body = l->node->last;
  cel_value is_wanted = filter == body ? cel_bool(true) : cel_walk(l->m, filter);
  if (is_wanted.kind != CEL_BOOL)
    return cel_mismatch(is_wanted);
  return is_wanted.boolean ? cel_walk(l->m, body) : (cel_value){.kind = CEL_NOTHING};
}

static cel_value all_or_exists(loop *l) {
  bool deciding = l->node->macro == MACRO_EXISTS;
  cel_value result = cel_bool(!deciding);
  for (size_t i = 0; i < l->count; i++)
    if (cel_combine(&result, visit(l, i), deciding))
      break;
  return result;
}

static cel_value filter(loop *l) {
  cel_list *kept = cel_new_list(l->m, l->count);
  for (size_t i = 0; i < l->count; i++) {
    cel_value test = visit(l, i);
    if (test.kind != CEL_BOOL)
      return cel_mismatch(test);
    if (test.boolean)
      kept->items[kept->count++] = l->m->locals[l->node->slot];
  }
  return cel_list_value(kept);
}

static cel_value exists_one(loop *l) {
  cel_value kept = filter(l);
  return kept.kind == CEL_ERROR ? kept : cel_bool(kept.list->count == 1);
}

static cel_value transform_list(loop *l) {
  cel_list *results = cel_new_list(l->m, l->count);
  for (size_t i = 0; i < l->count; i++) {
    cel_value result = visit(l, i);
    if (result.kind == CEL_ERROR)
      return result;
    if (result.kind != CEL_NOTHING)
      results->items[results->count++] = result;
  }
  return cel_list_value(results);
}

static cel_value transform_map(loop *l) {
  cel_map *results = cel_new_map(l->m, l->count);
  for (size_t i = 0; i < l->count; i++) {
    cel_value result = visit(l, i);
    if (result.kind == CEL_ERROR)
      return result;
    if (result.kind != CEL_NOTHING)
      results->entries[results->count++] = (cel_entry){.key = l->key, .value = result};
  }
  return cel_finish_map(l->m, results);
}

static cel_value transform_map_entry(loop *l) {
  cel_value parts = transform_list(l);
  if (parts.kind == CEL_ERROR)
    return parts;
  size_t count = 0;
  for (size_t i = 0; i < parts.list->count; i++) {
    if (parts.list->items[i].kind != CEL_MAP)
      return cel_no_overload();
    count += parts.list->items[i].map->count;
  }
  cel_map *merged = cel_new_map(l->m, count);
  for (size_t i = 0; i < parts.list->count; i++) {
    const cel_map *part = parts.list->items[i].map;
    memcpy(merged->entries + merged->count, part->entries, part->count * sizeof *part->entries);
    merged->count += part->count;
  }
  cel_value result = cel_finish_map(l->m, merged);
  return merged->count == count ? result : cel_error("transformMapEntry() gives a key twice");
}

static cel_value sort_by(loop *l) {
  cel_value keys = l->range.kind == CEL_LIST ? transform_list(l) : cel_no_overload();
  return keys.kind == CEL_ERROR ? keys : cel_sort(l->m, l->range.list, keys.list);
}

static cel_value map_optional(cel_machine *m, const cel_node *node, cel_value optional) {
  if (optional.kind != CEL_OPTIONAL)
    return cel_mismatch(optional);
  if (!optional.held)
    return optional;
  m->locals[node->slot] = *optional.held;
  cel_value result = cel_walk(m, node->last);
  return node->macro == MACRO_OPT_MAP ? cel_some(m, result) : result;
}

cel_value cel_walk_macro(cel_machine *m, const cel_node *node) {
  static cel_value (*const loops[])(loop *) = {
      [MACRO_ALL] = all_or_exists,
      [MACRO_EXISTS] = all_or_exists,
      [MACRO_EXISTS_ONE] = exists_one,
      [MACRO_FILTER] = filter,
      [MACRO_MAP] = transform_list,
      [MACRO_TRANSFORM_MAP] = transform_map,
      [MACRO_TRANSFORM_MAP_ENTRY] = transform_map_entry,
      [MACRO_SORT_BY] = sort_by,
  };
  cel_value range = cel_walk(m, node->first);
  if (node->macro == MACRO_OPT_MAP || node->macro == MACRO_OPT_FLAT_MAP)
    return map_optional(m, node, range);
  if (range.kind != CEL_LIST && range.kind != CEL_MAP)
    return cel_mismatch(range);
  size_t count = range.kind == CEL_LIST ? range.list->count : range.map->count;
  return loops[node->macro](&(loop){m, node, range, .count = count});
}
