#include "kube/config/kubeconfig.h"

#include "data/text.h"
#include "data/yaml/tree.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const json *entries_of(const json *file, const char *kind) {
  char section[16];
  snprintf(section, sizeof section, "%ss", kind);
  return json_get(file, section);
}

static bool is_missing(const json *node) {
  return json_type_of(node) <= JSON_NULL;
}

static void note_repeat(void *user, const json *dropped) {
  fault *f = user;
  fault_set(f, "Config", "line %d: the name \"%s\" is defined twice", json_line(dropped),
            json_key(dropped));
}

static bool check_entry(const json *entry, const char *kind, json *names, fault *f) {
  const json *name = json_get(entry, "name"), *fields = json_get(entry, kind);
  if (!is_missing(entry) && json_type_of(entry) != JSON_OBJECT)
    return fault_set(f, "Config", "line %d: a %s must be a mapping", json_line(entry), kind);
  if (!is_missing(name) && !json_text(name))
    return fault_set(f, "Config", "line %d: the name of a %s must be text; put it in quotes",
                     json_line(name), kind);
  if (!is_missing(fields) && json_type_of(fields) != JSON_OBJECT)
    return fault_set(f, "Config", "line %d: '%s' must be a mapping", json_line(fields), kind);
  if (!text_is_set(json_text(name)))
    return true;
  json *seen = json_add(names, json_text(name), json_new_null());
  if (seen)
    json_set_line(seen, json_line(name));
  return seen || fault_no_memory(f);
}

static bool check_section(const json *file, const char *kind, fault *f) {
  const json *entries = entries_of(file, kind);
  if (!is_missing(entries) && json_type_of(entries) != JSON_ARRAY)
    return fault_set(f, "Config", "line %d: '%ss' must be a list", json_line(entries), kind);
  json *names = json_new_object();
  bool ok = names || fault_no_memory(f);
  JSON_EACH (entry, entries)
    ok = ok && check_entry(entry, kind, names, f);
  ok = ok && (json_drop_repeated_keys(names, note_repeat, f) || fault_no_memory(f));
  json_free(names);
  return ok && !fault_is_set(f);
}

static bool check_file(const json *file, fault *f) {
  const char *kind = json_get_text(file, "kind");
  const json *current = json_get(file, "current-context");
  if (json_type_of(file) != JSON_OBJECT)
    return fault_set(f, "Config", "this is not a kubeconfig");
  if (text_is_set(kind) && !text_is(kind, "Config"))
    return fault_set(f, "Config", "this is not a kubeconfig: its kind is \"%s\", not \"Config\"",
                     kind);
  if (!is_missing(current) && !json_text(current))
    return fault_set(f, "Config", "line %d: current-context must be text; put it in quotes",
                     json_line(current));
  return check_section(file, "cluster", f) && check_section(file, "user", f) &&
         check_section(file, "context", f);
}

static void warn(void *user, const char *message) {
  const kube_environment *env = user;
  env->log(env->user, KUBE_LOG_WARNING, message);
}

static bool add_text(kubeconfig *config, const char *path, const char *text, size_t size,
                     const kube_environment *env, fault *f) {
  yaml_reader reader = {.name = path, .warn = warn, .user = (void *)env, .fault = f};
  json *documents = yaml_read(&reader, text, size);
  if (!documents) {
    if (text_is(f->reason, "Invalid"))
      fault_set_reason(f, "Config");
    return false;
  }
  json *file = json_first(documents);
  if (!file)
    buffer_add_text(&config->searched, " (which is empty)");
  bool ok = !file || check_file(file, f) || fault_prefix(f, "%s", path);
  if (ok && file && file->next) {
    char message[PATH_MAX + 64];
    snprintf(message, sizeof message, "%s:%d: as with kubectl, only the first document is used",
             path, json_line(file->next));
    env->log(env->user, KUBE_LOG_WARNING, message);
  }
  if (ok && file)
    ok = json_add(config->files, path, json_detach(documents, file)) || fault_no_memory(f);
  json_free(documents);
  return ok;
}

static const char *config_file_problem(int error) {
  return error == EFBIG ? "it is over the limit of 64 MiB" : strerror(error);
}

