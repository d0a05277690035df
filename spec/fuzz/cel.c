/* CEL's parser and evaluator. The input is an expression, and after a NUL, JSON for `self`. */
#include "fuzz.h"

#include "data/cel/value.h"

enum { MEMORY_LIMIT = 4 << 20, MOST_STEPS = 20000 };

static const char USUAL_SELF[] = "{\"a\": 1, \"b\": [1, 2.5, \"x\", null], \"c\": {\"d-e\": "
                                 "\"é\"}, \"t\": \"2020-01-01T00:00:00Z\"}";

static void check_result(cel_result result, const budget *memory) {
  REQUIRE(result.outcome != CEL_NO_MEMORY || memory->exceeded);
  REQUIRE(result.outcome != CEL_DONE || result.steps <= MOST_STEPS);
  span text = span_of(result.outcome == CEL_DONE ? "" : result.problem);
  if (result.outcome == CEL_DONE) {
    REQUIRE(result.value->kind > CEL_ERROR && result.value->kind < CEL_ANY);
    text = result.value->kind == CEL_STRING ? result.value->text : text;
  }
  REQUIRE(utf8_valid_prefix(text.bytes, text.size) == text.size);
}

static void run(const cel_program *program, const cel_variable *self, budget *memory) {
  cel_machine *m = cel_machine_new(memory);
  if (cel_bind(m, self, 1).outcome == CEL_DONE) {
    cel_result first = cel_evaluate(m, program, MOST_STEPS);
    check_result(first, memory);
    /* Nothing of one evaluation shows in the next, but that its patterns are compiled. */
    cel_result second = cel_evaluate(m, program, MOST_STEPS);
    REQUIRE(first.outcome == second.outcome || first.outcome == CEL_GAVE_UP ||
            second.outcome == CEL_GAVE_UP);
  }
  cel_machine_free(m);
}

int LLVMFuzzerTestOneInput(const char *input, size_t size) {
  span source, data = {input, size};
  if (!span_cut(&data, '\0', &source))
    data = span_of(USUAL_SELF);
  fault problem = {0};
  json *value = json_parse(&(json_reader){.fault = &problem}, data.bytes, data.size);
  cel_variable self = {.name = "self", .value = value};

  budget memory = {.limit = MEMORY_LIMIT};
  arena programs = {.budget = &memory};
  const cel_program *program = cel_compile(&programs, source, &self, 1, &problem);
  if (program)
    run(program, &self, &memory);
  else if (!memory.exceeded && !text_is(problem.reason, "Unsupported"))
    require_explained(&problem);
  arena_free(&programs);
  json_free(value);
  REQUIRE(memory.used == 0);
  return 0;
}
