#include "data/json/json.h"

#include "data/json/encoding.h"
#include "data/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { HAS_LINE = 1 << 14, CJSON_TYPE_BITS = 0xFF };

json_type json_type_of(const json *node) {
  switch (node ? node->type & CJSON_TYPE_BITS : cJSON_Invalid) {
  case cJSON_String:
    return node->valuestring[0] == INTEGER_TAG ? JSON_INTEGER
           : node->valuestring[0] == FLOAT_TAG ? JSON_FLOAT
                                               : JSON_STRING;
  case cJSON_Number:
    return JSON_INTEGER;
  case cJSON_Object:
    return JSON_OBJECT;
  case cJSON_Array:
    return JSON_ARRAY;
  case cJSON_True:
  case cJSON_False:
    return JSON_BOOLEAN;
  case cJSON_NULL:
    return JSON_NULL;
  default:
    return JSON_ABSENT;
  }
}

const char *json_type_name(json_type type) {
  static const char *const names[] = {"absent", "null",   "boolean", "integer",
                                      "number", "string", "array",   "object"};
  return names[type];
}

size_t json_count(const json *parent) {
  size_t count = 0;
  JSON_EACH (item, parent)
    count++;
  return count;
}

size_t json_cost(const json *node) {
  size_t cost = JSON_NODE_COST + (node->string ? strlen(node->string) : 0) +
                (node->valuestring ? strlen(node->valuestring) : 0);
  JSON_EACH (child, node)
    cost += json_cost(child);
  return cost;
}

json *json_get(const json *object, const char *key) {
  JSON_EACH (member, object)
    if (text_is(member->string, key))
      return member;
  return NULL;
}

bool json_is_true(const json *node) {
  return cJSON_IsTrue(node);
}

int64_t json_integer(const json *node) {
  if (json_type_of(node) != JSON_INTEGER)
    return 0;
  return node->valuestring ? strtoll(node->valuestring + 1, NULL, 10) : (int64_t)node->valuedouble;
}

double json_number(const json *node) {
  if (json_type_of(node) == JSON_FLOAT)
    return float_parse(node->valuestring + 1, NULL);
  return (double)json_integer(node);
}

const char *json_text(const json *node) {
  return json_type_of(node) == JSON_STRING ? node->valuestring : NULL;
}

const char *json_get_text(const json *object, const char *key) {
  return json_text(json_get(object, key));
}

const char *json_bytes(const char *text, size_t *size, buffer *scratch) {
  const char *stop = strchrnul(text, ESCAPED_NUL[0]);
  *size = (size_t)(stop - text);
  if (!*stop)
    return text;
  buffer_truncate(scratch, 0);
  for (; *stop; stop = strchrnul(text, ESCAPED_NUL[0])) {
    buffer_add(scratch, text, (size_t)(stop - text));
    buffer_add_char(scratch, '\0');
    text = stop + (stop[1] ? 2 : 1);
  }
  buffer_add_text(scratch, text);
  *size = scratch->size;
  return scratch->failed ? NULL : scratch->data;
}

bool json_has_mark(const json *node, json_mark mark) {
  return node && (node->type & (int)mark);
}

void json_set_mark(json *node, json_mark mark) {
  node->type |= (int)mark;
}

int json_line(const json *node) {
  return node && (node->type & HAS_LINE) ? node->valueint : 0;
}

void json_set_line(json *node, int line) {
  node->type |= HAS_LINE;
  node->valueint = line;
}

void json_make_array(json *node) {
  node->type = (node->type & ~CJSON_TYPE_BITS) | cJSON_Array;
}

/* From cJSON's allocator, which an embedding program may have replaced. */
static char *escaped_copy(const char *bytes, size_t size) {
  size_t nuls = 0;
  for (const char *p = bytes; (p = memchr(p, '\0', size - (size_t)(p - bytes))); p++)
    nuls++;
  char *text = cJSON_malloc(size + nuls + 1), *out = text;
  if (!text)
    return NULL;
  if (nuls == 0)
    out = mempcpy(out, bytes, size);
  for (size_t i = 0; nuls && i < size; i++)
    out = bytes[i] ? mempcpy(out, bytes + i, 1) : mempcpy(out, ESCAPED_NUL, 2);
  *out = '\0';
  return text;
}

