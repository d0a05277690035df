/* What the fuzz targets share. Besides the sanitizers, each holds its code to some properties. */
#pragma once

#include "data/json/packed.h"
#include "data/text.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const char *input, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : broken(#condition, __FILE__, __LINE__))

static inline _Noreturn void broken(const char *condition, const char *file, int line) {
  fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, condition);
  abort();
}

/* Compares the trees as they would be sent. */
static inline bool same_tree(const json *one, const json *other) {
  buffer texts[2] = {{0}};
  json_write(&texts[0], one, 0);
  json_write(&texts[1], other, 0);
  bool same = text_is(texts[0].data, texts[1].data);
  if (!same)
    fprintf(stderr, "%s\n%s\n", texts[0].data, texts[1].data);
  buffer_free(&texts[0]);
  buffer_free(&texts[1]);
  return same;
}

static inline void require_explained(const fault *f) {
  REQUIRE(f->message[0]);
  REQUIRE(text_is(f->reason, "Invalid"));
}
