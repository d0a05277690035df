/* URLs. A value is its text, which each method takes apart again. */
#include "data/cel/library/library.h"

#include "data/uri.h"

#define SAFE_IN_PATH ALPHANUMERIC "-_.~$&+,/:;=@"

static cel_value parse(const cel_call *call) {
  span given = call->args[0].text;
  const char *text = cel_c_string(call->m, given);
  uri_parts parts;
  if (!uri_parse(text, URI_REQUEST, &parts) ||
      (call->variant == PARSE && !uri_parse(text, URI_REFERENCE, &parts)))
    return cel_parsed(call, cel_fail_on(call->m, "not an absolute URL or path", given));
  char *lowered = cel_keep(call->m, text, given.size + 1);
  for (size_t i = 0; i < parts.scheme.size; i++)
    lowered[i] |= 'a' - 'A'; /* a scheme's other characters have this bit */
  return cel_parsed(call, (cel_value){CEL_URL, .text = {lowered, given.size}});
}

static uri_parts parts_of(const cel_call *call) {
  uri_parts parts;
  cel_spend_on_bytes(call->m, call->args[0].text.size);
  uri_parse(call->args[0].text.bytes, URI_REFERENCE, &parts);
  return parts;
}

static span unescape(cel_machine *m, span text, char plus) {
  uri_unescape(cel_begin_text(m), text, plus);
  return cel_end_text(m).text;
}

static cel_value unescape_string(cel_machine *m, span text, char plus) {
  span bytes = unescape(m, text, plus);
  if (utf8_valid_prefix(bytes.bytes, bytes.size) < bytes.size)
    cel_give_up(m, "a part of a URL is not UTF-8");
  return cel_string(bytes);
}

static cel_value get_scheme(const cel_call *call) {
  return cel_string(parts_of(call).scheme);
}

static cel_value get_host(const cel_call *call) {
  return unescape_string(call->m, parts_of(call).host, '+');
}

enum { HOSTNAME, PORT };

static cel_value get_part_of_host(const cel_call *call) {
  span name = get_host(call).text, port = span_after(name, name.size);
  const char *colon = memrchr(name.bytes, ':', name.size);
  if (colon && span_has_only(span_between(colon + 1, port.bytes), DIGITS)) {
    port = span_between(colon + 1, port.bytes);
    name = span_between(name.bytes, colon);
  }
  if (name.size >= 2 && *name.bytes == '[' && name.bytes[name.size - 1] == ']')
    name = (span){name.bytes + 1, name.size - 2};
  return cel_string(call->variant == PORT ? port : name);
}

/* A path stays as it was written, unless something in it needs escaping. */
static cel_value get_escaped_path(const cel_call *call) {
  span path = parts_of(call).path;
  if (span_has_only(path, SAFE_IN_PATH "!'()*[]%"))
    return cel_string(path);
  path = unescape(call->m, path, '+');
  buffer *out = cel_begin_text(call->m);
  for (size_t i = 0; i < path.size; i++) {
    bool is_safe = span_has_only((span){path.bytes + i, 1}, SAFE_IN_PATH);
    buffer_format(out, is_safe ? "%c" : "%%%02X", (unsigned char)path.bytes[i]);
  }
  return cel_end_text(call->m);
}

/* The list of the values of all pairs with this key. */
static cel_value values_of(cel_machine *m, const cel_map *pairs, cel_value key) {
  cel_spend(m, pairs->count);
  cel_list *values = cel_new_list(m, pairs->count);
  for (size_t i = 0; i < pairs->count; i++)
    if (cel_order(pairs->entries[i].key, key) == 0)
      values->items[values->count++] = pairs->entries[i].value;
  return cel_list_value(values);
}

/* A pair that is malformed is passed over. */
static cel_value get_query(const cel_call *call) {
  cel_machine *m = call->m;
  span rest = parts_of(call).query, pair, key;
  cel_map *pairs = cel_new_map(m, rest.size / 2 + 1);
  while (rest.size) {
    span_cut(&rest, '&', &pair);
    if (!pair.size || memchr(pair.bytes, ';', pair.size) || !uri_has_sound_escapes(pair))
      continue;
    span_cut(&pair, '=', &key);
    cel_entry *entry = &pairs->entries[pairs->count++];
    entry->key = unescape_string(m, key, ' ');
    entry->value = unescape_string(m, pair, ' ');
  }
  cel_map *query = cel_keep(m, pairs, sizeof *pairs + pairs->count * sizeof *pairs->entries);
  cel_value result = cel_finish_map(m, query);
  for (size_t i = 0; i < query->count; i++)
    query->entries[i].value = values_of(m, pairs, query->entries[i].key);
  return result;
}

const cel_function cel_url_functions[] = {
    {"url", GLOBAL, {CEL_STRING}, parse, PARSE},
    {"isURL", GLOBAL, {CEL_STRING}, parse, TEST},
    {"getScheme", METHOD, {CEL_URL}, get_scheme, 0},
    {"getHost", METHOD, {CEL_URL}, get_host, 0},
    {"getHostname", METHOD, {CEL_URL}, get_part_of_host, HOSTNAME},
    {"getPort", METHOD, {CEL_URL}, get_part_of_host, PORT},
    {"getEscapedPath", METHOD, {CEL_URL}, get_escaped_path, 0},
    {"getQuery", METHOD, {CEL_URL}, get_query, 0},
    {0},
};
