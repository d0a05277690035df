/* Strings. They are always UTF-8, and positions count code points. */
#include "data/cel/library/library.h"

#include <sys/param.h>

#define OUT_OF_RANGE "index out of range"

/* Where the code point at `position` starts, or the size when there are not so many. */
static size_t offset_of(span text, int64_t position) {
  size_t offset = 0;
  for (; offset < text.size; offset++)
    if ((text.bytes[offset] & 0xC0) != 0x80 && position-- == 0)
      break;
  return offset;
}

static int64_t length_of(span text) {
  return (int64_t)utf8_length(text);
}

static const char *find(span text, span wanted) {
  return memmem(text.bytes, text.size, wanted.bytes, wanted.size);
}

/* The argument at `index`, which is an int if it was given. */
static int64_t int_or(const cel_call *call, size_t index, int64_t fallback) {
  return call->args[index].kind == CEL_INT ? call->args[index].integer : fallback;
}

static cel_value contains(const cel_call *call) {
  span text = call->args[0].text, wanted = call->args[1].text;
  cel_spend_on_pairs(call->m, howmany(text.size, CEL_BYTES_PER_STEP),
                     howmany(wanted.size, CEL_BYTES_PER_STEP));
  return cel_bool(find(text, wanted) != NULL);
}

static cel_value starts_with(const cel_call *call) {
  return cel_bool(span_starts_with(call->args[0].text, call->args[1].text));
}

static cel_value ends_with(const cel_call *call) {
  span text = call->args[0].text, end = call->args[1].text;
  return cel_bool(text.size >= end.size &&
                  span_starts_with(span_after(text, text.size - end.size), end));
}

static cel_value substring(const cel_call *call) {
  span text = call->args[0].text;
  int64_t length = length_of(text), start = call->args[1].integer, end = int_or(call, 2, length);
  if (start < 0 || start > end || end > length)
    return cel_error(OUT_OF_RANGE);
  text.size = offset_of(text, end);
  return cel_string(span_after(text, offset_of(text, start)));
}

static cel_value char_at(const cel_call *call) {
  span text = call->args[0].text;
  int64_t position = call->args[1].integer;
  if (position < 0 || position > length_of(text))
    return cel_error(OUT_OF_RANGE);
  text = span_after(text, offset_of(text, position));
  return cel_string((span){text.bytes, offset_of(text, 1)});
}

static cel_value index_of(const cel_call *call) {
  span text = call->args[0].text, wanted = call->args[1].text;
  int64_t from = int_or(call, 2, 0);
  if (wanted.size == 0)
    return cel_int(from);
  if (from < 0)
    return cel_error(OUT_OF_RANGE);
  const char *found = find(span_after(text, offset_of(text, from)), wanted);
  return cel_int(found ? length_of(span_between(text.bytes, found)) : -1);
}

static cel_value last_index_of(const cel_call *call) {
  span text = call->args[0].text, wanted = call->args[1].text;
  int64_t length = length_of(text), from = int_or(call, 2, length);
  if (wanted.size == 0)
    return cel_int(from);
  if (from < 0)
    return cel_error(OUT_OF_RANGE);
  if (int_or(call, 2, 0) >= length)
    return cel_int(-1);
  for (size_t offset = offset_of(text, from) + 1; offset-- > 0;) {
    cel_spend_on_bytes(call->m, wanted.size);
    if (span_starts_with(span_after(text, offset), wanted))
      return cel_int(length_of((span){text.bytes, offset}));
  }
  return cel_int(-1);
}

/* The variant is the first letter of the case to change. */
static cel_value change_case(const cel_call *call) {
  span text = call->args[0].text;
  char *changed = cel_keep(call->m, text.bytes, text.size);
  for (size_t i = 0; i < text.size; i++)
    if (changed[i] >= call->variant && changed[i] < call->variant + 26)
      changed[i] ^= 'a' - 'A';
  return cel_string((span){changed, text.size});
}

static cel_value trim(const cel_call *call) {
  return cel_string(utf8_trim(call->args[0].text));
}

