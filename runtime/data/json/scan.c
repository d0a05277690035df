/* The scanner in front of cJSON. It checks the grammar and UTF-8, counts nodes, and rewrites what
 * cJSON would lose (json_encoding.h). Text that needs no rewriting is not copied. */
#include "data/json/json.h"

#include "data/json/encoding.h"
#include "data/text.h"

#include <endian.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* Where a value stands in a Kubernetes reply. */
typedef enum place { ANYWHERE, OBJECT_ROOT, METADATA, LIST_ROOT, ITEMS, EVENT_ROOT } place;

typedef struct item_range {
  size_t start, size, nodes;
} item_range;

typedef struct scanner {
  json_reader *reader;
  const char *start, *at, *end;
  const char *copied; /* the input before this is already in `out`, or left out */
  buffer *out;        /* NULL while a value is being left out */
  size_t nodes;
  json_list *list;
  buffer *lines;       /* when they are kept: an int for each value, in order */
  const char *counted; /* the line breaks before this are in reader->line */
} scanner;

static bool scan_value(scanner *s, place where, int depth);

static bool fail(scanner *s, const char *problem) {
  int line = 1, column = 1;
  for (const char *p = s->start; p < s->at; p++) {
    line += *p == '\n';
    column = *p == '\n' ? 1 : column + ((*p & 0xC0) != 0x80);
  }
  return fault_set(s->reader->fault, "Invalid", "%s:%d:%d: %s",
                   s->reader->name ? s->reader->name : "JSON", line, column, problem);
}

static bool expected(scanner *s, const char *problem) {
  return fail(s, s->at < s->end ? problem : "the text ends too early");
}

static inline char peek(const scanner *s) {
  return s->at < s->end ? *s->at : '\0';
}

static inline void skip_space(scanner *s) {
  while (s->at < s->end && (*s->at == ' ' || *s->at == '\n' || *s->at == '\r' || *s->at == '\t'))
    s->at++;
}

static void copy_up_to(scanner *s, const char *stop) {
  if (s->out)
    buffer_add(s->out, s->copied, (size_t)(stop - s->copied));
  s->copied = stop;
}

/* Replaces the input from `from` to the present position. */
static void rewrite(scanner *s, const char *from, const char *replacement) {
  copy_up_to(s, from);
  if (s->out)
    buffer_add_text(s->out, replacement);
  s->copied = s->at;
}

/* The value of \uXXXX at the present position, or -1. */
static long take_unicode_escape(scanner *s) {
  if (s->end - s->at < 6 || s->at[0] != '\\' || s->at[1] != 'u')
    return -1;
  char digits[5] = {0};
  memcpy(digits, s->at + 2, 4);
  if (strspn(digits, "0123456789abcdefABCDEF") != 4)
    return -1;
  s->at += 6;
  return strtol(digits, NULL, 16);
}

static bool scan_escape(scanner *s) {
  const char *from = s->at;
  if (s->end - from > 1 && from[1] && strchr("\"\\/bfnrt", from[1])) {
    s->at += 2;
    return true;
  }
  long unit = take_unicode_escape(s);
  if (unit < 0)
    return fail(s, "invalid escape in a string");
  if (unit == 0)
    rewrite(s, from, ESCAPED_NUL);
  if (unit < 0xD800 || unit > 0xDFFF)
    return true;
  long low = unit < 0xDC00 ? take_unicode_escape(s) : -1;
  if (low >= 0xDC00 && low <= 0xDFFF)
    return true;
  s->at = from;
  return fail(s, "half of a surrogate pair in a string");
}

/* Steps over printable ASCII other than quotes and backslashes, a word at a time. */
static inline const char *skip_plain(const char *p, const char *end) {
  const uint64_t ones = 0x0101010101010101U, highs = ones * 0x80;
  for (uint64_t word; end - p >= 8; p += 8) {
    memcpy(&word, p, 8);
    word = le64toh(word);
    uint64_t special = (word | (word - ones * 0x20) | ((word ^ ones * '"') - ones) |
                        ((word ^ ones * '\\') - ones));
    /* A borrow can only flag bytes after a real one, so the first flag is right. */
    if (special & highs)
      return p + __builtin_ctzll(special & highs) / 8;
  }
  while (p < end && (unsigned char)(*p - 0x20) < 0x60 && *p != '"' && *p != '\\')
    p++;
  return p;
}

static bool scan_string(scanner *s) {
  for (s->at++;;) {
    s->at = skip_plain(s->at, s->end);
    unsigned char c = (unsigned char)peek(s);
    if (c == '"') {
      s->at++;
      return true;
    }
    if (c == '\\') {
      if (!scan_escape(s))
        return false;
      continue;
    }
    if (c < 0x20)
      return expected(s, "unescaped control character in a string");
    uint32_t code_point;
    size_t size = utf8_decode(s->at, s->end, &code_point);
    if (size == 0)
      return fail(s, "invalid UTF-8");
    s->at += size;
  }
}

