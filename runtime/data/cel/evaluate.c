/* Walks a program's tree. */
#include "data/cel/library/library.h"
#include "data/cel/walk.h"

static bool is_error(cel_value v) {
  return v.kind == CEL_ERROR;
}

/* Fields and indexes */

static cel_value item_at(const cel_list *list, cel_value index) {
  int64_t position = index.integer;
  if (list->shape && index.kind != CEL_INT)
    return cel_error("the index of a field's list must be an int");
  if (!cel_is_number(index) || (index.kind == CEL_UINT && position < 0) ||
      (index.kind == CEL_DOUBLE && !float_to_integer(index.real, &position)))
    return cel_error("a list's index must be a whole number");
  return (uint64_t)position < list->count ? list->items[position]
                                          : (cel_value){.kind = CEL_NOTHING};
}

static cel_value missing(cel_machine *m, cel_value owner, cel_value key) {
  if (key.kind == CEL_STRING)
    return cel_fail_on(m, "no such key", key.text);
  const char *message = owner.kind == CEL_LIST ? "index out of bounds" : "no such key";
  if (key.kind == CEL_INT)
    return cel_fail(m, "%s: %lld", message, (long long)key.integer);
  return cel_error(message);
}

/* After one optional step, the rest of a chain is optional too. */
static cel_value evaluate_member(cel_machine *m, const cel_node *node) {
  cel_value owner = cel_walk(m, node->first);
  bool is_optional = node->is_optional || owner.kind == CEL_OPTIONAL;
  if (is_error(owner))
    return owner;
  if (owner.kind == CEL_OPTIONAL && !owner.held)
    return node->kind == NODE_HAS ? cel_bool(false) : owner;
  if (owner.kind == CEL_OPTIONAL)
    owner = *owner.held;
  cel_value key = node->kind == NODE_INDEX ? cel_walk(m, node->last) : node->value;
  if (is_error(key))
    return key;

  cel_value member = {.kind = CEL_NOTHING};
  if (owner.kind == CEL_MAP)
    member = cel_map_get(m, owner.map, key);
  else if (owner.kind == CEL_LIST)
    member = item_at(owner.list, key);
  bool is_present = member.kind != CEL_NOTHING;
  if (is_error(member))
    return member;
  if (node->kind == NODE_HAS)
    return cel_bool(is_present);
  if (is_optional)
    return is_present ? cel_some(m, member) : cel_none();
  return is_present ? member : missing(m, owner, key);
}

/* Logic */

bool cel_combine(cel_value *result, cel_value operand, bool deciding) {
  bool decides = operand.kind == CEL_BOOL && operand.boolean == deciding;
  if (decides)
    *result = operand;
  else if (operand.kind != CEL_BOOL && !is_error(*result))
    *result = cel_mismatch(operand);
  return decides;
}

static cel_value evaluate_logic(cel_machine *m, const cel_node *node) {
  bool deciding = node->kind == NODE_OR;
  cel_value result = cel_bool(!deciding);
  for (const cel_node *operand = node->first; operand; operand = operand->next)
    if (cel_combine(&result, cel_walk(m, operand), deciding))
      break;
  return result;
}

static cel_value evaluate_condition(cel_machine *m, const cel_node *node) {
  cel_value test = cel_walk(m, node->first);
  if (test.kind != CEL_BOOL)
    return cel_mismatch(test);
  return cel_walk(m, test.boolean ? node->first->next : node->last);
}

static cel_value evaluate_or_else(cel_machine *m, const cel_node *node) {
  cel_value optional = cel_walk(m, node->first);
  if (optional.kind != CEL_OPTIONAL)
    return optional;
  if (!optional.held)
    return cel_walk(m, node->last);
  return node->is_optional ? optional : *optional.held;
}

/* Lists and maps */

/* CEL_NOTHING for an item that is to be left out. */
static cel_value evaluate_item(cel_machine *m, const cel_node *node, bool may_be_none) {
  cel_value item = cel_walk(m, node);
  if (!may_be_none)
    return item;
  if (item.kind != CEL_OPTIONAL)
    return cel_mismatch(item);
  return item.held ? *item.held : (cel_value){.kind = CEL_NOTHING};
}

static cel_value evaluate_list(cel_machine *m, const cel_node *node) {
  cel_list *list = cel_new_list(m, node->count);
  for (const cel_node *child = node->first; child; child = child->next) {
    cel_value item = evaluate_item(m, child, child->may_be_none);
    if (is_error(item))
      return item;
    if (item.kind != CEL_NOTHING)
      list->items[list->count++] = item;
  }
  return cel_list_value(list);
}

static cel_value evaluate_map(cel_machine *m, const cel_node *node) {
  cel_map *map = cel_new_map(m, node->count / 2);
  for (const cel_node *child = node->first; child; child = child->next->next) {
    cel_value key = cel_walk(m, child);
    cel_value value = is_error(key) ? key : evaluate_item(m, child->next, child->may_be_none);
    if (is_error(value))
      return value;
    map->entries[map->count++] = (cel_entry){.key = key, .value = value};
  }
  /* Only now, since a none also removes an earlier entry with its key. */
  cel_value result = cel_finish_map(m, map);
  size_t kept = 0;
  for (size_t i = 0; i < map->count; i++)
    if (map->entries[i].value.kind != CEL_NOTHING)
      map->entries[kept++] = map->entries[i];
  map->count = kept;
  return result;
}

static cel_value evaluate_call(cel_machine *m, const cel_node *node) {
  cel_value arguments[CEL_MOST_ARGUMENTS] = {{0}}, *argument = arguments;
  for (const cel_node *child = node->first; child; child = child->next, argument++)
    if (is_error(*argument = cel_walk(m, child)))
      return *argument;
  return cel_dispatch(m, node->overloads, arguments);
}

cel_value cel_walk(cel_machine *m, const cel_node *node) {
  cel_spend(m, 1);
  switch (node->kind) {
  case NODE_VARIABLE:
    return m->variables[node->slot];
  case NODE_LOCAL:
    return m->locals[node->slot];
  case NODE_SELECT:
  case NODE_HAS:
  case NODE_INDEX:
    return evaluate_member(m, node);
  case NODE_CALL:
    return evaluate_call(m, node);
  case NODE_AND:
  case NODE_OR:
    return evaluate_logic(m, node);
  case NODE_CONDITION:
    return evaluate_condition(m, node);
  case NODE_LIST:
    return evaluate_list(m, node);
  case NODE_MAP:
    return evaluate_map(m, node);
  case NODE_OR_ELSE:
    return evaluate_or_else(m, node);
  case NODE_MACRO:
    return cel_walk_macro(m, node);
  default:
    return node->value;
  }
}

static cel_value run(cel_machine *m, const void *task) {
  const cel_program *program = task;
  m->locals = program->local_count ? cel_take(m, program->local_count * sizeof *m->locals) : NULL;
  return cel_walk(m, program->root);
}

cel_result cel_evaluate(cel_machine *m, const cel_program *program, size_t most_steps) {
  m->memory = &m->temporaries;
  m->most_steps = most_steps;
  return cel_protect(m, run, program);
}
