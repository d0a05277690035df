local controllers = require "spec.helpers.controllers"
local helpers = require "spec.helpers"
local klua = require "klua"

describe("a reconcile's ctx", function()
  local kube, Job, ConfigMap, job

  before_each(function()
    kube = helpers.client()
    Job, ConfigMap = controllers.install(kube), kube:resource "v1/ConfigMap"
    job = Job:create { metadata = { name = "a" } }
  end)

  local function with_context(fn)
    return controllers.with_context(
      { resource = Job, owns = { ConfigMap }, name = "maker" },
      "a",
      fn
    )
  end

  it("owns an object once, beside its other owners", function()
    local other = { apiVersion = "v1", kind = "Pod", name = "p", uid = "1" }
    local child = with_context(function(ctx)
      return ctx:own(ctx:own { metadata = { name = "c", ownerReferences = { other } } })
    end)
    assert.equal(kube.namespace, child.metadata.namespace)
    assert.same({
      other,
      {
        apiVersion = Job.api_version,
        kind = "Job",
        name = "a",
        uid = job.metadata.uid,
        controller = true,
        blockOwnerDeletion = true,
      },
    }, child.metadata.ownerReferences)
  end)

  it("refuses an owner reference that the garbage collector would misread", function()
    local rival = { kind = "Pod", name = "p", uid = "1", controller = true }
    with_context(function(ctx)
      for text, child in pairs {
        ["cannot own an object in 'other'"] = { metadata = { namespace = "other" } },
        ["cannot own a Namespace"] = { apiVersion = "v1", kind = "Namespace" },
        ["already controlled by Pod p"] = { metadata = { ownerReferences = { rival } } },
        ["got string"] = "name",
      } do
        helpers.raises("Invalid", function()
          ctx:own(child)
        end, text)
      end
    end)
  end)

  it("applies its own children, and leaves a stranger of the same name alone", function()
    local stranger = ConfigMap:create { metadata = { name = "taken" }, data = { k = "theirs" } }
    with_context(function(ctx)
      local child = ConfigMap:new { metadata = { name = "free" } }
      ctx:apply(child)
      ctx:apply(child)
      assert.is_nil(child.metadata.ownerReferences)
      helpers.raises("AlreadyExists", function()
        ctx:apply(ConfigMap:new { metadata = { name = "taken" }, data = { k = "ours" } })
      end, "ConfigMap taken exists, and does not belong to this Job")
      helpers.eventually(function()
        return #ctx:cache("configmaps"):list() == 2
      end)
      local owned = ctx:owned(ConfigMap)
      assert.same({ 1, "free" }, { #owned, owned[1].metadata.name })
      helpers.raises("Invalid", function()
        ctx:owned "secrets"
      end, "add it to owns or watches")
    end)
    assert.same(stranger, ConfigMap:get "taken")
  end)

  it("replaces the status fields that it is given, and merges conditions", function()
    local old = { kept = 1, gone = 2, map = { a = 1 }, conditions = { { type = "Other" } } }
    Job:patch("a", { status = old }, { subresource = "status" })
    local seen = with_context(function(ctx, obj)
      obj.status.kept = "edited in the copy"
      ctx:set_status { gone = klua.null, map = { b = 2 } }
      ctx:set_condition { type = "Ready", status = true, reason = "Done" }
      return obj
    end)
    local stored = Job:get "a"
    assert.same(stored, seen)
    local ready = table.remove(stored.status.conditions)
    assert.same({ kept = 1, map = { b = 2 }, conditions = { { type = "Other" } } }, stored.status)
    assert.same({ "True", "Done", 1 }, { ready.status, ready.reason, ready.observedGeneration })
  end)

  it("sends no status that is as it was", function()
    Job:patch("a", { status = { n = 1 } }, { subresource = "status" })
    local reader = kube:with({ read_only = true }):resource(Job)
    controllers.with_context({ resource = reader }, "a", function(ctx)
      ctx:set_status { n = 1 }
      helpers.raises("ReadOnly", function()
        ctx:set_status { n = 2 }
      end)
    end)
  end)

  it("does not claim a generation that the run has not seen", function()
    with_context(function(ctx)
      Job:patch("a", { spec = { n = 1 } })
      ctx:set_condition { type = "Ready", status = true }
    end)
    local stored = Job:get "a"
    assert.same({ 1, 2 }, { stored.spec.n, stored.metadata.generation })
    assert.equal(1, klua.condition(stored, "Ready").observedGeneration)
  end)

  it("records Events that kubectl shows, and counts repeats", function()
    local Event = kube:resource "v1/Event"
    with_context(function(ctx)
      ctx:event("Dropped", "by the server")
      Event:delete_all { everything = true }
      ctx:event("Dropped", "by the server")
      for _ = 1, 3 do
        ctx:event("Stuck", "no room", { type = "Warning" })
      end
    end)
    assert.equal(2, #Event:list())
    local shown = helpers.kubectl { "describe", "-n", kube.namespace, "jobs." .. Job.group, "a" }
    assert.matches("Normal +Dropped .* maker +by the server", shown)
    assert.matches("Warning +Stuck .*x3 .* maker +no room", shown)
  end)

  it("records an Event about a cluster-scoped object, whatever its name", function()
    local Role, name = kube:resource "clusterroles", "spec:" .. helpers.unique() .. ("é"):rep(40)
    local role = Role:create { metadata = { name = name } }
    controllers.with_context({ resource = Role }, name, function(ctx)
      ctx:event("Seen", "once")
    end)
    local about = { ["involvedObject.uid"] = role.metadata.uid }
    assert.equal(1, #kube:resource("v1/Event"):list { namespace = "default", fields = about })
  end)
end)
