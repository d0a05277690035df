/* From text to a program: scan.c gives tokens, parse.c a tree, and resolve.c settles its names. */
#pragma once

#include "data/cel/value.h"

#include <setjmp.h>

#define CEL_RESERVED_WORDS                                                                         \
  "as break const continue else for function if import let loop namespace package return var "     \
  "void while"

enum { CEL_MOST_NESTING = 250, CEL_MOST_ARGUMENTS = 4 };

typedef enum cel_node_kind {
  NODE_LITERAL,
  NODE_NAME,      /* resolved to a literal or one of the next two */
  NODE_VARIABLE,  /* slot */
  NODE_LOCAL,     /* slot */
  NODE_SELECT,    /* operand; the field's name is the value */
  NODE_HAS,       /* the same */
  NODE_INDEX,     /* operand, key */
  NODE_CALL,      /* arguments, a method's receiver first; operators are calls too */
  NODE_AND,       /* two or more */
  NODE_OR,        /* two or more */
  NODE_CONDITION, /* test, then, else */
  NODE_LIST,      /* items */
  NODE_MAP,       /* key, value, key, value... */
  NODE_MESSAGE,   /* Type{field: value}, which klua does not evaluate */
  NODE_OR_ELSE,   /* optional, alternative: or() and orValue() evaluate that only for none */
  NODE_MACRO,     /* range, [filter], body; its variables are the locals from `slot` on */
} cel_node_kind;

typedef enum cel_macro {
  MACRO_ALL,
  MACRO_EXISTS,
  MACRO_EXISTS_ONE,
  MACRO_FILTER,
  MACRO_MAP, /* also transformList */
  MACRO_TRANSFORM_MAP,
  MACRO_TRANSFORM_MAP_ENTRY,
  MACRO_SORT_BY,
  MACRO_OPT_MAP,
  MACRO_OPT_FLAT_MAP,
} cel_macro;

typedef struct cel_node {
  cel_node_kind kind;
  const char *at; /* in the source, and only while compiling */
  int height;
  struct cel_node *first, *last, *next; /* its children; its sibling */
  size_t count;
  const char *name;
  cel_value value;
  bool is_method;
  bool is_optional; /* a.?b and a[?b]; or(), whose result stays an optional */
  bool may_be_none; /* an item or a key that has "?" before it */
  cel_macro macro;
  size_t slot, variable_count;
  const struct cel_function **overloads; /* of a call; ends with NULL */
} cel_node;

struct cel_program {
  const cel_node *root;
  size_t local_count;
  bool *uses; /* for each variable */
};

typedef enum cel_token_kind { TOKEN_END, TOKEN_SYMBOL, TOKEN_NAME, TOKEN_LITERAL } cel_token_kind;

typedef struct cel_token {
  cel_token_kind kind;
  span text;
  cel_value value; /* an int's is its magnitude, in `natural` */
} cel_token;

/* A failure jumps to `escape`. Nothing needs freeing on the way: all is in the arena or here. */
typedef struct cel_compiler {
  arena *memory;
  buffer scratch;
  const char *source, *end; /* a NUL follows the end */
  cel_token token;          /* the next one to parse */
  int nesting;
  fault *problem;
  jmp_buf escape;
} cel_compiler;

/* scan.c */

_Noreturn void cel_refuse(cel_compiler *c, const char *at, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void *cel_compiler_take(cel_compiler *c, size_t size);
/* A copy with a NUL after it. */
const char *cel_compiler_keep(cel_compiler *c, span text);
/* Moves to the next token. */
void cel_scan(cel_compiler *c);

/* parse.c */

cel_node *cel_parse(cel_compiler *c);

/* resolve.c */

const cel_program *cel_resolve(cel_compiler *c, cel_node *root, const cel_variable *variables,
                               size_t count);

/* shape.c */

/* NULL when the object does not declare it. */
const cel_shape *cel_field_shape(const cel_shape *object, const char *name);
/* The member that a name such as x__dash__y or __if__ stands for. `out` has room for `name`. */
span cel_unescape(span name, char *out);
