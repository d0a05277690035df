/* Semantic versions. */
#include "data/cel/library/library.h"

#include <errno.h>
#include <stdlib.h>

static bool is_numeric(span text) {
  return text.size > 0 && span_has_only(text, DIGITS);
}

static bool read_number(cel_machine *m, span text, uint64_t *number) {
  const char *digits = cel_c_string(m, text);
  errno = 0;
  *number = strtoull(digits, NULL, 10);
  return is_numeric(text) && !errno && (text.size == 1 || *digits != '0');
}

static bool are_identifiers(cel_machine *m, span rest, bool checks_numbers) {
  for (bool has_more = true; has_more;) {
    span word;
    has_more = span_cut(&rest, '.', &word);
    if (!word.size || !span_has_only(word, ALPHANUMERIC "-") ||
        (checks_numbers && is_numeric(word) && !read_number(m, word, &(uint64_t){0})))
      return false;
  }
  return true;
}

static bool read_version(cel_machine *m, span text, cel_version *out) {
  span build = text, core, number;
  if (span_cut(&build, '+', &out->prerelease) && !are_identifiers(m, build, false))
    return false;
  if (span_cut(&out->prerelease, '-', &core) && !are_identifiers(m, out->prerelease, true))
    return false;
  for (int i = 0; i < 3; i++)
    if (span_cut(&core, '.', &number) != (i < 2) || !read_number(m, number, &out->numbers[i]))
      return false;
  out->text = cel_c_string(m, text);
  return true;
}

/* Drops a "v" and leading zeros, and adds the numbers that are missing. */
static span normalize(cel_machine *m, span rest) {
  rest = span_after(rest, span_starts_with(rest, span_of("v")));
  cel_begin_text(m);
  bool has_more = true;
  for (int i = 0; i < 3; i++) {
    span part = has_more ? rest : span_of("0");
    if (has_more && i < 2)
      has_more = span_cut(&rest, '.', &part);
    while (part.size > 1 && *part.bytes == '0' && is_numeric((span){part.bytes + 1, 1}))
      part = span_after(part, 1);
    /* The server also puts a zero before any other word, so that 1.2.-rc is a version. */
    bool needs_zero = part.size > 1 && !is_numeric((span){part.bytes, 1});
    buffer_format(&m->text, "%s%s", i ? "." : "", needs_zero ? "0" : "");
    cel_add_text(m, part);
  }
  return cel_end_text(m).text;
}

static cel_value parse(const cel_call *call) {
  span given = call->args[0].text;
  cel_version *version = cel_take(call->m, sizeof *version);
  if (!read_version(call->m, cel_is_true(call->args[1]) ? normalize(call->m, given) : given,
                    version))
    return cel_parsed(call, cel_fail_on(call->m, "not a semantic version", given));
  return cel_parsed(call, (cel_value){CEL_SEMVER, .version = version});
}

static int order_identifiers(span a, span b) {
  if (is_numeric(a) != is_numeric(b))
    return is_numeric(a) ? -1 : 1;
  if (is_numeric(a) && a.size != b.size)
    return a.size < b.size ? -1 : 1;
  return span_compare(a, b);
}

static int order_prereleases(span a, span b) {
  if (!a.size || !b.size) /* a release comes after its prereleases */
    return (b.size > 0) - (a.size > 0);
  while (a.size && b.size) {
    span a_word, b_word;
    span_cut(&a, '.', &a_word);
    span_cut(&b, '.', &b_word);
    int order = order_identifiers(a_word, b_word);
    if (order)
      return order;
  }
  return (a.size > 0) - (b.size > 0);
}

static cel_value compare(const cel_call *call) {
  const cel_version *a = call->args[0].version, *b = call->args[1].version;
  for (int i = 0; i < 3; i++)
    if (a->numbers[i] != b->numbers[i])
      return cel_compared(call, a->numbers[i] < b->numbers[i] ? -1 : 1);
  cel_spend_on_bytes(call->m, a->prerelease.size + b->prerelease.size);
  return cel_compared(call, order_prereleases(a->prerelease, b->prerelease));
}

static cel_value number_at(const cel_call *call) {
  return cel_int((int64_t)call->args[0].version->numbers[call->variant]);
}

const cel_function cel_semver_functions[] = {
    {"semver", GLOBAL, {CEL_STRING}, parse, PARSE},
    {"semver", GLOBAL, {CEL_STRING, CEL_BOOL}, parse, PARSE},
    {"isSemver", GLOBAL, {CEL_STRING}, parse, TEST},
    {"isSemver", GLOBAL, {CEL_STRING, CEL_BOOL}, parse, TEST},
    {"major", METHOD, {CEL_SEMVER}, number_at, 0},
    {"minor", METHOD, {CEL_SEMVER}, number_at, 1},
    {"patch", METHOD, {CEL_SEMVER}, number_at, 2},
    {"compareTo", METHOD, {CEL_SEMVER, CEL_SEMVER}, compare, COMPARE},
    {"isLessThan", METHOD, {CEL_SEMVER, CEL_SEMVER}, compare, IS_LESS},
    {"isGreaterThan", METHOD, {CEL_SEMVER, CEL_SEMVER}, compare, IS_GREATER},
    {0},
};
