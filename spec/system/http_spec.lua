local helpers = require "spec.helpers"
local klua = require "klua"

local function raises(reason, text, opts)
  return helpers.raises(reason, function()
    klua.http(opts)
  end, text)
end

local function respond(request, reply)
  local query = request.query
  if request.path == "/redirect" then
    return tonumber(query.status or 307), "", { Location = query.to }
  elseif request.path == "/stall" then
    reply:stall()
  elseif request.path == "/reset" then
    reply:reset()
  end
  local headers = { ["Content-Type"] = query.type or "text/plain", ["X-Twice"] = { "a", "b" } }
  return tonumber(query.status or 200), query.body or request.body, headers
end

local function last_request(server)
  return table.remove(server:requests())
end

describe("klua.http", function()
  local server, other
  setup(function()
    server, other = helpers.server(respond), helpers.server(respond)
  end)

  it("gets a URL", function()
    local result = klua.http(server.url .. "/?body=hello")
    assert.same({ 200, "hello", "a, b" }, { result.status, result.body, result.headers["x-twice"] })
    assert.is_nil(result.json)
    local request = last_request(server)
    assert.equal("GET", request.method)
    assert.equal("klua/" .. klua.version, request.headers["user-agent"])
    assert.is_nil(request.headers.authorization)
  end)

  it("posts and reads JSON", function()
    local value = { n = math.maxinteger, none = klua.array() }
    local query = { type = "application/problem+json; charset=utf-8" }
    local result = klua.http { url = server.url, query = query, json = value }
    assert.equal(klua.json.encode(value), klua.json.encode(result.json))
    local request = last_request(server)
    assert.same({ "POST", "application/json" }, { request.method, request.headers["content-type"] })
    local broken = klua.http { url = server.url, query = query, body = "{" }
    assert.same({ "{" }, { broken.body, broken.json })
  end)

  it("sends bytes, headers and a query as they are given", function()
    local headers = { ["User-Agent"] = "mine", ["X-List"] = { 1, "b" }, ["X-Empty"] = "" }
    klua.http {
      url = server.url .. "/a?own=1#place",
      method = "put",
      query = { ["k&="] = "a b&c=é#+", twice = { 1, true } },
      headers = headers,
      body = "\0\255",
    }
    local request = last_request(server)
    assert.same({ "PUT", "\0\255" }, { request.method, request.body })
    assert.equal("/a?own=1&k%26%3D=a%20b%26c%3D%C3%A9%23%2B&twice=1&twice=true", request.target)
    local got = request.headers
    assert.same({ "mine", "1, b", "" }, { got["user-agent"], got["x-list"], got["x-empty"] })
    assert.is_nil(got["content-type"])
    klua.http { url = server.url, method = "POST" }
    assert.equal("0", last_request(server).headers["content-length"])
  end)

  it("raises for a status from 400, without the URL's secrets", function()
    local url = server.url:gsub("//", "//me:secret@") .. "/hooks/secretsecretsecretsecret"
    local opts =
      { url = url, query = { status = 500, key = "secret" }, body = " no such\nchannel " }
    local err = raises("Failed", nil, opts)
    local expected = "POST %s/hooks/…: the server answered HTTP 500: no such channel"
    assert.same({ expected:format(server.url), 500 }, { err.message, err.code })
    opts.check = false
    assert.same(klua.http(opts), err.result)
    raises("NotFound", "404", server.url .. "?status=404")
  end)

  it("keeps credentials for the server that they were meant for", function()
    local headers = { Authorization = "Bearer a", ["X-Vault-Token"] = "b", Accept = "text/x" }
    local function arrives(at, to)
      klua.http { url = server.url .. "/redirect", query = { to = to }, headers = headers }
      local got = last_request(at).headers
      return { got.authorization or false, got["x-vault-token"] or false, got.accept }
    end
    assert.same({ "Bearer a", "b", "text/x" }, arrives(server, "/here"))
    assert.same({ false, false, "text/x" }, arrives(other, other.url))
    assert.same({ false, false, "text/x" }, arrives(server, "http://localhost:" .. server.port))
    assert.same(
      { false, false, "text/x" },
      arrives(server, other.url .. "/redirect?to=" .. server.url)
    )
  end)

  it("keeps a URL's password for its own server too", function()
    local url = server.url:gsub("//", "//me:secret@") .. "/redirect"
    for _, to in ipairs { other.url, (other.url:gsub("http:", "")) } do
      klua.http { url = url, query = { to = to } }
      assert.equal(
        "Basic " .. klua.base64.encode "me:secret",
        last_request(server).headers.authorization
      )
      assert.is_nil(last_request(other).headers.authorization)
    end
  end)

  it("repeats a write after a redirect, unless that points to its result", function()
    for _, case in ipairs {
      { "POST", 301, "POST" },
      { "POST", 302, "GET" },
      { "PUT", 302, "PUT" },
      { "PUT", 303, "GET" },
      { "POST", 307, "POST" },
      { "DELETE", 308, "DELETE" },
    } do
      local method, status, expected = table.unpack(case)
      local query = { to = "/next", status = status }
      klua.http { url = server.url .. "/redirect", method = method, query = query, body = "a" }
      local request = last_request(server)
      assert.same({ expected, expected == "GET" and "" or "a" }, { request.method, request.body })
    end
    local stayed = klua.http { url = server.url .. "/redirect?to=/a", follow_redirects = false }
    assert.same({ 307, "/a" }, { stayed.status, stayed.headers.location })
  end)

  it("verifies TLS with ca_file", function()
    local secure = helpers.server(respond, { tls = true })
    assert.equal(200, klua.http({ url = secure.url, ca_file = secure.ca_file }).status)
    raises("Unreachable", "certificate", { url = secure.url, method = "POST" })
    raises("Invalid", "no PEM certificate", { url = secure.url, ca_file = helpers.temp_file "" })
  end)

  it("sends a write once, and says when its outcome is unknown", function()
    klua.http(server.url)
    local before = #server:requests()
    raises("OutcomeUnknown", "may have acted", { url = server.url .. "/reset", body = "a" })
    assert.equal(before + 1, #server:requests())
    local nobody = "http://127.0.0.1:" .. helpers.free_port()
    raises("Unreachable", "POST " .. nobody, { url = nobody, body = "a" })
  end)

  it("has a timeout and a size limit, and can be cancelled", function()
    raises("Timeout", "GET " .. server.url, { url = server.url .. "/stall", timeout = 0.05 })
    raises("Failed", "limit of 3 bytes", { url = server.url .. "?body=four", max_size = 3 })
    local waiting = klua.spawn(klua.http, other.url .. "/stall")
    helpers.eventually(function()
      return last_request(other).path == "/stall"
    end)
    waiting:cancel()
    helpers.raises("Cancelled", function()
      waiting:join()
    end)
  end)

  it("shares neither connections nor credentials with a cluster", function()
    local kube = klua.connect { kubeconfig = server:kubeconfig() }
    local function of_cluster()
      kube:request("GET", "/", { raw = true })
      return last_request(server).connection
    end
    local function of_script()
      klua.http(server.url)
      assert.is_nil(last_request(server).headers.authorization)
      return last_request(server).connection
    end
    local clusters = of_cluster()
    raises("Timeout", nil, { url = server.url .. "/stall", timeout = 0.05 })
    local scripts = of_script()
    assert.not_equal(clusters, scripts)
    assert.equal(clusters, of_cluster())
    helpers.raises("Timeout", function()
      kube:request("GET", "/stall", { timeout = 0.05 })
    end)
    assert.equal(scripts, of_script())
  end)

  it("refuses a bad request before sending it", function()
    local url, before = server.url, #server:requests()
    raises("Invalid", "takes a URL", {})
    raises("Invalid", "must start with http", "localhost/a")
    raises("Invalid", "line break", url .. "\n")
    for _, mark in ipairs { "/", "?", "#" } do
      local with_password = url:gsub("//", "//user:1secret" .. mark .. "x@")
      local err = helpers.raises("Invalid", function()
        klua.http(with_password)
      end, "unescaped")
      assert.not_matches("secret", tostring(err))
    end
    raises("Invalid", "one word", { url = url, method = "GET /a" })
    raises("Invalid", "not both", { url = url, body = "", json = {} })
    raises("Invalid", "HEAD", { url = url, method = "HEAD", body = "" })
    raises("Invalid", "X-A holds a line break", { url = url, headers = { ["X-A"] = "a\nB: c" } })
    raises("Invalid", "header's name", { url = url, headers = { ["A: b"] = "c" } })
    raises("Invalid", "must be names", { url = url, headers = { "A: b" } })
    raises("Invalid", "cannot be set", { url = url, headers = { ["Content-Length"] = 1 } })
    assert.equal(before, #server:requests())
  end)
end)
