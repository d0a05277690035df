#include "kube/discovery/resolve.h"

#include "data/text.h"

#include <stdio.h>
#include <strings.h>

enum { LONGEST_NAME = 512 };

/* One way to read a name. NULL matches any group or version. */
typedef struct reading {
  const char *name, *group, *version;
  bool group_is_prefix;
} reading;

typedef struct readings {
  reading each[3]; /* in the order to try; the last is the loosest */
  size_t count;
  char shown[LONGEST_NAME], parts[2][LONGEST_NAME];
} readings;

/* A better match hides the worse ones. */
typedef enum match { NO_MATCH, BY_LIST_KIND, BY_SHORT_NAME, BY_NAME } match;

static bool looks_like_version(const char *text) {
  return text[0] == 'v' && text[1] >= '0' && text[1] <= '9' && !strchr(text, '.');
}

/* Ends `text` at the first `separator`, and returns what follows, or NULL. */
static char *cut(char *text, char separator) {
  char *found = text ? strchr(text, separator) : NULL;
  if (found)
    *found++ = '\0';
  return found;
}

static void read_text(readings *r) {
  char *first = memcpy(r->parts[0], r->shown, LONGEST_NAME), *second = cut(first, '/'),
       *third = cut(second, '/');
  if (third) {
    r->each[r->count++] = (reading){third, text_is(first, "core") ? "" : first, second, false};
  } else if (second) {
    r->each[r->count++] = looks_like_version(first) ? (reading){second, "", first, false}
                                                    : (reading){second, first, NULL, false};
  } else {
    /* kubectl's forms: NAME, NAME.GROUP and NAME.VERSION.GROUP. */
    char *group = cut(first, '.'), *version = cut(memcpy(r->parts[1], r->shown, LONGEST_NAME), '.');
    char *after_version = cut(version, '.');
    if (after_version)
      r->each[r->count++] = (reading){first, after_version, version, false};
    r->each[r->count++] = (reading){first, group, NULL, false};
    if (text_is_set(group))
      r->each[r->count++] = (reading){first, group, NULL, true};
  }
}

static bool is_path_part(const char *text) {
  return !text || (!text[strcspn(text, "/% ")] && *text != '.');
}

static bool read_name(readings *r, const kube_type_name *name, fault *f) {
  int size = name->text ? snprintf(r->shown, sizeof r->shown, "%s", name->text)
                        : snprintf(r->shown, sizeof r->shown, "%s%s%s%s%s", name->group,
                                   *name->group ? "/" : "", name->version ? name->version : "",
                                   name->version ? "/" : "", name->name);
  if (size < LONGEST_NAME && name->text)
    read_text(r);
  else if (size < LONGEST_NAME)
    r->each[r->count++] = (reading){name->name, name->group, name->version, false};
  const reading *first = &r->each[0];
  if (!r->count || !*first->name || text_is(first->version, "") || !is_path_part(first->group) ||
      !is_path_part(first->version))
    return fault_set(f, "UnknownResource",
                     "\"%s\" is not the name of a resource type, such as \"apps/v1/Deployment\"",
                     r->shown);
  return true;
}

static match match_name(const served_type *served, const char *name) {
  if (strcasecmp(name, served->plural) == 0 || strcasecmp(name, served->singular) == 0 ||
      strcasecmp(name, served->kind) == 0)
    return BY_NAME;
  JSON_EACH (short_name, json_get(served->entry, "shortNames"))
    if (text_is(json_text(short_name), name))
      return BY_SHORT_NAME;
  return text_starts_with(name, served->kind) && text_is(name + strlen(served->kind), "List")
             ? BY_LIST_KIND
             : NO_MATCH;
}

static match match_reading(const served_type *served, const reading *r) {
  bool in_group = !r->group || (r->group_is_prefix ? text_starts_with(served->group, r->group)
                                                   : text_is(served->group, r->group));
  return in_group && (!r->version || text_is(served->version, r->version))
             ? match_name(served, r->name)
             : NO_MATCH;
}

/* Appends the full name of each type that matches this well. */
static size_t list_matches(buffer *out, const discovery *found, const reading *r, match level,
                           bool every_version) {
  size_t count = 0;
  for (size_t i = 0; i < discovery_count(found); i++) {
    const served_type *served = discovery_at(found, i);
    if (match_reading(served, r) == level && (every_version || discovery_is_preferred(found, i)))
      buffer_format(out, "%s%s%s%s/%s", count++ ? ", " : "", served->group,
                    *served->group ? "/" : "", served->version, served->kind);
  }
  return count;
}

/* Built-ins win, as in kubectl. Between custom types kubectl picks by the alphabet; we refuse. */
static const served_type *choose(const discovery *found, const reading *r, const char *shown,
                                 fault *f) {
  const served_type *best = NULL;
  match level = NO_MATCH;
  for (size_t i = 0; i < discovery_count(found); i++) {
    const served_type *served = discovery_at(found, i);
    match candidate = match_reading(served, r);
    if (candidate > level || (best && candidate == level && group_is_builtin(served->group) &&
                              !group_is_builtin(best->group))) {
      best = served;
      level = candidate;
    }
  }
  if (!best || group_is_builtin(best->group))
    return best;
  buffer names = {0};
  if (list_matches(&names, found, r, level, false) > 1) {
    fault_set(f, "UnknownResource", "\"%s\" is ambiguous; use one of %s", shown,
              buffer_text(&names));
    best = NULL;
  }
  buffer_free(&names);
  return best;
}

