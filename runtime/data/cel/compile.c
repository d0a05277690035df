#include "data/cel/syntax.h"

enum { LONGEST_SOURCE = 100000 }; /* in characters, as on the server */

static const cel_program *compile(cel_compiler *c, span source, const cel_variable *variables,
                                  size_t count) {
  if (setjmp(c->escape))
    return NULL;
  c->source = source.bytes;
  if (utf8_length(source) > LONGEST_SOURCE)
    cel_refuse(c, c->source, "the expression is over the limit of 100,000 characters");
  size_t valid = utf8_valid_prefix(source.bytes, source.size);
  if (valid < source.size)
    cel_refuse(c, c->source + valid, "the expression is not UTF-8");
  c->source = cel_compiler_keep(c, source);
  c->end = c->source + source.size;
  return cel_resolve(c, cel_parse(c), variables, count);
}

const cel_program *cel_compile(arena *memory, span source, const cel_variable *variables,
                               size_t count, fault *problem) {
  cel_compiler c = {.memory = memory, .scratch.budget = memory->budget, .problem = problem};
  const cel_program *program = compile(&c, source, variables, count);
  buffer_free(&c.scratch);
  return program;
}

bool cel_uses_variable(const cel_program *program, size_t index) {
  return program->uses[index];
}
