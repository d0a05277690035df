/* The grammar, by recursive descent. Macros are still calls here. */
#include "data/cel/syntax.h"

#include <sys/param.h>

#define TOO_DEEP "the expression is nested over 250 levels deep"

static cel_node *parse_expression(cel_compiler *c);

static const char *here(const cel_compiler *c) {
  return c->token.text.bytes;
}

static bool is_at(const cel_compiler *c, const char *symbol) {
  return c->token.kind == TOKEN_SYMBOL && span_is(c->token.text, symbol);
}

static bool accept(cel_compiler *c, const char *symbol) {
  if (!is_at(c, symbol))
    return false;
  cel_scan(c);
  return true;
}

static _Noreturn void refuse_token(cel_compiler *c, const char *wanted) {
  if (c->token.kind == TOKEN_END)
    cel_refuse(c, here(c), "expected %s, but the expression ends", wanted);
  cel_refuse(c, here(c), "expected %s, got '%.*s'", wanted, (int)MIN(c->token.text.size, 40),
             here(c));
}

static void expect(cel_compiler *c, char symbol) {
  if (!accept(c, (char[2]){symbol}))
    refuse_token(c, (char[4]){'\'', symbol, '\''});
}

static const char *expect_name(cel_compiler *c) {
  if (c->token.kind != TOKEN_NAME)
    refuse_token(c, "a name");
  const char *name = cel_compiler_keep(c, c->token.text);
  cel_scan(c);
  return name;
}

static void add_child(cel_compiler *c, cel_node *parent, cel_node *child) {
  *(parent->last ? &parent->last->next : &parent->first) = child;
  parent->last = child;
  parent->count++;
  parent->height = MAX(parent->height, child->height + 1);
  /* Twice the server's limit, which counts chains of members and chains of operators apart. */
  if (parent->height > 2 * CEL_MOST_NESTING)
    cel_refuse(c, parent->at, TOO_DEEP);
}

/* It stands at the next token. `first` is optional. */
static cel_node *new_node(cel_compiler *c, cel_node_kind kind, cel_node *first) {
  cel_node *node = cel_compiler_take(c, sizeof *node);
  node->kind = kind;
  node->at = here(c);
  if (first)
    add_child(c, node, first);
  return node;
}

static void parse_arguments(cel_compiler *c, cel_node *call) {
  call->kind = NODE_CALL;
  if (accept(c, ")"))
    return;
  do
    add_child(c, call, parse_expression(c));
  while (accept(c, ","));
  expect(c, ')');
}

/* A list, a map or a message, from its opening bracket. */
static cel_node *parse_aggregate(cel_compiler *c, cel_node_kind kind) {
  cel_node *node = new_node(c, kind, NULL);
  const char *closer = kind == NODE_LIST ? "]" : "}";
  cel_scan(c);
  if (!accept(c, ",")) {
    while (!is_at(c, closer)) {
      bool may_be_none = accept(c, "?");
      add_child(c, node, parse_expression(c));
      node->last->may_be_none = may_be_none;
      if (kind != NODE_LIST) {
        expect(c, ':');
        add_child(c, node, parse_expression(c));
      }
      if (!accept(c, ","))
        break;
    }
  }
  expect(c, *closer);
  return node;
}

static cel_node *parse_literal(cel_compiler *c, bool is_negative) {
  cel_node *node = new_node(c, NODE_LITERAL, NULL);
  cel_value *value = &node->value;
  *value = c->token.value;
  if (value->kind == CEL_INT && value->natural > (uint64_t)INT64_MAX + is_negative)
    cel_refuse(c, here(c), "the number is too large");
  if (is_negative && value->kind == CEL_INT)
    value->natural = 0 - value->natural;
  else if (is_negative)
    value->real = -value->real;
  cel_scan(c);
  return node;
}

