#include "kube/request/settling.h"

#include "data/text.h"
#include "kube/request/retry.h"
#include "net/loop.h"

void settling_forget(written_crds *crds) {
  json_free(crds->texts);
  *crds = (written_crds){.changed_at = crds->changed_at};
}

static void forget_old(written_crds *crds) {
  if (loop_now() > crds->written_at + SETTLING_MEMORY_S)
    settling_forget(crds);
}

/* Without memory the CRD is not kept, and its schema comes from OpenAPI as any other. */
void settling_note_write(written_crds *crds, const kube_action *action, const buffer *reply) {
  if (!text_is(action->resource, "customresourcedefinitions") ||
      !text_is(action->group, "apiextensions.k8s.io"))
    return;
  crds->changed_at = loop_now();
  if (text_starts_with(action->verb, "delete")) {
    settling_forget(crds);
    return;
  }
  forget_old(crds);
  crds->written_at = crds->changed_at;

  fault ignored;
  json_reader reader = {.budget = reply->budget, .fault = &ignored};
  json *crd = json_parse(&reader, buffer_text(reply), reply->size);
  const char *name = json_get_text(json_get(crd, "metadata"), "name");
  if (name && (crds->texts || (crds->texts = json_new_object()))) {
    json_remove(crds->texts, name);
    json_add(crds->texts, name, json_new_text(reply->data));
  }
  json_free(crd);
  budget_give(reader.budget, reader.charged);
}

bool settling_is_going_on(const written_crds *crds) {
  return crds->written_at > 0 && loop_now() < crds->written_at + SETTLING_ESTABLISH_S;
}

bool settling_has_group(const written_crds *crds, const char *group) {
  JSON_EACH (crd, crds->texts) {
    const char *dot = strchr(json_key(crd), '.');
    if (dot && text_is(dot + 1, group))
      return true;
  }
  return false;
}

const char *settling_written_crd(written_crds *crds, const char *name) {
  forget_old(crds);
  return json_get_text(crds->texts, name);
}

double settling_pause(int tries) {
  return backoff(tries, 0.02, 0.3);
}
