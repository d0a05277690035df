#include "kube/discovery/openapi.h"

#include "data/text.h"

#include <stdio.h>

#define INDEX_PATH "/openapi/v3"

static bool from_written_crd(kube_connection *connection, const kube_type *type, const char *name,
                             kube_schema *schema) {
  const char *text = settling_written_crd(&connection->crds, name);
  if (!text)
    return false;
  fault ignored;
  json_reader reader = {.fault = &ignored};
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
  double since = fmax(lookup->fresh_since, lookup->started - SETTLING_MEMORY_S);
  kube_progress progress = kube_document(lookup, INDEX_PATH, "application/json", since, &index);
  if (progress != KUBE_DONE)
    return progress;

  buffer path = {0};
  path_add_group_version(&path, type->group, type->version);
  const json *entry = path.failed ? NULL : json_get(json_get(index, "paths"), path.data + 1);
  bool enough_memory = !path.failed || fault_no_memory(&lookup->fault);
  buffer_free(&path);
  if (!enough_memory)
    return KUBE_FAILED;
  const char *url = json_get_text(entry, "serverRelativeURL");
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
  char name[256]; /* as a CRD would be named, which is in at most 253 bytes */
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
        (loop_now() > lookup->started + SETTLING_PATIENCE_S || !kube_lookup_pause(lookup)))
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
