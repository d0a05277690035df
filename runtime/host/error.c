/* The host's last error, copied out of Lua so that reading it cannot fail. */
#include "host/host.h"

#include "data/text.h"

enum { LONGEST_TEXT = 64 * 1024 };
enum { VALUE_SLOT = 1, TRACEBACK_SLOT };

static const char *const field_names[ERROR_FIELD_COUNT] = {
    "reason", "message", "where", "verb", "object", "context", "causes", "traceback",
};

static const struct {
  const char *text, *reason;
} statuses[] = {
    [KLUA_OK] = {"success", NULL},
    [KLUA_PENDING] = {"still running", NULL},
    [KLUA_FAILED] = {"the script failed", "Failed"},
    [KLUA_INTERRUPTED] = {"interrupted", "Cancelled"},
    [KLUA_EXITED] = {"the script exited", "Exited"},
    [KLUA_TIME_LIMIT] = {"time limit reached", "TimeLimit"},
    [KLUA_MEMORY_LIMIT] = {"memory limit reached", "MemoryLimit"},
    [KLUA_NO_MEMORY] = {"not enough memory", "Failed"},
    [KLUA_MISUSE] = {"wrong use of the API", "Invalid"},
};

const char *klua_status_text(klua_status status) {
  bool known = (unsigned)status < sizeof statuses / sizeof *statuses;
  return known ? statuses[status].text : "unknown status";
}

const char *error_text(const host_error *error) {
  if (error->status == KLUA_OK)
    return "";
  return error->text.size ? error->text.data : klua_status_text(error->status);
}

const char *error_field_text(const host_error *error, const char *name) {
  if (error->status == KLUA_OK)
    return NULL;
  for (int i = 0; i < ERROR_FIELD_COUNT; i++)
    if (text_is(name, field_names[i]) && error->fields[i].size)
      return error->fields[i].data;
  if (text_is(name, "reason"))
    return statuses[error->status].reason;
  return text_is(name, "message") ? error_text(error) : NULL;
}

const char *klua_error(const klua_host *host) {
  return error_text(&host->error);
}

const char *klua_error_field(const klua_host *host, const char *name) {
  return error_field_text(&host->error, name);
}

int klua_error_code(const klua_host *host) {
  return host->error.code;
}

void error_free(host_error *error) {
  buffer_free(&error->text);
  for (int i = 0; i < ERROR_FIELD_COUNT; i++)
    buffer_free(&error->fields[i]);
  *error = (host_error){0};
}

void host_clear_error(klua_host *host) {
  error_free(&host->error);
}

host_error host_swap_error(klua_host *host, host_error replacement) {
  host_error taken = host->error;
  host->error = replacement;
  return taken;
}

static void add_printable(buffer *out, const char *text, size_t size) {
  char piece[256];
  for (size_t used = 0; used < size && out->size < LONGEST_TEXT;) {
    used += copy_printable(piece, sizeof piece, text + used, size - used);
    buffer_add_text(out, piece);
  }
}

void host_locate_error(klua_host *host, const char *where, size_t size) {
  buffer *field = &host->error.fields[ERROR_WHERE];
  if (!field->size)
    add_printable(field, where, size);
}

klua_status host_fail(klua_host *host, klua_status status, const char *format, ...) {
  char text[512];
  PRINT_ARGUMENTS(text, format);
  host_clear_error(host);
  add_printable(&host->error.text, text, strlen(text));
  return host->error.status = status;
}

/* Replaces the value on top with its JSON, or with nil if it has none. */
static void encode(lua_State *L) {
  host_push_private(L, "klua.native.json", "encode");
  lua_insert(L, -2);
  if (lua_pcall(L, 1, 1, 0) != LUA_OK) {
    lua_pop(L, 1);
    lua_pushnil(L);
  }
}

static void copy_fields(lua_State *L, host_error *error) {
  for (int i = 0; i < ERROR_TRACEBACK; i++) {
    lua_pushstring(L, field_names[i]);
    if (lua_rawget(L, VALUE_SLOT) == LUA_TTABLE && i == ERROR_CAUSES && lua_rawlen(L, -1))
      encode(L);
    if (lua_type(L, -1) == LUA_TSTRING && lua_rawlen(L, -1) <= LONGEST_TEXT)
      buffer_add_text(&error->fields[i], lua_tostring(L, -1));
    lua_pop(L, 1);
  }
  lua_pushliteral(L, "code");
  lua_rawget(L, VALUE_SLOT);
  error->code = (int)lua_tointeger(L, -1);
}

static int describe(lua_State *L) {
  host_error *error = &host_of(L)->error;
  size_t size;
  const char *text = lua_tolstring(L, TRACEBACK_SLOT, &size);
  /* The last frame is always the scheduler's. */
  const char *last_line = text ? strrchr(text, '\n') : NULL;
  if (last_line)
    add_printable(&error->fields[ERROR_TRACEBACK], text, (size_t)(last_line - text));
  bool is_plain_table = false;
  if (lua_istable(L, VALUE_SLOT)) {
    copy_fields(L, error);
    is_plain_table = luaL_getmetafield(L, VALUE_SLOT, "__tostring") == LUA_TNIL;
  }
  lua_pushvalue(L, VALUE_SLOT);
  if (is_plain_table)
    encode(L);
  text = luaL_tolstring(L, lua_isnil(L, -1) ? VALUE_SLOT : lua_gettop(L), &size);
  add_printable(&error->text, text, size);
  return 0;
}

klua_status host_fail_with_value(klua_host *host) {
  lua_State *L = host->L;
  host_clear_error(host);
  if (!host->context || !lua_checkstack(L, 1)) {
    lua_pop(L, 2);
    return host->error.status = KLUA_NO_MEMORY;
  }
  lua_pushcfunction(L, describe);
  lua_insert(L, -3);
  bool was_wording = host->context->is_wording_error;
  host->context->is_wording_error = true;
  int status = lua_pcall(L, 2, 0, 0);
  host->context->is_wording_error = was_wording;
  if (status != LUA_OK)
    lua_pop(L, 1);
  host->error.status = KLUA_FAILED;
  if (status == LUA_ERRMEM || text_is(klua_error_field(host, "message"), "not enough memory"))
    host->error.status = KLUA_NO_MEMORY;
  return host->error.status;
}
