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
    local installed =
      helpers.klua { "--kubeconfig", kubeconfig, FOLDER .. "install.lua", "my/klua" }
    assert.same({ 0, "" }, { installed.status, installed.stderr })

    local system = kube:with { namespace = "website-system" }
    local pod = system:resource("deployments"):get("website-controller").spec.template.spec
    local container = pod.containers[1]
    assert.equal("my/klua", container.image)
    -- The namespace admits only pods of the restricted standard.
    system:resource("pods"):create({ metadata = { name = "p" }, spec = pod }, { dry_run = true })

    local volume = helpers.temp_dir(system:resource("cm"):get(pod.volumes[1].configMap.name).data)
    local script = container.command[2]:gsub("^" .. container.volumeMounts[1].mountPath, volume)
    local own = kubeconfig_of(kube, system.namespace, pod.serviceAccountName)
    local account = klua.connect { kubeconfig = own }
    helpers.eventually(function()
      return account:can("update", "leases") and account:can("create", "events")
    end)
    assert.is_false(account:can("get", "secrets"))
    local first = helpers.start_klua { "--kubeconfig", own, script }
    first:wait_for "leading as"
    local second = helpers.start_klua { "--kubeconfig", own, script }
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
      assert.not_matches("warning", result.stderr)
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
end)
