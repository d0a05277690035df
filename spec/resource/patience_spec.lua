-- When a wait gives up on a crashing pod. No kubelet runs here, so the specs set the restarts.
local bundles = require "spec.helpers.bundles"
local helpers = require "spec.helpers"
local klua = require "klua"

describe("a wait for a workload whose pod crashes", function()
  local kube, ReplicaSet
  before_each(function()
    kube = helpers.client()
    ReplicaSet = kube:resource "apps/v1/ReplicaSet"
  end)

  local function replica_set(name)
    local set = bundles.deployment(name)
    set.kind = "ReplicaSet"
    return set
  end

  local function crash(name, restarts)
    local container = {
      name = "main",
      restartCount = restarts,
      state = { waiting = { reason = "CrashLoopBackOff" } },
      lastState = { terminated = { exitCode = 137, reason = "OOMKilled", message = "a\n\tb\n" } },
    }
    local patch = { status = { containerStatuses = { container } } }
    kube:resource("v1/Pod"):patch(name, patch, { subresource = "status" })
  end

  local function keep_crashing(name)
    local crasher = klua.spawn(function()
      for restarts = 10, math.maxinteger do
        crash(name, restarts)
        klua.sleep(0.5)
      end
    end)
    helpers.defer(function()
      crasher:cancel()
      pcall(crasher.join, crasher)
    end)
  end

  ---@param owner? klua.Object
  local function crashed_pod(name, owner)
    local pod = bundles.pod(name)
    pod.metadata.labels = { app = "web" }
    pod.metadata.ownerReferences = owner
      and {
        { apiVersion = "apps/v1", kind = owner.kind, name = "web", uid = owner.metadata.uid },
      }
    kube:create(pod)
    crash(name, 9)
  end

  local function wait(reason, timeout)
    return helpers.raises(reason, function()
      ReplicaSet:wait("web", { patience = 0.1, timeout = timeout })
    end)
  end

  it("waits for the next try of its own pod, however often that has crashed before", function()
    crashed_pod("own", kube:create(replica_set "web"))
    crashed_pod "stranger"
    keep_crashing "stranger"
    wait("Timeout", 3)
    keep_crashing "own"
    assert.equal(
      "pod own: container main, after N restarts: CrashLoopBackOff: "
        .. "it exited with status 137 (OOMKilled): a b",
      (wait("Failed", 60).message:gsub("%d+ restarts", "N restarts"))
    )
  end)

  it("goes on while another object of the bundle is on its way", function()
    crashed_pod("own", kube:create(replica_set "web"))
    keep_crashing "own"
    local b = klua.bundle { objects = { replica_set "web", bundles.pod "database" } }
    helpers.raises("Timeout", function()
      b:apply(kube, { patience = 0.1, timeout = 4 })
    end)
    local succeeded = { status = { phase = "Succeeded" } }
    kube:resource("v1/Pod"):patch("database", succeeded, { subresource = "status" })
    helpers.raises("Failed", function()
      b:apply(kube, { patience = 0.1, timeout = 60 })
    end, "OOMKilled")
  end)

  it("refuses patience where it would have no effect", function()
    helpers.raises("Invalid", function()
      ReplicaSet:wait("web", { condition = "Ready", patience = 5 })
    end, "patience cannot be combined")
  end)
end)
