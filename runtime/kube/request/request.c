#include "kube/request/request.h"

#include "data/text.h"

#include <stdlib.h>

enum { MAX_TARGET_SIZE = 1 << 20 };

/* A "%" that starts no escape stands for itself. */
static void percent_decode(buffer *out, const char *text, size_t size, bool plus_is_space) {
  for (size_t i = 0; i < size; i++) {
    char c = plus_is_space && text[i] == '+' ? ' ' : text[i];
    if (c == '%' && i + 2 < size && strspn(text + i + 1, "0123456789abcdefABCDEF") >= 2) {
      c = (char)strtol((char[]){text[i + 1], text[i + 2], '\0'}, NULL, 16);
      i += 2;
    }
    buffer_add_char(out, c);
  }
}

void query_add(buffer *query, const char *key, const char *value) {
  if (query->size)
    buffer_add_char(query, '&');
  percent_encode(query, key, strlen(key));
  buffer_add_char(query, '=');
  percent_encode(query, value, strlen(value));
}

static bool is_safe_segment(const char *segment, size_t size) {
  return size && size == strlen(segment) && !strchr(segment, '/') && !text_is(segment, ".") &&
         !text_is(segment, "..");
}

static void add_segment(buffer *path, const char *segment) {
  buffer_add_char(path, '/');
  percent_encode(path, segment, strlen(segment));
}

void path_add_group_version(buffer *path, const char *group, const char *version) {
  buffer_add_text(path, *group ? "/apis" : "/api");
  if (*group)
    add_segment(path, group);
  add_segment(path, version);
}

bool path_add(buffer *path, const char *what, const char *segment, fault *f) {
  if (!is_safe_segment(segment, strlen(segment)) || strchr(segment, '%'))
    return fault_set(
        f, "Invalid",
        "\"%s\" cannot be a %s: it may not be empty, '.' or '..', nor hold '/' or '%%'", segment,
        what);
  add_segment(path, segment);
  return true;
}

/* Fills target->segments with the decoded segments, each ending in a NUL. */
static bool split_path(kube_target *target, const char *path, size_t size, fault *f) {
  for (const char *end = path + size; path + 1 < end;) {
    size_t length = strcspn(++path, "/?"), start = target->segments.size;
    percent_decode(&target->segments, path, length, false);
    buffer_add_char(&target->segments, '\0');
    if (target->segments.failed)
      return fault_no_memory(f);
    if (!is_safe_segment(target->segments.data + start, target->segments.size - start - 1))
      return fault_set(f, "Invalid", "a path may have no empty, '.' or '..' part, and no %%2F");
    add_segment(&target->path, target->segments.data + start);
    path += length;
  }
  return true;
}

/* Re-encodes each parameter, and notes the two that change what a request is. */
static void read_query(kube_target *target, const char *query, bool *watch) {
  buffer key = {0}, value = {0};
  while (query && *(query += strspn(query, "&"))) {
    size_t size = strcspn(query, "&"), key_size = strcspn(query, "=&");
    buffer_truncate(&key, 0);
    buffer_truncate(&value, 0);
    percent_decode(&key, query, key_size, true);
    if (key_size < size)
      percent_decode(&value, query + key_size + 1, size - key_size - 1, true);
    if (text_is(key.data, "dryRun"))
      target->action.dry_run = true; /* the guard puts it back */
    else
      query_add(&target->query, buffer_text(&key), buffer_text(&value));
    *watch |= text_is(key.data, "watch") && !text_has_word("0 false False FALSE", value.data);
    query += size;
  }
  target->query.failed |= key.failed || value.failed;
  buffer_free(&key);
  buffer_free(&value);
}

typedef struct cursor {
  const char *at, *end;
} cursor;

static const char *peek_segment(cursor c, int ahead) {
  for (; ahead > 0 && c.at < c.end; ahead--)
    c.at += strlen(c.at) + 1;
  return c.at < c.end ? c.at : "";
}

static const char *take_segment(cursor *c) {
  const char *segment = peek_segment(*c, 0);
  c->at += *segment ? strlen(segment) + 1 : 0;
  return segment;
}

static void read_resource(kube_action *action, cursor c, bool *watch) {
  const char *root = take_segment(&c);
  const char *group = text_is(root, "apis") ? take_segment(&c) : "";
  const char *version = take_segment(&c);
  if (!text_has_word("api apis", root) || !*peek_segment(c, 0))
    return;
  action->group = group;
  action->version = version;
  /* The retired forms /watch/pods and /proxy/nodes. */
  bool prefixed = text_has_word("watch proxy", peek_segment(c, 0)) && *peek_segment(c, 1);
  const char *prefix = prefixed ? take_segment(&c) : "";
  *watch |= text_is(prefix, "watch");

  if (text_is(peek_segment(c, 0), "namespaces")) {
    action->namespace = peek_segment(c, 1);
    if (*peek_segment(c, 2) && !text_has_word("status finalize", peek_segment(c, 2))) {
      take_segment(&c);
      take_segment(&c);
    }
  }
  action->resource = take_segment(&c);
  action->name = take_segment(&c);
  action->subresource = text_is(prefix, "proxy") ? prefix : take_segment(&c);
}

static const char *verb_of(const char *method, const kube_action *action, bool watch) {
  bool collection = *action->resource && !*action->name;
  if (text_has_word("GET HEAD", method))
    return watch && *action->resource ? "watch" : collection ? "list" : "get";
  if (text_is(method, "DELETE"))
    return collection ? "deletecollection" : "delete";
  return text_is(method, "POST")    ? "create"
         : text_is(method, "PUT")   ? "update"
         : text_is(method, "PATCH") ? "patch"
                                    : NULL;
}

bool kube_target_parse(kube_target *target, const kube_request *request, fault *f) {
  const char *path = request->path;
  size_t path_size = strcspn(path, "?");
  if (path[0] != '/' || path[1] == '/')
    return fault_set(f, "Invalid", "a path must start with one '/': it cannot name another host");
  if (strlen(path) + (request->query ? strlen(request->query) : 0) > MAX_TARGET_SIZE)
    return fault_set(f, "Invalid", "the path and query are over the limit of 1 MiB");
  if (!split_path(target, path, path_size, f))
    return false;

  kube_action *action = &target->action;
  *action = (kube_action){"", "", "", "", "", "", "", "", request->dry_run, request->reviewed};
  bool watch = false;
  read_query(target, path[path_size] ? path + path_size + 1 : NULL, &watch);
  read_query(target, request->query, &watch);
  const char *segments = buffer_text(&target->segments);
  read_resource(action, (cursor){segments, segments + target->segments.size}, &watch);
  /* A WebSocket has to start with a GET, but a guard that allows reading must not let it pass. */
  if (!(action->verb = verb_of(request->upgrade ? "POST" : request->method, action, watch)))
    return fault_set(f, "Invalid", "the method must be GET, HEAD, POST, PUT, PATCH or DELETE");

  if (path[path_size - 1] == '/') {
    if (*action->resource && !text_is(action->subresource, "proxy"))
      return fault_set(f, "Invalid",
                       "the path ends in '/', as when a name is empty: it would address every "
                       "object");
    buffer_add_char(&target->path, '/');
  }
  if (!*action->resource)
    action->path = buffer_text(&target->path);
  return !(target->path.failed || target->query.failed) || fault_no_memory(f);
}

void kube_target_free(kube_target *target) {
  buffer_free(&target->path);
  buffer_free(&target->query);
  buffer_free(&target->segments);
}