static cel_node *parse_primary(cel_compiler *c) {
  if (c->token.kind == TOKEN_LITERAL)
    return parse_literal(c, false);
  if (is_at(c, "[") || is_at(c, "{"))
    return parse_aggregate(c, is_at(c, "[") ? NODE_LIST : NODE_MAP);
  if (accept(c, "(")) {
    cel_node *inner = parse_expression(c);
    expect(c, ')');
    return inner;
  }
  if (!accept(c, ".") && c->token.kind != TOKEN_NAME)
    refuse_token(c, "a value");
  cel_node *node = new_node(c, NODE_NAME, NULL);
  node->name = expect_name(c);
  if (text_has_word(CEL_RESERVED_WORDS, node->name))
    cel_refuse(c, node->at, "'%s' is a reserved word", node->name);
  if (accept(c, "("))
    parse_arguments(c, node);
  return node;
}

/* What may follow a value: fields, methods and indexes. */
static cel_node *parse_members(cel_compiler *c, cel_node *node) {
  for (;;) {
    if (accept(c, ".")) {
      bool is_optional = accept(c, "?");
      node = new_node(c, NODE_SELECT, node);
      node->is_optional = is_optional;
      node->name = expect_name(c);
      node->value = cel_string(span_of(node->name));
      node->is_method = !is_optional && accept(c, "(");
      if (node->is_method)
        parse_arguments(c, node);
    } else if (accept(c, "[")) {
      node = new_node(c, NODE_INDEX, node);
      node->is_optional = accept(c, "?");
      add_child(c, node, parse_expression(c));
      expect(c, ']');
    } else if (is_at(c, "{") && (node->kind == NODE_NAME || node->kind == NODE_SELECT)) {
      node = parse_aggregate(c, NODE_MESSAGE);
    } else {
      return node;
    }
  }
}

/* As on the server, two signs in a row cancel out unseen, and a number owns its minus. */
static cel_node *parse_unary(cel_compiler *c) {
  const char *at = here(c), *sign = is_at(c, "!") ? "!" : "-";
  size_t count = 0;
  while (accept(c, sign))
    count++;
  bool is_negative = *sign == '!' ? accept(c, "-") : count == 1;
  bool is_number = c->token.value.kind == CEL_INT || c->token.value.kind == CEL_DOUBLE;
  if (*sign == '!' && is_negative && !is_number)
    refuse_token(c, "a number");
  cel_node *node = is_negative && is_number ? parse_literal(c, true) : parse_primary(c);
  node = parse_members(c, node);
  if (count % 2 == 0 || (*sign == '-' && is_negative && is_number))
    return node;
  node = new_node(c, NODE_CALL, node);
  node->name = sign;
  node->at = at;
  return node;
}

static bool is_at_one_of(const cel_compiler *c, const char *symbols) {
  return c->token.kind == TOKEN_SYMBOL &&
         text_has_word(symbols, memcpy((char[3]){0}, here(c), c->token.text.size));
}

static cel_node *parse_binary(cel_compiler *c, size_t level) {
  static const char *const levels[] = {"||", "&&", "== != < <= > >= in", "+ -", "* / %"};
  if (level == sizeof levels / sizeof *levels)
    return parse_unary(c);
  cel_node *node = parse_binary(c, level + 1);
  bool is_logical = level < 2;
  /* A run of && or of || is one node, so that a long one is not deep. */
  if (is_logical && is_at(c, levels[level]))
    node = new_node(c, level == 0 ? NODE_OR : NODE_AND, node);
  while (is_at_one_of(c, levels[level])) {
    if (!is_logical) {
      node = new_node(c, NODE_CALL, node);
      node->name = cel_compiler_keep(c, c->token.text);
    }
    cel_scan(c);
    add_child(c, node, parse_binary(c, level + 1));
  }
  return node;
}

static cel_node *parse_expression(cel_compiler *c) {
  if (++c->nesting > CEL_MOST_NESTING)
    cel_refuse(c, here(c), TOO_DEEP);
  cel_node *node = parse_binary(c, 0);
  if (accept(c, "?")) {
    node = new_node(c, NODE_CONDITION, node);
    add_child(c, node, parse_binary(c, 0));
    expect(c, ':');
    add_child(c, node, parse_expression(c));
  }
  c->nesting--;
  return node;
}

cel_node *cel_parse(cel_compiler *c) {
  c->token.text = (span){c->source, 0};
  cel_scan(c);
  cel_node *root = parse_expression(c);
  if (c->token.kind != TOKEN_END)
    refuse_token(c, "an operator");
  return root;
}
