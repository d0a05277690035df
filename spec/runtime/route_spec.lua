local helpers = require "spec.helpers"
local klua = require "klua"

local raises = helpers.raises

local function api_server(opts)
  return helpers.server(function()
    return 200, { gitVersion = "v9" }
  end, opts or { tls = true })
end

local function version(server, cluster)
  return klua.connect({ kubeconfig = server:kubeconfig { cluster = cluster } }):version().gitVersion
end

describe("TLS", function()
  it("refuses a server that another CA signed, unless told not to check", function()
    local server = api_server()
    for _, ca_file in ipairs { helpers.ca("other").cert_file, false } do
      raises("Unreachable", function()
        version(server, { ["certificate-authority"] = ca_file })
      end, "certificate")
    end
    assert.same({}, server:requests())
    assert.equal(
      "v9",
      version(server, { ["certificate-authority"] = false, ["insecure-skip-tls-verify"] = true })
    )
  end)

  it("verifies tls-server-name in place of the host", function()
    local server = api_server { certificate = helpers.certificate("named", "DNS:api.cluster.test") }
    for _, name in ipairs { false, "wrong.cluster.test" } do
      raises("Unreachable", function()
        version(server, { ["tls-server-name"] = name })
      end)
    end
    assert.equal("v9", version(server, { ["tls-server-name"] = "api.cluster.test" }))
    local request = server:requests()[1]
    assert.same(
      { "api.cluster.test", "127.0.0.1:" .. server.port },
      { request.server_name, request.headers.host }
    )
  end)
end)

