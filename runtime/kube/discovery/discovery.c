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

/* What this connection did to CRDs outdates what it had discovered of them. */
static double fresh_since(const kube_lookup *lookup, bool builtin) {
  return fmax(lookup->fresh_since, builtin ? 0 : lookup->client->connection->crds.changed_at);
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

/* A word that does not fit is left out whole. */
static void add_word(char *words, size_t capacity, const char *word) {
  size_t used = strlen(words);
  if (word && used + strlen(word) + 2 <= capacity)
    snprintf(words + used, capacity - used, "%s%s", used ? " " : "", word);
}

static void copy_words(char *words, size_t capacity, const json *list) {
  JSON_EACH (item, list)
    add_word(words, capacity, json_text(item));
}

/* `kind` has a group and version only where they differ from the type's own. */
static void add_subresource(kube_type *type, const char *name, const json *kind) {
  bool foreign = text_is_set(json_get_text(kind, "version"));
  const char *group = foreign ? text_or(kind, "group", "") : type->group;
  char word[sizeof type->subresources];
  if (snprintf(word, sizeof word, "%s,%s%s%s,%s", name, group, *group ? "/" : "",
               text_or(kind, "version", type->version), text_or(kind, "kind", type->kind)) > 0)
    add_word(type->subresources, sizeof type->subresources, word);
}

void served_type_describe(const served_type *served, kube_type *type) {
  const json *entry = served->entry;
  *type = (kube_type){.namespaced = json_is_true(json_get(entry, "namespaced")) ||
                                    text_is(json_get_text(entry, "scope"), "Namespaced")};
  add_word(type->group, sizeof type->group, served->group);
  add_word(type->version, sizeof type->version, served->version);
  add_word(type->kind, sizeof type->kind, served->kind);
  add_word(type->plural, sizeof type->plural, served->plural);
  copy_words(type->verbs, sizeof type->verbs, json_get(entry, "verbs"));
  copy_words(type->short_names, sizeof type->short_names, json_get(entry, "shortNames"));
  copy_words(type->categories, sizeof type->categories, json_get(entry, "categories"));
  JSON_EACH (subresource, json_get(entry, "subresources"))
    add_subresource(type, text_or(subresource, "subresource", ""),
                    json_get(subresource, "responseKind"));
  size_t size = strlen(served->plural);
  JSON_EACH (sibling, served->siblings) {
    const char *name = text_or(sibling, "name", "");
    if (text_starts_with(name, served->plural) && name[size] == '/')
      add_subresource(type, name + size + 1, sibling);
  }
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
