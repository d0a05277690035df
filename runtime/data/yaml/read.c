/* Builds trees from libyaml's events. Each read_ function starts at its node's first event, stops
 * at its last, and returns a node that the caller owns, or NULL with the fault set. */
#include "data/text.h"
#include "data/yaml/events.h"
#include "data/yaml/scalar.h"

#include <math.h>
#include <search.h>
#include <stdlib.h>

#define STANDARD_TAG "tag:yaml.org,2002:"
#define REPLACEMENT_CHARACTER "\xEF\xBF\xBD"

enum { ALIAS_BYTES = 64 << 20, ALIAS_BYTES_PER_INPUT_BYTE = 16, FEW_KEYS = 8 };

typedef struct anchor {
  const char *name; /* follows the struct */
  const json *node; /* NULL until the node is complete */
  size_t definitions;
} anchor;

struct yaml_stream {
  yaml_events events;
  yaml_reader *reader;
  enum { UNDECIDED, JSON_RUN, YAML_DOCUMENTS } syntax;
  size_t json_offset;
  int json_line;
  size_t alias_bytes_left;
  buffer scratch;

  /* Of the present document. */
  size_t nodes;
  void *anchors;  /* a tsearch tree */
  json *discards; /* nodes outside the document, which an anchor may still name */
};

static json *read_node(yaml_stream *s, int depth);

static json *refuse_at(yaml_stream *s, yaml_mark_t at, const char *problem) {
  yaml_fail(s->reader, at, problem);
  return NULL;
}

static json *refuse(yaml_stream *s, const char *problem) {
  return refuse_at(s, s->events.event.start_mark, problem);
}

static json *refuse_nesting(yaml_stream *s) {
  return refuse(s, "nesting is over the limit of 512 levels");
}

static json *allocated(yaml_stream *s, json *node) {
  if (!node)
    fault_no_memory(s->reader->fault);
  return node;
}

static bool charge(yaml_stream *s, size_t nodes, size_t text_bytes) {
  size_t cost = nodes * JSON_NODE_COST + text_bytes;
  if ((s->nodes += nodes) > JSON_MAX_NODES)
    return refuse(s, "over the limit of 4,000,000 values in one document");
  if (budget_is_overdue(s->reader->budget) || !budget_take(s->reader->budget, cost))
    return fault_no_memory(s->reader->fault);
  s->reader->charged += cost;
  return true;
}

static json *discard(yaml_stream *s, json *node) {
  return node ? json_append(s->discards, node) : NULL;
}

/* Anchors and aliases */

static int by_name(const void *a, const void *b) {
  return strcmp(((const anchor *)a)->name, ((const anchor *)b)->name);
}

static anchor *find_anchor(yaml_stream *s, const yaml_char_t *name) {
  anchor **found = tfind(&(anchor){.name = (const char *)name}, &s->anchors, by_name);
  return found ? *found : NULL;
}

static anchor *open_anchor(yaml_stream *s, const yaml_char_t *name) {
  size_t size = strlen((const char *)name) + 1;
  anchor *entry = find_anchor(s, name);
  if (!entry && charge(s, 0, JSON_NODE_COST + size) && (entry = calloc(1, sizeof *entry + size))) {
    entry->name = memcpy(entry + 1, name, size);
    if (!tsearch(entry, &s->anchors, by_name)) {
      free(entry);
      entry = NULL;
    }
  }
  if (!entry) {
    fault_no_memory(s->reader->fault);
    return NULL;
  }
  entry->node = NULL;
  entry->definitions++;
  return entry;
}

static const json *aliased_node(yaml_stream *s) {
  const anchor *entry = find_anchor(s, s->events.event.data.alias.anchor);
  if (!entry)
    return refuse(s, "the alias names no anchor of this document; quote text that starts with *");
  return entry->node ? entry->node : refuse(s, "the alias is inside the node that it names");
}

static bool charge_copy(yaml_stream *s, const json *node, int depth) {
  size_t text_bytes = (json_key(node) ? strlen(json_key(node)) : 0) +
                      (json_text(node) ? strlen(json_text(node)) : 0);
  if (JSON_NODE_COST + text_bytes > s->alias_bytes_left)
    return refuse(s, "aliases expand past the limit of 64 MiB plus 16 times the text's size");
  s->alias_bytes_left -= JSON_NODE_COST + text_bytes;
  if (json_type_of(node) >= JSON_ARRAY && depth >= JSON_MAX_DEPTH)
    return refuse_nesting(s);
  JSON_EACH (child, node)
    if (!charge_copy(s, child, depth + 1))
      return false;
  return charge(s, 1, text_bytes);
}

