local bundles = require "spec.helpers.bundles"
local helpers = require "spec.helpers"
local klua = require "klua"

local config_map, object = bundles.config_map, bundles.object

local STATUS = { subresource = "status" }
local NOW = "2030-01-01T00:00:00Z"

local function job_status(...)
  local conditions = {}
  for i, name in ipairs { ... } do
    conditions[i] = { type = name, status = "True" }
  end
  local completed = select(-1, ...) == "Complete" and NOW or nil
  return { startTime = NOW, completionTime = completed, conditions = conditions }
end

describe("a bundle's wait", function()
  local kube, log

  before_each(function()
    kube, log = helpers.client(), bundles.capture_log()
  end)

  ---Ends a Job and removes it, as its TTL would, while the bundle waits for something else.
  local function apply_with_removed_job(status)
    local spec = bundles.pod("job").spec
    spec.restartPolicy = "Never"
    local job = object(
      "batch/v1/Job",
      "job",
      { spec = { ttlSecondsAfterFinished = 0, template = { spec = spec } } }
    )
    local bundle = klua.bundle {
      objects = { job, bundles.pod "first", config_map "after" },
      transforms = function(obj, opts)
        opts.depends_on = obj.kind == "ConfigMap" and "Pod/first" or nil
      end,
    }
    local Job, Pod = kube:resource(job), kube:resource "v1/Pod"
    local applying = klua.spawn(pcall, bundle.apply, bundle, kube)
    helpers.eventually(function()
      return Job:find "job" and Pod:find "first"
    end)
    if status then
      Job:patch("job", { status = status }, STATUS)
    end
    Job:delete "job"
    Pod:patch("first", { status = { phase = "Succeeded" } }, STATUS)
    return select(2, applying:join())
  end

  it("counts a Job that completed and was removed", function()
    local results = apply_with_removed_job(job_status("SuccessCriteriaMet", "Complete"))
    assert.equal("Healthy", results[1].health)
  end)

  it("fails for a Job that failed and was removed", function()
    assert.matches(
      "Degraded: Failed is True",
      apply_with_removed_job(job_status("FailureTarget", "Failed")).message
    )
  end)

  it("fails for a Job that was deleted before its end", function()
    assert.matches("it was deleted", apply_with_removed_job().message)
  end)

  it("passes over a claim that waits for its first pod, and no other", function()
    local function with_claim(mode, annotations)
      local class = object("storage.k8s.io/v1/StorageClass", helpers.unique(), {
        provisioner = "example.com/none",
        volumeBindingMode = mode,
      })
      local claim = object("v1/PersistentVolumeClaim", helpers.unique(), {
        metadata = { annotations = annotations },
        spec = {
          storageClassName = class.metadata.name,
          accessModes = { "ReadWriteOnce" },
          resources = { requests = { storage = "1Gi" } },
        },
      })
      local bundle = klua.bundle { objects = { class, claim } }
      bundle:apply(kube, { wait = false })
      return bundle
    end
    assert.equal(
      "Progressing",
      with_claim("WaitForFirstConsumer"):apply(kube, { timeout = 10 })[2].health
    )
    assert.matches("when a pod first uses it", log[1])
    local selected = { ["volume.kubernetes.io/selected-node"] = "a" }
    local held = { with_claim "Immediate", with_claim("WaitForFirstConsumer", selected) }
    for _, bundle in ipairs(held) do
      helpers.raises("Timeout", function()
        bundle:apply(kube, { timeout = 1 })
      end, "phase is Pending")
    end
  end)

  it("reports a load balancer, an autoscaler and a budget, and goes on", function()
    local target = { apiVersion = "apps/v1", kind = "Deployment", name = "absent" }
    local service =
      object("v1/Service", "a", { spec = { type = "LoadBalancer", ports = { { port = 80 } } } })
    local scaler = object("autoscaling/v2/HorizontalPodAutoscaler", "a", {
      spec = { scaleTargetRef = target, maxReplicas = 2 },
    })
    local budget = object("policy/v1/PodDisruptionBudget", "a", { spec = { minAvailable = 2 } })
    local bundle = klua.bundle { objects = { service, scaler, budget } }
    bundle:apply(kube, { wait = false })
    local unable = { { type = "AbleToScale", status = "False", reason = "FailedGetScale" } }
    kube:resource(scaler):patch("a", { status = { conditions = unable } }, STATUS)
    kube
      :resource(budget)
      :patch("a", { status = { currentHealthy = 1, desiredHealthy = 2 } }, STATUS)
    local results = bundle:apply(kube)
    assert.same(
      { "Progressing", "Degraded", "Degraded" },
      { results[1].health, results[2].health, results[3].health }
    )
    assert.matches("no address yet\n.*FailedGetScale\n.*requires 2", table.concat(log, "\n"))
    assert.equal(
      "Degraded",
      (klua.health.of(kube:resource("autoscaling/v1/HorizontalPodAutoscaler"):get "a"))
    )

    klua.health.register("Service", function()
      return "Degraded", "by its own check"
    end)
    helpers.defer(function()
      klua.health.register("Service", nil)
    end)
    helpers.raises("Failed", function()
      bundle:apply(kube)
    end, "by its own check")
  end)

  it("says in its error whether the bundle had written", function()
    local pod = bundles.pod "never"
    pod.metadata.finalizers = { "example.com/hold" }
    local bundle = klua.bundle { objects = pod }
    for _, verb in ipairs { "apply", "delete" } do
      local err = helpers.raises("Timeout", function()
        bundle[verb](bundle, kube, { timeout = 1 })
      end)
      assert.is_true(err.written)
    end
    local err = helpers.raises("Invalid", function()
      klua.bundle({ objects = config_map("a", { ["bad key"] = "" }) }):apply(kube)
    end)
    assert.is_nil(err.written)
  end)
end)
