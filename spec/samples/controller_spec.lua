local helpers = require "spec.helpers"
local klua = require "klua"

local FOLDER = helpers.root .. "/samples/controller/"

describe("samples/controller", function()
  ---A kubeconfig that gives what a pod of this service account gets.
  local function kubeconfig_of(admin, namespace, account)
    local path = ("/api/v1/namespaces/%s/serviceaccounts/%s/token"):format(namespace, account)
    local token = admin:request("POST", path, { body = { spec = {} } }).status.token
    local config = klua.json.decode(helpers.read_file(helpers.cluster().kubeconfig))
    config.users[1].user, config.contexts[1].context.namespace = { token = token }, namespace
    return helpers.temp_file(klua.json.encode(config))
  end

  it("runs as its Deployment would, with nothing but the rights of its service account", function()
    local kube = helpers.client()
    local kubeconfig = helpers.cluster().kubeconfig
    local system, port = kube:with { namespace = "website-system" }, helpers.free_port()
    for _, words in ipairs {
      { FOLDER .. "install.lua" },
      { FOLDER .. "controller.lua", "--deploy", "my/klua", "--port", tostring(port) },
    } do
      local result = helpers.klua { "--kubeconfig", kubeconfig, table.unpack(words) }
      assert.equal(0, result.status, result.stderr)
    end

    local deployment = system:resource("deployments"):get("website-controller").spec
    local pod = deployment.template.spec
    local container = pod.containers[1]
    assert.same({ "my/klua", 2 }, { container.image, deployment.replicas })
    local labels = { ["pod-security.kubernetes.io/enforce"] = "restricted" }
    kube:resource("namespaces"):patch(system.namespace, { metadata = { labels = labels } })
    system:resource("pods"):create({ metadata = { name = "p" }, spec = pod }, { dry_run = true })

    local volume = helpers.temp_dir(system:resource("cm"):get(pod.volumes[1].configMap.name).data)
    local own = kubeconfig_of(kube, system.namespace, pod.serviceAccountName)
    local account = klua.connect { kubeconfig = own }
    helpers.eventually(function()
      return account:can("create", "leases") and account:can("create", "events")
    end)
    assert.is_false(account:can("get", "secrets"))

    ---Each has an address of its own, as pods do.
    local function start_pod(ip)
      local words = { "--kubeconfig", own }
      for _, word in ipairs(container.args) do
        table.insert(words, (word:gsub("^" .. container.volumeMounts[1].mountPath, volume)))
      end
      local replica = helpers.start_klua(words, { env = { [container.env[1].name] = ip } })
      for _, probe in ipairs { container.livenessProbe, container.readinessProbe } do
        helpers.eventually(function()
          return klua.http {
            url = ("http://%s:%d%s"):format(ip, probe.httpGet.port, probe.httpGet.path),
          }
        end)
      end
      return replica
    end
    local first = start_pod "127.0.0.2"
    local second = start_pod "127.0.0.3"
    second:wait_for "waiting for the Lease website%-system/website%-controller"

    local Website, ConfigMap = kube:resource "example.com/v1/Website", kube:resource "configmaps"
    Website:create { metadata = { name = "home" }, spec = { title = "Hello", text = "World" } }
    assert.equal("home-page", Website:wait("home").status.configMap)
    assert.equal("# Hello\n\nWorld\n", ConfigMap:get("home-page").data["index.md"])
    assert.equal("Published", kube:resource("v1/Event"):list()[1].reason)

    local function stop(replica)
      replica:signal "TERM"
      local result = replica:wait()
      assert.equal(0, result.status)
      assert.not_matches('"level":"warn"', result.stderr)
    end
    stop(first)
    second:wait_for "leading as"
    ConfigMap:delete "home-page"
    assert.equal("# Hello\n\nWorld\n", ConfigMap:wait("home-page").data["index.md"])
    Website:patch("home", { spec = { title = "Again" } })
    assert.equal(2, Website:wait("home").status.observedGeneration)
    stop(second)
    Website:delete "home"
  end)

  it("passes its own tests under busted", function()
    local runner = helpers.temp_file 'require "busted.runner" { standalone = false }'
    local result = helpers.lua({ runner, "website_spec.lua" }, { cwd = FOLDER, timeout = 180 })
    assert.equal(0, result.status, result.stdout .. result.stderr)
    assert.matches("2 successes / 0 failures", result.stdout)
  end)
end)