/* An empty `old` is found before each code point, and at the end. */
static cel_value replace(const cel_call *call) {
  span rest = call->args[0].text, old = call->args[1].text;
  cel_begin_text(call->m);
  uint64_t most = (uint64_t)int_or(call, 3, -1);
  for (uint64_t done = 0; done < most && (rest.size || !done); done++) {
    size_t skipped = old.size == 0 && done > 0 ? offset_of(rest, 1) : 0;
    const char *found = find(span_after(rest, skipped), old);
    if (!found)
      break;
    cel_add_text(call->m, span_between(rest.bytes, found));
    cel_add_text(call->m, call->args[2].text);
    rest = span_between(found + old.size, rest.bytes + rest.size);
  }
  cel_add_text(call->m, rest);
  return cel_end_text(call->m);
}

/* Returns how many pieces there are, and with `pieces` stores them. An empty separator splits into
 * code points. */
static size_t cut_pieces(span rest, span separator, uint64_t most, cel_value *pieces) {
  size_t count = 0;
  for (bool has_more = most && (rest.size || separator.size); has_more; count++) {
    const char *end = rest.bytes + rest.size;
    const char *stop = separator.size ? find(rest, separator) : rest.bytes + offset_of(rest, 1);
    has_more = stop && stop < end && count + 1 < most;
    if (pieces)
      pieces[count] = cel_string(span_between(rest.bytes, has_more ? stop : end));
    if (has_more)
      rest = span_between(stop + separator.size, end);
  }
  return count;
}

static cel_value split(const cel_call *call) {
  span text = call->args[0].text, separator = call->args[1].text;
  uint64_t most = (uint64_t)int_or(call, 2, -1);
  cel_list *pieces = cel_new_list(call->m, cut_pieces(text, separator, most, NULL));
  pieces->count = cut_pieces(text, separator, most, pieces->items);
  return cel_list_value(pieces);
}

static cel_value join(const cel_call *call) {
  const cel_list *pieces = call->args[0].list;
  cel_spend(call->m, pieces->count);
  cel_begin_text(call->m);
  for (size_t i = 0; i < pieces->count; i++) {
    if (pieces->items[i].kind != CEL_STRING)
      return cel_mismatch(pieces->items[i]);
    if (i > 0 && call->args[1].kind == CEL_STRING)
      cel_add_text(call->m, call->args[1].text);
    cel_add_text(call->m, pieces->items[i].text);
  }
  return cel_end_text(call->m);
}

const cel_function cel_string_functions[] = {
    {"contains", METHOD, {CEL_STRING, CEL_STRING}, contains, 0},
    {"startsWith", METHOD, {CEL_STRING, CEL_STRING}, starts_with, 0},
    {"endsWith", METHOD, {CEL_STRING, CEL_STRING}, ends_with, 0},
    {"substring", METHOD, {CEL_STRING, CEL_INT}, substring, 0},
    {"substring", METHOD, {CEL_STRING, CEL_INT, CEL_INT}, substring, 0},
    {"charAt", METHOD, {CEL_STRING, CEL_INT}, char_at, 0},
    {"indexOf", METHOD, {CEL_STRING, CEL_STRING}, index_of, 0},
    {"indexOf", METHOD, {CEL_STRING, CEL_STRING, CEL_INT}, index_of, 0},
    {"lastIndexOf", METHOD, {CEL_STRING, CEL_STRING}, last_index_of, 0},
    {"lastIndexOf", METHOD, {CEL_STRING, CEL_STRING, CEL_INT}, last_index_of, 0},
    {"lowerAscii", METHOD, {CEL_STRING}, change_case, 'A'},
    {"upperAscii", METHOD, {CEL_STRING}, change_case, 'a'},
    {"trim", METHOD, {CEL_STRING}, trim, 0},
    {"replace", METHOD, {CEL_STRING, CEL_STRING, CEL_STRING}, replace, 0},
    {"replace", METHOD, {CEL_STRING, CEL_STRING, CEL_STRING, CEL_INT}, replace, 0},
    {"split", METHOD, {CEL_STRING, CEL_STRING}, split, 0},
    {"split", METHOD, {CEL_STRING, CEL_STRING, CEL_INT}, split, 0},
    {"join", METHOD, {CEL_LIST}, join, 0},
    {"join", METHOD, {CEL_LIST, CEL_STRING}, join, 0},
    {0},
};
