-- The shared cluster has no kubelet, so each pod keeps the status that a spec gives it.
local helpers = require "spec.helpers"

local raises = helpers.raises
local targets = helpers.private "klua.workload.targets"

local function new_pod(kube, name, status)
  local Pod = kube:resource "v1/Pod"
  Pod:create {
    metadata = { name = name, labels = { app = "web" } },
    spec = { nodeName = "absent", containers = { { name = "app", image = "none" } } },
  }
  Pod:patch(name, { status = status }, { subresource = "status" })
end

local function running(ready, since)
  local condition = { type = "Ready", status = ready, lastTransitionTime = since }
  return { phase = "Running", conditions = { condition } }
end

local function new_service(kube, selector)
  return kube:create {
    apiVersion = "v1",
    kind = "Service",
    metadata = { name = helpers.unique "web" },
    spec = { selector = selector, clusterIP = "None" },
  }
end

describe("a target", function()
  it("means the pod that has been ready for the longest time", function()
    local kube = helpers.client()
    local service = new_service(kube, { app = "web" })
    local function picked(target)
      return (targets.pod(kube, "use", target or service, {})).metadata.name
    end
    raises("NotFound", picked, "no pod matches its selector app=web")
    new_pod(kube, "a", { phase = "Pending" })
    raises("NotFound", picked, "none of its pods is running: a is Pending")
    new_pod(kube, "b", running("False", "2020-01-01T00:00:00Z"))
    assert.equal("b", picked())
    new_pod(kube, "c", running("True", "2022-01-01T00:00:00Z"))
    new_pod(kube, "d", running("True", "2021-01-01T00:00:00Z"))
    assert.equal("d", picked())
    kube:resource("v1/Pod"):delete "d"
    assert.equal("c", picked())
    assert.equal("c", picked { apiVersion = "v1", kind = "Service", name = service.metadata.name })
    assert.equal("a", picked "a")
  end)

  it("in kubectl's manner gets an error that says what to pass", function()
    local kube = helpers.client()
    local hint =
      [['deploy' was read as a namespace: for a type, pass kube:resource("deploy"):get "web"]]
    for _, opts in ipairs { {}, { namespace = "shop" } } do
      for _, use in ipairs {
        function()
          kube:exec("deploy/web", { "ls" }, opts)
        end,
        function()
          kube:forward("deploy/web", 80, opts)
        end,
        function()
          kube:logs("deploy/web", opts)()
        end,
        function()
          kube:logs("deploy/web", { container = "a", follow = opts.namespace == nil })()
        end,
      } do
        assert.matches(hint, tostring(select(2, pcall(use))), 1, true)
      end
    end
    local _, err = pcall(kube.exec, kube, "shop/web", { "ls" })
    assert.not_matches("was read as", err.message)
  end)

  it("is refused if it selects no pods", function()
    local kube = helpers.client()
    raises("Invalid", function()
      targets.pod(kube, "use", new_service(kube), {})
    end, "it has no selector")
    local map = { apiVersion = "v1", kind = "ConfigMap", metadata = { name = "a" } }
    raises("Invalid", function()
      targets.pod(kube, "use", map, {})
    end, "a ConfigMap selects no pods")
  end)

  it("has the container that its annotation names, or else the first", function()
    local pod = {
      metadata = { name = "a", annotations = {} },
      spec = {
        initContainers = { { name = "i" } },
        containers = { { name = "x" }, { name = "y" } },
      },
    }
    assert.equal("x", targets.default_container(pod))
    for named, expected in pairs { y = "y", i = "i", absent = "x" } do
      pod.metadata.annotations["kubectl.kubernetes.io/default-container"] = named
      assert.equal(expected, targets.default_container(pod))
    end
    raises("Invalid", function()
      targets.container(targets.address(helpers.client(), "use", "a", {}), pod, "z")
    end, "has no container 'z'; it has i, x, y")
  end)
end)
