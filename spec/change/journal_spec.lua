local helpers = require "spec.helpers"
local klua = require "klua"
local shapes = require "spec.helpers.shapes"
local widgets = require "spec.helpers.widgets"

local OTHER = { field_manager = "other" }

local function named(name, rest)
  rest = rest or {}
  rest.metadata = rest.metadata or {}
  rest.metadata.name = name
  return rest
end

local function owned_by(owner, name)
  local reference = { apiVersion = owner.apiVersion, kind = owner.kind }
  reference.name, reference.uid = owner.metadata.name, owner.metadata.uid
  return named(name, { metadata = { ownerReferences = { reference } }, data = { a = "1" } })
end

describe("kube:journal", function()
  local kube, ConfigMap, journal, Recorded
  before_each(function()
    kube = helpers.client()
    journal = kube:journal()
    ConfigMap, Recorded = kube:resource "cm", journal.client:resource "cm"
  end)

  local function left_by_undo()
    return helpers.raises("Conflict", function()
      journal:undo()
    end).changes[1].left
  end

  it("lists one change for each object, until it is taken back", function()
    ConfigMap:create(named("a", { data = { a = "1" } }))
    Recorded:patch("a", { data = { a = "2" } })
    Recorded:patch("a", { data = { a = "3" } })
    Recorded:create(named "tried", { dry_run = true })
    local changes = journal:changes()
    assert.equal(1, #changes)
    assert.matches('%-  a: "1"\n%+  a: "3"', changes[1].diff)
    assert.matches('%-  a: "3"\n%+  a: "1"', journal:undo()[1].diff)
    assert.same({ 0, 0 }, { #journal:changes(), #journal:undo() })
  end)

  it("leaves and reports a field that somebody has written since, unless forced", function()
    ConfigMap:create(named("a", { data = { a = "1", b = "1" } }))
    Recorded:patch("a", { data = { a = "2", b = "2" } })
    Recorded:patch("a", { data = { a = "3", b = "3" } })
    ConfigMap:patch("a", { data = { b = "theirs", c = "theirs" } }, OTHER)
    for _ = 1, 2 do
      assert.same({ ".data.b: other has written it since" }, left_by_undo())
      assert.same({ a = "1", b = "theirs", c = "theirs" }, ConfigMap:get("a").data)
    end
    journal:undo { force = true }
    assert.same({ a = "1", b = "1", c = "theirs" }, ConfigMap:get("a").data)
  end)

  it("gives fields back to their owner, whose next apply meets no conflict", function()
    ConfigMap:apply(named("a", { data = { a = "1" } }), OTHER)
    Recorded:apply(named("a", { data = { a = "2" } }), { force = true })
    journal:undo()
    assert.equal("3", ConfigMap:apply(named("a", { data = { a = "3" } }), OTHER).data.a)
  end)

  it("deletes what it made by uid, and overwrites no other object of a name", function()
    ConfigMap:create(named("old", { data = { a = "1" } }))
    Recorded:delete "old"
    Recorded:create(named "new")
    ConfigMap:delete "new"
    ConfigMap:create(named "new", OTHER)
    ConfigMap:create(named("old", { data = { a = "theirs" } }), OTHER)
    local err = helpers.raises("Conflict", function()
      journal:undo()
    end, "another object has its name now")
    assert.equal("unchanged", err.changes[1].action)
    assert.equal("theirs", ConfigMap:get("old").data.a)
  end)

  it("makes a deleted owner again, with its status and its dependents", function()
    local Widget = widgets.shared()
    kube = Widget.client
    journal, ConfigMap = kube:journal(), kube:resource "cm"
    local owner = Widget:create(named("w", { spec = { text = "a" } }))
    Widget:patch("w", { status = { phase = "Done" } }, { subresource = "status" })
    ConfigMap:create(owned_by(ConfigMap:create(owned_by(owner, "child")), "grandchild"))
    journal.client:delete(owner)
    ConfigMap:delete "child"
    assert.same({ "it has a new uid" }, journal:undo()[1].notes)
    owner = Widget:get "w"
    assert.equal("Done", owner.status.phase)
    local child = ConfigMap:get "child"
    assert.equal(owner.metadata.uid, child.metadata.ownerReferences[1].uid)
    assert.equal(child.metadata.uid, ConfigMap:get("grandchild").metadata.ownerReferences[1].uid)
  end)

  it("brings a CRD and a Namespace back with what they held", function()
    local Widget, crd = widgets.install(kube)
    Widget:create(named("w", { spec = { count = 1 } }))
    kube:resource("secret"):create(named("s", { stringData = { a = "1" } }))
    kube:resource("sa"):apply(named("default", { imagePullSecrets = { { name = "s" } } }))
    kube:resource("svc"):create(named("web", { spec = { ports = { { port = 80 } } } }))
    local function held()
      local texts = {}
      for type, name in pairs { [Widget] = "w", secret = "s", sa = "default", svc = "web" } do
        texts[name] = shapes.essence(kube:resource(type):get(name))
      end
      return texts
    end
    local before = held()
    journal.client:delete(crd)
    journal.client:resource("ns"):delete(kube.namespace)
    journal:undo()
    assert.same(before, held())
  end)

  it("spares a Namespace that it made, once it holds others' objects", function()
    local name = helpers.unique()
    journal.client:resource("ns"):create(named(name))
    Recorded:create(named "ours", { namespace = name })
    ConfigMap:create(named "theirs", { namespace = name })
    helpers.raises("Conflict", function()
      journal:undo()
    end, ("1 object that the run did not make: ConfigMap %s/theirs"):format(name))
    assert.is_nil(ConfigMap:find(name .. "/ours"))
    assert.equal("deleted", journal:undo({ force = true })[1].action)
  end)

  it("brings back an object whose finalizer the run removed", function()
    local finalizers = { "example.com/hold" }
    ConfigMap:create(named("a", { metadata = { finalizers = finalizers } }))
    Recorded:delete "a"
    Recorded:patch("a", { metadata = { finalizers = klua.null } })
    journal:undo()
    assert.same(finalizers, ConfigMap:get("a").metadata.finalizers)
  end)

  it("keeps the writes of concurrent tasks and of others apart", function()
    ConfigMap:create(named("a", { data = { first = "1" } }))
    local numbers, expected = {}, { first = "1" }
    for n = 1, 20 do
      numbers[n], expected["k" .. n] = n, n % 2 == 0 and "1" or nil
    end
    klua.map(numbers, function(n)
      (n % 2 == 0 and ConfigMap or Recorded):patch("a", { data = { ["k" .. n] = "1" } })
    end)
    journal:undo()
    assert.same(expected, ConfigMap:get("a").data)
  end)

  it("refuses a write that it cannot record, and says why", function()
    local rules = {
      { apiGroups = { "" }, resources = { "configmaps" }, verbs = { "create" } },
      { apiGroups = { "" }, resources = { "namespaces" }, verbs = { "get", "delete" } },
    }
    kube:resource("role"):create(named("r", { rules = rules }))
    kube:resource("rolebinding"):create(named("r", {
      roleRef = { apiGroup = "rbac.authorization.k8s.io", kind = "Role", name = "r" },
      subjects = { { kind = "User", name = "ann" } },
    }))
    local ann = journal.client:with { as = "ann" }
    helpers.eventually(function()
      return ann:can("create", "cm")
    end)
    helpers.raises("Forbidden", function()
      ann:resource("cm"):create(named "a")
    end, "the journal has to read it first")
    helpers.raises("Forbidden", function()
      ann:resource("ns"):delete(kube.namespace)
    end, "cannot record what goes with it")
    assert.is_nil(kube:resource("ns"):get(kube.namespace).metadata.deletionTimestamp)
  end)

  it("takes back inside a plan what it would for real", function()
    ConfigMap:create(named("a", { data = { a = "1" } }))
    local changes = kube:plan(function(planning)
      local own <close> = planning:journal()
      own.client:resource("cm"):patch("a", { data = { a = "2" } })
      own:undo()
    end)
    assert.equal("unchanged", changes[1].action)
  end)
end)
