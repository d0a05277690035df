/* CEL's values. They are passed by value, and point only to memory that never changes. */
#pragma once

#include "data/cel/cel.h"
#include "data/decimal.h"

typedef enum cel_kind {
  CEL_NOTHING, /* no value: an argument that was not given, a member that is not there */
  CEL_ERROR,
  CEL_NULL,
  CEL_BOOL,
  CEL_INT,
  CEL_UINT,
  CEL_DOUBLE,
  CEL_STRING,
  CEL_BYTES,
  CEL_TIMESTAMP,
  CEL_DURATION,
  CEL_LIST,
  CEL_MAP, /* also an object */
  CEL_TYPE,
  CEL_OPTIONAL,
  CEL_QUANTITY,
  CEL_URL,
  CEL_IP,
  CEL_CIDR,
  CEL_SEMVER,
  CEL_FORMAT,
  CEL_ANY, /* only in a function's signature */
} cel_kind;

#define CEL_SECOND INT64_C(1000000000)
/* Of the years 1 and 9999. */
#define CEL_FIRST_SECOND INT64_C(-62135596800)
#define CEL_LAST_SECOND INT64_C(253402300799)

typedef struct cel_time {
  int64_t seconds;
  int32_t nanoseconds;
  int32_t offset; /* of the zone that it was written in, which string() shows again */
} cel_time;

typedef struct cel_quantity {
  decimal value;
  bool is_small; /* the server holds it in 64 bits; only then can it be an integer */
  bool is_sum;   /* the result of add() or sub() */
} cel_quantity;

/* An IP address, or a CIDR. */
typedef struct cel_network {
  uint8_t bytes[16];
  int bits, prefix;
} cel_network;

typedef struct cel_version {
  uint64_t numbers[3];
  span prerelease;
  const char *text;
} cel_version;

struct cel_value {
  cel_kind kind;
  bool is_empty_sum; /* an int 0 that only a type checker could tell from 0u, 0.0 or 0s */
  union {
    bool boolean;
    int64_t integer; /* also a duration's nanoseconds */
    uint64_t natural;
    double real;
    span text; /* of a string or bytes; with a NUL after it, of an error, a URL or a format */
    cel_time time;
    const struct cel_list *list;
    const struct cel_map *map;
    cel_kind type;
    const cel_value *held; /* by an optional; NULL for none */
    const cel_quantity *quantity;
    const cel_network *network;
    const cel_version *version;
  };
};

/* An item or a member may be an error, where the data does not fit its shape. */
typedef struct cel_list {
  const cel_shape *shape; /* only of one that came with a shape */
  size_t count;
  cel_value items[];
} cel_list;

typedef struct cel_entry {
  cel_value key, value;
  uint32_t position; /* before sorting */
  bool is_hidden;    /* an object's null or undeclared member counts only in comparisons */
} cel_entry;

typedef struct cel_map {
  const cel_shape *shape; /* the same; the names of an object are escaped in expressions */
  size_t count;
  cel_entry entries[]; /* sorted by key */
} cel_map;

/* A set, or a list that is a map. */
static inline bool cel_is_unordered(const cel_list *list) {
  return list->shape && (list->shape->is_set || list->shape->list_keys);
}

static inline bool cel_is_object(const cel_map *map) {
  return map->shape && map->shape->kind == CEL_SHAPE_OBJECT;
}

static inline cel_value cel_bool(bool boolean) {
  return (cel_value){CEL_BOOL, .boolean = boolean};
}

static inline cel_value cel_int(int64_t integer) {
  return (cel_value){CEL_INT, .integer = integer};
}

static inline cel_value cel_uint(uint64_t natural) {
  return (cel_value){CEL_UINT, .natural = natural};
}

static inline cel_value cel_double(double real) {
  return (cel_value){CEL_DOUBLE, .real = real};
}

static inline cel_value cel_string(span text) {
  return (cel_value){CEL_STRING, .text = text};
}

static inline cel_value cel_duration(int64_t nanoseconds) {
  return (cel_value){CEL_DURATION, .integer = nanoseconds};
}

static inline cel_value cel_list_value(const cel_list *list) {
  return (cel_value){CEL_LIST, .list = list};
}

static inline cel_value cel_none(void) {
  return (cel_value){CEL_OPTIONAL, .held = NULL};
}

/* `message` is not copied. */
static inline cel_value cel_error(const char *message) {
  return (cel_value){CEL_ERROR, .text = span_of(message)};
}

static inline cel_value cel_no_overload(void) {
  return cel_error("no such overload");
}

/* The error for a value of another kind than was needed. */
static inline cel_value cel_mismatch(cel_value got) {
  return got.kind == CEL_ERROR ? got : cel_no_overload();
}

static inline bool cel_is_number(cel_value v) {
  return v.kind == CEL_INT || v.kind == CEL_UINT || v.kind == CEL_DOUBLE;
}

/* Of a string or bytes, and else 0. */
static inline size_t cel_text_size(cel_value v) {
  return v.kind == CEL_STRING || v.kind == CEL_BYTES ? v.text.size : 0;
}

static inline bool cel_is_true(cel_value v) {
  return v.kind == CEL_BOOL && v.boolean;
}

static inline const char *cel_kind_name(cel_kind kind) {
  static const char *const names[] = {
      [CEL_NOTHING] = "nothing",
      [CEL_ERROR] = "error",
      [CEL_NULL] = "null_type",
      [CEL_BOOL] = "bool",
      [CEL_INT] = "int",
      [CEL_UINT] = "uint",
      [CEL_DOUBLE] = "double",
      [CEL_STRING] = "string",
      [CEL_BYTES] = "bytes",
      [CEL_TIMESTAMP] = "google.protobuf.Timestamp",
      [CEL_DURATION] = "google.protobuf.Duration",
      [CEL_LIST] = "list",
      [CEL_MAP] = "map",
      [CEL_TYPE] = "type",
      [CEL_OPTIONAL] = "optional_type",
      [CEL_QUANTITY] = "kubernetes.Quantity",
      [CEL_URL] = "kubernetes.URL",
      [CEL_IP] = "net.IP",
      [CEL_CIDR] = "net.CIDR",
      [CEL_SEMVER] = "kubernetes.Semver",
      [CEL_FORMAT] = "kubernetes.NamedFormat",
      [CEL_ANY] = "dyn",
  };
  return names[kind];
}