static json *copy_node(yaml_stream *s, const json *node, int depth) {
  return node && charge_copy(s, node, depth) ? allocated(s, json_copy(node)) : NULL;
}

/* Scalars */

static json *read_binary(yaml_stream *s, const char *text, size_t size) {
  buffer bytes = {.budget = s->reader->budget}, *out = &s->scratch;
  bool decoded = base64_decode(&bytes, text, size);
  buffer_truncate(out, 0);
  for (size_t at = 0; decoded && at < bytes.size; at++) {
    size_t valid = utf8_valid_prefix(bytes.data + at, bytes.size - at);
    buffer_add(out, bytes.data + at, valid);
    if ((at += valid) < bytes.size)
      buffer_add_text(out, REPLACEMENT_CHARACTER);
  }
  bool no_memory = bytes.failed || out->failed, changed = out->size != bytes.size;
  buffer_free(&bytes);
  if (no_memory)
    return allocated(s, NULL);
  if (!decoded)
    return refuse(s, "the !!binary value is not base64");
  if (changed)
    yaml_warn(s->reader, (int)s->events.event.start_mark.line + 1,
              "the !!binary value is not UTF-8; its invalid bytes become U+FFFD");
  return allocated(s, json_new_string(buffer_text(out), out->size));
}

static bool fits_tag(json_type type, const char *tag) {
  return text_is(tag, "null")   ? type == JSON_NULL
         : text_is(tag, "bool") ? type == JSON_BOOLEAN
                                : type == JSON_INTEGER || (type == JSON_FLOAT && *tag == 'f');
}

static json *read_scalar(yaml_stream *s) {
  const yaml_event_t *event = &s->events.event;
  const char *text = (const char *)event->data.scalar.value;
  const char *tag = (const char *)event->data.scalar.tag;
  size_t size = event->data.scalar.length;
  if (!charge(s, 1, size))
    return NULL;
  if (tag)
    tag = text_starts_with(tag, STANDARD_TAG) ? tag + strlen(STANDARD_TAG) : "str";
  if (text_is(tag, "binary"))
    return read_binary(s, text, size);

  bool typed = tag ? text_has_word("null bool int float", tag) : event->data.scalar.plain_implicit;
  yaml_scalar scalar = typed ? yaml_resolve(text, &s->scratch) : (yaml_scalar){.type = JSON_STRING};
  if (s->scratch.failed)
    return allocated(s, NULL);
  if (typed && tag && (!fits_tag(scalar.type, tag) || strlen(text) != size))
    return refuse(s, "the value is not of the type that its tag names");
  switch (scalar.type) {
  case JSON_NULL:
    return allocated(s, json_new_null());
  case JSON_BOOLEAN:
    return allocated(s, json_new_boolean(scalar.integer));
  case JSON_INTEGER:
    return allocated(s, json_new_integer(scalar.integer));
  case JSON_FLOAT:
    return isfinite(scalar.number) ? allocated(s, json_new_float(scalar.number))
                                   : refuse(s, "infinity and NaN have no JSON form");
  default:
    return allocated(s, json_new_string(text, size));
  }
}

/* Collections */

static bool read_items(yaml_stream *s, json *array, int depth) {
  while (yaml_events_next(&s->events)) {
    if (s->events.event.type == YAML_SEQUENCE_END_EVENT)
      return true;
    if (!json_append(array, read_node(s, depth)))
      return false;
  }
  return false;
}

static bool is_merge_key(const yaml_event_t *event) {
  return event->type == YAML_SCALAR_EVENT &&
         text_is((const char *)event->data.scalar.value, "<<") &&
         (event->data.scalar.plain_implicit ||
          text_is((const char *)event->data.scalar.tag, STANDARD_TAG "merge"));
}

static bool merge_mapping(yaml_stream *s, json *object, const json *source, int depth) {
  if (json_type_of(source) != JSON_OBJECT)
    return refuse(s, "the value of << must be a mapping or a list of mappings");
  JSON_EACH (member, source) {
    json *copy = json_append(object, copy_node(s, member, depth));
    if (!copy)
      return false;
    json_set_mark(copy, JSON_MERGED);
  }
  return true;
}

/* Later members win, so a list of mappings is merged from its end. */
static bool read_merge(yaml_stream *s, json *object, int depth) {
  if (!yaml_events_next(&s->events))
    return false;
  const json *value =
      s->events.event.type == YAML_ALIAS_EVENT ? aliased_node(s) : discard(s, read_node(s, depth));
  if (json_type_of(value) != JSON_ARRAY)
    return value && merge_mapping(s, object, value, depth);
  for (const json *first = json_first(value), *item = first; item;) {
    item = item->prev; /* the first item's is the last */
    if (!merge_mapping(s, object, item, depth))
      return false;
    if (item == first)
      break;
  }
  return true;
}

