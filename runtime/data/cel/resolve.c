/* Settles what each name in a tree means: a variable, a type, a macro or a function. It follows
 * shapes through the expression, far enough to find a field that the schema lacks. It checks no
 * types. */
#include "data/cel/library/library.h"
#include "data/duration.h"

#include <sys/param.h>

enum { LONGEST_NAME = 128 };

typedef struct local {
  const struct local *outer;
  const char *name;
  const cel_shape *shape;
  size_t slot;
} local;

typedef struct resolver {
  cel_compiler *compiler;
  const cel_variable *variables;
  size_t variable_count;
  const local *innermost;
  cel_program *program;
} resolver;

/* Returns the shape of the node's value. An optional has that of what it holds. */
static const cel_shape *resolve(resolver *r, cel_node *node);

/* A newer server may know it, and may have it declare names, so the rest is not judged. */
static _Noreturn void give_up(resolver *r, const char *what, const char *name) {
  fault_set(r->compiler->problem, "Unsupported", "klua does not know %s%.100s", what, name);
  longjmp(r->compiler->escape, 1);
}

static const cel_shape *element_of(const cel_shape *shape) {
  return shape ? shape->element : NULL;
}

static const cel_shape *list_of(resolver *r, const cel_shape *element) {
  cel_shape *list = cel_compiler_take(r->compiler, sizeof *list);
  *list = (cel_shape){CEL_SHAPE_LIST, .element = element};
  return list;
}

/* Returns the first one's shape. */
static const cel_shape *resolve_children(resolver *r, cel_node *node) {
  const cel_shape *shape = node->first ? resolve(r, node->first) : NULL;
  for (cel_node *child = node->first ? node->first->next : NULL; child; child = child->next)
    resolve(r, child);
  return shape;
}

/* For operands of which any may be the value. With one dyn() among them, any field may exist. */
static const cel_shape *resolve_alternatives(resolver *r, cel_node *node) {
  const cel_shape *shape = node->first ? resolve(r, node->first) : NULL;
  for (cel_node *child = node->first ? node->first->next : NULL; child; child = child->next)
    if (resolve(r, child) != shape)
      shape = NULL;
  return shape;
}

/* Names */

/* Writes a.b.c for a name with fields after it. False for any other node. */
static bool write_dotted(const cel_node *node, char out[LONGEST_NAME]) {
  if (node->kind == NODE_NAME)
    return snprintf(out, LONGEST_NAME, "%s", node->name) < LONGEST_NAME;
  if (node->kind != NODE_SELECT || !write_dotted(node->first, out))
    return false;
  size_t size = strlen(out);
  return size + (size_t)snprintf(out + size, LONGEST_NAME - size, ".%s", node->name) < LONGEST_NAME;
}

static bool resolve_type(cel_node *node) {
  char name[LONGEST_NAME];
  bool is_dotted = write_dotted(node, name);
  for (cel_kind kind = CEL_NULL; is_dotted && kind < CEL_ANY; kind++) {
    if (text_is(name, cel_kind_name(kind))) {
      node->kind = NODE_LITERAL;
      node->value = (cel_value){CEL_TYPE, .type = kind};
      return true;
    }
  }
  return false;
}

static const cel_shape *resolve_name(resolver *r, cel_node *node) {
  suggestion nearest = {.wanted = node->name};
  for (const local *l = r->innermost; l; l = l->outer) {
    if (text_is(l->name, node->name)) {
      node->kind = NODE_LOCAL;
      node->slot = l->slot;
      return l->shape;
    }
  }
  for (size_t i = 0; i < r->variable_count; i++) {
    if (text_is(r->variables[i].name, node->name)) {
      node->kind = NODE_VARIABLE;
      node->slot = i;
      r->program->uses[i] = true;
      return r->variables[i].shape;
    }
  }
  if (resolve_type(node))
    return NULL;
  if (text_is(node->name, "google"))
    give_up(r, "this name of protocol buffers", "");
  for (size_t i = 0; i < r->variable_count; i++)
    suggestion_offer(&nearest, r->variables[i].name);
  if (nearest.best)
    cel_refuse(r->compiler, node->at, "undeclared reference to '%s'; did you mean '%s'?",
               node->name, nearest.best);
  cel_refuse(r->compiler, node->at, "undeclared reference to '%s'", node->name);
}

