local helpers = require "spec.helpers"
local klua = require "klua"

local health = klua.health

local function object(type_name, yaml)
  local obj = klua.yaml.decode("{" .. yaml .. "}")
  obj.apiVersion, obj.kind = type_name:match "^(.*)/(.*)$"
  return obj
end

local function conditions(...)
  local entries = {}
  for i, text in ipairs { ... } do
    entries[i] = ("{type: %s, status: '%s', reason: '%s'}"):format(
      text:match "^(%a+)=(%a+) ?(%a*)$"
    )
  end
  return ("conditions: [%s]"):format(table.concat(entries, ", "))
end

local function status(...)
  return ("status: {%s}"):format(table.concat({ ... }, ", "))
end

local ALL_READY = "replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1"
local NEWER = "metadata: {generation: 2}, "
local CRASHING = "containerStatuses: [{name: c, state: {waiting: {reason: CrashLoopBackOff}}}]"
local DAEMONS = "observedGeneration: 1, desiredNumberScheduled: 1, updatedNumberScheduled: 1"

local CASES = {
  ["apps/v1/Deployment"] = {
    Healthy = { status(ALL_READY), "spec: {replicas: 0}" },
    Progressing = {
      "",
      "spec: {replicas: 2}, " .. status(ALL_READY),
      NEWER .. status("observedGeneration: 1", ALL_READY),
      status((ALL_READY:gsub("^replicas: 1", "replicas: 2"))),
    },
    Degraded = { status(conditions "Progressing=False ProgressDeadlineExceeded") },
    Suspended = { "spec: {paused: true}" },
  },
  ["apps/v1/StatefulSet"] = {
    Healthy = { status(ALL_READY, "currentRevision: a, updateRevision: a") },
    Progressing = { "", status(ALL_READY, "currentRevision: a, updateRevision: b") },
  },
  ["apps/v1/DaemonSet"] = {
    Healthy = { status(DAEMONS, "numberReady: 1, numberAvailable: 1") },
    Progressing = { "", status(DAEMONS) },
  },
  ["apps/v1/ReplicaSet"] = {
    Healthy = { status(ALL_READY) },
    Progressing = { "", status(ALL_READY, conditions "ReplicaFailure=True") },
  },
  ["v1/Pod"] = {
    Healthy = { status "phase: Succeeded", status("phase: Running", conditions "Ready=True") },
    Progressing = { "", status "phase: Running" },
    Degraded = { status "phase: Failed", status("phase: Running", CRASHING) },
  },
  ["batch/v1/Job"] = {
    Healthy = { status(conditions "Complete=True") },
    Progressing = { status "active: 1, startTime: x" },
    Degraded = { status(conditions "Failed=True") },
    Suspended = { "spec: {suspend: true}" },
  },
  ["v1/PersistentVolumeClaim"] = {
    Healthy = { status "phase: Bound" },
    Progressing = { status "phase: Pending" },
    Degraded = { status "phase: Lost" },
  },
  ["v1/Service"] = {
    Healthy = { "", "spec: {type: LoadBalancer}, " .. status "loadBalancer: {ingress: [{ip: x}]}" },
    Progressing = { "spec: {type: LoadBalancer, clusterIP: 10.0.0.1}" },
  },
  ["autoscaling/v2/HorizontalPodAutoscaler"] = {
    Healthy = {
      "",
      status(conditions("AbleToScale=True", "ScalingLimited=True")),
      status(conditions "ScalingActive=False ScalingDisabled"),
    },
    Degraded = {
      status(conditions "AbleToScale=False FailedGetScale"),
      status(conditions("AbleToScale=True", "ScalingActive=False FailedGetResourceMetric")),
    },
  },
  ["policy/v1/PodDisruptionBudget"] = {
    Healthy = {
      "",
      status(
        "currentHealthy: 2, desiredHealthy: 2",
        conditions "DisruptionAllowed=False InsufficientPods"
      ),
    },
    Degraded = {
      status "currentHealthy: 1, desiredHealthy: 2",
      status(conditions "DisruptionAllowed=False SyncFailed"),
    },
  },
  ["apiextensions.k8s.io/v1/CustomResourceDefinition"] = {
    Healthy = { status(conditions "Established=True") },
    Progressing = { status "conditions: null", status(conditions "Established=False Installing") },
    Degraded = { status(conditions "NamesAccepted=False") },
  },
  ["v1/ConfigMap"] = { Healthy = { "" }, Progressing = { "metadata: {deletionTimestamp: x}" } },
  ["rbac.authorization.k8s.io/v1/Role"] = { Healthy = { "" } },
  ["gateway.networking.k8s.io/v1/Gateway"] = { Unknown = { "" } },
  ["example.com/v1/Job"] = {
    Healthy = { status(conditions("Ready=True", "Stalled=False")) },
    Progressing = {
      status(conditions "Ready=False"),
      status(conditions("Ready=True", "Reconciling=True")),
      NEWER .. status("observedGeneration: 1", conditions "Ready=True"),
    },
    Degraded = { status(conditions("Ready=False", "Stalled=True")) },
    Unknown = {
      "",
      "status: text",
      status "conditions: [null, 1]",
      NEWER .. status "observedGeneration: 2, phase: Failed",
    },
  },
}

