#include "kube/discovery/discovery.h"

#include "data/text.h"

#include <stdio.h>

#define AGGREGATED(version)                                                                        \
  "application/json;g=apidiscovery.k8s.io;v=" version ";as=APIGroupDiscoveryList,"
#define ACCEPT_DISCOVERY AGGREGATED("v2") AGGREGATED("v2beta1") "application/json"

bool group_is_builtin(const char *group) {
  static const char under_k8s_io[] =
      "admissionregistration apiextensions apiregistration authentication authorization "
      "certificates coordination discovery events flowcontrol.apiserver internal.apiserver "
      "networking node rbac.authorization resource scheduling storage storagemigration";
  const char *suffix = strstr(group, ".k8s.io");
  char name[64];
  snprintf(name, sizeof name, "%.*s", suffix ? (int)(suffix - group) : 0, group);
  return !strchr(group, '.') || (text_is(suffix, ".k8s.io") && text_has_word(under_k8s_io, name));
}

static const char *text_or(const json *object, const char *key, const char *fallback) {
  const char *text = json_get_text(object, key);
  return text_is_set(text) ? text : fallback;
}

static void add_type(discovery *found, served_type served) {
  if (*served.kind && *served.plural && !strchr(served.plural, '/'))
    buffer_add(&found->types, &served, sizeof served);
}

static void add_unavailable(discovery *found, const char *group, const char *version) {
  buffer_format(&found->unavailable, "%s%s/%s", found->unavailable.size ? " " : "", group, version);
}

static void add_aggregated(discovery *found, const json *list) {
  JSON_EACH (item, json_get(list, "items")) {
    const char *group = text_or(json_get(item, "metadata"), "name", "");
    JSON_EACH (served, json_get(item, "versions")) {
      const char *version = text_or(served, "version", "");
      if (text_is(json_get_text(served, "freshness"), "Stale")) {
        add_unavailable(found, group, version);
        continue;
      }
      JSON_EACH (entry, json_get(served, "resources"))
        add_type(found,
                 (served_type){group, version, text_or(json_get(entry, "responseKind"), "kind", ""),
                               text_or(entry, "resource", ""),
                               text_or(entry, "singularResource", ""), entry, NULL});
    }
  }
}

/* What this connection did to CRDs, or came to doubt, outdates what it had discovered of them. */
static double fresh_since(const kube_lookup *lookup, bool builtin) {
  const kube_connection *connection = lookup->client->connection;
  if (builtin)
    return lookup->fresh_since;
  double doubted_at = fmin(connection->custom_types_doubted_at, lookup->started);
  return fmax(lookup->fresh_since, fmax(connection->crds.changed_at, doubted_at));
}

static kube_progress finish(kube_lookup *lookup, const discovery *found, kube_progress progress) {
  if (!found->types.failed && !found->unavailable.failed)
    return progress;
  fault_no_memory(&lookup->fault);
  return KUBE_FAILED;
}

kube_progress discover_version(kube_lookup *lookup, const char *group, const char *version,
                               discovery *found) {
  buffer path = {0};
  const json *list = NULL;
  path_add_group_version(&path, group, version);
  found->types.failed |= path.failed;
  kube_progress progress = path.failed
                               ? KUBE_FAILED
                               : kube_document(lookup, path.data, "application/json",
                                               fresh_since(lookup, group_is_builtin(group)), &list);
  buffer_free(&path);
  if (progress == KUBE_FAILED && lookup->fault.code == 503 && !group_is_builtin(group))
    add_unavailable(found, group, version);
  else if (progress == KUBE_FAILED && lookup->fault.code != 404)
    return finish(lookup, found, progress);

  const json *entries = json_get(list, "resources");
  JSON_EACH (entry, entries)
    add_type(found,
             (served_type){group, version, text_or(entry, "kind", ""), text_or(entry, "name", ""),
                           text_or(entry, "singularName", ""), entry, entries});
  return finish(lookup, found, progress == KUBE_PENDING ? KUBE_PENDING : KUBE_DONE);
}

/* A server from before aggregated discovery needs a request for each version. All run at once. */
static kube_progress add_one_by_one(kube_lookup *lookup, const char *group, const json *versions,
                                    discovery *found, kube_progress so_far) {
  JSON_EACH (entry, so_far == KUBE_FAILED ? NULL : versions) {
    const char *version = json_text(entry) ? json_text(entry) : text_or(entry, "version", "");
    kube_progress progress = discover_version(lookup, group, version, found);
    if (progress == KUBE_FAILED && !lookup->fault.code)
      return progress;
    if (progress == KUBE_FAILED)
      add_unavailable(found, group, version);
    if (progress == KUBE_PENDING)
      so_far = progress;
  }
  return so_far;
}

