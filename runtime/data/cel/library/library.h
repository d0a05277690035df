/* CEL's functions and operators. Each file of this folder has a table of them. */
#pragma once

#include "data/cel/compare.h"
#include "data/cel/syntax.h"

enum { CEL_MOST_OVERLOADS = 16 };

typedef struct cel_call {
  cel_machine *m;
  const cel_value *args; /* of the signature's kinds, and then CEL_NOTHING; never an error */
  const char *name;
  int variant;
} cel_call;

typedef enum cel_style { GLOBAL, METHOD } cel_style;

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): this order reads best in the tables.
typedef struct cel_function {
  const char *name; /* NULL ends a table */
  cel_style style;
  cel_kind signature[CEL_MOST_ARGUMENTS]; /* a method's receiver is the first */
  cel_value (*run)(const cel_call *call);
  int variant; /* tells apart the functions that share a `run` */
} cel_function;

extern const cel_function cel_operators[], cel_conversions[], cel_string_functions[],
    cel_printf_functions[], cel_regex_functions[], cel_list_functions[], cel_optional_functions[],
    cel_time_functions[], cel_quantity_functions[], cel_url_functions[], cel_network_functions[],
    cel_semver_functions[], cel_format_functions[];

/* dispatch.c */

/* Returns how many there are. */
size_t cel_find_overloads(const char *name, bool is_method, size_t argument_count,
                          const cel_function *found[CEL_MOST_OVERLOADS]);
/* Calls the overload that takes these kinds of arguments. */
cel_value cel_dispatch(cel_machine *m, const cel_function *const *overloads,
                       cel_value arguments[CEL_MOST_ARGUMENTS]);

/* The variants of a parser: quantity(s) gives the value or an error, and isQuantity(s) a bool. */
enum { PARSE, TEST };

static inline cel_value cel_parsed(const cel_call *call, cel_value parsed) {
  return call->variant == TEST ? cel_bool(parsed.kind != CEL_ERROR) : parsed;
}

/* The variants of compareTo(), isLessThan() and isGreaterThan(). */
enum { IS_LESS = -1, COMPARE = 0, IS_GREATER = 1 };

static inline cel_value cel_compared(const cel_call *call, int order) {
  return call->variant == COMPARE ? cel_int(order) : cel_bool(order == call->variant);
}

/* operators.c */

/* For two ints, uints, doubles or durations. `operation` is one of + - * / %. */
cel_value cel_compute(cel_value a, int operation, cel_value b);

/* conversions.c */

/* Appends what string() gives. False for a value that it does not take. */
bool cel_write_scalar(buffer *out, cel_value v);

/* lists.c */

cel_value cel_sort(cel_machine *m, const cel_list *items, const cel_list *keys);

/* time.c */

bool cel_is_timestamp(const char *text);
cel_value cel_parse_timestamp(cel_machine *m, const char *text);
void cel_write_timestamp(buffer *out, cel_time time);

/* network.c */

void cel_write_network(buffer *out, cel_value v);
