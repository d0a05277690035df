local helpers = require "spec.helpers"
local klua = require "klua"

local raises = helpers.raises

local function config(name, fields)
  fields = fields or {}
  return klua.yaml.encode {
    ["current-context"] = fields.current,
    clusters = { { name = name, cluster = fields.cluster or { server = fields.server } } },
    users = { { name = name, user = fields.user or { token = "t" } } },
    contexts = {
      { name = name, context = { cluster = name, user = name, namespace = fields.namespace } },
    },
  }
end

local function connect_to(text)
  return klua.connect { kubeconfig = helpers.temp_file(text, "config") }
end

local function version_server(opts)
  return helpers.server(function()
    return 200, { gitVersion = "v9" }
  end, opts)
end

describe("kubeconfig", function()
  it("merges KUBECONFIG, where the first definition wins whole", function()
    local folder = helpers.temp_dir {
      a = config("x", { server = "https://127.0.0.1:1" }),
      empty = "",
      b = config("x", { server = "https://127.0.0.1:2", namespace = "from-b", current = "x" }),
      c = config("y", { server = "https://127.0.0.1:3", current = "y" }),
    }
    helpers.setenv { KUBECONFIG = ("@/a::@/missing:@/empty:@/b:@/c"):gsub("@", folder) }
    local kube = klua.connect()
    assert.same(
      { "x", "https://127.0.0.1:1", "default" },
      { kube.context, kube.server, kube.namespace }
    )
    assert.same({ "x", "y" }, klua.contexts())
    assert.equal("https://127.0.0.1:3", klua.connect({ context = "y" }).server)
  end)

  it("reads ~/.kube/config when KUBECONFIG is empty", function()
    local text =
      config("home", { server = "https://127.0.0.1:1", current = "home", namespace = "n1" })
    helpers.setenv { KUBECONFIG = "", HOME = helpers.temp_dir { [".kube/config"] = text } }
    assert.equal("n1", klua.connect().namespace)
    assert.equal("n2", klua.connect({ namespace = "n2" }).namespace)
  end)

  it("says where it looked when there is none, and mentions --local", function()
    local err = raises("Config", klua.connect, os.getenv "HOME" .. "/.kube/config")
    assert.matches("--local", err.message, 1, true)
    assert.same({}, klua.contexts())
  end)

  it("needs an explicit file to exist", function()
    raises("Config", function()
      klua.connect { kubeconfig = "/nonexistent/config" }
    end, "/nonexistent/config")
  end)

  it("suggests the nearest context", function()
    local path = helpers.temp_file(config("staging", { server = "https://127.0.0.1:1" }))
    raises("Config", function()
      klua.connect { kubeconfig = path, context = "stagign" }
    end, "did you mean 'staging'")
    raises("Config", function()
      klua.connect { kubeconfig = path }
    end, "no current-context")
  end)

  it("reads a file as Windows saves it", function()
    local text = config("x", { server = "https://127.0.0.1:1", current = "x", namespace = "né" })
    local utf16 = helpers.utf16((text:gsub("\n", "\r\n")))
    local as_json = klua.json.encode(klua.yaml.decode(text))
    for _, variant in ipairs { "\xEF\xBB\xBF" .. text:gsub("\n", "  \r\n"), utf16, as_json } do
      assert.equal("né", connect_to(variant).namespace)
    end
  end)

  it("finds the files beside it in a folder whose name has accents and spaces", function()
    local server = version_server { tls = true }
    local cluster = { server = server.url, ["certificate-authority"] = "autorité 1.crt" }
    local text = config("büro", { cluster = cluster, current = "büro" }):gsub("\n$", "")
    local folder = helpers.temp_dir {
      ["José 東京/config"] = text,
      ["José 東京/autorité 1.crt"] = helpers.read_file(server.ca_file):gsub("\n", "\r\n"),
    }
    assert.equal(
      "v9",
      klua.connect({ kubeconfig = folder .. "/José 東京/config" }):version().gitVersion
    )
  end)

  it("says what is wrong with a file that is empty, of another kind, or has tabs", function()
    for text, problem in pairs {
      [""] = "/config (which is empty)",
      ["kind: ConfigMap"] = 'its kind is "ConfigMap"',
      ["users:\n- name: a\n\tuser: {}"] = "/config:3:1: a tab is used for indentation",
    } do
      raises("Config", function()
        connect_to(text)
      end, problem)
    end
  end)

  local server = "https://127.0.0.1:1"
  for problem, fields in pairs {
    ["both set"] = {
      cluster = {
        server = server,
        ["certificate-authority"] = "a",
        ["certificate-authority-data"] = "YQ==",
      },
    },
    ["insecure-skip-tls-verify"] = {
      cluster = {
        server = server,
        ["insecure-skip-tls-verify"] = true,
        ["certificate-authority-data"] = "YQ==",
      },
    },
    ["is not base64"] = { server = server, user = { ["client-key-data"] = "s3cret!" } },
    ["needs client-key"] = { server = server, user = { ["client-certificate-data"] = "YQ==" } },
    ["need 'as'"] = { server = server, user = { ["as-groups"] = { "g" } } },
    ["token must be text"] = { server = server, user = { token = 12345 } },
    ["control character"] = { server = server, user = { as = "a\r\nX-Evil: 1" } },
    ["not an http or https URL"] = { server = "file:///etc/passwd" },
    ["server is missing"] = { cluster = { ["disable-compression"] = true } },
    ["v1 or v1beta1"] = {
      server = server,
      user = { exec = { apiVersion = "client.authentication.k8s.io/v1alpha1", command = "x" } },
    },
    ["interactiveMode"] = {
      server = server,
      user = { exec = { apiVersion = "client.authentication.k8s.io/v1", command = "x" } },
    },
  } do
    it("refuses a mistake, saying " .. problem, function()
      fields.current = "x"
      local err = raises("Config", function()
        connect_to(config("x", fields))
      end, problem)
      assert.not_matches("s3cret", tostring(err))
    end)
  end

  it("gives the file and line of bad YAML, and of a repeated name", function()
    raises("Config", function()
      connect_to "clusters:\n- name: a\n\tcluster: {}\n"
    end, "config:3:")
    raises("Config", function()
      connect_to "users:\n- name: a\n- name: a\n"
    end, 'line 2: the name "a" is defined twice')
  end)

  it("resolves a relative CA beside its file, and names the path that it tried", function()
    local api = version_server { tls = true }
    local text = config("x", {
      current = "x",
      cluster = { server = api.url, ["certificate-authority"] = "pki/ca.crt" },
    })
    local folder =
      helpers.temp_dir { ["k/config"] = text, ["k/pki/ca.crt"] = helpers.ca().cert, config = text }
    local script =
      'print(require("klua").connect({ kubeconfig = "k/config" }):version().gitVersion)'
    assert.equal("v9\n", helpers.lua({ "-e", script }, { cwd = folder }).stdout)
    raises("Config", function()
      klua.connect { kubeconfig = folder .. "/config" }
    end, folder .. "/pki/ca.crt")
  end)

  it("sends a context's credentials to no other server", function()
    local api = version_server { tls = true }
    helpers.setenv { KUBECONFIG = api:kubeconfig { cluster = { server = "https://127.0.0.1:1" } } }
    klua.connect({ server = api.url, ca_file = api.ca_file }):version()
    assert.is_nil(api:requests()[1].headers.authorization)
  end)

  it("impersonates as configured, or as asked", function()
    local api = version_server { tls = true }
    local user = { as = "ann", ["as-uid"] = "7", ["as-groups"] = { "a", "b" } }
    user["as-user-extra"] = { ["example.com/team"] = { "db" } }
    local kube = klua.connect { kubeconfig = api:kubeconfig { user = user } }
    kube:version()
    kube:with({ as = "bob" }):version()
    local first, second = api:requests()[1].headers, api:requests()[2].headers
    assert.equal("ann", first["impersonate-user"])
    assert.equal("7", first["impersonate-uid"])
    assert.equal("a, b", first["impersonate-group"])
    assert.equal("db", first["impersonate-extra-example.com%2fteam"])
    assert.equal("bob", second["impersonate-user"])
    assert.is_nil(second["impersonate-group"])
  end)

  it("names the nearest option for an unknown one", function()
    raises("Invalid", function()
      klua.connect { namspace = "a" }
    end, "did you mean 'namespace'")
  end)
end)