static const cel_shape *resolve_field(resolver *r, cel_node *node) {
  const cel_shape *owner = resolve(r, node->first);
  if (!owner || owner->kind == CEL_SHAPE_AS_WRITTEN || owner->kind == CEL_SHAPE_MAP)
    return element_of(owner);
  char *name = cel_compiler_take(r->compiler, node->value.text.size + 1);
  cel_unescape(node->value.text, name);
  const cel_shape *shape = cel_field_shape(owner, name);
  if (shape)
    return shape;
  suggestion nearest = {.wanted = name};
  for (size_t i = 0; i < owner->field_count; i++)
    suggestion_offer(&nearest, owner->fields[i].name);
  if (nearest.best)
    cel_refuse(r->compiler, node->at, "undefined field '%s'; did you mean '%s'?", node->name,
               nearest.best);
  cel_refuse(r->compiler, node->at, "undefined field '%s'", node->name);
}

/* Macros */

typedef struct macro_form {
  const char *name;
  cel_macro macro;
  size_t variables, expressions;
} macro_form;

static const macro_form macro_forms[] = {
    {"all", MACRO_ALL, 1, 1},
    {"all", MACRO_ALL, 2, 1},
    {"exists", MACRO_EXISTS, 1, 1},
    {"exists", MACRO_EXISTS, 2, 1},
    {"exists_one", MACRO_EXISTS_ONE, 1, 1},
    {"exists_one", MACRO_EXISTS_ONE, 2, 1},
    {"existsOne", MACRO_EXISTS_ONE, 2, 1},
    {"filter", MACRO_FILTER, 1, 1},
    {"map", MACRO_MAP, 1, 1},
    {"map", MACRO_MAP, 1, 2},
    {"transformList", MACRO_MAP, 2, 1},
    {"transformList", MACRO_MAP, 2, 2},
    {"transformMap", MACRO_TRANSFORM_MAP, 2, 1},
    {"transformMap", MACRO_TRANSFORM_MAP, 2, 2},
    {"transformMapEntry", MACRO_TRANSFORM_MAP_ENTRY, 2, 1},
    {"transformMapEntry", MACRO_TRANSFORM_MAP_ENTRY, 2, 2},
    {"sortBy", MACRO_SORT_BY, 1, 1},
    {"optMap", MACRO_OPT_MAP, 1, 1},
    {"optFlatMap", MACRO_OPT_FLAT_MAP, 1, 1},
    {0},
};

/* Takes the macro's next argument out of the tree, and makes it the innermost local. */
static void declare(resolver *r, cel_node *node, local *variable, const cel_shape *shape) {
  const cel_node *argument = node->first->next;
  if (argument->kind != NODE_NAME)
    cel_refuse(r->compiler, argument->at, "%s() needs a variable's name here", node->name);
  node->first->next = argument->next;
  node->count--;
  size_t slot = r->innermost ? r->innermost->slot + 1 : 0;
  *variable = (local){r->innermost, argument->name, shape, slot};
  r->innermost = variable;
  r->program->local_count = MAX(r->program->local_count, slot + 1);
}

static const cel_shape *resolve_macro(resolver *r, cel_node *node, const macro_form *form) {
  const cel_shape *range = resolve(r, node->first), *body = NULL;
  bool is_of_optional = form->macro == MACRO_OPT_MAP || form->macro == MACRO_OPT_FLAT_MAP;
  const cel_shape *item = range && range->kind == CEL_SHAPE_LIST ? range->element : NULL;
  const local *outer = r->innermost;
  local first, second;
  if (form->variables == 1) {
    declare(r, node, &first, is_of_optional ? range : item);
  } else {
    declare(r, node, &first, NULL);
    declare(r, node, &second, element_of(range));
  }
  node->kind = NODE_MACRO;
  node->macro = form->macro;
  node->slot = first.slot;
  node->variable_count = form->variables;
  for (cel_node *child = node->first->next; child; child = child->next)
    body = resolve(r, child);
  r->innermost = outer;

  if (form->macro == MACRO_FILTER || form->macro == MACRO_SORT_BY)
    return list_of(r, item);
  if (form->macro == MACRO_MAP)
    return list_of(r, body);
  return is_of_optional ? body : NULL;
}

static void resolve_has(resolver *r, cel_node *node) {
  cel_node *field = node->first;
  if (field->kind != NODE_SELECT || field->is_optional)
    cel_refuse(r->compiler, field->at, "has() needs a field, as in has(self.name)");
  resolve_field(r, field);
  node->kind = NODE_HAS;
  node->first = node->last = field->first;
  node->value = field->value;
}

