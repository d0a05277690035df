local bundles = require "spec.helpers.bundles"
local helpers = require "spec.helpers"
local klua = require "klua"
local random = require "spec.helpers.random"

local config_map, object = bundles.config_map, bundles.object

local function deployment(...)
  local obj, env = bundles.deployment "web", {}
  for i, name in ipairs { ... } do
    env[i] = { name = name, value = "1" }
  end
  obj.spec.template.spec.containers[1].env = env[1] and env or nil
  return obj
end

local function container(obj)
  return obj.spec.template.spec.containers[1]
end

describe("a bundle that succeeds another manager", function()
  local kube, log

  local function kubectl_apply(obj, ...)
    helpers.kubectl(
      { "-n", kube.namespace, "apply", "-f", "-", ... },
      { stdin = klua.json.encode(obj) }
    )
  end

  local function stored(obj)
    return kube:resource(obj):get(obj, { managed_fields = true })
  end

  local function app(obj)
    return klua.bundle { name = "app", objects = obj, skip_await = true }
  end

  ---Applies, and requires that the diff had written nothing and foreseen the outcome.
  local function apply(obj, opts)
    local before = stored(obj)
    local foreseen = app(obj):diff(kube, opts)[1]
    assert.same(before, stored(obj))
    local result = app(obj):apply(kube, opts)[1]
    assert.same(klua.clean(result.object), klua.clean(foreseen.object))
    assert.equal(result.action, foreseen.action)
    return result.object
  end

  before_each(function()
    kube, log = helpers.client(), bundles.capture_log()
  end)

  for name, first_apply in pairs {
    ["kubectl apply"] = kubectl_apply,
    ["kubectl apply --server-side"] = function(obj)
      kubectl_apply(obj, "--server-side")
    end,
    ["kubectl create --save-config"] = function(obj)
      local args = { "-n", kube.namespace, "create", "--save-config", "-f", "-" }
      helpers.kubectl(args, { stdin = klua.json.encode(obj) })
    end,
    ["an unnamed bundle"] = function(obj)
      klua.bundle({ objects = obj, skip_await = true }):apply(kube)
    end,
  } do
    it("removes what leaves the manifest after " .. name, function()
      first_apply(deployment("KEPT", "DEBUG"))
      local spec = stored(deployment()).spec
      assert.same(spec, apply(deployment("KEPT", "DEBUG")).spec)
      assert.same({ { name = "KEPT", value = "1" } }, container(apply(deployment "KEPT")).env)
      assert.same({}, log)
    end)

    it("names the fields that stay after " .. name .. ", until it adopts them", function()
      first_apply(deployment("KEPT", "DEBUG"))
      assert.equal(2, #container(apply(deployment "KEPT", { force = true })).env)
      assert.matches(': [^ ]*%.env%[{"name":"DEBUG"}%]; adopt = true', log[#log])
      assert.equal(1, #container(apply(deployment "KEPT", { adopt = true })).env)
    end)
  end

  it("does so without a name too, and drops kubectl's copy of a Secret", function()
    local secret = object("v1/Secret", "s", { stringData = { a = "1", b = "2" } })
    kubectl_apply(secret)
    assert.equal("unchanged", klua.bundle({ objects = secret }):apply(kube)[1].action)
    secret.stringData.b = nil
    local after = klua.bundle({ objects = secret }):apply(kube)[1].object
    assert.same({ { a = "MQ==" } }, { after.data, after.metadata.annotations })
  end)

  it("tells a default from a loss for the usual kinds", function()
    local template = deployment().spec.template
    local once = { spec = { restartPolicy = "Never", containers = template.spec.containers } }
    local claim =
      { accessModes = { "ReadWriteOnce" }, resources = { requests = { storage = "1Gi" } } }
    local set = deployment().spec
    set.volumeClaimTemplates = { { metadata = { name = "data" }, spec = claim } }
    local objects = {
      object("v1/Namespace", helpers.unique()),
      object("v1/Service", "a", { spec = { type = "NodePort", ports = { { port = 80 } } } }),
      object("v1/PersistentVolumeClaim", "a", { spec = claim }),
      object("apps/v1/StatefulSet", "a", { spec = set }),
      object("batch/v1/Job", "a", { spec = { template = once } }),
      object(
        "batch/v1/CronJob",
        "a",
        { spec = { schedule = "@daily", jobTemplate = { spec = { template = once } } } }
      ),
      bundles.pod "a",
      (bundles.widget_crd(kube)),
    }
    kubectl_apply { apiVersion = "v1", kind = "List", items = objects }
    for _, result in ipairs(klua.bundle({ objects = objects, skip_await = true }):apply(kube)) do
      assert.equal("unchanged", result.action, result.name)
      assert.not_matches("kubectl", klua.json.encode(stored(result.object).metadata))
    end
    assert.same({}, log)
  end)

  it("may change a value as it takes over, but not one that was set behind its back", function()
    kubectl_apply(config_map("c", { k = "1" }))
    assert.same({ k = "2" }, apply(config_map("c", { k = "2" })).data)
    kubectl_apply(config_map("c", { k = "hotfix" }))
    helpers.raises("Conflict", function()
      app(config_map("c", { k = "2" })):apply(kube)
    end, "kubectl-client-side-apply")
  end)

  it("never strips a partial object, nor hands over what it cannot apply", function()
    kubectl_apply(deployment "A")
    local partial = object("apps/v1/Deployment", "web", { metadata = { labels = { team = "a" } } })
    local spec = stored(partial).spec
    assert.same(spec, apply(partial).spec)
    local before, broken = stored(partial), deployment "A"
    broken.spec.replicas = -1
    for _, obj in ipairs { partial, broken } do
      helpers.raises("Invalid", function()
        app(obj):apply(kube, { adopt = true })
      end)
      local after = stored(partial)
      assert.same(
        { before.spec, before.metadata.managedFields },
        { after.spec, after.metadata.managedFields }
      )
    end
  end)

  it("takes from other managers only when they are listed", function()
    local ConfigMap = kube:resource "v1/ConfigMap"
    ConfigMap:create(config_map("c", { a = "1", b = "1" }), { field_manager = "helm" })
    ConfigMap:patch("c", { data = { c = "1" } }, { field_manager = "operator" })
    for _, case in ipairs { { { a = "2" }, true }, { { a = "2", c = "2" }, { "helm" } } } do
      for _, verb in ipairs { "diff", "apply" } do
        helpers.raises("Conflict", function()
          local bundle = app(config_map("c", case[1]))
          bundle[verb](bundle, kube, { adopt = case[2] })
        end)
      end
    end
    assert.same(
      { a = "2", c = "1" },
      apply(config_map("c", { a = "2" }), { adopt = { "helm" } }).data
    )
    helpers.raises("Invalid", function()
      app(config_map "c"):apply(kube, { adopt = { helm = true } })
    end, "list of field managers")
  end)

  it("names a dropped field that stays through any other manager", function()
    kube:create(deployment("A", "B"), { field_manager = "helm" })
    app(deployment("A", "B")):apply(kube)
    assert.same({}, log)
    assert.equal(2, #container(app(deployment "A"):apply(kube)[1].object).env)
    assert.equal(1, #log)
    assert.matches('.env[{"name":"B"}]; adopt = { "helm" } removes them', log[1], 1, true)
    assert.equal(1, #container(apply(deployment "A", { adopt = { "helm" } })).env)
  end)

  it("says how to get past a conflict", function()
    local ConfigMap, wanted = kube:resource "v1/ConfigMap", {}
    for manager, advice in pairs {
      ["kubectl-client-side-apply"] = "adopt = true",
      ["kubectl-create"] = "adopt = true",
      helm = 'adopt = { "helm" }',
    } do
      ConfigMap:create(config_map(manager, { a = "1", old = "1" }), { field_manager = manager })
      wanted = config_map(manager, { a = "2" })
      local err = helpers.raises("Conflict", function()
        app(wanted):apply(kube)
      end, advice)
      assert.matches("force = true", err.message)
      assert.same({ a = "2" }, apply(wanted, load("return {" .. advice .. "}")()).data)
    end
    ConfigMap:overlay(config_map(wanted.metadata.name, { a = "3" }), { force = true })
    local err = helpers.raises("Conflict", function()
      app(wanted):apply(kube)
    end)
    assert(load(err.message:match "run: (.-:release%(%))", "advice", "t", { kube = kube }))()
    assert.equal("unchanged", app(wanted):apply(kube)[1].action)
  end)

  it("warns of a mistyped manager, and of what a renamed bundle keeps", function()
    klua.bundle({ name = "old", objects = config_map("c", { a = "1", b = "1" }) }):apply(kube)
    local wanted = config_map("c", { a = "1" })
    app(wanted):apply(kube, { force = true, adopt = { "klua/Old" } })
    assert.matches('.data.b; adopt = { "klua/old" } removes them', log[1], 1, true)
    assert.matches('"klua/Old", which manages none .*: klua/old$', log[2])
    assert.same({ a = "1" }, apply(wanted, { adopt = { "klua/old" } }).data)
    apply(wanted, { adopt = { "klua/old" } })
    assert.equal(2, #log)
  end)

  it("takes nothing with adopt = false", function()
    kubectl_apply(config_map("c", { a = "1" }))
    apply(config_map("c", { a = "1" }), { adopt = false })
    assert.same({ a = "1" }, apply(config_map "c", { adopt = false }).data)
    assert.same({}, log)
  end)

  it("adopts what would be invalid beside the earlier fields, and the diff says so", function()
    kubectl_apply(deployment "A")
    local obj = deployment()
    container(obj).env =
      { { name = "A", valueFrom = { fieldRef = { fieldPath = "metadata.name" } } } }
    assert.matches("adopted", app(obj):diff(kube, { adopt = true })[1].unchecked)
    assert.is_nil(container(app(obj):apply(kube, { adopt = true })[1].object).env[1].value)
  end)

  it("foresees the outcome for random manifests, and loses nothing unasked", function()
    local choices = random.new(11)
    local function maybe(value)
      return choices:integer(3) > 1 and value or nil
    end
    local function some(list)
      local chosen = helpers.private("klua.base.values").filter(list, maybe)
      return chosen[1] and chosen or nil
    end
    local function random_deployment(name)
      local obj = deployment(table.unpack(some { "A", "B", "C" } or {}))
      local pod = obj.spec.template.spec
      obj.metadata = { name = name, annotations = maybe { note = "x" }, labels = maybe { a = "b" } }
      obj.metadata.finalizers = some { "example.com/a", "example.com/b" }
      obj.spec.replicas = maybe(choices:integer(2))
      obj.spec.strategy = maybe { rollingUpdate = { maxSurge = choices:pick { 1, "25%" } } }
      pod.nodeSelector = maybe { disk = "ssd" }
      pod.volumes = some {
        { name = "a", configMap = { name = "a" } },
        { name = "b", emptyDir = klua.object() },
      }
      pod.containers[1].ports =
        some { { containerPort = 80 }, { containerPort = 53, protocol = "UDP" } }
      pod.containers[1].resources = maybe { limits = { cpu = "1", memory = maybe "1Gi" } }
      pod.containers[2] = maybe { name = "side", image = "side:1" }
      return obj
    end
    local Deployment = kube:resource "apps/v1/Deployment"
    for round = 1, 20 do
      local first, second = random_deployment("d" .. round), random_deployment("d" .. round)
      local write = choices:pick {
        { "create", "kubectl-client-side-apply" },
        { "apply", "kubectl" },
      }
      Deployment[write[1]](Deployment, first, { field_manager = write[2] })
      local fresh = klua.copy(second)
      fresh.metadata.name = "fresh"
      fresh = Deployment:create(fresh, { dry_run = true })
      local merged = app(second):diff(kube, { force = true, adopt = false })[1].object
      if choices:integer(2) == 1 then
        assert.same(klua.clean(merged), klua.clean(apply(second, { force = true })))
      end
      assert.same(fresh.spec, apply(second, { adopt = true }).spec)
    end
  end)
end)
