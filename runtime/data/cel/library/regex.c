/* Regular expressions, in the syntax of RE2. */
#include "data/cel/library/library.h"

#include <sys/param.h>

enum { PATTERN_BYTES_PER_STEP = 4 };

/* NULL when it is not a regular expression. */
static pattern *take_pattern(const cel_call *call) {
  span text = call->args[0].text, source = call->args[1].text;
  cel_spend_on_pairs(call->m, howmany(text.size + 1, CEL_BYTES_PER_STEP),
                     howmany(source.size, PATTERN_BYTES_PER_STEP));
  return cel_pattern(call->m, source);
}

static cel_value refuse_pattern(const cel_call *call) {
  return cel_fail_on(call->m, "not a regular expression", call->args[1].text);
}

static cel_value matches(const cel_call *call) {
  span text = call->args[0].text;
  pattern *p = take_pattern(call);
  if (!p)
    return refuse_pattern(call);
  return cel_bool(cel_matches(call->m, p, text));
}

/* An empty match right after another does not count. */
static cel_value find_some(const cel_call *call, uint64_t most) {
  span text = call->args[0].text;
  pattern *p = take_pattern(call);
  if (!p)
    return refuse_pattern(call);
  cel_list *found = cel_new_list(call->m, MIN(most, text.size + 1));
  size_t from = 0, last_end = SIZE_MAX, ends[2];
  while (found->count < most && from <= text.size && cel_find(call->m, p, text, from, ends)) {
    if (ends[1] != last_end)
      found->items[found->count++] = cel_string((span){text.bytes + ends[0], ends[1] - ends[0]});
    last_end = ends[1];
    from = MAX(ends[1], from + 1);
    while (from < text.size && (text.bytes[from] & 0xC0) == 0x80)
      from++;
  }
  return cel_list_value(found);
}

static cel_value find_all(const cel_call *call) {
  return find_some(call, call->args[2].kind == CEL_INT ? call->args[2].natural : UINT64_MAX);
}

static cel_value find(const cel_call *call) {
  cel_value found = find_some(call, 1);
  if (found.kind == CEL_ERROR)
    return found;
  return found.list->count ? found.list->items[0] : cel_string(span_of(""));
}

const cel_function cel_regex_functions[] = {
    {"matches", GLOBAL, {CEL_STRING, CEL_STRING}, matches, 0},
    {"matches", METHOD, {CEL_STRING, CEL_STRING}, matches, 0},
    {"find", METHOD, {CEL_STRING, CEL_STRING}, find, 0},
    {"findAll", METHOD, {CEL_STRING, CEL_STRING}, find_all, 0},
    {"findAll", METHOD, {CEL_STRING, CEL_STRING, CEL_INT}, find_all, 0},
    {0},
};
