/* The scanner. It checks the grammar and UTF-8, and counts values. Meanwhile it packs them
 * (packed.h), or rewrites for cJSON what that would lose (encoding.h). */
#include "data/json/scanner.h"

/* Where a value stands in a Kubernetes reply. */
typedef enum place { ANYWHERE, OBJECT_ROOT, METADATA, WRAPPER, ITEMS, LEFT_OUT } place;

typedef struct position {
  place where;
  int depth;
  const packed *only; /* the members to keep; NULL for all */
} position;

/* The grammar passes its place in the text along, which keeps that in a register. Each function
 * returns the place after what it has scanned, or NULL with the fault set. */
static const char *scan_container(scanner *s, const char *at, const position *outer);

static const char *fail_at(scanner *s, const char *at, const char *problem) {
  s->at = at;
  scanner_expected(s, problem);
  return NULL;
}

static const char *scan_token(scanner *s, const char *at, bool (*scan)(scanner *)) {
  s->at = at;
  return scan(s) ? s->at : NULL;
}

static inline const char *skip_space(const scanner *s, const char *at) {
  while (at < s->end && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
    at++;
  return at;
}

/* Whether `symbol` comes next. Moves past any space before it. */
static inline bool comes_next(const scanner *s, const char **at, char symbol) {
  if (*at < s->end && **at == symbol)
    return true;
  *at = skip_space(s, *at);
  return *at < s->end && **at == symbol;
}

static inline const char *scan_string(scanner *s, const char *at) {
  const char *stop = skip_plain(at + 1, s->end);
  if (stop == s->end || *stop != '"')
    return scan_token(s, at, scan_any_string);
  if (s->packed)
    packed_add_string(s->packed, span_between(at + 1, stop));
  return stop + 1;
}

static inline const char *scan_word(scanner *s, const char *at, const char *word, json_type type) {
  if (!span_starts_with(span_between(at, s->end), span_of(word)))
    return fail_at(s, at, "expected a value");
  if (s->packed)
    packed_add(s->packed, type, &(bool){*word == 't'}, sizeof(bool));
  return at + strlen(word);
}

static void count_lines(scanner *s, const char *at) {
  for (; s->counted < at; s->counted++)
    s->reader->line += *s->counted == '\n';
}

static const char *scan_other_than_string(scanner *s, const char *at, const position *p) {
  switch (at < s->end ? *at : '\0') {
  case '{':
  case '[':
    return scan_container(s, at, p);
  case 't':
    return scan_word(s, at, "true", JSON_BOOLEAN);
  case 'f':
    return scan_word(s, at, "false", JSON_BOOLEAN);
  case 'n':
    return scan_word(s, at, "null", JSON_NULL);
  default:
    return scan_token(s, at, scan_number);
  }
}

static inline const char *scan_value(scanner *s, const char *at, const position *p) {
  bool is_string = comes_next(s, &at, '"');
  if (s->lines) {
    count_lines(s, at);
    buffer_add(s->lines, &s->reader->line, sizeof(int));
  }
  if (++s->nodes > JSON_MAX_NODES)
    return fail_at(s, at, "over the limit of 4,000,000 values in one document");
  return is_string ? scan_string(s, at) : scan_other_than_string(s, at, p);
}

static const char *scan_as_text(scanner *s, const char *at, int depth) {
  buffer *out = s->packed;
  const char *start = skip_space(s, at);
  s->packed = NULL;
  at = scan_value(s, start, &(position){ANYWHERE, depth, NULL});
  s->packed = out;
  if (at && out)
    packed_add_string(out, span_between(start, at));
  return at;
}

/* An object of a list has the limit on values to itself. */
static const char *scan_listed(scanner *s, const char *at, int depth) {
  size_t nodes = s->nodes;
  s->nodes = 0;
  if (s->choice.document == PACKED_TEXTS)
    at = scan_as_text(s, at, depth);
  else
    at = scan_value(s, at, &(position){OBJECT_ROOT, depth, s->choice.only});
  s->nodes = nodes;
  return at;
}

static const char *scan_items(scanner *s, const char *at, const position *p, uint32_t *count) {
  position item = {ANYWHERE, p->depth, p->only};
  for (bool more = !comes_next(s, &at, ']'); more; at += more) {
    if (!(at = p->where == ITEMS ? scan_listed(s, at, p->depth) : scan_value(s, at, &item)))
      return NULL;
    ++*count;
    more = comes_next(s, &at, ',');
  }
  return comes_next(s, &at, ']') ? at + 1 : fail_at(s, at, "expected ',' or ']'");
}

static position position_in_wrapper(const packed_choice *choice, span key, int depth) {
  if (choice->document == PACKED_EVENT && span_is(key, "object"))
    return (position){OBJECT_ROOT, depth, choice->only};
  const char *items = choice->document == PACKED_TABLE ? "rows" : "items";
  bool has_items = choice->document != PACKED_EVENT && span_is(key, items);
  return (position){has_items ? ITEMS : ANYWHERE, depth, NULL};
}

static position position_of_member(const packed_choice *choice, position parent, span key) {
  if (parent.where == WRAPPER)
    return position_in_wrapper(choice, key, parent.depth);
  const packed *only = packed_find(parent.only, key);
  position p = {ANYWHERE, parent.depth, packed_type(only) == JSON_OBJECT ? only : NULL};
  if ((parent.only && !only) || (parent.where == METADATA && span_is(key, "managedFields")))
    p.where = LEFT_OUT;
  else if (parent.where == OBJECT_ROOT && choice->drop_managed_fields && span_is(key, "metadata"))
    p.where = METADATA;
  return p;
}

/* For a member that may be left out. Its key has been packed, at `start`. */
static const char *scan_chosen(scanner *s, const char *at, const position *parent, size_t start,
                               uint32_t *count) {
  buffer *out = s->packed;
  if (out->failed) {
    fault_no_memory(s->reader->fault);
    return NULL;
  }
  span key = packed_string((const packed *)(out->data + start));
  position p = position_of_member(&s->choice, *parent, key);
  if (p.where != LEFT_OUT)
    return scan_value(s, at, &p);
  size_t nodes = s->nodes;
  buffer_truncate(out, start);
  s->packed = NULL;
  at = scan_value(s, at, &(position){ANYWHERE, p.depth, NULL});
  s->packed = out;
  s->nodes = nodes;
  --*count;
  return at;
}

static const char *scan_members(scanner *s, const char *at, const position *p, uint32_t *count) {
  bool chooses = p->where != ANYWHERE || p->only;
  for (bool more = !comes_next(s, &at, '}'); more; at += more) {
    size_t start = chooses ? s->packed->size : 0;
    if (!comes_next(s, &at, '"'))
      return fail_at(s, at, "expected a key in double quotes");
    if (!(at = scan_string(s, at)))
      return NULL;
    if (!comes_next(s, &at, ':'))
      return fail_at(s, at, "expected ':'");
    ++*count;
    if (!(at = chooses ? scan_chosen(s, at + 1, p, start, count) : scan_value(s, at + 1, p)))
      return NULL;
    more = comes_next(s, &at, ',');
  }
  return comes_next(s, &at, '}') ? at + 1 : fail_at(s, at, "expected ',' or '}'");
}

static const char *scan_container(scanner *s, const char *at, const position *outer) {
  position p = {outer->where, outer->depth + 1, outer->only};
  if (p.depth > JSON_MAX_DEPTH)
    return fail_at(s, at, "nesting is over the limit of 512 levels");
  json_type type = *at == '[' ? JSON_ARRAY : JSON_OBJECT;
  size_t start = s->packed ? packed_open(s->packed, type) : 0;
  uint32_t count = 0;
  at = type == JSON_ARRAY ? scan_items(s, at + 1, &p, &count) : scan_members(s, at + 1, &p, &count);
  if (at && s->packed)
    packed_close(s->packed, start, count);
  return at;
}

/* With `offset`, more documents may follow. */
static scanner scanner_at(json_reader *reader, span text, const size_t *offset) {
  const char *first = text.bytes + (offset ? *offset : 0);
  if (first == text.bytes && span_starts_with(text, span_of(BYTE_ORDER_MARK)))
    first += strlen(BYTE_ORDER_MARK);
  return (scanner){.reader = reader,
                   .start = text.bytes,
                   .at = first,
                   .end = text.bytes + text.size,
                   .copied = first,
                   .counted = first};
}

static bool scan_document(scanner *s, position root, size_t *offset) {
  const char *after = scan_value(s, s->at, &root);
  if (!after)
    return false;
  s->at = skip_space(s, after);
  if (offset)
    *offset = (size_t)(s->at - s->start);
  return offset || s->at == s->end || scanner_fail(s, "unexpected text after the value");
}

static const packed *pack(json_reader *reader, span text, size_t *offset, packed_choice choice,
                          buffer *out) {
  buffer_truncate(out, 0);
  out->failed = false;
  scanner s = scanner_at(reader, text, offset);
  s.packed = out;
  s.choice = choice;
  position root = {OBJECT_ROOT, 0, choice.only};
  if (choice.document != PACKED_OBJECT)
    root = (position){WRAPPER, 0, NULL};
  bool ok = scan_document(&s, root, offset) && (!out->failed || fault_no_memory(reader->fault));
  return ok ? (const packed *)out->data : NULL;
}

const packed *packed_parse(json_reader *reader, span text, packed_choice choice, buffer *out) {
  return pack(reader, text, NULL, choice, out);
}

const packed *packed_parse_next(json_reader *reader, span text, size_t *offset, buffer *out) {
  return pack(reader, text, offset, (packed_choice){0}, out);
}

static json *build_tree(json_reader *reader, span text, size_t nodes) {
  size_t cost = nodes * JSON_NODE_COST + text.size;
  if (!budget_take(reader->budget, cost))
    return NULL;
  reader->charged += cost;
  return cJSON_ParseWithLength(text.bytes, text.size);
}

static const int *set_lines(json *node, const int *lines) {
  json_set_line(node, *lines++);
  JSON_EACH (child, node)
    lines = set_lines(child, lines);
  return lines;
}

json *json_parse_next(json_reader *reader, const char *text, size_t size, size_t *offset) {
  buffer rewritten = {.budget = reader->budget}, lines = rewritten;
  scanner s = scanner_at(reader, (span){text, size}, offset);
  const char *first = s.at;
  s.rewritten = &rewritten;
  s.lines = reader->line ? &lines : NULL;

  json *tree = NULL;
  if (scan_document(&s, (position){ANYWHERE, 0, NULL}, offset)) {
    span checked = span_between(s.copied, s.at);
    if (s.copied != first) {
      buffer_add(&rewritten, checked.bytes, checked.size);
      checked = (span){rewritten.data, rewritten.size};
    }
    if (rewritten.failed || lines.failed || !(tree = build_tree(reader, checked, s.nodes)))
      fault_no_memory(reader->fault);
  }
  if (tree && lines.data) {
    set_lines(tree, (const int *)lines.data);
    count_lines(&s, s.at);
  }
  buffer_free(&lines);
  buffer_free(&rewritten);
  return tree;
}

json *json_parse(json_reader *reader, const char *text, size_t size) {
  return json_parse_next(reader, text, size, NULL);
}
