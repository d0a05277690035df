-- The static command, in a root that has nothing else. `make test-static` runs these.
local helpers = require "spec.helpers"
local klua = require "klua"
local node = require "spec.helpers.node"

local ENV = { SSL_CERT_FILE = false, SSL_CERT_DIR = false, PATH = os.getenv "PATH" .. ":/usr/sbin" }

local function new_root(files)
  local root = helpers.temp_dir(files)
  helpers.output { "cp", helpers.build .. "/klua", root }
  return root
end

---Runs the command in a root with only these files.
local function run_alone(files, ...)
  return helpers.run({ "unshare", "-r", "--root", new_root(files), "/klua", ... }, { env = ENV })
end

---The same, in a network of its own that has a name server.
local function run_with_name_server(files, ...)
  -- stylua: ignore
  return helpers.run({
    "unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh",
    helpers.lua_path, helpers.root .. "/spec/static/with_name_server.lua",
    "chroot", new_root(files), "/klua", ...
  }, { env = ENV })
end

local function assert_prints(expected, result)
  assert.same({ status = 0, stdout = expected, stderr = "" }, result)
end

local function kubeconfig_with(cluster, user)
  return klua.json.encode {
    ["current-context"] = "a",
    contexts = { { name = "a", context = { cluster = "a", user = "a" } } },
    clusters = { { name = "a", cluster = cluster } },
    users = { { name = "a", user = user } },
  }
end

describe("the static command", function()
  it("lists the libraries inside it", function()
    local version = run_alone({}, "--version").stdout
    assert.matches("^klua %d+%.%d+%.%d+ ", version)
    for name in ("curl openssl nghttp2 zlib cjson libyaml pcre2 lua5.4 wslay glibc"):gmatch "%S+" do
      assert.matches("\n  " .. name .. " %d", version)
    end
  end)

  it("takes all of UTF-8 at the prompt, with no locale", function()
    local argv = { "unshare", "-r", "--root", new_root {}, "/klua", "-i", "-e", "" }
    local result = helpers.run(argv, { env = ENV, stdin = 'print("Zürich")\r\nprint(#"→")' })
    assert.same({ 0, "Zürich\n3\n" }, { result.status, result.stdout })
  end)

  it("writes, reads and watches on a cluster whose name is in /etc/hosts", function()
    local cluster, namespace = helpers.cluster(), helpers.client().namespace
    local server = "https://kubernetes.default:" .. cluster.port
    local files = {
      ["etc/hosts"] = "127.0.0.1 kubernetes.default\n",
      ["ca"] = helpers.read_file(cluster.ca_file),
      ["config"] = kubeconfig_with(
        { server = server, ["certificate-authority"] = "ca" },
        { token = cluster.token }
      ),
      ["script.lua"] = [[
        local ConfigMap = kube:resource "cm"
        ConfigMap:create { metadata = { name = "a" }, data = { big = ("x"):rep(500000) } }
        print(#ConfigMap:get("a").data.big)
        for event, object in ConfigMap:watch { fields = "metadata.name=a" } do
          print(event, object.metadata.name)
          break
        end]],
    }
    assert_prints(
      "500000\nADDED\ta\n",
      run_alone(files, "--kubeconfig", "config", "-n", namespace, "script.lua")
    )
  end)

  it("shows a client certificate, through a proxy that has a password", function()
    local api = helpers.server(function(request)
      return 200, { gitVersion = request.client }
    end, { client_certificate = "require", handles_version = true })
    local port, pair = api.port, helpers.certificate "jane"
    local proxy = helpers.server(function(_, reply)
      reply:tunnel(port)
    end)
    local config = kubeconfig_with({
      server = api.url,
      ["certificate-authority"] = "ca",
      ["proxy-url"] = "http://a:b@127.0.0.1:" .. proxy.port,
    }, { ["client-certificate"] = "cert", ["client-key"] = "key" })
    local files = { config = config, ca = helpers.ca().cert, cert = pair.cert, key = pair.key }
    assert_prints(
      "jane\n",
      run_alone(files, "--kubeconfig", "config", "-e", "print(kube:version().gitVersion)")
    )
    assert.equal("Basic YTpi", proxy:requests()[1].headers["proxy-authorization"])
  end)

  describe("with a name server", function()
    local SERVE_AND_FETCH = [[
      local routes = { ["/"] = function() return 200, "hello" end }
      local server = klua.serve { routes = routes, tls = { cert_file = "cert", key_file = "key" } }
      print(klua.http({ url = "https://api.cluster.test:" .. server.port }).body)]]

    local function fetch(files)
      local pair = helpers.certificate "server"
      files.cert, files.key = pair.cert, pair.key
      return run_with_name_server(files, "-e", SERVE_AND_FETCH)
    end

    for _, roots in ipairs {
      "etc/ssl/certs/ca-certificates.crt",
      "etc/pki/tls/certs/ca-bundle.crt",
      "etc/ssl/ca-bundle.pem",
      "etc/ssl/cert.pem",
    } do
      it("looks up a name, and trusts /" .. roots, function()
        assert_prints("hello\n", fetch { [roots] = helpers.ca().cert })
      end)
    end

    it("trusts nobody where there are no roots, or others", function()
      for _, files in ipairs { {}, { ["etc/ssl/cert.pem"] = helpers.ca("other").cert } } do
        local result = fetch(files)
        assert.equal(1, result.status)
        assert.matches("certificate", result.stderr)
      end
    end)

    it("needs none of the modules that /etc/nsswitch.conf names", function()
      local files = {
        ["etc/nsswitch.conf"] = "hosts: mdns4_minimal resolve\n",
        ["etc/ssl/cert.pem"] = helpers.ca().cert,
      }
      assert_prints("hello\n", fetch(files))
    end)
  end)

  node.it("runs a command in a pod, with the wslay inside it", function()
    local kube = node.client()
    local pod = node.pod(kube)
    local script = ([[
      local input = klua.random(1 << 20)
      print(kube:exec(%q, { "cat" }, { stdin = input }).stdout == input)]]):format(
      pod.metadata.name
    )
    local kubeconfig = node.cluster().kubeconfig
    local args = { "--kubeconfig", kubeconfig, "-n", kube.namespace, "-e", script }
    assert_prints("true\n", helpers.klua(args))
  end)

  it("says that it loads no C modules", function()
    local result = helpers.klua { "-e", 'require "luv"' }
    assert.equal(1, result.status)
    assert.matches("the static build of klua loads no C modules", result.stderr)
  end)

  it("keeps the names and lines of its compiled modules", function()
    local script = [[
      local merge = debug.getregistry()["klua.require"]("klua.base.options").merge
      local info = debug.getinfo(merge, "SL")
      print(info.source, info.linedefined, next(info.activelines) ~= nil)]]
    assert_prints(helpers.lua({ "-l", "klua", "-e", script }).stdout, helpers.klua { "-e", script })
  end)

  it("loads no bytecode in the sandbox", function()
    local script = ("print(load(%q))"):format(string.dump(load "return 1"))
    assert.matches("^nil\t.*binary chunk", helpers.klua({ "--sandbox", "-e", script }).stdout)
  end)
end)
