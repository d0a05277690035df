local bundles = require "spec.helpers.bundles"
local helpers = require "spec.helpers"
local klua = require "klua"

local config_map, names, object = bundles.config_map, bundles.names, bundles.object

local RBAC = "rbac.authorization.k8s.io"

local function binding(kind, name, namespace)
  return object(RBAC .. "/v1/" .. kind, name, {
    roleRef = { apiGroup = RBAC, kind = "ClusterRole", name = "none" },
    subjects = {
      { kind = "ServiceAccount", name = "web", namespace = namespace },
      { kind = "ServiceAccount", name = "agent", namespace = "monitoring" },
      { kind = "User", name = ("system:serviceaccount:%s:web"):format(namespace) },
      { kind = "Group", name = "system:serviceaccounts:" .. namespace },
    },
  })
end

describe("a backup of one namespace", function()
  local kube, prod, scratch

  before_each(function()
    kube = helpers.client()
    prod, scratch = kube.namespace, helpers.unique()
  end)

  it("is refused with a namespace that has no effect", function()
    local role = object(RBAC .. "/v1/ClusterRole", helpers.unique())
    local bundle = klua.bundle { objects = { config_map(prod .. "/a"), role }, namespace = scratch }
    for _, verb in ipairs { "diff", "apply", "delete" } do
      helpers.raises("Invalid", function()
        bundle[verb](bundle, kube)
      end, ('into = "%s" moves them'):format(scratch))
    end
    assert.same({}, names(kube, "v1/ConfigMap"))
  end)

  it("does not overwrite or delete the original under a name either", function()
    kube:apply(config_map("a", { age = "new" }))
    local objects = { config_map(prod .. "/a", { age = "old" }) }
    scratch = helpers.client().namespace
    local bundle = klua.bundle { name = "app", objects = objects, namespace = scratch }
    for _, verb in ipairs { "diff", "apply", "delete" } do
      helpers.raises("Invalid", function()
        bundle[verb](bundle, kube, { force = true })
      end, ('into = "%s" moves them'):format(scratch))
    end
    assert.equal("new", kube:resource("v1/ConfigMap"):get("a").data.age)
    klua.bundle({ name = "app", objects = objects }):apply(kube:with { namespace = scratch })
    assert.equal("unchanged", bundle:apply(kube)[1].action)
  end)

  it("is applied where it says if the namespace holds an object, or the record", function()
    local other, log = helpers.client().namespace, bundles.capture_log()
    klua
      .bundle({ objects = { config_map(prod .. "/a"), config_map "b" }, namespace = other })
      :apply(kube)
    klua.bundle({ name = "app", objects = config_map(prod .. "/c"), namespace = other }):apply(kube)
    assert.same({ "a", "c" }, names(kube, "v1/ConfigMap"))
    assert.matches("places only the record", log[1])
  end)

  it("moves with `into`, its Namespace and the subjects of its bindings too", function()
    local owned = config_map(prod .. "/a")
    owned.metadata.ownerReferences =
      { { apiVersion = "v1", kind = "Secret", name = "s", uid = "1" } }
    local namespace = kube:resource("v1/Namespace"):get(prod)
    local objects = { namespace, owned, config_map "b", binding("RoleBinding", prod .. "/r", prod) }
    local bundle = klua.bundle { name = "app", objects = objects, into = scratch }
    bundle:apply(kube)
    assert.same({}, names(kube, "v1/ConfigMap"))
    assert.same({ "a", "app", "b" }, names(kube, "v1/ConfigMap", { namespace = scratch }))
    assert.is_nil(bundle:get("v1/ConfigMap", scratch, "a").metadata.ownerReferences)
    local expected = kube:create(binding("RoleBinding", "r", scratch), { dry_run = true })
    assert.same(expected.subjects, bundle:property(RBAC .. "/v1/RoleBinding", "r", "subjects"))
    helpers.raises("Invalid", function()
      klua.bundle { objects = objects, into = scratch, namespace = prod }
    end, "contradict")
  end)

  it("moves a Service without the address and ports that the original holds", function()
    local ports = { { port = 80 } }
    local objects = {
      kube:create(object("v1/Service", "web", { spec = { type = "NodePort", ports = ports } })),
      kube:create(object("v1/Service", "db", { spec = { clusterIP = "None", ports = ports } })),
    }
    local results =
      klua.bundle({ objects = objects, into = helpers.client().namespace }):apply(kube)
    assert.not_equal(objects[1].spec.clusterIP, results[1].object.spec.clusterIP)
    assert.equal("None", results[2].object.spec.clusterIP)
  end)

  it("moves an export without what tied it to the original", function()
    local log, job = bundles.capture_log(), { template = { spec = bundles.pod("j").spec } }
    job.template.spec.restartPolicy = "Never"
    local manifests =
      { config_map("a", { mode = "on" }), object("batch/v1/Job", "j", { spec = job }) }
    local app = klua.bundle { name = "app", objects = manifests, skip_await = true }
    app:apply(kube)
    local ConfigMap, there = kube:resource "v1/ConfigMap", helpers.client()
    ConfigMap:overlay(config_map("a", { mode = "off" }), { force = true })
    local export = { ConfigMap:get "a", ConfigMap:get "app", kube:resource("jobs"):get "j" }
    klua.bundle({ objects = export, into = there.namespace, skip_await = true }):apply(kube)
    assert.same({ "a" }, names(there, "v1/ConfigMap"))
    local copy = there:resource("v1/ConfigMap"):get("a").metadata
    assert.same({}, { copy.labels, copy.annotations })
    assert.matches("exported under an overlay", log[1])
    assert.equal(2, #app:apply(there))
  end)

  it("does not take a ClusterRoleBinding away from the original", function()
    local objects =
      { config_map(prod .. "/a"), binding("ClusterRoleBinding", helpers.unique(), prod) }
    klua.bundle({ objects = objects }):apply(kube)
    local moved = klua.bundle { objects = objects, into = helpers.client().namespace }
    for _, verb in ipairs { "apply", "delete" } do
      helpers.raises("Conflict", function()
        moved[verb](moved, kube)
      end, ("away from ServiceAccount %s/web"):format(prod))
    end
    assert.not_equal(prod, moved:apply(kube, { force = true })[2].object.subjects[1].namespace)
  end)
end)
