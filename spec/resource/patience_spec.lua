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

  ---@param owner? klua.Object
  local function crashing_pod(name, owner, restarts)
    local pod = bundles.pod(name)
    pod.metadata.labels = { app = "web" }
    pod.metadata.ownerReferences = owner
      and {
        { apiVersion = "apps/v1", kind = owner.kind, name = "web", uid = owner.metadata.uid },
      }
    kube:create(pod)
    local container = {
      name = "main",
      restartCount = restarts,
      state = { waiting = { reason = "CrashLoopBackOff" } },
      lastState = { terminated = { exitCode = 137, reason = "OOMKilled", message = "a\n\tb\n" } },
    }
    local patch = { status = { containerStatuses = { container } } }
    kube:resource("v1/Pod"):patch(name, patch, { subresource = "status" })
  end

  local function wait(reason, timeout)
    return helpers.raises(reason, function()
      ReplicaSet:wait("web", { patience = 0.1, timeout = timeout })
    end)
  end

  it("waits for the next try, unless that is minutes away", function()
    local set = kube:create(replica_set "web")
    crashing_pod("stranger", nil, 9)
    crashing_pod("young", set, 4)
    wait("Timeout", 3)
    crashing_pod("old", set, 5)
    assert.equal(
      "pod old: container main, after 5 restarts: CrashLoopBackOff: "
        .. "it exited with status 137 (OOMKilled): a b",
      wait("Failed", 60).message
    )
  end)

  it("goes on while another object of the bundle is on its way", function()
    crashing_pod("old", kube:create(replica_set "web"), 5)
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