describe("klua.health.of", function()
  for type_name, by_verdict in pairs(CASES) do
    it("judges " .. type_name, function()
      for verdict, samples in pairs(by_verdict) do
        for _, yaml in ipairs(samples) do
          local found, message = health.of(object(type_name, yaml))
          assert.same({ verdict, "string" }, { found, type(message) }, yaml)
        end
      end
    end)
  end

  it("calls nil Missing", function()
    assert.equal("Missing", (health.of(nil)))
  end)

  it("uses a registered check until it is removed", function()
    local obj = object("registered.test/v1/Thing", "")
    health.register("registered.test/Thing", function()
      return "Healthy"
    end)
    assert.same({ "Healthy", "" }, { health.of(obj) })
    health.register("registered.test/Thing", nil)
    assert.equal("Unknown", (health.of(obj)))
    helpers.raises("Invalid", function()
      health.register("registered.test/v1/Thing", print)
    end, "group/Kind")
  end)
end)

describe("klua.health.load", function()
  local function run(source, yaml)
    local group = helpers.unique() .. ".test"
    health.load(helpers.temp_dir { [group .. "/Thing/health.lua"] = source })
    local obj = object(group .. "/v1/Thing", yaml or "")
    return { health.of(obj) }, obj
  end

  it("prefers an exact folder, then the first wildcard in sorted order", function()
    local files = { ["README.md"] = "", ["a.wild.test/Thing/testdata/x.yaml"] = "" }
    for _, folder in ipairs {
      "a.wild.test/Thing",
      "a.wild.test/_",
      "_.wild.test/_",
      "_.wild.test/T_",
    } do
      files[folder .. "/health.lua"] = ('return { status = "Healthy", message = %q }'):format(
        folder
      )
    end
    assert.equal(4, health.load(helpers.temp_dir(files)))
    for type_name, folder in pairs {
      ["a.wild.test/v1/Thing"] = "a.wild.test/Thing",
      ["a.wild.test/v1/Other"] = "_.wild.test/_",
      ["b.c.wild.test/v2/Thing"] = "_.wild.test/T_",
    } do
      assert.same({ "Healthy", folder }, { health.of(object(type_name, "")) })
    end
    assert.equal("Unknown", (health.of(object("axwild.test/v1/Thing", ""))))
  end)

  it("runs a script written for Lua 5.1 on a plain copy", function()
    local result, obj = run("\xEF\xBB\xBF" .. [[
        local os = require("os")
        hs = { status = "Progressing" }
        local year = os.date("!%Y", os.time({ year = "2001", month = "06", day = "15" }))
        hs.message = table.getn(obj.spec.list) .. " " .. obj.spec.whole
          .. " " .. tostring(obj.spec.none) .. " " .. year
        obj.spec.whole = 0
        return hs
      ]], "spec: {list: [a, null, b], none: null, whole: 3.0}")
    assert.same({ "Progressing", "2 3 nil 2001" }, result)
    assert.equal(3, obj.spec.whole)
  end)

  it("reads timestamps as UTC in any zone", function()
    local folder = helpers.temp_dir {
      ["Thing/health.lua"] = [[
        local at = require("os").time { year = 2001, month = 7, day = 1, hour = 0 }
        return { status = "Healthy", message = at .. os.date(" %H", at) }
      ]],
    }
    local script = 'klua.health.load %q print(klua.health.of { apiVersion = "v1", kind = "Thing" })'
    local result = helpers.klua({ "-e", script:format(folder) }, { env = { TZ = "CET-1CEST" } })
    assert.equal("Healthy\t993945600 00\n", result.stdout)
  end)

  it("calls what is being deleted Progressing, whatever the script says", function()
    local result = run('return { status = "Healthy" }', "metadata: {deletionTimestamp: x}")
    assert.same({ "Progressing", "it is being deleted" }, result)
  end)

  it("gives each run fresh globals", function()
    local first, obj = run [[
      runs, string.x = (runs or 0) + 1, (string.x or 0) + 1
      return { status = "Healthy", message = runs + string.x }
    ]]
    assert.same({ "Healthy", "2" }, first)
    assert.same(first, { health.of(obj) })
  end)

  it("makes Unknown of any other status", function()
    assert.same(
      { "Unknown", "as it is" },
      (run 'return { status = "healthy", message = "as it is" }')
    )
    assert.same({ "Unknown", "" }, (run "return nil"))
  end)

  it("makes Unknown of a script that fails, reaches out or never ends", function()
    for source, text in pairs {
      ["\nreturn obj.status.phase"] = "health.lua:2:",
      ['io.open "/etc/passwd"'] = "'io'",
      ['os.execute "true"'] = "'execute'",
      ["while true do pcall(function() while true do end end) end"] = "time",
    } do
      local result = run(source)
      assert.equal("Unknown", result[1])
      assert.matches(text, result[2], 1, true)
    end
  end)

  it("raises for a folder with no scripts", function()
    helpers.raises("Invalid", function()
      health.load(helpers.temp_dir())
    end, "holds no")
  end)
end)

describe("the health of a StatefulSet", function()
  it("points to its events while a pod is yet to be made", function()
    local function message(made)
      local metadata, spec = { name = "a" }, { replicas = 2 }
      local obj = { apiVersion = "apps/v1", kind = "StatefulSet", metadata = metadata, spec = spec }
      obj.status = { replicas = made }
      return select(2, health.of(obj))
    end
    assert.matches("^0 of 2 replicas are ready; the next pod has not been made.*events", message(0))
    assert.equal("0 of 2 replicas are ready", message(1))
  end)
end)