static bool add_member(yaml_stream *s, json *object, const json *key, json *value) {
  buffer *text = &s->scratch;
  json_set_line(value, json_line(key));
  if (json_text(key))
    return allocated(s, json_add(object, json_text(key), value));
  buffer_truncate(text, 0);
  json_write(text, key, 0);
  return allocated(s, json_add(object, buffer_text(text), value)) &&
         (!text->failed || allocated(s, NULL));
}

static bool is_ordinary_key(yaml_stream *s) {
  const yaml_event_t *event = &s->events.event;
  return event->type == YAML_SCALAR_EVENT && !event->data.scalar.anchor &&
         !event->data.scalar.tag &&
         yaml_resolve((const char *)event->data.scalar.value, &s->scratch).type == JSON_STRING;
}

/* Half of all scalars are such keys, and they need no node of their own. */
static bool read_ordinary_member(yaml_stream *s, json *object, int depth) {
  yaml_event_t key = s->events.event;
  s->events.event = (yaml_event_t){.start_mark = key.start_mark};
  size_t size = key.data.scalar.length;
  json *value = charge(s, 0, size) && yaml_events_next(&s->events) ? read_node(s, depth) : NULL;
  if (value) {
    json_set_line(value, (int)key.start_mark.line + 1);
    value = allocated(s, json_add_bytes(object, (const char *)key.data.scalar.value, size, value));
  }
  yaml_event_delete(&key);
  return value != NULL;
}

static bool read_member(yaml_stream *s, json *object, int depth) {
  if (is_ordinary_key(s))
    return read_ordinary_member(s, object, depth);
  yaml_mark_t start = s->events.event.start_mark;
  json *key = read_node(s, depth), *value = NULL;
  json_type type = json_type_of(key);
  if (type == JSON_NULL)
    refuse_at(s, start, "a key cannot be null; quote it to mean text");
  else if (type >= JSON_ARRAY)
    refuse_at(s, start, "a key cannot be a list or a mapping; is this a {{ template }}?");
  else if (key && yaml_events_next(&s->events))
    value = read_node(s, depth);
  bool ok = value && add_member(s, object, key, value);
  if (s->anchors)
    discard(s, key);
  else
    json_free(key);
  return ok;
}

static void warn_of_repeat(void *user, const json *dropped) {
  const yaml_stream *s = user;
  yaml_warn(s->reader, json_line(dropped), "the key \"%.100s\" is repeated; the last value wins",
            json_key(dropped));
}

/* For a few keys, comparing each pair is quicker than sorting. */
static bool has_few_distinct_keys(const json *object) {
  if (json_count(object) > FEW_KEYS)
    return false;
  JSON_EACH (member, object)
    if (json_get(object, json_key(member)) != member)
      return false;
  return true;
}

static bool drop_repeats(yaml_stream *s, json *object) {
  if (has_few_distinct_keys(object))
    return true;
  size_t count;
  json **members = json_sorted_members(object, &count);
  if (!members)
    return allocated(s, NULL);
  for (size_t i = 0; i + 1 < count; i++) {
    if (!text_is(json_key(members[i]), json_key(members[i + 1])))
      continue;
    if (!json_has_mark(members[i], JSON_MERGED))
      warn_of_repeat(s, members[i]);
    discard(s, json_detach(object, members[i]));
  }
  free(members);
  return true;
}

static bool read_members(yaml_stream *s, json *object, int depth) {
  while (yaml_events_next(&s->events)) {
    if (s->events.event.type == YAML_MAPPING_END_EVENT)
      return drop_repeats(s, object);
    if (!(is_merge_key(&s->events.event) ? read_merge : read_member)(s, object, depth))
      return false;
  }
  return false;
}

static json *read_collection(yaml_stream *s, int depth) {
  bool is_list = s->events.event.type == YAML_SEQUENCE_START_EVENT;
  if (depth >= JSON_MAX_DEPTH)
    return refuse_nesting(s);
  if (!charge(s, 1, 0))
    return NULL;
  json *node = allocated(s, is_list ? json_new_array() : json_new_object());
  if (node && (is_list ? read_items : read_members)(s, node, depth + 1))
    return node;
  json_free(node);
  return NULL;
}

