#include "kube/request/version.h"

#include "data/json/json.h"
#include "data/text.h"

#include <stdlib.h>

enum { DRY_RUN_SINCE = 13, STRICT_VALIDATION_SINCE = 25 };

static bool is_strict(const kube_target *target) {
  return strstr(buffer_text(&target->query), "fieldValidation=Strict") != NULL;
}

bool version_matters_to(const kube_target *target) {
  return target->action.dry_run || is_strict(target);
}

void version_read(server_version *version, const buffer *reply) {
  fault ignored;
  json_reader reader = {.budget = reply->budget, .fault = &ignored};
  json *info = json_parse(&reader, buffer_text(reply), reply->size);
  const char *text = json_get_text(info, "gitVersion");
  if (text && text_starts_with(text, "v1."))
    version->minor = strtol(text + strlen("v1."), NULL, 10);
  json_free(info);
  budget_give(reader.budget, reader.charged);
}

bool version_check(const server_version *version, const kube_target *target, buffer *warning,
                   fault *f) {
  if (version->minor <= 0)
    return true;
  if (target->action.dry_run && version->minor < DRY_RUN_SINCE)
    return fault_set(f, "ReadOnly",
                     "refused: the server is Kubernetes 1.%ld, which has no dry run and might "
                     "really write; klua supports 1.%d and later",
                     version->minor, STRICT_VALIDATION_SINCE);
  if (is_strict(target) && version->minor < STRICT_VALIDATION_SINCE)
    buffer_format(warning,
                  "the server is Kubernetes 1.%ld, which ignores strict validation and may drop a "
                  "misspelt field silently; klua supports 1.%d and later",
                  version->minor, STRICT_VALIDATION_SINCE);
  return true;
}