json *json_new_null(void) {
  return cJSON_CreateNull();
}

json *json_new_boolean(bool value) {
  return cJSON_CreateBool(value);
}

json *json_new_integer(int64_t value) {
  if (value > -(1LL << 53) && value < 1LL << 53)
    return cJSON_CreateNumber((double)value);
  char text[24];
  snprintf(text, sizeof text, "%c%" PRId64, INTEGER_TAG, value);
  return cJSON_CreateString(text);
}

json *json_new_float(double finite_value) {
  char text[1 + FLOAT_TEXT_SIZE] = {FLOAT_TAG};
  float_format(finite_value, text + 1);
  return cJSON_CreateString(text);
}

json *json_new_string(const char *utf8, size_t size) {
  json *node = cJSON_CreateNull();
  if (!node)
    return NULL;
  node->type = cJSON_String;
  node->valuestring = escaped_copy(utf8, size);
  if (node->valuestring)
    return node;
  cJSON_Delete(node);
  return NULL;
}

json *json_new_text(const char *text) {
  return cJSON_CreateString(text);
}

json *json_new_array(void) {
  return cJSON_CreateArray();
}

json *json_new_object(void) {
  return cJSON_CreateObject();
}

json *json_copy(const json *node) {
  return cJSON_Duplicate(node, true);
}

void json_free(json *node) {
  cJSON_Delete(node);
}

json *json_append(json *array, json *item) {
  if (cJSON_AddItemToArray(array, item))
    return item;
  cJSON_Delete(item);
  return NULL;
}

json *json_add_bytes(json *object, const char *utf8_key, size_t key_size, json *item) {
  char *key = item ? escaped_copy(utf8_key, key_size) : NULL;
  if (!key) {
    cJSON_Delete(item);
    return NULL;
  }
  cJSON_free(item->string);
  item->string = key;
  return json_append(object, item);
}

json *json_add(json *object, const char *key, json *item) {
  return json_add_bytes(object, key, strlen(key), item);
}

json *json_replace(json *parent, json *old, json *item) {
  if (!item)
    return NULL;
  cJSON_free(item->string);
  item->string = old->string;
  old->string = NULL;
  json_set_line(item, json_line(old));
  cJSON_ReplaceItemViaPointer(parent, old, item);
  return item;
}

json *json_detach(json *parent, json *child) {
  return cJSON_DetachItemViaPointer(parent, child);
}

void json_remove(json *object, const char *key) {
  for (json *member = json_first(object), *next; member; member = next) {
    next = member->next;
    if (text_is(member->string, key))
      json_free(json_detach(object, member));
  }
}

typedef struct ranked {
  json *member;
  size_t position;
} ranked;

static int by_key(const void *left, const void *right) {
  const ranked *a = left, *b = right;
  int order = strcmp(a->member->string, b->member->string);
  return order ? order : a->position < b->position ? -1 : 1;
}

json **json_sorted_members(const json *object, size_t *count) {
  ranked *ranks = malloc((json_count(object) + 1) * sizeof *ranks);
  if (!ranks)
    return NULL;
  size_t size = 0;
  for (json *member = json_first(object); member; member = member->next, size++)
    ranks[size] = (ranked){member, size};
  qsort(ranks, size, sizeof *ranks, by_key);
  json **members = (json **)ranks;
  for (size_t i = 0; i < size; i++)
    memmove(&members[i], &ranks[i].member, sizeof(json *));
  *count = size;
  return members;
}

bool json_drop_repeated_keys(json *node, void (*report)(void *user, const json *dropped),
                             void *user) {
  if (json_type_of(node) == JSON_OBJECT && node->child && node->child->next) {
    size_t count;
    json **members = json_sorted_members(node, &count);
    if (!members)
      return false;
    for (size_t i = 0; i + 1 < count; i++) {
      if (strcmp(members[i]->string, members[i + 1]->string) != 0)
        continue;
      if (report)
        report(user, members[i]);
      json_free(json_detach(node, members[i]));
    }
    free(members);
  }
  JSON_EACH (child, node)
    if (!json_drop_repeated_keys(child, report, user))
      return false;
  return true;
}
