local controllers = require "spec.helpers.controllers"
local helpers = require "spec.helpers"
local klua = require "klua"

local merge = helpers.private("klua.base.options").merge

describe("controller:bundle", function()
  local kube, Job, script

  before_each(function()
    kube = helpers.client()
    Job = controllers.install(kube)
    local files =
      { ["main.lua"] = "\u{FEFF}return 1\r\n", ["lib/a.lua"] = "a", ["lib_a.lua"] = "b" }
    script = helpers.temp_dir(merge(files, { ["wide.lua"] = helpers.utf16 "return 1" }))
      .. "/main.lua"
  end)

  local function bundle_of(own, opts)
    local controller = klua.controller(merge({ resource = Job, reconcile = print }, own))
    return controller:bundle(merge({ image = "localhost/klua:1", script = script }, opts or {}))
  end

  local function deployment_of(bundle)
    return bundle:get("apps/v1/Deployment", "job-controller").spec
  end

  it("grants what a controller uses in its namespaces, and no more", function()
    local work, other = helpers.client().namespace, helpers.client().namespace
    local account =
      kube:with { as = ("system:serviceaccount:%s:job-controller"):format(kube.namespace) }
    local own = {
      namespace = { work, other },
      owns = { "cm", "secrets" },
      watches = { { resource = "services", namespace = work, map = function() end } },
      prune = true,
      leader_election = true,
      finalizer = { name = "example.com/own", cleanup = function() end },
    }
    local rules = { { apiGroups = { "" }, resources = { "pods" }, verbs = { "get" } } }
    bundle_of(own, { rules = rules }):apply(kube, { wait = false })
    helpers.eventually(function()
      return account:can("create", "leases")
        and account:can("get", "pods", { namespace = work })
        and account:can("get", "pods", { namespace = other })
    end)
    for _, denied in ipairs {
      { "get", "secrets" },
      { "list", Job, { all_namespaces = true } },
      { "delete", Job, { namespace = work } },
      { "list", "services", { namespace = other } },
      { "create", "services", { namespace = work } },
      { "update", "leases", { name = "another" } },
    } do
      assert.is_false(account:can(table.unpack(denied)), denied[1])
    end

    controllers.start(merge(own, {
      resource = account:resource(Job),
      reconcile = function(obj, ctx)
        ctx:apply { apiVersion = "v1", kind = "ConfigMap", metadata = { name = obj.spec.child } }
        ctx:ensure { apiVersion = "v1", kind = "Secret", metadata = { name = "login" } }
        ctx:event("Seen", "again")
        ctx:set_status { child = obj.spec.child }
      end,
    }))
    local user = kube:with { namespace = other }
    local R, ConfigMap = user:resource(Job), user:resource "cm"
    R:create { metadata = { name = "a" }, spec = { child = "first" } }
    ConfigMap:wait "first"
    R:patch("a", { spec = { child = "second" } })
    ConfigMap:wait("first", { deleted = true })
    assert.equal("second", R:get("a").status.child)
    local events = user:resource("v1/Event"):list { fields = { reason = "Seen" } }
    assert.is_true(#events == 1 and events[1].count > 1)
    R:delete("a", { wait = true })
  end)

  it("mounts each file at its path, and replaces the pods when one changes", function()
    local opts = { files = { "lib/a.lua", "lib_a.lua" }, args = { "$(HOME)" } }
    local bundle = bundle_of({ shutdown_grace = 20 }, opts)
    local spec, mounted = deployment_of(bundle), {}
    local pod = spec.template.spec
    local volume = pod.volumes[1].configMap
    for _, item in ipairs(volume.items) do
      mounted[item.path] = bundle:get("v1/ConfigMap", volume.name).data[item.key]
    end
    assert.same(
      { ["main.lua"] = "\u{FEFF}return 1\r\n", ["lib/a.lua"] = "a", ["lib_a.lua"] = "b" },
      mounted
    )
    assert.same({ "--log-format", "json", "/scripts/main.lua", "$$(HOME)" }, pod.containers[1].args)
    assert.same(
      { 1, "Recreate", 27 },
      { spec.replicas, spec.strategy.type, pod.terminationGracePeriodSeconds }
    )
    helpers.write_file(script, "return 2")
    local next_pod = deployment_of(bundle_of({}, opts)).template.spec
    assert.not_equal(volume.name, next_pod.volumes[1].configMap.name)
  end)

  it("takes along the modules that the running script has loaded", function()
    local folder = helpers.temp_dir {
      ["lib/a.lua"] = "return print",
      ["unused.lua"] = "",
      ["main.lua"] = [[
        local controller = klua.controller { resource = "cm", reconcile = require "lib.a" }
        local bundle = controller:bundle { image = "klua", name = "n" }
        local deployment = bundle:get("apps/v1/Deployment", "n")
        print(table.concat(klua.query(deployment, "..items[*].path"), " "))]],
    }
    local config = helpers.cluster().kubeconfig
    local result = helpers.klua { "--kubeconfig", config, folder .. "/main.lua" }
    assert.same({ status = 0, stdout = "main.lua lib/a.lua\n", stderr = "" }, result)
  end)

  it("takes webhooks, and a type that is not installed yet", function()
    local group = helpers.unique() .. ".example.com"
    local crd = klua.crd { group = group, kind = "Disk", spec = {}, status = {} }
    local controller = klua.controller { resource = crd, client = kube, reconcile = print }
    local webhook =
      klua.webhook { resource = crd, client = kube, validate = print, convert = print }
    local nodes = { apiGroups = { "" }, resources = { "nodes" }, verbs = { "get" } }
    local opts = { image = "klua", script = script, objects = crd, cluster_rules = { nodes } }
    local bundle = controller:bundle(opts, webhook)
    bundle:apply(kube, { wait = false })
    helpers.defer(function()
      bundle:delete(kube)
    end)

    local Crd = kube:resource "crds"
    local service = Crd:get(crd.name).spec.conversion.webhook.clientConfig.service
    assert.same(
      kube:resource("deployments"):get("disk-controller").spec.template.metadata.labels,
      kube:resource("services"):get({ metadata = service }).spec.selector
    )
    local account =
      kube:with { as = ("system:serviceaccount:%s:disk-controller"):format(kube.namespace) }
    local configuration = { name = "disk-webhook." .. kube.namespace }
    helpers.eventually(function()
      return account:can("update", "secrets", { name = "disk-webhook" })
        and account:can("update", "validatingwebhookconfigurations", configuration)
    end)
    assert.is_true(account:can("update", "disks." .. group .. "/status"))
    assert.is_true(account:can("get", "nodes"))
    assert.is_false(account:can("get", "secrets", { name = "another" }))
    assert.is_false(account:can("create", "validatingwebhookconfigurations"))
    assert.is_false(account:can("update", "mutatingwebhookconfigurations", configuration))
    assert.is_false(account:can("update", Crd, { name = "another" }))
  end)

  it("refuses what could not work in a pod", function()
    for text, case in pairs {
      ["needs the controller's option leader_election"] = { {}, { replicas = 2 } },
      ["the same leader_election.identity"] = { { leader_election = { identity = "a" } } },
      ["nothing could reach probes"] = { { probes = "127.0.0.1:8081" } },
      ["below the script's folder"] = { {}, { files = { "../a.lua" } } },
      ["takes strings and numbers"] = { {}, { args = { {} } } },
      ["has to fit a label"] = { {}, { name = ("a"):rep(64) } },
      ["is UTF-16"] = { {}, { files = { "wide.lua" } } },
      ["did you mean 'replicas'"] = { {}, { replica = 1 } },
    } do
      helpers.raises("Invalid", function()
        bundle_of(table.unpack(case))
      end, text)
    end
  end)
end)