describe("in a pod", function()
  local MOUNT = [[mount -t tmpfs tmpfs /var/run && mkdir -p /var/run/secrets/kubernetes.io &&
    ln -s "$0" /var/run/secrets/kubernetes.io/serviceaccount && exec "$@"]]
  local can_mount = helpers.run({ "unshare", "-rm", "sh", "-c", MOUNT, "/", "true" }).status == 0
  local spec = can_mount and it or pending

  spec("uses the service account, and follows its token (needs user namespaces)", function()
    local api = helpers.server(function(request)
      local expected = request.number == 1 and "Bearer first" or "Bearer second"
      return request.headers.authorization == expected and 200 or 401, { gitVersion = "v9" }
    end, { tls = true })
    local folder =
      helpers.temp_dir { token = "first\n", namespace = "pod-ns", ["ca.crt"] = helpers.ca().cert }
    local script = [[
      kube:version()
      assert(io.open(os.getenv "ACCOUNT" .. "/token", "w")):write("second"):close()
      print(kube.context, kube.namespace, kube:version().gitVersion)
    ]]
    local env = {
      ACCOUNT = folder,
      KUBERNETES_SERVICE_HOST = "127.0.0.1",
      KUBERNETES_SERVICE_PORT = tostring(api.port),
    }
    local argv =
      { "unshare", "-rm", "sh", "-c", MOUNT, folder, helpers.build .. "/klua", "-e", script }
    assert.equal("in-cluster\tpod-ns\tv9\n", helpers.output(argv, { env = env }))
  end)
end)
