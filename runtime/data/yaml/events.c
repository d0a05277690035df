#include "data/yaml/events.h"

#include "data/text.h"

enum { MOST_TAG_DIRECTIVES = 100 }; /* libyaml compares each with all the others */

static const char *source_name(const yaml_reader *reader) {
  return reader->name ? reader->name : "YAML";
}

bool yaml_fail(const yaml_reader *reader, yaml_mark_t at, const char *problem) {
  return fault_set(reader->fault, "Invalid", "%s:%zu:%zu: %s", source_name(reader), at.line + 1,
                   at.column + 1, problem);
}

void yaml_warn(const yaml_reader *reader, int line, const char *format, ...) {
  char problem[256], message[1024];
  PRINT_ARGUMENTS(problem, format);
  snprintf(message, sizeof message, "%s:%d: %s", source_name(reader), line, problem);
  if (reader->warn)
    reader->warn(reader->user, message);
}

static bool has_too_many_directives(const yaml_parser_t *parser) {
  return parser->tag_directives.top - parser->tag_directives.start > MOST_TAG_DIRECTIVES;
}

/* kubectl ends the last line, which shows in a block scalar. */
static size_t missing_newline(const yaml_events *events, unsigned char *out) {
  yaml_encoding_t encoding = events->parser.encoding;
  const char *newline = encoding == YAML_UTF16BE_ENCODING ? "\0\n" : "\n";
  size_t size = encoding == YAML_ANY_ENCODING ? 0 : encoding == YAML_UTF8_ENCODING ? 1 : 2;
  if (events->size < size || memcmp(events->text + events->size - size, newline, size) == 0)
    return 0;
  memcpy(out, newline, size);
  return size;
}

/* Files that were joined keep their marks, before or after a "---". libyaml takes only the first.
 */
static bool is_at_joint(const yaml_events *events) {
  const char *text = events->text, *at = text + events->fed;
  size_t left = events->size - events->fed;
  if (at == text || at[-1] != '\n' || left < 3 || memcmp(at, BYTE_ORDER_MARK, 3) != 0)
    return false;
  const char *before = memrchr(text, '\n', events->fed - 1), *line = before ? before + 1 : text;
  return (at - line > 3 && memcmp(line, "---", 3) == 0) ||
         (left >= 6 && memcmp(at + 3, "---", 3) == 0);
}

static int feed(void *user, unsigned char *out, size_t capacity, size_t *size) {
  yaml_events *events = user;
  events->fed += is_at_joint(events) ? 3 : 0;
  size_t left = events->size - events->fed;
  *size = left < capacity ? left : capacity;
  const char *start = events->text + events->fed;
  const char *joint = memmem(start, left < *size + 3 ? left : *size + 3, "\n" BYTE_ORDER_MARK, 4);
  if (joint)
    *size = (size_t)(joint - start) + 1;
  memcpy(out, start, *size);
  events->fed += *size;
  if (left == 0 && !events->ended) {
    events->ended = true;
    *size = missing_newline(events, out);
  }
  return !has_too_many_directives(&events->parser);
}

bool yaml_events_open(yaml_events *events) {
  if (!yaml_parser_initialize(&events->parser))
    return fault_no_memory(events->reader->fault);
  yaml_parser_set_input(&events->parser, feed, events);
  return true;
}

/* For a fault in the encoding, libyaml gives only the offset. */
static bool fail_on_bytes(const yaml_events *events) {
  const yaml_parser_t *parser = &events->parser;
  yaml_mark_t at = {0};
  for (size_t i = 0; i < parser->problem_offset && i < events->size; i++) {
    char c = events->text[i];
    at.line += c == '\n';
    at.column = c == '\n' ? 0 : at.column + (c && (c & 0xC0) != 0x80);
  }
  return yaml_fail(events->reader, at,
                   parser->problem_value == 0 && parser->problem_offset < 2
                       ? "a NUL byte; UTF-16 needs a byte order mark"
                       : parser->problem);
}

static bool fail_as_libyaml(const yaml_events *events) {
  const yaml_parser_t *parser = &events->parser;
  if (parser->error == YAML_MEMORY_ERROR || !parser->problem)
    return fault_no_memory(events->reader->fault);
  if (has_too_many_directives(parser))
    return yaml_fail(events->reader, parser->mark, "over the limit of 100 %TAG directives");
  if (parser->error == YAML_READER_ERROR)
    return fail_on_bytes(events);
  if (strstr(parser->problem, "tab character") ||
      (strstr(parser->problem, "cannot start any token") && *parser->buffer.pointer == '\t'))
    return yaml_fail(events->reader, parser->problem_mark,
                     "a tab is used for indentation; YAML allows only spaces");
  char problem[256];
  if (parser->context && parser->context_mark.line != parser->problem_mark.line)
    snprintf(problem, sizeof problem, "%s, %s that starts on line %zu", parser->problem,
             parser->context, parser->context_mark.line + 1);
  else
    snprintf(problem, sizeof problem, "%s", parser->problem);
  return yaml_fail(events->reader, parser->problem_mark, problem);
}

/* Text copied from a web page has them, as indentation or after a colon. */
static void warn_of_nbsp(yaml_events *events) {
  const yaml_event_t *event = &events->event;
  if (event->type != YAML_SCALAR_EVENT || !event->data.scalar.plain_implicit || events->warned)
    return;
  const char *text = (const char *)event->data.scalar.value, *nbsp = strstr(text, NO_BREAK_SPACE);
  events->warned = nbsp && (nbsp == text || nbsp[-1] == ':' || (nbsp == text + 1 && *text == '-'));
  if (events->warned)
    yaml_warn(events->reader, (int)event->start_mark.line + 1,
              "a no-break space (U+00A0), which YAML does not take for a space");
}

bool yaml_events_next(yaml_events *events) {
  yaml_event_delete(&events->event);
  if (!yaml_parser_parse(&events->parser, &events->event))
    return fail_as_libyaml(events);
  warn_of_nbsp(events);
  return true;
}

void yaml_events_close(yaml_events *events) {
  yaml_event_delete(&events->event);
  yaml_parser_delete(&events->parser);
}
