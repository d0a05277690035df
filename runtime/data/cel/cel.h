/* Kubernetes' dialect of CEL, the Common Expression Language.
 *
 * Memory: a program lives in the arena that it was compiled into, and never changes. A machine
 * owns every value. Those of the variables last until the next cel_bind, and all others until the
 * next cel_evaluate. No value is freed by itself, and none changes once it is made. */
#pragma once

#include "data/arena.h"
#include "data/json/json.h"
#include "data/text.h"

/* Shapes: what a schema says of a value, as far as CEL sees it. A NULL shape says nothing. */

typedef enum cel_shape_kind {
  CEL_SHAPE_AS_WRITTEN, /* also an int-or-string */
  CEL_SHAPE_SCALAR,     /* a boolean, an integer or a plain string */
  CEL_SHAPE_DOUBLE,
  CEL_SHAPE_BYTES,
  CEL_SHAPE_DURATION,
  CEL_SHAPE_DATE,
  CEL_SHAPE_TIMESTAMP,
  CEL_SHAPE_LIST,
  CEL_SHAPE_MAP,
  CEL_SHAPE_OBJECT,
} cel_shape_kind;

typedef struct cel_shape cel_shape;

typedef struct cel_field {
  const char *name;
  const cel_shape *shape;
} cel_field;

struct cel_shape {
  cel_shape_kind kind;
  unsigned json_types;      /* that fit it, as bits; none means all */
  const cel_shape *element; /* of a list or a map */
  bool is_set;
  const json *list_keys;   /* of a list that is a map */
  const cel_field *fields; /* of an object, sorted */
  size_t field_count;
  bool is_resource; /* it also has apiVersion, kind, metadata.name and metadata.generateName */
};

typedef struct cel_variable {
  const char *name;
  const cel_shape *shape;
  const json *value; /* only for cel_bind; it must outlive the binding */
  bool is_optional;  /* the variable is optional.of(value), or with no value optional.none() */
} cel_variable;

/* Compiling */

typedef struct cel_program cel_program;

/* On failure the reason is "Invalid" for a mistake, whose message starts with "line:column: ",
 * "Unsupported" for what klua does not know, or that of fault_no_memory. */
const cel_program *cel_compile(arena *memory, span source, const cel_variable *variables,
                               size_t count, fault *problem);
bool cel_uses_variable(const cel_program *program, size_t index);

/* Evaluating */

typedef struct cel_machine cel_machine;
typedef struct cel_value cel_value;

typedef enum cel_outcome {
  CEL_DONE,
  CEL_FAILED,    /* the expression gives an error */
  CEL_GAVE_UP,   /* it is past one of klua's own limits, so the result is not known */
  CEL_NO_MEMORY, /* or the budget's time is up */
} cel_outcome;

typedef struct cel_result {
  cel_outcome outcome;
  const cel_value *value; /* when it is done (value.h) */
  const char *problem;    /* otherwise; both are the machine's, until its next use */
  size_t steps;
} cel_result;

/* NULL when out of memory. */
cel_machine *cel_machine_new(budget *memory);
void cel_machine_free(cel_machine *m);

/* The variables are those of cel_compile, in the same order. Without any, it frees all values. */
cel_result cel_bind(cel_machine *m, const cel_variable *variables, size_t count);
/* A step is about one unit of the server's cost. */
cel_result cel_evaluate(cel_machine *m, const cel_program *program, size_t most_steps);
