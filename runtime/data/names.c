#include "data/names.h"

#include "data/text.h"

#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz" DIGITS

enum { LONGEST_LABEL = 63, LONGEST_SUBDOMAIN = 253 };

static const char *const name_rules[] = {
    [NAME_SUBDOMAIN] = "must be at most 253 lower-case letters, digits, '-' or '.'" NAME_ENDS,
    [NAME_LABEL] = "must be at most 63 lower-case letters, digits or '-'" NAME_ENDS,
    [NAME_PATH_SEGMENT] = "may not be '.' or '..', nor contain '/' or '%'",
    [NAME_NONE] = "",
};

static bool is_word(const char *text, size_t size, const char *letters, const char *inside) {
  for (size_t i = 0; i < size; i++)
    if (!strchr(letters, text[i]) && (i == 0 || i == size - 1 || !strchr(inside, text[i])))
      return false;
  return size > 0;
}

static bool is_domain(const char *text, size_t size, const char *letters) {
  for (const char *part = text, *end = text + size; size <= LONGEST_SUBDOMAIN;) {
    const char *dot = memchr(part, '.', (size_t)(end - part));
    if (!is_word(part, (size_t)((dot ? dot : end) - part), letters, "-"))
      return false;
    if (!dot)
      return true;
    part = dot + 1;
  }
  return false;
}

static bool is_dns_label(const char *text) {
  return strlen(text) <= LONGEST_LABEL && is_word(text, strlen(text), LOWER_CASE, "-");
}

static bool is_dns_subdomain(const char *text) {
  return is_domain(text, strlen(text), LOWER_CASE);
}

bool name_is_label_word(const char *text) {
  return strlen(text) <= LONGEST_LABEL && is_word(text, strlen(text), ALPHANUMERIC, "-_.");
}

static bool is_qualified_name(const char *text, const char *domain_letters) {
  const char *slash = strchr(text, '/');
  return slash ? is_domain(text, (size_t)(slash - text), domain_letters) &&
                     name_is_label_word(slash + 1)
               : name_is_label_word(text);
}

bool name_follows_rule(const char *name, name_rule rule, bool is_prefix) {
  if (rule == NAME_PATH_SEGMENT)
    return !strpbrk(name, "/%") && (is_prefix || !text_has_word(". ..", name));
  char masked[LONGEST_SUBDOMAIN + 2];
  size_t size = strlen(name);
  if (is_prefix && size > 1 && size <= sizeof masked && name[size - 1] == '-') {
    snprintf(masked, sizeof masked, "%.*sa", (int)size - 2, name);
    name = masked;
  }
  return rule == NAME_NONE || (rule == NAME_LABEL ? is_dns_label(name) : is_dns_subdomain(name));
}

const char *name_rule_text(name_rule rule) {
  return name_rules[rule];
}

bool name_is_qualified(const char *text) {
  return is_qualified_name(text, LOWER_CASE);
}

bool name_is_annotation_key(const char *text) {
  return is_qualified_name(text, ALPHANUMERIC);
}

bool name_is_kind(const char *text) {
  return strlen(text) <= LONGEST_LABEL && is_word(text, strlen(text), ALPHANUMERIC, "-") &&
         *text > '9';
}