static bool group_is_unavailable(const discovery *found, const readings *r) {
  for (size_t i = 0; i < r->count; i++) {
    const reading *one = &r->each[i];
    char wanted[LONGEST_NAME + 2];
    snprintf(wanted, sizeof wanted, "%s/%s", one->group ? one->group : "",
             one->version ? one->version : "");
    const char *all = buffer_text(&found->unavailable), *at = strstr(all, wanted);
    if (text_is_set(one->group) && at && (at == all || at[-1] == ' '))
      return true;
  }
  return false;
}

static void add_suggestion(buffer *out, const discovery *found, const reading *r) {
  suggestion nearest = {.wanted = r->name};
  bool is_category = false;
  for (size_t i = 0; i < discovery_count(found); i++) {
    suggestion_offer(&nearest, discovery_at(found, i)->kind);
    suggestion_offer(&nearest, discovery_at(found, i)->plural);
    JSON_EACH (category, json_get(discovery_at(found, i)->entry, "categories"))
      is_category |= text_is(json_text(category), r->name);
  }
  if (is_category) {
    buffer_add_text(out, "; it is a category, whose types kube:resources { category = ... } gives");
  } else if (nearest.best) {
    buffer_add_text(out, "; did you mean ");
    list_matches(out, found, &(reading){.name = nearest.best}, BY_NAME, false);
    buffer_add_char(out, '?');
  }
  if (found->unavailable.size && !r->group)
    buffer_format(out, " (not searched, being unavailable: %s)", found->unavailable.data);
}

static void explain_miss(const discovery *found, const readings *r, fault *f) {
  if (group_is_unavailable(found, r)) {
    fault_set(f, "ServiceUnavailable", "the API that serves \"%s\" is unavailable (%s)", r->shown,
              found->unavailable.data);
    f->code = 503;
    return;
  }
  buffer hint = {0};
  reading anywhere = {.name = r->each[0].name};
  buffer_add_text(&hint, "; it is served as ");
  if (!list_matches(&hint, found, &anywhere, BY_NAME, true) &&
      !list_matches(&hint, found, &anywhere, BY_LIST_KIND, true)) {
    buffer_truncate(&hint, 0);
    add_suggestion(&hint, found, &r->each[0]);
  }
  fault_set(f, "UnknownResource", "the server has no resource type \"%s\"%s", r->shown,
            buffer_text(&hint));
  buffer_free(&hint);
}

/* One pass over the cache. Done with no type->kind is a miss. */
static kube_progress search(kube_lookup *lookup, const readings *r, discovery *found,
                            kube_type *type, buffer *texts) {
  const reading *first = &r->each[0];
  kube_progress progress = r->count == 1 && first->version
                               ? discover_version(lookup, first->group, first->version, found)
                               : discover_all(lookup, found);
  type->kind = NULL;
  if (progress != KUBE_DONE)
    return progress;
  lookup->fault = (fault){0};
  for (size_t i = 0; i < r->count && !type->kind; i++) {
    const served_type *served = choose(found, &r->each[i], r->shown, &lookup->fault);
    if (served && !served_type_describe(served, type, texts))
      fault_no_memory(&lookup->fault);
    if (fault_is_set(&lookup->fault))
      return KUBE_FAILED;
  }
  return KUBE_DONE;
}

static kube_progress report_miss(kube_lookup *lookup, const readings *r, discovery *found) {
  if (!group_is_unavailable(found, r)) {
    discovery_free(found);
    if (discover_all(lookup, found) == KUBE_PENDING)
      return KUBE_PENDING;
  }
  explain_miss(found, r, &lookup->fault);
  return KUBE_FAILED;
}

static bool may_be_served_soon(const readings *r, const written_crds *crds) {
  const reading *loosest = &r->each[r->count - 1];
  if (!settling_is_going_on(crds) || (loosest->group && group_is_builtin(loosest->group)))
    return false;
  return !loosest->group || loosest->group_is_prefix || settling_has_group(crds, loosest->group);
}

kube_progress kube_resolve(kube_lookup *lookup, const kube_type_name *name, kube_type *type,
                           buffer *texts) {
  readings r = {0};
  if (!read_name(&r, name, &lookup->fault))
    return KUBE_FAILED;
  for (;;) {
    discovery found = {0};
    kube_progress progress = search(lookup, &r, &found, type, texts);
    bool missed = progress == KUBE_DONE && !type->kind;
    bool again =
        missed &&
        (kube_lookup_refresh(lookup) ||
         (may_be_served_soon(&r, &lookup->client->connection->crds) && kube_lookup_pause(lookup)));
    if (missed && !again)
      progress = report_miss(lookup, &r, &found);
    discovery_free(&found);
    if (!again)
      return progress;
  }
}
