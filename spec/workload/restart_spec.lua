local helpers = require "spec.helpers"
local klua = require "klua"

local raises = helpers.raises

local MARK = "kubectl.kubernetes.io/restartedAt"

local function create(R, name, spec)
  spec.selector = { matchLabels = { app = name } }
  spec.template = {
    metadata = { labels = { app = name }, annotations = { kept = "yes" } },
    spec = { containers = { { name = "app", image = "none" } } },
  }
  return R:create { metadata = { name = name }, spec = spec }
end

local function annotations(obj)
  return obj.spec.template.metadata.annotations
end

describe("R:restart", function()
  it("writes what kubectl rollout restart does", function()
    local kube = helpers.client()
    for _, kind in ipairs { "deploy", "sts", "ds" } do
      local R = kube:resource(kind)
      create(R, "ours", {})
      create(R, "theirs", {})
      helpers.kubectl { "rollout", "restart", "-n", kube.namespace, kind .. "/theirs" }
      for _, obj in ipairs { R:restart "ours", R:get "theirs" } do
        assert.equal(2, obj.metadata.generation)
        assert.equal("yes", annotations(obj).kept)
        assert.near(klua.time.now(), klua.time.parse(annotations(obj)[MARK]), 600)
      end
    end
  end)

  it("restarts each time, also within one second", function()
    local Deployment = helpers.client():resource "deploy"
    local marks, web = {}, create(Deployment, "web", {})
    for count = 1, 5 do
      local restarted = Deployment:restart(web)
      assert.equal(count + 1, restarted.metadata.generation)
      assert.is_nil(marks[annotations(restarted)[MARK]])
      marks[annotations(restarted)[MARK]] = true
    end
  end)

  it("refuses what would not restart", function()
    local kube = helpers.client()
    local Deployment = kube:resource "deploy"
    local old = create(Deployment, "web", {})
    Deployment:delete(old)
    create(Deployment, "web", { paused = true })
    raises("Conflict", function()
      Deployment:restart(old)
    end)
    raises("Invalid", function()
      Deployment:restart "web"
    end, "it is paused")
    raises("Invalid", function()
      kube:resource("pods"):restart "web"
    end, "only a Deployment, a StatefulSet or a DaemonSet")
  end)

  it("warns that OnDelete leaves the pods", function()
    local kube = helpers.client()
    create(kube:resource "sts", "db", { updateStrategy = { type = "OnDelete" } })
    local code = 'kube:resource("sts"):restart "db"'
    local ran = helpers.klua {
      "--kubeconfig",
      helpers.cluster().kubeconfig,
      "-n",
      kube.namespace,
      "-e",
      code,
    }
    assert.matches("its update strategy is OnDelete", ran.stderr)
  end)

  it("is planned, tried and undone like any write", function()
    local kube = helpers.client()
    local Deployment = kube:resource "deploy"
    create(Deployment, "web", {})
    assert.is_string(annotations(Deployment:restart("web", { dry_run = true }))[MARK])
    local changes = kube:plan(function(planning)
      planning:resource("deploy"):restart "web"
    end)
    assert.matches("\n%+ +kubectl.kubernetes.io/restartedAt", changes[1].diff)
    assert.equal(1, Deployment:get("web").metadata.generation)
    local journal = kube:journal()
    journal.client:resource("deploy"):restart "web"
    journal:undo()
    assert.same({ kept = "yes" }, annotations(Deployment:get "web"))
  end)
end)
