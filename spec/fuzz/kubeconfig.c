/* Kubeconfig files. Reading a file is replaced (--wrap), so that no path in the input is opened. */
#include "fuzz.h"

#include "kube/config/settings.h"
#include "kube/request/request.h"

#include <errno.h>

#define KUBECONFIG "/fuzz/config"

static const char *content;
static size_t content_size;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
int __wrap_buffer_add_file(buffer *b, const char *path, size_t max_size);

int __wrap_buffer_add_file(buffer *b, const char *path, size_t max_size) {
  (void)max_size;
  if (!text_starts_with(path, "/fuzz/"))
    return ENOENT;
  buffer_add(b, content, content_size);
  return 0;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void ignore(void *user, kube_log_kind kind, const char *line) {
  (void)user, (void)kind, (void)line;
}

static void check_headers(const buffer *lines) {
  for (const char *line = buffer_text(lines); *line; line = strchr(line, '\n') + 1)
    REQUIRE(text_starts_with(line, "Impersonate-") && header_is_valid(line, strcspn(line, "\n")));
}

static void load(const char *context) {
  fault f = {0};
  kube_settings settings = {0};
  kube_options options = {.kubeconfig = KUBECONFIG, .context = context};
  if (kube_settings_load(&settings, &options, &(kube_environment){.log = ignore}, &f)) {
    REQUIRE(text_starts_with(settings.server.data, "http") && settings.namespace.size);
    REQUIRE(header_is_valid(settings.server.data, settings.server.size));
    check_headers(&settings.user.impersonation);
  } else {
    REQUIRE(text_is(f.reason, "Config") && f.message[0]);
  }
  kube_settings_free(&settings);
}

int LLVMFuzzerTestOneInput(const char *input, size_t size) {
  content = input;
  content_size = size;
  load(NULL);
  load("other");
  return 0;
}
