#include "kube/discovery/openapi.h"

#include "data/text.h"

#include <stdio.h>

#define INDEX_PATH "/openapi/v3"
#define INDEX_MAX_AGE_S 10.0
#define WRITTEN_CRD_MAX_AGE_S 10.0
/* How long somebody else's new CRD may take to appear. */
#define PATIENCE_S 3.0

static void forget_old_crds(kube_connection *connection) {
  if (loop_now() > connection->crd_changed_at + WRITTEN_CRD_MAX_AGE_S) {
    json_free(connection->written_crds);
    connection->written_crds = NULL;
  }
}

/* Without memory the CRD is not kept, and its schema comes from OpenAPI as any other. */
void kube_note_write(kube_connection *connection, const kube_action *action, const buffer *reply) {
  if (!text_is(action->resource, "customresourcedefinitions") ||
      !text_is(action->group, "apiextensions.k8s.io"))
    return;
  forget_old_crds(connection);
  connection->crd_changed_at = loop_now();
  if (text_starts_with(action->verb, "delete")) {
    json_free(connection->written_crds);
    connection->written_crds = NULL;
    connection->crd_written_at = -NEVER;
    return;
  }
  connection->crd_written_at = connection->crd_changed_at;

  fault ignored;
  json_reader reader = {.budget = reply->budget, .drop_managed_fields = true, .fault = &ignored};
  json *crd = json_parse(&reader, buffer_text(reply), reply->size);
  const char *name = json_get_text(json_get(crd, "metadata"), "name");
  if (name && (connection->written_crds || (connection->written_crds = json_new_object()))) {
    json_remove(connection->written_crds, name);
    json_add(connection->written_crds, name, json_new_text(reply->data));
  }
  json_free(crd);
  budget_give(reader.budget, reader.charged);
}

static bool from_written_crd(kube_connection *connection, const kube_type *type, const char *name,
                             kube_schema *schema) {
  forget_old_crds(connection);
  const char *text = json_get_text(connection->written_crds, name);
  if (!text)
    return false;
  fault ignored;
  json_reader reader = {.drop_managed_fields = true, .fault = &ignored};
  schema->owned = json_parse(&reader, text, strlen(text));
  JSON_EACH (version, json_get(json_get(schema->owned, "spec"), "versions"))
    if (text_is(json_get_text(version, "name"), type->version))
      schema->root = json_get(json_get(version, "schema"), "openAPIV3Schema");
  return schema->root != NULL;
}

static const json *find_kind(const json *components, const kube_type *type) {
  JSON_EACH (candidate, components) {
    JSON_EACH (served, json_get(candidate, "x-kubernetes-group-version-kind")) {
      if (text_is(json_get_text(served, "kind"), type->kind) &&
          text_is(json_get_text(served, "group"), type->group) &&
          text_is(json_get_text(served, "version"), type->version))
        return candidate;
    }
  }
  return NULL;
}

static kube_progress from_server(kube_lookup *lookup, const kube_type *type, kube_schema *schema) {
  const json *index, *document;
  double since = fmax(lookup->fresh_since, lookup->started - INDEX_MAX_AGE_S);
  kube_progress progress = kube_document(lookup, INDEX_PATH, "application/json", since, &index);
  if (progress != KUBE_DONE)
    return progress;

  char key[sizeof type->group + sizeof type->version + 8];
  snprintf(key, sizeof key, "%s%s/%s", *type->group ? "apis/" : "api", type->group, type->version);
  const char *url = json_get_text(json_get(json_get(index, "paths"), key), "serverRelativeURL");
  if (!url || !(url = strstr(url, INDEX_PATH "/")))
    return KUBE_DONE;
  /* The URL holds a hash of the content, so a document of any age will do. */
  progress = kube_document(lookup, url, "application/json", 0, &document);
  if (progress == KUBE_FAILED && lookup->fault.code == 301)
    return KUBE_DONE; /* it changed just now */
  schema->components = json_get(json_get(document, "components"), "schemas");
  schema->root = find_kind(schema->components, type);
  return progress;
}

kube_progress kube_schema_of(kube_lookup *lookup, const kube_type *type, kube_schema *schema) {
  kube_connection *connection = lookup->client->connection;
  char name[sizeof type->plural + sizeof type->group];
  snprintf(name, sizeof name, "%s.%s", type->plural, type->group);
  kube_schema_free(schema);
  if (from_written_crd(connection, type, name, schema))
    return KUBE_DONE;

  for (;;) {
    kube_progress progress = from_server(lookup, type, schema);
    int code = lookup->fault.code;
    if (progress == KUBE_FAILED && (code == 403 || code == 404))
      return KUBE_DONE;
    if (progress != KUBE_DONE || schema->root || json_get(connection->types_without_schema, name))
      return progress;
    if (!kube_lookup_refresh(lookup) &&
        (loop_now() > lookup->started + PATIENCE_S || !kube_lookup_pause(lookup)))
      break;
  }
  /* Later calls still look, but do not wait again. */
  if (connection->types_without_schema || (connection->types_without_schema = json_new_object()))
    json_add(connection->types_without_schema, name, json_new_null());
  return KUBE_DONE;
}

void kube_schema_free(kube_schema *schema) {
  json_free(schema->owned);
  *schema = (kube_schema){0};
}