static json *read_node(yaml_stream *s, int depth) {
  const yaml_event_t *event = &s->events.event;
  int line = (int)event->start_mark.line + 1;
  const yaml_char_t *name =
      event->type == YAML_SCALAR_EVENT           ? event->data.scalar.anchor
      : event->type == YAML_MAPPING_START_EVENT  ? event->data.mapping_start.anchor
      : event->type == YAML_SEQUENCE_START_EVENT ? event->data.sequence_start.anchor
                                                 : NULL;
  anchor *entry = name ? open_anchor(s, name) : NULL;
  if (name && !entry)
    return NULL;
  size_t definition = entry ? entry->definitions : 0;
  json *node = event->type == YAML_SCALAR_EVENT  ? read_scalar(s)
               : event->type == YAML_ALIAS_EVENT ? copy_node(s, aliased_node(s), depth)
                                                 : read_collection(s, depth);
  if (node)
    json_set_line(node, line);
  if (entry && entry->definitions == definition)
    entry->node = node;
  return node;
}

/* Documents */

static bool next_yaml_document(yaml_stream *s, json **document) {
  const yaml_event_t *event = &s->events.event;
  while (event->type != YAML_STREAM_END_EVENT) {
    bool at_document = event->type == YAML_DOCUMENT_START_EVENT;
    if (!yaml_events_next(&s->events))
      return false;
    if (!at_document)
      continue;
    s->nodes = 0;
    json *root = allocated(s, s->discards = json_new_array()) ? read_node(s, 0) : NULL;
    tdestroy(s->anchors, free);
    s->anchors = NULL;
    json_free(s->discards);
    if (json_type_of(root) != JSON_NULL)
      return (*document = root) != NULL;
    json_free(root);
  }
  return true;
}

static json *parse_json(yaml_stream *s) {
  yaml_reader *outer = s->reader;
  json_reader reader = {
      .name = outer->name, .budget = outer->budget, .line = s->json_line, .fault = outer->fault};
  json *tree = json_parse_next(&reader, s->events.text, s->events.size, &s->json_offset);
  s->json_line = reader.line;
  outer->charged += reader.charged;
  return tree;
}

static bool starts_with_brace(const char *text, size_t size) {
  size_t at = size >= 3 && memcmp(text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
  while (at < size && text[at] && strchr(" \t\r\n", text[at]))
    at++;
  return at < size && text[at] == '{';
}

/* The text is JSON when it starts with an object that only another, or nothing, follows. */
static bool choose_syntax(yaml_stream *s, json **document) {
  const char *text = s->events.text;
  if (starts_with_brace(text, s->events.size)) {
    *document = parse_json(s);
    if (*document && (s->json_offset == s->events.size || text[s->json_offset] == '{')) {
      s->syntax = JSON_RUN;
      return true;
    }
    if (!*document && !text_is(s->reader->fault->reason, "Invalid"))
      return false;
    json_free(*document);
    *document = NULL;
    *s->reader->fault = (fault){0};
  }
  s->syntax = YAML_DOCUMENTS;
  return yaml_events_open(&s->events);
}

bool yaml_stream_next(yaml_stream *s, json **document) {
  *document = NULL;
  if (s->syntax == UNDECIDED && !choose_syntax(s, document))
    return false;
  if (s->syntax == YAML_DOCUMENTS)
    return next_yaml_document(s, document);
  if (!*document && s->json_offset < s->events.size && !(*document = parse_json(s)))
    return false;
  if (json_drop_repeated_keys(*document, warn_of_repeat, s))
    return true;
  json_free(*document);
  *document = NULL;
  return fault_no_memory(s->reader->fault);
}

yaml_stream *yaml_stream_new(yaml_reader *reader, const char *text, size_t size) {
  yaml_stream *s = malloc(sizeof *s);
  if (s)
    *s = (yaml_stream){
        .events = {.reader = reader, .text = text, .size = size},
        .reader = reader,
        .json_line = 1,
        .alias_bytes_left = ALIAS_BYTES + ALIAS_BYTES_PER_INPUT_BYTE * size,
        .scratch.budget = reader->budget,
    };
  return s;
}

void yaml_stream_free(yaml_stream *s) {
  if (!s)
    return;
  yaml_events_close(&s->events);
  buffer_free(&s->scratch);
  free(s);
}

json *yaml_read(yaml_reader *reader, const char *text, size_t size) {
  yaml_stream *stream = yaml_stream_new(reader, text, size);
  json *documents = json_new_array(), *document = NULL;
  bool ok = (stream && documents) || fault_no_memory(reader->fault);
  while (ok && (ok = yaml_stream_next(stream, &document)) && document)
    json_append(documents, document);
  yaml_stream_free(stream);
  if (ok)
    return documents;
  json_free(documents);
  return NULL;
}
