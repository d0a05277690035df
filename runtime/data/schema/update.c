/* Pairs the parts of an object with those of the stored one, as the server does for an update. */
#include "data/schema/node.h"

#include <stdlib.h>

typedef struct named {
  const char *name;
  const json *value;
} named;

static int by_name(const void *a, const void *b) {
  return strcmp(((const named *)a)->name, ((const named *)b)->name);
}

/* A member's key, or the keys of an item as text in `names`. */
static named name_child(schema_pass *p, const schema_node *node, const json *parent,
                        const json *child, arena *names) {
  if (json_type_of(parent) == JSON_OBJECT)
    return (named){json_key(child), child};
  schema_write_identity(&p->scratch, node, child);
  char *name = arena_take(names, p->scratch.size + 1);
  p->failed |= !name;
  return (named){name ? memcpy(name, buffer_text(&p->scratch), p->scratch.size) : "", child};
}

static bool has_keys(const schema_node *list, const json *item) {
  JSON_EACH (key, list->list_keys) {
    json_type type = json_type_of(json_get(item, json_text(key)));
    if (type <= JSON_NULL || type >= JSON_ARRAY)
      return false;
  }
  return true;
}

/* Of several old items with the same keys, the first counts. */
static int by_name_then_place(const void *a, const void *b) {
  const named *x = *(const named *const *)a, *y = *(const named *const *)b;
  return by_name(x, y) ? by_name(x, y) : (x > y) - (x < y);
}

static const json *find(const named **sorted, size_t count, const named *wanted) {
  size_t low = 0;
  for (size_t high = count; low < high;) {
    size_t middle = (low + high) / 2;
    if (by_name(sorted[middle], wanted) < 0)
      low = middle + 1;
    else
      high = middle;
  }
  return low < count && by_name(sorted[low], wanted) == 0 ? sorted[low]->value : NULL;
}

const json **schema_counterparts(schema_pass *p, const schema_node *node, const json *value,
                                 const json *old) {
  json_type type = json_type_of(value);
  if (type != json_type_of(old) ||
      !(type == JSON_OBJECT || (type == JSON_ARRAY && node->list_keys)))
    return NULL;
  arena memory = {.budget = p->schema->budget};
  size_t count = json_count(old), i = 0;
  named *olds = arena_take(&memory, count * sizeof *olds);
  const named **sorted = arena_take(&memory, count * sizeof *sorted);
  const json **found = olds && sorted ? calloc(json_count(value) + 1, sizeof *found) : NULL;
  p->failed |= !found;
  if (found) {
    for (const json *child = json_first(old); child; child = child->next, i++) {
      olds[i] = name_child(p, node, old, child, &memory);
      sorted[i] = &olds[i];
    }
    qsort(sorted, count, sizeof *sorted, by_name_then_place);
    i = 0;
    JSON_EACH (child, value) {
      named wanted = name_child(p, node, value, child, &memory);
      found[i++] =
          type == JSON_OBJECT || has_keys(node, child) ? find(sorted, count, &wanted) : NULL;
    }
  }
  arena_free(&memory);
  return found;
}

/* To the server, an object with a member that no schema declares has always changed. */
bool schema_mark_unchanged(schema_pass *p, const schema_node *node, json *value, const json *old) {
  if (!node || !old)
    return false;
  const json **olds = schema_counterparts(p, node, value, old);
  bool is_same = olds ? json_count(value) == json_count(old) : schema_values_equal(value, old);
  size_t i = 0;
  JSON_EACH (child, olds ? value : NULL) {
    const char *key = json_type_of(value) == JSON_OBJECT ? json_key(child) : NULL;
    is_same &= schema_mark_unchanged(p, schema_child(node, key), child, olds[i++]);
  }
  free(olds);
  if (is_same && !(node == p->schema->root && p->schema->traits.kind))
    json_set_mark(value, JSON_UNCHANGED);
  return is_same;
}
