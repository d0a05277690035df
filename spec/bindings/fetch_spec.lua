local helpers = require "spec.helpers"

local fetch = helpers.private("klua.native.sys").fetch

local function refuses(reason, text, url, opts)
  return helpers.raises(reason, function()
    fetch(url, opts)
  end, text)
end

local function hello()
  return 200, "hello"
end

describe("fetching a URL", function()
  it("returns a body that arrives a byte at a time", function()
    local body = "a\0b\255"
    local server = helpers.server(function(_, reply)
      reply:start()
      reply:chunk(body, 1)
    end)
    assert.equal(body, fetch(server.url .. "/x?a=b%20c"))
    local request = server:requests()[1]
    assert.same({ "GET", "/x", { a = "b c" } }, { request.method, request.path, request.query })
    assert.is_nil(request.headers.authorization)
  end)

  it("follows relative redirects, without the token", function()
    local server = helpers.server(function(request)
      if request.path == "/a/b" then
        return 302, "moved", { Location = "../c" }
      end
      return 200, request.path
    end)
    assert.equal("/c", fetch(server.url .. "/a/b", { token = "secret" }))
    local first, second = table.unpack(server:requests())
    assert.equal("Bearer secret", first.headers.authorization)
    assert.is_nil(second.headers.authorization)
    assert.equal(first.connection, second.connection)
  end)

  it("gives up on a redirect loop", function()
    local server = helpers.server(function()
      return 301, "", { Location = "/again" }
    end)
    refuses("Failed", "too many redirects", server.url)
  end)

  it("verifies TLS, and does not leave it", function()
    local plain = helpers.server(hello)
    local plain_url = plain.url
    local server = helpers.server(function(request)
      return request.path == "/" and 200 or 302, "hello", { Location = plain_url }
    end, { tls = true })
    assert.equal("hello", fetch(server.url, { ca = helpers.ca().cert }))
    refuses("Unreachable", "certificate", server.url, { ca = helpers.ca("other").cert })
    refuses("Failed", "not https", server.url .. "/away", { ca = helpers.ca().cert })
    assert.same({}, plain:requests())
  end)

  it("reaches an IPv6 address", function()
    if not helpers.has_ipv6() then
      return pending "this machine has no ::1"
    end
    local server = helpers.server(hello, { tls = true, ipv6 = true })
    assert.equal("hello", fetch(server.url, { ca = helpers.ca().cert }))
  end)

  it("goes through HTTPS_PROXY", function()
    local server = helpers.server(hello, { tls = true })
    local proxy = helpers.server(function(_, reply)
      reply:tunnel()
    end)
    helpers.setenv { HTTPS_PROXY = proxy.url }
    local address = "cluster.test:" .. server.port
    assert.equal("hello", fetch("https://" .. address, { ca = helpers.ca().cert }))
    assert.equal(address, proxy:requests()[1].target)
  end)

  it("refuses other schemes, also after a redirect", function()
    local file_url = "file://" .. helpers.temp_file "private"
    local server = helpers.server(function()
      return 302, "", { Location = file_url }
    end)
    refuses("Invalid", "only http and https", file_url)
    refuses("Invalid", "only http and https", server.url)
  end)

  it("names the status, but not the URL's secrets", function()
    local server = helpers.server(function() end)
    local err = refuses("NotFound", "404", server.url:gsub("//", "//me:secret@") .. "/a?key=secret")
    assert.equal(404, err.code)
    assert.matches(server.url .. "/a", err.message, 1, true)
    assert.not_matches("secret", err.message)
  end)

  it("stops at the size limit", function()
    local server = helpers.server(function(_, reply)
      reply:start()
      while true do
        reply:chunk(("x"):rep(65536))
      end
    end)
    refuses("Failed", "limit of 1000000 bytes", server.url, { max_size = 1000000 })
  end)

  it("stops at the deadline", function()
    local server = helpers.server(function(_, reply)
      reply:stall()
    end)
    refuses("Timeout", server.url, server.url, { timeout = 0.1 })
  end)

  for _, ending in ipairs { "close", "reset" } do
    it(("never returns a body cut short by a %s"):format(ending), function()
      local server = helpers.server(function(_, reply)
        reply:raw "HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nhalf"
        reply[ending](reply)
      end, { tls = true })
      refuses("Unreachable", server.url, server.url, { ca = helpers.ca().cert })
    end)
  end
end)
