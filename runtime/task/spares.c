#include "task/spares.h"

#include <stdbool.h>
#include <stdlib.h>

/* Memory limits do not count the spares, so they are few. The sanitizer has to see each free. */
#ifdef __SANITIZE_ADDRESS__
enum { MOST_BYTES = 0 };
#else
enum { MOST_BYTES = 256 << 10 };
#endif

static void *take(spares *s, size_t size) {
  void **block = s->by_size[size];
  s->by_size[size] = *block;
  s->bytes -= size;
  return block;
}

static void give_back(spares *s, void **block, size_t size) {
  bool is_wanted = size >= sizeof *block && size <= LARGEST_SPARE && s->bytes + size <= MOST_BYTES;
  if (!is_wanted) {
    free(block);
    return;
  }
  *block = s->by_size[size];
  s->by_size[size] = block;
  s->bytes += size;
}

static void *allocate(void *user, void *block, size_t old_size, size_t size) {
  spares *s = user;
  if (size == 0) {
    if (block)
      give_back(s, block, old_size);
    return NULL;
  }
  bool has_spare = !block && size <= LARGEST_SPARE && s->by_size[size];
  return has_spare ? take(s, size) : realloc(block, size);
}

void spares_attach(lua_State *L, spares *s) {
  lua_setallocf(L, allocate, s);
}

void spares_free(spares *s) {
  for (size_t size = 0; size <= LARGEST_SPARE; size++)
    while (s->by_size[size])
      free(take(s, size));
}
