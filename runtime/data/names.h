/* The forms of Kubernetes' names, keys and label values. */
#pragma once

#include <stdbool.h>

#define NAME_ENDS ", and start and end with a letter or digit"
#define LABEL_WORD_RULE "at most 63 letters, digits, '-', '_' or '.'" NAME_ENDS
#define QUALIFIED_NAME_RULE "must, after an optional domain and '/', be " LABEL_WORD_RULE

typedef enum name_rule { NAME_SUBDOMAIN, NAME_LABEL, NAME_PATH_SEGMENT, NAME_NONE } name_rule;

/* A prefix is what generateName holds. */
bool name_follows_rule(const char *name, name_rule rule, bool is_prefix);
/* "must be ..." */
const char *name_rule_text(name_rule rule);

bool name_is_label_word(const char *text);
bool name_is_qualified(const char *text);
/* As a qualified name, but the domain may have capitals. */
bool name_is_annotation_key(const char *text);
bool name_is_kind(const char *text);