kube_progress discover_all(kube_lookup *lookup, discovery *found) {
  const json *core, *groups;
  kube_progress first =
      kube_document(lookup, "/api", ACCEPT_DISCOVERY, fresh_since(lookup, true), &core);
  /* A server of extensions alone has no core group. */
  if (first == KUBE_FAILED && lookup->fault.code == 404)
    first = KUBE_DONE;
  if (first == KUBE_FAILED)
    return first;
  kube_progress progress =
      kube_document(lookup, "/apis", ACCEPT_DISCOVERY, fresh_since(lookup, false), &groups);
  if (progress != KUBE_DONE || first != KUBE_DONE)
    return progress == KUBE_DONE ? first : progress;

  add_aggregated(found, core);
  progress = add_one_by_one(lookup, "", json_get(core, "versions"), found, progress);
  add_aggregated(found, groups);
  JSON_EACH (group, json_get(groups, "groups"))
    progress = add_one_by_one(lookup, text_or(group, "name", ""), json_get(group, "versions"),
                              found, progress);
  return finish(lookup, found, progress);
}

void discovery_free(discovery *found) {
  buffer_free(&found->types);
  buffer_free(&found->unavailable);
}

bool discovery_is_preferred(const discovery *found, size_t index) {
  const served_type *served = discovery_at(found, index);
  while (index-- > 0 && text_is(discovery_at(found, index)->group, served->group))
    if (text_is(discovery_at(found, index)->plural, served->plural))
      return false;
  return true;
}

static void add_words(buffer *texts, const json *list) {
  JSON_EACH (item, list)
    if (json_text(item))
      buffer_format(texts, "%s ", json_text(item));
  buffer_add_char(texts, '\0');
}

/* `kind` has a group and version only where they differ from the type's own. */
static void add_subresource(buffer *texts, const served_type *owner, const char *name,
                            const json *kind) {
  bool foreign = text_is_set(json_get_text(kind, "version"));
  const char *group = foreign ? text_or(kind, "group", "") : owner->group;
  buffer_format(texts, "%s,%s%s%s,%s ", name, group, *group ? "/" : "",
                text_or(kind, "version", owner->version), text_or(kind, "kind", owner->kind));
}

static void add_subresources(buffer *texts, const served_type *served) {
  JSON_EACH (subresource, json_get(served->entry, "subresources"))
    add_subresource(texts, served, text_or(subresource, "subresource", ""),
                    json_get(subresource, "responseKind"));
  size_t size = strlen(served->plural);
  JSON_EACH (sibling, served->siblings) {
    const char *name = text_or(sibling, "name", "");
    if (text_starts_with(name, served->plural) && name[size] == '/')
      add_subresource(texts, served, name + size + 1, sibling);
  }
  buffer_add_char(texts, '\0');
}

bool served_type_describe(const served_type *served, kube_type *type, buffer *texts) {
  const json *entry = served->entry;
  /* In the order of KUBE_TYPE_TEXTS, each ending in a NUL. */
  buffer_truncate(texts, 0);
  buffer_format(texts, "%s%c%s%c%s%c%s%c", served->group, 0, served->version, 0, served->kind, 0,
                served->plural, 0);
  add_words(texts, json_get(entry, "verbs"));
  add_words(texts, json_get(entry, "shortNames"));
  add_words(texts, json_get(entry, "categories"));
  add_subresources(texts, served);
  if (texts->failed)
    return false;

  const char **fields[KUBE_TYPE_TEXT_COUNT] = KUBE_TYPE_TEXTS(type), *text = texts->data;
  for (size_t i = 0; i < KUBE_TYPE_TEXT_COUNT; i++, text += strlen(text) + 1)
    *fields[i] = text;
  type->namespaced = json_is_true(json_get(entry, "namespaced")) ||
                     text_is(json_get_text(entry, "scope"), "Namespaced");
  return true;
}

bool kube_type_path(buffer *path, const kube_type *type, const char *namespace, const char *name,
                    const char *subresource, fault *f) {
  path_add_group_version(path, type->group, type->version);
  if (namespace && type->namespaced) {
    buffer_add_text(path, "/namespaces");
    if (!path_add(path, "namespace", namespace, f))
      return false;
  }
  return path_add(path, "resource", type->plural, f) &&
         (!(name || subresource) || path_add(path, "name", name ? name : "", f)) &&
         (!subresource || path_add(path, "subresource", subresource, f)) &&
         (!path->failed || fault_no_memory(f));
}
