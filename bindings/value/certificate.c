/* klua.native.certificate */
#include "data/certificate.h"
#include "binding.h"
#include "data/self_signed.h"

static int certificate_release(lua_State *L) {
  certificate_free(lua_touserdata(L, 1));
  return 0;
}

static void set_text(lua_State *L, const char *key, const buffer *text) {
  lua_pushlstring(L, buffer_text(text), text->size);
  lua_setfield(L, -2, key);
}

static int read_der(lua_State *L) {
  static const binding_type type = {
      .name = "klua.CertificateHolder", .release = certificate_release, .closable = true};
  size_t size;
  const char *der = luaL_checklstring(L, 1, &size);
  certificate *c = binding_new(L, &type, sizeof *c, 0);
  lua_toclose(L, -1);
  certificate_result result = certificate_read(c, der, size);
  if (result == CERTIFICATE_NO_MEMORY)
    binding_raise_no_memory(L);
  if (result != CERTIFICATE_OK)
    return 0;
  lua_newtable(L);
  set_text(L, "subject", &c->subject);
  set_text(L, "issuer", &c->issuer);
  set_text(L, "serial", &c->serial);
  if (c->common_name.size)
    set_text(L, "common_name", &c->common_name);
  lua_pushinteger(L, c->not_before);
  lua_setfield(L, -2, "not_before");
  lua_pushinteger(L, c->not_after);
  lua_setfield(L, -2, "not_after");
  lua_pushboolean(L, c->is_ca);
  lua_setfield(L, -2, "is_ca");
  lua_pushlstring(L, buffer_text(&c->names), c->names.size);
  return 2;
}

static int pem_release(lua_State *L) {
  buffer_free(lua_touserdata(L, 1));
  return 0;
}

static int self_signed(lua_State *L) {
  static const binding_type type = {
      .name = "klua.PemHolder", .release = pem_release, .closable = true};
  self_signed_request request = {
      .key = binding_text_field(L, 1, "key"),
      .common_name = binding_text_field(L, 1, "common_name"),
      .names = binding_text_field(L, 1, "names"),
      .not_before = (int64_t)binding_number_field(L, 1, "not_before", 0),
      .not_after = (int64_t)binding_number_field(L, 1, "not_after", 0),
  };
  buffer *pem = binding_new(L, &type, sizeof *pem, 0);
  lua_toclose(L, -1);
  if (!self_signed_make(pem, &request))
    failure_raise(L, "Failed", "cannot make a certificate for %s", request.names);
  lua_pushlstring(L, pem->data, pem->size);
  return 1;
}

NATIVE_FUNCTIONS(certificate) = {{"read", read_der}, {"self_signed", self_signed}, {NULL, NULL}};