static size_t skip_digits(scanner *s) {
  const char *from = s->at;
  while (peek(s) >= '0' && peek(s) <= '9')
    s->at++;
  return (size_t)(s->at - from);
}

/* Turns the number just scanned into a tagged string. */
static bool protect_number(scanner *s, const char *from, bool whole) {
  if (!s->out)
    return true;
  rewrite(s, from, "\"?");
  size_t start = s->out->size;
  buffer_add(s->out, from, (size_t)(s->at - from));
  buffer_add_char(s->out, '"');
  if (s->out->failed)
    return fault_no_memory(s->reader->fault);

  char *digits = s->out->data + start;
  errno = 0;
  bool fits = whole && (strtoll(digits, NULL, 10), errno == 0);
  digits[-1] = fits ? INTEGER_TAG : FLOAT_TAG;
  if (fits || isfinite(float_parse(digits, NULL)))
    return true;
  s->at = from;
  return fail(s, "the number is too large");
}

static bool scan_number(scanner *s) {
  const char *from = s->at;
  s->at += peek(s) == '-';
  bool leading_zero = peek(s) == '0', whole = true;
  size_t digits = skip_digits(s);
  if (digits == 0 || (leading_zero && digits > 1)) {
    s->at = from;
    return expected(s, digits ? "a number cannot start with 0" : "expected a value");
  }
  if (peek(s) == '.') {
    s->at++;
    whole = false;
    if (!skip_digits(s))
      return expected(s, "expected a digit");
  }
  if (peek(s) == 'e' || peek(s) == 'E') {
    s->at++;
    s->at += peek(s) == '+' || peek(s) == '-';
    whole = false;
    if (!skip_digits(s))
      return expected(s, "expected a digit");
  }
  return (whole && digits <= EXACT_DIGITS) || protect_number(s, from, whole);
}

static bool scan_word(scanner *s, const char *word) {
  size_t size = strlen(word);
  if ((size_t)(s->end - s->at) < size || memcmp(s->at, word, size) != 0)
    return fail(s, "expected a value");
  s->at += size;
  return true;
}

/* Scans a value into the list's own text, leaving nothing of it in the envelope. */
static bool scan_item(scanner *s, int depth) {
  json_list *list = s->list;
  buffer *envelope = s->out;
  size_t envelope_nodes = s->nodes;
  item_range item = {.start = list->text.size};
  s->copied = s->at;
  s->out = &list->text;
  s->nodes = 0;
  bool ok = scan_value(s, OBJECT_ROOT, depth);
  copy_up_to(s, s->at);
  item.size = list->text.size - item.start;
  item.nodes = s->nodes;
  buffer_add(&list->spans, &item, sizeof item);
  list->count++;
  s->out = envelope;
  s->nodes = envelope_nodes;
  return ok && (!list->spans.failed || fault_no_memory(s->reader->fault));
}

static bool scan_array(scanner *s, place where, int depth) {
  s->at++;
  if (where == ITEMS)
    copy_up_to(s, s->at);
  skip_space(s);
  for (bool more = peek(s) != ']'; more;) {
    if (!(where == ITEMS ? scan_item(s, depth) : scan_value(s, ANYWHERE, depth)))
      return false;
    skip_space(s);
    more = peek(s) == ',';
    s->at += more;
  }
  if (peek(s) != ']')
    return expected(s, "expected ',' or ']'");
  s->at++;
  return true;
}

static bool key_is(const char *key, const char *key_end, const char *quoted) {
  return (size_t)(key_end - key) == strlen(quoted) && memcmp(key, quoted, strlen(quoted)) == 0;
}

/* Leaves the member out, with the comma before it or else the one after it. */
static bool scan_dropped_value(scanner *s, const char *member, int depth) {
  buffer *out = s->out;
  size_t nodes = s->nodes;
  copy_up_to(s, member);
  s->out = NULL;
  bool ok = scan_value(s, ANYWHERE, depth);
  s->out = out;
  s->nodes = nodes;
  skip_space(s);
  s->copied = s->at + (*member != ',' && peek(s) == ',');
  return ok;
}

/* `member` is the comma before the member, or its key when it comes first. */
static bool scan_member(scanner *s, const char *member, place where, int depth) {
  const char *key = s->at;
  if (peek(s) != '"')
    return expected(s, "expected a key in double quotes");
  if (!scan_string(s))
    return false;
  const char *key_end = s->at;
  skip_space(s);
  if (peek(s) != ':')
    return expected(s, "expected ':'");
  s->at++;

  place inner = ANYWHERE;
  if (where == METADATA && s->copied <= member && key_is(key, key_end, "\"managedFields\""))
    return scan_dropped_value(s, member, depth);
  if (where == OBJECT_ROOT && s->reader->drop_managed_fields &&
      key_is(key, key_end, "\"metadata\""))
    inner = METADATA;
  if (where == EVENT_ROOT && key_is(key, key_end, "\"object\""))
    inner = OBJECT_ROOT;
  if (where == LIST_ROOT && key_is(key, key_end, s->list->is_table ? "\"rows\"" : "\"items\""))
    inner = ITEMS;
  return scan_value(s, inner, depth);
}

