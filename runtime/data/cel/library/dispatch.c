/* Finds a call's overloads when it is compiled, and picks one by the arguments when it runs. */
#include "data/cel/library/library.h"

static const cel_function *const tables[] = {
    cel_operators,          cel_conversions,    cel_string_functions,   cel_printf_functions,
    cel_regex_functions,    cel_list_functions, cel_optional_functions, cel_time_functions,
    cel_quantity_functions, cel_url_functions,  cel_network_functions,  cel_semver_functions,
    cel_format_functions,
};

static size_t arity(const cel_function *f) {
  size_t count = 0;
  while (count < CEL_MOST_ARGUMENTS && f->signature[count] != CEL_NOTHING)
    count++;
  return count;
}

size_t cel_find_overloads(const char *name, bool is_method, size_t argument_count,
                          const cel_function *found[CEL_MOST_OVERLOADS]) {
  size_t count = 0;
  for (size_t i = 0; i < sizeof tables / sizeof *tables; i++)
    for (const cel_function *f = tables[i]; f->name && count < CEL_MOST_OVERLOADS; f++)
      if (*f->name == *name && text_is(f->name, name) && (f->style == METHOD) == is_method &&
          arity(f) == argument_count)
        found[count++] = f;
  return count;
}

static bool fits(cel_value argument, cel_kind wanted) {
  return wanted == argument.kind || wanted == CEL_ANY ||
         (argument.is_empty_sum && wanted == CEL_DURATION);
}

/* The sum of no items is a zero of whatever kind it meets. All four zeros have the same bits. */
static void settle_empty_sum(cel_value *sum, cel_value other) {
  if (sum->is_empty_sum && (cel_is_number(other) || other.kind == CEL_DURATION))
    sum->kind = other.kind;
}

cel_value cel_dispatch(cel_machine *m, const cel_function *const *overloads,
                       cel_value arguments[CEL_MOST_ARGUMENTS]) {
  settle_empty_sum(&arguments[0], arguments[1]);
  settle_empty_sum(&arguments[1], arguments[0]);
  for (size_t i = 0; i < CEL_MOST_ARGUMENTS; i++)
    cel_spend_on_bytes(m, cel_text_size(arguments[i]));
  for (; *overloads; overloads++) {
    const cel_function *f = *overloads;
    size_t fitting = 0;
    while (fitting < CEL_MOST_ARGUMENTS && fits(arguments[fitting], f->signature[fitting]))
      fitting++;
    if (fitting == CEL_MOST_ARGUMENTS)
      return f->run(&(cel_call){m, arguments, f->name, f->variant});
  }
  return cel_no_overload();
}