bool kube_read_setting_file(buffer *out, const char *what, const char *path, fault *f) {
  int error = buffer_add_file(out, path, CONFIG_FILE_MAX_SIZE);
  if (error == ENOMEM)
    return fault_no_memory(f);
  if (error || !out->size)
    return fault_set(f, "Config", "cannot read %s from %s: %s", what, path,
                     error ? config_file_problem(error) : "the file is empty");
  return true;
}

static bool add_file(kubeconfig *config, const char *given, bool required,
                     const kube_environment *env, fault *f) {
  buffer path = {0}, text = {0};
  kubeconfig_resolve_path(&path, NULL, given);
  buffer_format(&config->searched, "%s%s", config->searched.size ? ", " : "", buffer_text(&path));
  int error = path.failed ? ENOMEM : buffer_add_file(&text, path.data, CONFIG_FILE_MAX_SIZE);
  bool ok = !error ? add_text(config, path.data, buffer_text(&text), text.size, env, f)
                   : (error == ENOENT && !required) ||
                         fault_set(f, "Config", "cannot read the kubeconfig %s: %s",
                                   buffer_text(&path), config_file_problem(error));
  buffer_free(&path);
  buffer_free(&text);
  return ok;
}

static bool add_data(kubeconfig *config, const char *data, const kube_environment *env, fault *f) {
  static const char name[] = "KLUA_KUBECONFIG_DATA";
  buffer_add_text(&config->searched, name);
  return add_text(config, name, data, strlen(data), env, f);
}

bool kubeconfig_load(kubeconfig *config, const kube_options *options, const kube_environment *env,
                     fault *f) {
  if (!(config->files = json_new_object()))
    return fault_no_memory(f);
  if (options->kubeconfig && options->kubeconfig_data)
    return fault_set(f, "Config",
                     "KLUA_KUBECONFIG and KLUA_KUBECONFIG_DATA are both set; keep one");
  if (options->kubeconfig_data)
    return add_data(config, options->kubeconfig_data, env, f);
  if (text_is_set(options->kubeconfig))
    return add_file(config, options->kubeconfig, true, env, f);

  char path[PATH_MAX];
  const char *list = getenv("KUBECONFIG"), *home = getenv("HOME");
  if (!text_is_set(list)) {
    snprintf(path, sizeof path, "%s/.kube/config", home ? home : "");
    return add_file(config, path, false, env, f);
  }
  while (*(list += strspn(list, ":"))) {
    size_t size = strcspn(list, ":");
    snprintf(path, sizeof path, "%.*s", (int)size, list);
    if (!add_file(config, path, false, env, f))
      return false;
    list += size;
  }
  return true;
}

void kubeconfig_free(kubeconfig *config) {
  json_free(config->files);
  buffer_free(&config->searched);
  config->files = NULL;
}

const char *kubeconfig_current_context(const kubeconfig *config) {
  JSON_EACH (file, config->files)
    if (text_is_set(json_get_text(file, "current-context")))
      return json_get_text(file, "current-context");
  return NULL;
}

bool kubeconfig_find(const kubeconfig *config, const char *kind, const char *name,
                     kubeconfig_entry *entry) {
  JSON_EACH (file, config->files) {
    JSON_EACH (candidate, entries_of(file, kind)) {
      if (text_is(json_get_text(candidate, "name"), name)) {
        *entry = (kubeconfig_entry){name, json_get(candidate, kind), json_key(file)};
        return true;
      }
    }
  }
  return false;
}

json *kubeconfig_contexts(const kubeconfig *config) {
  json *names = json_new_object();
  bool ok = names != NULL;
  JSON_EACH (file, config->files) {
    JSON_EACH (entry, entries_of(file, "context")) {
      const char *name = json_get_text(entry, "name");
      ok = ok && (!text_is_set(name) || json_add(names, name, json_new_boolean(true)));
    }
  }
  if (ok && json_drop_repeated_keys(names, NULL, NULL))
    return names;
  json_free(names);
  return NULL;
}

void kubeconfig_resolve_path(buffer *out, const char *file, const char *path) {
  char directory[PATH_MAX];
  const char *slash = file ? strrchr(file, '/') : NULL;
  if (*path != '/' && slash)
    buffer_add(out, file, (size_t)(slash - file) + 1);
  else if (*path != '/' && getcwd(directory, sizeof directory))
    buffer_format(out, "%s/", directory);
  buffer_add_text(out, path);
}