describe("a CA file", function()
  it("is read again after a rotation, and is kept while it is empty", function()
    local server, ca_file = api_server(), helpers.temp_file(helpers.ca("other").cert)
    local clients = {
      klua.connect {
        kubeconfig = server:kubeconfig { cluster = { ["certificate-authority"] = ca_file } },
      },
      klua.connect { server = server.url, ca_file = ca_file },
    }
    helpers.write_file(ca_file, "")
    for _, kube in ipairs(clients) do
      raises("Unreachable", function()
        kube:version()
      end, "certificate")
    end
    helpers.write_file(ca_file, helpers.ca().cert)
    for _, kube in ipairs(clients) do
      assert.equal("v9", kube:request("POST", "/a").gitVersion)
    end
    assert.equal(2, #server:requests())
  end)
end)

describe("SSL_CERT_FILE and SSL_CERT_DIR", function()
  local function succeeds(script, env)
    local result = helpers.klua({ "-e", script }, { env = env })
    assert(result.status == 0 or result.stderr:find "certificate", result.stderr)
    return result.status == 0
  end

  it("choose the roots for a cluster with no CA, and for a manifest's URL", function()
    local server = helpers.server(function()
      return 200, { apiVersion = "v1", kind = "ConfigMap", metadata = { name = "a" } }
    end, { tls = true })
    local right, wrong = helpers.ca(), helpers.ca "other"
    local folder = helpers.temp_dir { ["any name"] = right.cert, key = right.key, ["sub/a"] = "" }
    local empty = helpers.temp_dir()
    for _, form in ipairs {
      "klua.connect({ server = %q }):version()",
      "klua.bundle(%q .. '/a.json')",
    } do
      local script = form:format(server.url)
      assert.is_true(succeeds(script, { SSL_CERT_FILE = right.cert_file }))
      assert.is_true(
        succeeds(script, { SSL_CERT_FILE = "/absent", SSL_CERT_DIR = empty .. ":" .. folder })
      )
      assert.is_false(succeeds(script, { SSL_CERT_FILE = wrong.cert_file, SSL_CERT_DIR = empty }))
      assert.is_false(succeeds(script, { SSL_CERT_FILE = "/absent", SSL_CERT_DIR = empty }))
    end
  end)

  it("add nothing to a cluster's own CA", function()
    local script = "klua.connect({ server = %q, ca_file = %q }):version()"
    script = script:format(api_server().url, helpers.ca("other").cert_file)
    assert.is_false(succeeds(script, { SSL_CERT_FILE = helpers.ca().cert_file }))
  end)
end)

describe("the server's URL", function()
  it("keeps its path", function()
    local server = api_server()
    version(server, { server = server.url .. "/k8s/c1/" })
    version(server, { server = server.url .. "/k8s/c1", ["tls-server-name"] = "cluster.test" })
    assert.same(
      { "/k8s/c1/version", "/k8s/c1/version" },
      { server:requests()[1].path, server:requests()[2].path }
    )
  end)

  it("means plain HTTP without a scheme", function()
    local server = api_server {}
    assert.equal("v9", version(server, { server = "127.0.0.1:" .. server.port }))
  end)

  local with_ipv6 = helpers.has_ipv6() and it or pending
  with_ipv6("may be an IPv6 address", function()
    local server = api_server { tls = true, ipv6 = true }
    assert.equal("v9", version(server))
    assert.equal("v9", version(server, { ["tls-server-name"] = "cluster.test" }))
  end)

  it("is the only place that credentials go", function()
    local other = api_server()
    local target = other.url .. "/version"
    local server = helpers.server(function()
      return 302, "", { Location = target }
    end, { tls = true })
    local kube = klua.connect { kubeconfig = server:kubeconfig() }
    raises("Failed", function()
      kube:version()
    end, "no redirect")
    local host = "127.0.0.1:" .. other.port
    for _, path in ipairs { target, "//" .. host .. "/version", "@" .. host .. "/version", "" } do
      raises("Invalid", function()
        kube:request("GET", path)
      end)
    end
    assert.same({}, other:requests())
  end)
end)

describe("proxies", function()
  local function proxy_server(opts)
    return helpers.server(function(_, reply)
      reply:tunnel()
    end, opts)
  end

  it("checks an https proxy against the cluster's CA, unless told not to check", function()
    local server, proxy = api_server(), proxy_server { tls = true }
    raises("Unreachable", function()
      version(
        server,
        { ["proxy-url"] = proxy.url, ["certificate-authority"] = helpers.ca("other").cert_file }
      )
    end, "certificate")
    assert.same({}, proxy:requests())
    assert.equal("v9", version(server, { ["proxy-url"] = proxy.url }))
    local unchecked = {
      ["proxy-url"] = proxy.url,
      ["certificate-authority"] = false,
      ["insecure-skip-tls-verify"] = true,
    }
    assert.equal("v9", version(server, unchecked))
  end)

  it("checks an https proxy whatever is said of TLS to a plain server", function()
    local server, proxy = helpers.server(function() end), proxy_server { tls = true }
    local err = raises("Unreachable", function()
      version(server, {
        ["proxy-url"] = proxy.url,
        ["certificate-authority"] = false,
        ["insecure-skip-tls-verify"] = true,
      })
    end)
    -- On a busy machine, libcurl may report the connection's end in place of its cause.
    assert(err.message:find "certificate" or err.message:find "Send failure", err.message)
    assert.same({}, proxy:requests())
  end)

  it("also trusts an https proxy that the roots vouch for", function()
    local cluster, proxy = helpers.cluster(), proxy_server { tls = true }
    local config = klua.json.decode(helpers.read_file(cluster.kubeconfig))
    config.clusters[1].cluster["proxy-url"] = proxy.url
    local args =
      { "--kubeconfig", helpers.temp_file(klua.json.encode(config)), "-e", "kube:version()" }
    assert.matches("certificate", helpers.klua(args).stderr)
    assert.equal("", helpers.klua(args, { env = { SSL_CERT_FILE = proxy.ca_file } }).stderr)
  end)

  it("takes proxy-url over the environment", function()
    local server, proxy = api_server(), proxy_server()
    helpers.setenv { NO_PROXY = "*", HTTPS_PROXY = "http://127.0.0.1:1" }
    assert.equal("v9", version(server, { ["proxy-url"] = proxy.url:gsub("//", "//me:pw@") }))
    local connect = proxy:requests()[1]
    assert.same(
      { "CONNECT", "Basic bWU6cHc=" },
      { connect.method, connect.headers["proxy-authorization"] }
    )
    assert.is_nil(connect.headers.authorization)
  end)

  it("goes through HTTPS_PROXY, upper case first", function()
    local server, proxy = api_server(), proxy_server()
    helpers.setenv {
      HTTPS_PROXY = proxy.url,
      https_proxy = "http://127.0.0.1:1",
      NO_PROXY = "other.test",
    }
    assert.equal("v9", version(server, { server = "https://api.cluster.test:" .. server.port }))
    assert.equal("api.cluster.test:" .. server.port, proxy:requests()[1].target)
  end)

  it("uses no proxy for loopback, and never ALL_PROXY", function()
    local proxy = proxy_server()
    helpers.setenv { HTTPS_PROXY = proxy.url, https_proxy = proxy.url, ALL_PROXY = proxy.url }
    assert.equal("v9", version(api_server()))
    assert.same({}, proxy:requests())
  end)

  -- A proxy that is no URL fails at connect, exactly when it is chosen. So nothing is dialled.
  local function is_proxied(host, no_proxy)
    helpers.setenv { HTTPS_PROXY = "ftp://me:s3cret@127.0.0.1", NO_PROXY = no_proxy }
    local ok, err = pcall(klua.connect, { server = "https://" .. host })
    assert.equal(ok or "HTTPS_PROXY is not an http, https or socks5 URL", ok or err.message)
    return not ok
  end

  for _, case in ipairs {
    { "a.test", "", true },
    { "a.test", "*", false },
    { "a.test", "x.test, A.test", false },
    { "b.a.test", "a.test", false },
    { "ba.test", "a.test", true },
    { "a.test", ".a.test", true },
    { "b.a.test", ".a.test", false },
    { "b.a.test", "*.a.test", false },
    { "a.test", "a.test:443", false },
    { "a.test:6443", "a.test:443", true },
    { "192.0.2.9", "192.0.2.9", false },
    { "192.0.2.9", "192.0.2.0/28", false },
    { "192.0.2.19", "192.0.2.0/28", true },
    { "192.0.2.9", "2.9", true },
    { "a.test", "0.0.0.0/0", true },
    { "[2001:db8::1]", "2001:db8::/32", false },
    { "[2001:db8::1]:6443", "[2001:db8::1]:6443", false },
    { "[2001:db8::1]", "2001:db8::2", true },
    { "localhost", "", false },
    { "127.8.8.8", "", false },
    { "[::1]", "", false },
  } do
    it(
      ("sends %s %s with NO_PROXY=%s"):format(case[1], case[3] and "by proxy" or "direct", case[2]),
      function()
        assert.equal(case[3], is_proxied(case[1], case[2]))
      end
    )
  end
end)

describe("connections", function()
  it("carries many calls at once on one HTTP/2 connection", function()
    local proxy = helpers.server(function(_, reply)
      reply:tunnel()
    end)
    local config = klua.json.decode(helpers.read_file(helpers.cluster().kubeconfig))
    config.clusters[1].cluster["proxy-url"] = proxy.url
    local path = helpers.temp_file(klua.json.encode(config))
    -- In a process of its own, which has no connections from earlier specs.
    local script = [[
      klua.map({ ("x"):rep(40):byte(1, -1) }, function()
        return klua.connect():version()
      end)]]
    assert.equal(0, helpers.klua({ "--kubeconfig", path, "-e", script }).status)
    assert.equal(1, #proxy:requests())
  end)

  it("reuses an HTTP/1.1 connection, and reads gzip", function()
    local packed = helpers.output({ "gzip" }, { stdin = '{"gitVersion":"v9"}' })
    local server = helpers.server(function()
      return 200, packed, { ["Content-Encoding"] = "gzip" }
    end, { tls = true })
    assert.same({ "v9", "v9" }, { version(server), version(server) })
    local second = server:requests()[2]
    assert.same({ 1, "gzip" }, { second.connection, second.headers["accept-encoding"] })
  end)
end)