static bool scan_object(scanner *s, place where, int depth) {
  s->at++;
  skip_space(s);
  for (bool more = peek(s) != '}', first = true; more; first = false) {
    const char *member = first ? s->at : s->at++;
    skip_space(s);
    if (!scan_member(s, member, where, depth))
      return false;
    skip_space(s);
    more = peek(s) == ',';
  }
  if (peek(s) != '}')
    return expected(s, "expected ',' or '}'");
  s->at++;
  return true;
}

static void count_lines(scanner *s) {
  for (; s->counted < s->at; s->counted++)
    s->reader->line += *s->counted == '\n';
}

static bool scan_value(scanner *s, place where, int depth) {
  skip_space(s);
  if (s->lines && s->out) {
    count_lines(s);
    buffer_add(s->lines, &s->reader->line, sizeof(int));
  }
  if (++s->nodes > JSON_MAX_NODES)
    return fail(s, "over the limit of 4,000,000 values in one document");
  char first = peek(s);
  if ((first == '{' || first == '[') && depth >= JSON_MAX_DEPTH)
    return fail(s, "nesting is over the limit of 512 levels");
  switch (first) {
  case '"':
    return scan_string(s);
  case '{':
    return scan_object(s, where, depth + 1);
  case '[':
    return scan_array(s, where, depth + 1);
  case 't':
    return scan_word(s, "true");
  case 'f':
    return scan_word(s, "false");
  case 'n':
    return scan_word(s, "null");
  default:
    return scan_number(s);
  }
}

static json *build_tree(json_reader *reader, const char *text, size_t size, size_t nodes) {
  size_t cost = nodes * JSON_NODE_COST + size;
  json *tree = NULL;
  if (budget_take(reader->budget, cost)) {
    reader->charged += cost;
    tree = cJSON_ParseWithLength(text, size);
  }
  if (!tree)
    fault_no_memory(reader->fault);
  return tree;
}

static const int *set_lines(json *node, const int *lines) {
  json_set_line(node, *lines++);
  JSON_EACH (child, node)
    lines = set_lines(child, lines);
  return lines;
}

/* With `offset`, more documents may follow. With `list`, the items go there. */
static json *parse(json_reader *reader, const char *text, size_t size, size_t *offset,
                   json_list *list) {
  buffer own = {.budget = reader->budget}, lines = own;
  buffer *out = reader->scratch ? reader->scratch : &own;
  buffer_truncate(out, 0);
  const char *first = text + (offset ? *offset : 0);
  if (first == text && size >= 3 && memcmp(text, BYTE_ORDER_MARK, 3) == 0)
    first += 3;
  scanner s = {.reader = reader, .start = text, .at = first, .end = text + size};
  s.copied = s.counted = first;
  s.lines = reader->line && !list ? &lines : NULL;
  s.out = out;
  s.list = list;

  bool ok = scan_value(&s, list ? LIST_ROOT : reader->is_event ? EVENT_ROOT : OBJECT_ROOT, 0);
  skip_space(&s);
  if (ok && !offset && s.at < s.end)
    ok = fail(&s, "unexpected text after the value");
  if (ok && lines.failed)
    ok = fault_no_memory(reader->fault);
  if (offset)
    *offset = (size_t)(s.at - text);

  json *tree = NULL;
  if (ok && s.copied == first) {
    tree = build_tree(reader, first, (size_t)(s.at - first), s.nodes);
  } else if (ok) {
    copy_up_to(&s, s.at);
    if (out->failed || (list && list->text.failed))
      fault_no_memory(reader->fault);
    else
      tree = build_tree(reader, out->data, out->size, s.nodes);
  }
  if (tree && lines.data) {
    set_lines(tree, (const int *)lines.data);
    count_lines(&s);
  }
  buffer_free(&lines);
  buffer_free(&own);
  return tree;
}

json *json_parse(json_reader *reader, const char *text, size_t size) {
  return parse(reader, text, size, NULL, NULL);
}

json *json_parse_next(json_reader *reader, const char *text, size_t size, size_t *offset) {
  return parse(reader, text, size, offset, NULL);
}

bool json_list_split(json_reader *reader, const char *text, size_t size, json_list *list) {
  list->text.budget = list->spans.budget = reader->budget;
  list->envelope = parse(reader, text, size, NULL, list);
  return list->envelope != NULL;
}

json *json_list_take(json_reader *reader, json_list *list) {
  item_range item;
  memcpy(&item, list->spans.data + list->taken++ * sizeof item, sizeof item);
  return build_tree(reader, list->text.data + item.start, item.size, item.nodes);
}

void json_list_clear(json_list *list) {
  json_free(list->envelope);
  buffer_truncate(&list->text, 0);
  buffer_truncate(&list->spans, 0);
  *list = (json_list){.text = list->text, .spans = list->spans};
}

void json_list_free(json_list *list) {
  json_free(list->envelope);
  buffer_free(&list->text);
  buffer_free(&list->spans);
  *list = (json_list){0};
}
