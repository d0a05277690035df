local bundles = require "spec.helpers.bundles"
local helpers = require "spec.helpers"
local klua = require "klua"
local node = require "spec.helpers.node"
local shapes = require "spec.helpers.shapes"
local widgets = require "spec.helpers.widgets"

local OTHER = { field_manager = "other" }

local function named(name, rest)
  rest = rest or {}
  rest.metadata = rest.metadata or {}
  rest.metadata.name = name
  return rest
end

local function owned_by(name, ...)
  local references = {}
  for i, owner in ipairs { ... } do
    references[i] = { apiVersion = owner.apiVersion, kind = owner.kind }
    references[i].name, references[i].uid = owner.metadata.name, owner.metadata.uid
  end
  return named(name, { metadata = { ownerReferences = references }, data = { a = "1" } })
end

local function owner_uids(obj)
  local uids = {}
  for _, owner in ipairs(obj.metadata.ownerReferences or {}) do
    uids[owner.name] = owner.uid
  end
  return uids
end

local function spec_properties(crd, position)
  return crd.spec.versions[position or 1].schema.openAPIV3Schema.properties.spec.properties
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
    local status = { phase = "Done", observedGeneration = 7 }
    Widget:patch("w", { status = status }, { subresource = "status" })
    ConfigMap:create(owned_by("grandchild", ConfigMap:create(owned_by("child", owner))))
    journal.client:delete(owner)
    ConfigMap:delete "child"
    assert.same({ "it has a new uid" }, journal:undo()[1].notes)
    owner = Widget:get "w"
    assert.same({ phase = "Done", observedGeneration = 0 }, owner.status)
    local child = ConfigMap:get "child"
    assert.equal(owner.metadata.uid, child.metadata.ownerReferences[1].uid)
    assert.equal(child.metadata.uid, ConfigMap:get("grandchild").metadata.ownerReferences[1].uid)
  end)

  it("makes a pod again without the status of the one that ran", function()
    local Pod = kube:resource "pods"
    Pod:create(named("a", { spec = { containers = { { name = "a", image = "none" } } } }))
    local status = { phase = "Running", podIP = "192.0.2.1" }
    assert.truthy(Pod:patch("a", { status = status }, { subresource = "status" }).status.podIP)
    journal.client:resource("pods"):delete "a"
    journal:undo()
    assert.same({ "Pending" }, { Pod:get("a").status.phase, Pod:get("a").status.podIP })
  end)

  it("links a dependent to its owners again, in whatever order they and it were deleted", function()
    for _, order in ipairs { { "a", "b" }, { "a", "kid" }, { "kid", "b", "a" }, { "b" } } do
      kube = helpers.client()
      journal, ConfigMap = kube:journal(), kube:resource "cm"
      ConfigMap:create(owned_by("kid", ConfigMap:create(named "a"), ConfigMap:create(named "b")))
      for _, name in ipairs(order) do
        journal.client:resource("cm"):delete(name)
      end
      if not (ConfigMap:find "a" or ConfigMap:find "b") then
        ConfigMap:delete "kid"
      end
      journal:undo()
      local uids = { a = ConfigMap:get("a").metadata.uid, b = ConfigMap:get("b").metadata.uid }
      assert.same(uids, owner_uids(ConfigMap:get "kid"))
    end
  end)

  it("leaves a dependent alone that somebody has saved", function()
    local owner = ConfigMap:create(named("a", { metadata = { finalizers = { "example.com/x" } } }))
    ConfigMap:create(owned_by("kid", owner))
    Recorded:delete "a"
    ConfigMap:patch(
      "kid",
      { metadata = { ownerReferences = klua.null }, data = { a = "2" } },
      OTHER
    )
    ConfigMap:patch("a", { metadata = { finalizers = klua.null } }, OTHER)
    journal:undo()
    assert.same({ { a = "2" }, {} }, { ConfigMap:get("kid").data, owner_uids(ConfigMap:get "kid") })
  end)

  it("spares what it made once that has others' data, or owns their objects", function()
    Recorded:create(named "empty")
    Recorded:create(named("filled", { data = { a = "1" } }))
    for _, name in ipairs { "empty", "filled" } do
      ConfigMap:patch(name, { data = { precious = "1" } }, OTHER)
    end
    ConfigMap:create(owned_by("theirs", Recorded:create(named "owner")), OTHER)
    local err = helpers.raises("Conflict", function()
      journal:undo()
    end, "other has written to it since")
    assert.matches("it owns 1 object that the run did not make", err.changes[1].left[1])
    assert.same({ "somebody has written to it since" }, err.changes[3].left)
    assert.equal(3, #journal:undo { force = true })
  end)

  it("spares what it made once a later run has written it under the same manager", function()
    for _, name in ipairs { "ours", "filled" } do
      Recorded:create(named(name, { data = { a = "1" } }))
      Recorded:patch(name, { data = { a = "2", b = "2" } })
    end
    ConfigMap:patch("filled", { data = { precious = "1" } })
    for _ = 1, 2 do
      assert.same({ ".data.precious has been written since" }, left_by_undo())
    end
    assert.is_nil(ConfigMap:find "ours")
  end)

  it("deletes what it made, although its own change of the CRD has pruned that", function()
    local Widget, crd = widgets.install(journal.client)
    Widget:create(named("w", { spec = { text = "a", parts = { { tags = { "a" } } } } }))
    crd = klua.copy(crd)
    spec_properties(crd).text = nil
    spec_properties(crd).parts.items.properties = { size = { type = "integer", default = 1 } }
    journal.client:install(crd)
    assert.equal("deleted", journal:undo()[1].action)
  end)

  it("spares the Namespace or the owner of an object that it spares", function()
    local name = helpers.unique()
    journal.client:resource("ns"):create(named(name))
    Recorded:create(named("a", { data = { a = "1" } }), { namespace = name })
    Recorded:create(named("kid", { data = { a = "1" } }))
    Recorded:patch("kid", owned_by("kid", Recorded:create(named "owner")))
    for _, key in ipairs { name .. "/a", "kid" } do
      ConfigMap:patch(key, { data = { precious = "1" } }, OTHER)
    end
    local err = helpers.raises("Conflict", function()
      journal:undo()
    end)
    assert.is_nil(kube:resource("ns"):get(name).metadata.deletionTimestamp)
    assert.is_table(ConfigMap:find "owner")
    assert.matches("/a would go with it: other has written", err.changes[4].left[1])
    journal:undo { force = true }
  end)

  it("spares a bundle's record while the bundle has members", function()
    bundles.shop("first"):apply(journal.client)
    bundles.shop("first", "second"):apply(kube)
    local err = helpers.raises("Conflict", function()
      journal:undo()
    end)
    assert.matches("/shop: its bundle still has ConfigMap [%w-]+/second$", err.message)
    ConfigMap:delete "second"
    journal:undo()
    assert.same({}, { ConfigMap:find "shop", ConfigMap:find "first" })
  end)

  it("judges a bundle's record after the Namespaces that were applied before it", function()
    local function apply(name, home, ...)
      local objects = {}
      for i, namespace in ipairs { ... } do
        objects[i] = named(namespace, { apiVersion = "v1", kind = "Namespace" })
      end
      klua.bundle({ name = name, namespace = home, objects = objects }):apply(journal.client)
    end
    local new, used = helpers.unique(), helpers.unique()
    apply("adopts", kube.namespace, kube.namespace)
    journal:undo()
    assert.is_nil(ConfigMap:find "adopts")
    apply("inside", new, kube.namespace, new)
    journal:undo()
    assert.is_nil(ConfigMap:find("inside", { namespace = new }))

    apply("spared", kube.namespace, used)
    ConfigMap:create(named("theirs", { metadata = { namespace = used } }))
    helpers.raises("Conflict", function()
      journal:undo()
    end, "still has Namespace " .. used)
    assert.truthy(ConfigMap:find "spared")
  end)

  it("says what goes with an object that it deletes", function()
    ConfigMap:create(owned_by("kid", Recorded:create(named "a")))
    assert.equal("1 object (1 ConfigMap)", journal:undo({ force = true })[1].takes_along)
  end)

  it("spares what it made once that controls an older object", function()
    ConfigMap:create(named "old")
    klua.sleep(1)
    local adopted = owned_by("old", Recorded:create(named "owner"))
    adopted.metadata.ownerReferences[1].controller = true
    ConfigMap:patch("old", adopted, OTHER)
    assert.matches("it owns 1 object that the run did not make", left_by_undo()[1])
  end)

  it("keeps the reference to an owner whose delete was refused", function()
    local owner = ConfigMap:create(named "owner")
    ConfigMap:create(owned_by("kid", owner))
    local path = ("/api/v1/namespaces/%s/configmaps/owner"):format(kube.namespace)
    helpers.raises("Conflict", function()
      journal.client:request("DELETE", path, { body = { preconditions = { uid = "another" } } })
    end)
    Recorded:delete "kid"
    journal:undo()
    assert.same({ owner = owner.metadata.uid }, owner_uids(ConfigMap:get "kid"))
  end)

  it("keeps the status of an equal object that somebody has made again", function()
    local Widget = widgets.shared()
    local function make(phase)
      Widget:create(named("w", { spec = { text = "a" } }), OTHER)
      return Widget:patch("w", { status = { phase = phase } }, { subresource = "status" })
    end
    journal = Widget.client:journal()
    journal.client:delete(make "Done")
    local theirs = make "Running"
    journal:undo()
    assert.same(theirs, Widget:get "w")
  end)

  it("overwrites an object of the name when forced, also after a conflict", function()
    local is_contested = false
    local contested = helpers.private("klua.resource.gate").derive(kube, {}, {
      observer = function(write, proceed)
        if is_contested then
          is_contested = false
          ConfigMap:patch("a", { data = { a = "theirs again" } }, OTHER)
        end
        return proceed(write)
      end,
    })
    journal = contested:journal()
    journal.client:delete(ConfigMap:create(named("a", { data = { a = "1" } })))
    ConfigMap:create(named("a", { data = { a = "theirs" } }), OTHER)
    is_contested = true
    journal:undo { force = true }
    assert.equal("1", ConfigMap:get("a").data.a)
  end)

  it("brings back a Service's own Endpoints", function()
    local subsets = { { addresses = { { ip = "192.0.2.1" } } } }
    kube:resource("svc"):create(named("far", { spec = { ports = { { port = 80 } } } }))
    kube:resource("v1/Endpoints"):create(named("far", { subsets = subsets }))
    journal.client:resource("svc"):delete "far"
    journal:undo()
    assert.same(subsets, kube:resource("v1/Endpoints"):get("far").subsets)
  end)

  it("restores the other fields when the server refuses one", function()
    ConfigMap:create(named("a", { metadata = { labels = { a = "1" } } }))
    Recorded:patch("a", { metadata = { labels = { a = "2" } }, immutable = true })
    assert.matches("^%.immutable: .*is invalid", left_by_undo()[1])
    assert.equal("1", ConfigMap:get("a").metadata.labels.a)
  end)

  describe("of a change to a CRD", function()
    local Widget, crd
    before_each(function()
      Widget, crd = widgets.install(kube)
      crd = klua.copy(crd)
      Widget:create(named("w", { spec = { text = "old", count = 1 } }))
    end)

    it("restores the fields that its objects lost by it", function()
      spec_properties(crd).text, spec_properties(crd).title = nil, { type = "string" }
      journal.client:install(crd):patch("w", { spec = { title = "old" } })
      journal:undo()
      assert.same({ text = "old", count = 1 }, Widget:get("w").spec)
    end)

    it("restores them after a move to a new storage version", function()
      local versions = crd.spec.versions
      versions[2] = klua.copy(versions[1])
      versions[1].storage, versions[2].name = false, "v2"
      spec_properties(crd, 2).text, spec_properties(crd, 2).title = nil, { type = "string" }
      journal.client:install(crd, { version = "v2" }):patch("w", { spec = { title = "old" } })
      assert.matches("v2 stays, unserved", klua.json.encode(journal:undo()))
      assert.same({ text = "old", count = 1 }, Widget:get("w").spec)
    end)

    it("keeps a new field that others' objects have by now", function()
      spec_properties(crd).title = { type = "string" }
      journal.client:install(crd)
      Widget:patch("w", { spec = { title = "theirs" } }, OTHER)
      assert.same({ "its old schema would drop .spec.title of 1 object" }, left_by_undo())
      assert.equal("theirs", Widget:get("w").spec.title)
    end)
  end)

  it("takes a later object for the outcome of no lost create, and masks what it sent", function()
    local is_lost = true
    local losing = helpers.private("klua.resource.gate").derive(kube, {}, {
      observer = function(write, proceed)
        if is_lost then
          helpers.private("klua.base.errors").raise("OutcomeUnknown", "lost")
        end
        return proceed(write)
      end,
    })
    journal = losing:journal()
    helpers.raises("OutcomeUnknown", function()
      journal.client:resource("secret"):create(named("s", { stringData = { a = "hunter2" } }))
    end)
    assert.is_nil(klua.json.encode(journal:changes()):find "hunter2")
    is_lost = false
    kube:resource("secret"):create(named("s", { stringData = { a = "later" } }))
    assert.matches("outcome of its create is unknown", left_by_undo()[1])
  end)

  it("lets the server refuse what it would refuse without a journal", function()
    local Widget = widgets.shared()
    local obj = klua.clean(Widget:create(named "w"))
    local path = ("/apis/%s/namespaces/%s/widgets/w"):format(
      Widget.api_version,
      obj.metadata.namespace
    )
    helpers.raises("Invalid", function()
      journal.client:request("PUT", path, { body = obj })
    end, "resourceVersion")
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
    journal.client:resource("ns"):delete(kube.namespace)
    journal.client:delete(crd)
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
    end, "cannot be listed, and is not recorded")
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

describe("an undo among controllers", function()
  node.it("leaves a finished Job finished, and starts any other anew", function()
    local kube = node.client()
    local journal, Job, Pod = kube:journal(), kube:resource "jobs", kube:resource "pods"
    for name, command in pairs { done = "true", failed = "false", busy = "sleep 999" } do
      local pod = node.pod_spec { command = command, spec = { restartPolicy = "Never" } }
      Job:create(named(name, { spec = { backoffLimit = 0, template = { spec = pod } } }))
    end
    local before = {}
    for name, condition in pairs { done = "Complete", failed = "Failed" } do
      before[name] = helpers.eventually(function()
        local job = Job:get(name)
        return klua.condition(job, condition) and job
      end)
    end
    for _, name in ipairs { "busy", "done", "failed" } do
      journal.client:resource("jobs"):delete(name)
    end
    helpers.eventually(function()
      return #Pod:list() == 0
    end)
    local changes = journal:undo()
    helpers.eventually(function()
      return Pod:list({ labels = "job-name=busy" })[1].status.phase == "Running"
    end)
    assert.equal(1, #Pod:list())
    for name, old in pairs(before) do
      assert.same({ old.status, false }, { Job:get(name).status, Job:get(name).spec.suspend })
    end
    assert.same({ "it has a new uid", "it stays finished, without its pods" }, changes[1].notes)
    assert.same({ "it has a new uid", "it runs again" }, changes[3].notes)
  end)

  node.it("brings back a ServiceAccount's token Secret, with a new token", function()
    local kube = node.client()
    local journal, Secret = kube:journal(), kube:resource "secret"
    local function token()
      return helpers.eventually(function()
        return Secret:get("token").data.token
      end, 20)
    end
    kube:resource("sa"):create(named "bot")
    Secret:create(named("token", {
      metadata = { annotations = { ["kubernetes.io/service-account.name"] = "bot" } },
      type = "kubernetes.io/service-account-token",
    }))
    local old = token()
    journal.client:resource("sa"):delete "bot"
    helpers.eventually(function()
      return not Secret:find "token"
    end)
    local changes = journal:undo()
    assert.are_not.equal(old, token())
    assert.matches("it gets a new token", changes[2].notes[2])
  end)
end)

describe("a journal's file", function()
  local can_trace = helpers.run({ "sh", "-c", "strace -o /dev/null true" }).status == 0
  local it_traced = can_trace and it or pending

  it_traced("has its name on the disk too", function()
    local folder = helpers.temp_dir()
    local argv = { "strace", "-fy", "-e", "trace=fsync", helpers.build .. "/klua" }
    table.move({ "--journal", folder .. "/j", "-e", "" }, 1, 4, #argv + 1, argv)
    assert.matches(folder:match "[^/]*$" .. ">)", helpers.run(argv).stderr, 1, true)
  end)
end)
