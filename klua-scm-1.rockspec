rockspec_format = "3.0"
package = "klua"
version = "scm-1"

-- `luarocks make` builds this checkout. `make rockspec GIT_URL=...` writes a copy for a git URL.
source = { url = "git+file://." }

description = {
  summary = "Create, patch and query Kubernetes resources from Lua",
  detailed = "Building needs pkg-config and the headers of libcurl, cJSON, libyaml, PCRE2, OpenSSL, wslay and http-parser.",
  license = "MIT",
}

supported_platforms = { "linux" }
dependencies = { "lua >= 5.4, < 5.5" }

build = {
  type = "make",
  build_target = "build/rock/klua.so",
  install_target = "install-module",
  variables = {
    BUILD = "build/rock",
    CFLAGS = "$(CFLAGS)",
    LUA = "$(LUA)",
    -- The headers are those of LuaRocks' own Lua, which pkg-config may not know.
    LUA_PACKAGE = "",
    CPPFLAGS = "-I$(LUA_INCDIR)",
    LUA_CMODDIR = "$(LIBDIR)",
  },
  copy_directories = {},
}
