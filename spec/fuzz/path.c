/* Request paths. The guards judge the record of a path, so what is sent must have that record. */
#include "fuzz.h"

#include "kube/request/request.h"

static bool same_action(const kube_action *a, const kube_action *b) {
  return text_is(a->verb, b->verb) && text_is(a->group, b->group) &&
         text_is(a->version, b->version) && text_is(a->resource, b->resource) &&
         text_is(a->subresource, b->subresource) && text_is(a->namespace, b->namespace) &&
         text_is(a->name, b->name) && text_is(a->path, b->path);
}

static void check_canonical(const kube_target *target, const char *method) {
  const char *path = buffer_text(&target->path), *query = buffer_text(&target->query);
  REQUIRE(*path == '/' && !strstr(path, "//") && !strstr(path, "/../"));
  REQUIRE(!strpbrk(path, "?#\\ \r\n") && !strpbrk(query, "?#\\ \r\n;"));
  fault f = {0};
  kube_target again = {0};
  kube_request request = {.method = method, .path = path, .query = query};
  REQUIRE(kube_target_parse(&again, &request, &f));
  REQUIRE(text_is(path, buffer_text(&again.path)) && text_is(query, buffer_text(&again.query)));
  REQUIRE(same_action(&target->action, &again.action));
  kube_target_free(&again);
}

int LLVMFuzzerTestOneInput(const char *input, size_t size) {
  char *path = strndup(input, size);
  for (const char *const *method = (const char *[]){"GET", "DELETE", NULL}; *method; method++) {
    fault f = {0};
    kube_target target = {0};
    if (kube_target_parse(&target, &(kube_request){.method = *method, .path = path}, &f))
      check_canonical(&target, *method);
    else
      require_explained(&f);
    kube_target_free(&target);
  }
  free(path);
  return 0;
}
