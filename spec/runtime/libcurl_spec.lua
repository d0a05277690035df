local helpers = require "spec.helpers"

---Compiles the code that uses libcurl.
local function make(variable)
  local build = helpers.temp_dir()
  local objects = { build .. "/runtime/net/easy.o", build .. "/runtime/net/http.o" }
  local argv =
    { "make", "-s", "BUILD=" .. build, "CFLAGS=-Werror", variable, table.unpack(objects) }
  return helpers.run(argv, { env = { MAKEFLAGS = false } })
end

---Flags under which the installed headers pass for those of an older libcurl.
local function headers_of(version_number)
  local header = [[
#include_next <curl/curl.h>
#undef LIBCURL_VERSION_NUM
#define LIBCURL_VERSION_NUM %s
#pragma GCC poison curl_easy_header
]]
  local folder = helpers.temp_dir { ["curl/curl.h"] = header:format(version_number) }
  return "INCLUDES=-Iruntime -DCURL_DISABLE_DEPRECATION -isystem " .. folder
end

describe("the build", function()
  it("takes libcurl 7.81", function()
    local result = make(headers_of "0x075100")
    assert.equal(0, result.status, result.stderr)
  end)

  it("says that an older libcurl will not do", function()
    local result = make(headers_of "0x074400")
    assert.not_equal(0, result.status)
    assert.matches("klua needs libcurl 7.81 or later", result.stderr, 1, true)
  end)

  -- On Debian, git brings it along.
  local pipe = assert(io.popen "cc -print-file-name=libcurl-gnutls.so.4")
  local gnutls = pipe:read "l"
  pipe:close()
  local with_gnutls = gnutls and gnutls:find "^/" and it or pending
  with_gnutls("says that a libcurl with GnuTLS will not do", function()
    local result = make("LIBS=" .. gnutls)
    assert.not_equal(0, result.status)
    assert.matches("needs a libcurl built with OpenSSL, and this one has GnuTLS", result.stderr)
  end)
end)