/* Functions */

static bool find_overloads(resolver *r, cel_node *node, const char *name, bool is_method,
                           size_t argument_count) {
  const cel_function *found[CEL_MOST_OVERLOADS];
  size_t size = cel_find_overloads(name, is_method, argument_count, found) * sizeof *found;
  if (size)
    node->overloads = memcpy(cel_compiler_take(r->compiler, size + sizeof *found), found, size);
  return size > 0;
}

/* Such as sets.contains(a, b), which parses as a method of `sets`. */
static bool resolve_namespace(resolver *r, cel_node *node) {
  char name[LONGEST_NAME];
  if (!node->is_method || node->first->kind != NODE_NAME)
    return false;
  snprintf(name, sizeof name, "%s.%s", node->first->name, node->name);
  if (!find_overloads(r, node, name, false, node->count - 1))
    return false;
  node->first = node->first->next;
  node->count--;
  return true;
}

/* The server parses these arguments as it compiles, when they are literals. */
static void check_literal(resolver *r, const cel_node *call) {
  bool takes_pattern = text_has_word("matches find findAll", call->name);
  const cel_node *argument = takes_pattern ? call->first->next : call->first;
  if (!(takes_pattern || text_has_word("duration timestamp", call->name)) ||
      argument->kind != NODE_LITERAL || argument->value.kind != CEL_STRING)
    return;
  const char *text = cel_compiler_keep(r->compiler, argument->value.text);
  if (takes_pattern) {
    char problem[PATTERN_PROBLEM_SIZE];
    pattern *compiled = NULL;
    pattern_result result = pattern_compile(text, argument->value.text.size, &compiled, problem);
    if (result == PATTERN_OK)
      pattern_free(compiled);
    else if (result == PATTERN_INVALID)
      cel_refuse(r->compiler, argument->at, "not a regular expression: %s", problem);
  } else if (text_is(call->name, "duration") ? !duration_parse_nanoseconds(text, &(int64_t){0})
                                             : !cel_is_timestamp(text)) {
    cel_refuse(r->compiler, argument->at, "not a %s", call->name);
  }
}

static const cel_shape *resolve_call(resolver *r, cel_node *node) {
  for (const macro_form *form = macro_forms; node->is_method && form->name; form++)
    if (text_is(form->name, node->name) && node->count == 1 + form->variables + form->expressions)
      return resolve_macro(r, node, form);
  if (!node->is_method && node->count == 1 && text_is(node->name, "has")) {
    resolve_has(r, node);
    return NULL;
  }
  if (node->is_method && node->count == 2 && text_has_word("or orValue", node->name)) {
    node->kind = NODE_OR_ELSE;
    node->is_optional = text_is(node->name, "or");
    return resolve_alternatives(r, node);
  }
  if (!resolve_namespace(r, node) &&
      !find_overloads(r, node, node->name, node->is_method, node->count))
    give_up(r, "this use of the function ", node->name);
  check_literal(r, node);
  if (text_has_word("+ value of", node->name))
    return resolve_alternatives(r, node);
  const cel_shape *first = resolve_children(r, node);
  return text_has_word("first last", node->name) ? element_of(first) : NULL;
}

static const cel_shape *resolve(resolver *r, cel_node *node) {
  switch (node->kind) {
  case NODE_NAME:
    return resolve_name(r, node);
  case NODE_SELECT:
    return node->height <= 2 && resolve_type(node) ? NULL : resolve_field(r, node);
  case NODE_INDEX:
    return element_of(resolve_children(r, node));
  case NODE_CALL:
    return resolve_call(r, node);
  case NODE_LIST:
    return list_of(r, resolve_alternatives(r, node));
  case NODE_MESSAGE:
    give_up(r, "messages of protocol buffers", "");
  default:
    resolve_children(r, node);
    return NULL;
  }
}

const cel_program *cel_resolve(cel_compiler *c, cel_node *root, const cel_variable *variables,
                               size_t count) {
  cel_program *program = cel_compiler_take(c, sizeof *program);
  program->root = root;
  program->uses = cel_compiler_take(c, count * sizeof *program->uses);
  resolve(&(resolver){c, variables, count, NULL, program}, root);
  return program;
}
