local bundles = require "spec.helpers.bundles"
local helpers = require "spec.helpers"
local klua = require "klua"
local shapes = require "spec.helpers.shapes"
local widgets = require "spec.helpers.widgets"

local function named(name, rest)
  rest = rest or {}
  rest.metadata = rest.metadata or {}
  rest.metadata.name = name
  return rest
end

local function names_of(objects)
  local names = {}
  for i, obj in ipairs(objects) do
    names[i] = obj.metadata.name
  end
  return table.concat(names, " ")
end

local function summary(changes)
  local lines = {}
  for i, change in ipairs(changes) do
    lines[i] = ("%s %s %s"):format(change.action, change.object.kind, change.object.metadata.name)
  end
  return lines
end

describe("kube:plan", function()
  local kube, ConfigMap
  before_each(function()
    kube = helpers.client()
    ConfigMap = kube:resource "cm"
  end)

  ---The server takes a moment to honour its rights.
  local function user_with(rules)
    kube:resource("role"):create(named("r", { rules = rules }))
    kube:resource("rolebinding"):create(named("r", {
      roleRef = { apiGroup = "rbac.authorization.k8s.io", kind = "Role", name = "r" },
      subjects = { { kind = "User", name = "ann" } },
    }))
    return kube:with { as = "ann" }
  end

  it("shows the script its own writes, through selectors too, and stores none", function()
    for _, name in ipairs { "a", "c", "e" } do
      ConfigMap:create(named(name, { metadata = { labels = { on = "yes" } }, data = { n = "1" } }))
    end
    local changes = kube:plan(function(planning)
      local R = planning:resource "cm"
      R:create(named("b", { metadata = { labels = { on = "yes" } } }))
      R:patch("c", { metadata = { labels = { on = "no" } } })
      R:delete "e"
      for _ = 1, 2 do
        R:update("a", function(obj)
          obj.data.n = obj.data.n .. "+"
        end)
      end
      assert.equal("a b", names_of(R:list { labels = "on=yes", page_size = 1 }))
      assert.equal("c", names_of(R:list { fields = "metadata.name=c", metadata_only = true }))
      assert.is_nil(R:find "e")
      assert.equal("1++", R:wait("a", { condition = "Never" }).data.n)
      local path = ("/api/v1/namespaces/%s/configmaps?labelSelector=on"):format(kube.namespace)
      assert.equal("a b c", names_of(planning:request("GET", path).items))
    end)
    assert.same({
      "created ConfigMap b",
      "changed ConfigMap c",
      "deleted ConfigMap e",
      "changed ConfigMap a",
    }, summary(changes))
    assert.matches('\n%-  "n": "1"\n%+  "n": "?1%+%+"?\n', changes[4].diff)
    assert.equal("a c e", names_of(ConfigMap:list { labels = "on=yes" }))
  end)

  it("tells one write as it tells several with that effect, whatever the script edits", function()
    local Secret = kube:resource "secret"
    Secret:create(named("a", { stringData = { kept = "1", turned = "old" } }))
    local function planned(texts)
      return kube:plan(function(planning)
        for _, text in ipairs(texts) do
          local patch = { stringData = { turned = text } }
          local reply = planning:resource("secret"):patch("a", patch, { managed_fields = true })
          assert.truthy(reply.metadata.managedFields)
          reply.metadata.name, reply.data = "edited", nil
        end
      end)
    end
    local changes = planned { "new" }
    assert.same(planned { "between", "new" }, changes)
    assert.same({ "changed Secret a" }, summary(changes))
    assert.same({ kept = "***", turned = "***" }, changes[1].object.data)
    assert.matches('\n+  turned: "*** (after)"\n', changes[1].diff, 1, true)
  end)

  it("knows objects that it has read ahead as well as those that it reads singly", function()
    local names = {}
    for n = 1, 30 do
      names[n] = ("cm-%02d"):format(n)
      ConfigMap:apply(named(names[n], { data = { a = 'é\0"' } }), { field_manager = "first" })
    end
    local changes = kube:plan(function(planning)
      local R = planning:resource "cm"
      for n, name in ipairs(names) do
        local live = ConfigMap:get(name, { managed_fields = true })
        local reply = R:patch(name, n % 2 == 0 and { data = { b = "new" } } or { data = live.data })
        local planned = R:get(name, { managed_fields = true })
        assert.same(live.metadata.managedFields[1], planned.metadata.managedFields[1])
        assert.equal(reply.metadata.resourceVersion, planned.metadata.resourceVersion)
        assert.equal(n % 2 == 1, live.metadata.resourceVersion == planned.metadata.resourceVersion)
        R:patch(name, { data = { c = "later" } })
      end
    end)
    for n, change in ipairs(changes) do
      local expected = changes[2 - n % 2].diff:gsub("cm%-0.", names[n])
      assert.equal(expected, change.diff)
      assert.same({ "changed", "ConfigMap" }, { change.action, change.object.kind })
    end
    assert.equal(#names, #changes)
  end)

  it("raises what the real run would, with the plan so far", function()
    ConfigMap:create(named("frozen", { data = { a = "1" } }))
    for reason, write in pairs {
      AlreadyExists = function(R)
        R:create(named "frozen")
      end,
      Invalid = function(R)
        R:patch("frozen", { data = { a = "2" } })
      end,
      Conflict = function(R, stale)
        R:replace(stale)
      end,
    } do
      local err = helpers.raises(reason, function()
        kube:plan(function(planning)
          local R = planning:resource "cm"
          local stale = R:get "frozen"
          R:patch("frozen", { immutable = true })
          write(R, stale)
        end)
      end)
      assert.same({ "changed ConfigMap frozen" }, summary(err.changes))
    end
  end)

  it("judges objects of a planned CRD and Namespace itself, and says so", function()
    local crd, namespace = shapes.gadget_crd(), helpers.unique()
    local changes = kube:plan(function(planning)
      planning:resource("ns"):create(named(namespace))
      local Gadget = planning:with({ namespace = namespace }):install(crd)
      local made = Gadget:create(named("g", { spec = { rules = { { name = "a" } }, tags = {} } }))
      assert.equal(1, made.spec.rules[1].weight)
      Gadget:scale("g", 2)
      Gadget:patch("g", { status = { ready = true } }, { subresource = "status" })
      helpers.raises("Invalid", function()
        Gadget:patch("g", { spec = { replicas = -1 } })
      end, "spec.replicas")
      local by_name = planning:resource("gadgets." .. crd.spec.group)
      assert.equal("g", names_of(by_name:list { all_namespaces = true }))
      planning:resource("cm"):create(named("c"), { namespace = namespace })
    end)
    assert.is_nil(changes[2].unchecked)
    assert.equal("its CRD is not served yet", changes[3].unchecked)
    assert.same({ 2, true }, { changes[3].object.spec.replicas, changes[3].object.status.ready })
    assert.equal("its Namespace does not exist yet", changes[4].unchecked)
    assert.is_nil(kube:resource("crd"):find(crd.metadata.name))
  end)

  it("says what goes with a Namespace, a CRD or an owner", function()
    local Widget, crd = widgets.install(kube)
    local owner = Widget:create(named "w")
    local reference =
      { apiVersion = owner.apiVersion, kind = "Widget", name = "w", uid = owner.metadata.uid }
    ConfigMap:create(named("child", { metadata = { ownerReferences = { reference } } }))
    local function takes_along(obj)
      return kube:plan(function(planning)
        planning:delete(obj)
        assert.is_nil(planning:resource(obj):find(obj))
      end)[1].takes_along
    end
    assert.equal("1 object (1 ConfigMap)", takes_along(owner))
    assert.equal("1 object (1 Widget)", takes_along(crd))
    assert.matches("^2 objects", takes_along(kube:resource("ns"):get(kube.namespace)))
    local wish = { requests = { storage = "1Gi" } }
    local spec = { accessModes = { "ReadWriteOnce" }, resources = wish, volumeName = "v" }
    local claim = kube:resource("pvc"):create(named("c", { spec = spec }))
    assert.matches(
      "the volume's data",
      kube:plan(function(planning)
        planning:delete(claim)
      end)[1].takes_along
    )
  end)

  it("finds the tokens of many ServiceAccounts without a list for each", function()
    local function secret(name, type)
      local annotations = { ["kubernetes.io/service-account.name"] = name }
      local metadata = { generateName = "t-", annotations = annotations }
      return { metadata = metadata, type = type or "kubernetes.io/service-account-token" }
    end
    local function lists()
      local metrics, count = helpers.kubectl { "get", "--raw", "/metrics" }, 0
      for labels, number in metrics:gmatch "\napiserver_request_total(%b{}) (%d+)" do
        count = count + (labels:find 'resource="secrets".*verb="LIST"' and tonumber(number) or 0)
      end
      return count
    end
    for number = 1, 20 do
      kube:resource("sa"):create(named("s" .. number))
      kube:resource("secret"):create(secret("s" .. number))
    end
    kube:resource("secret"):create(secret("s1", "Opaque"))
    local before = lists()
    local changes = kube:plan(function(planning)
      for number = 1, 20 do
        if number == 20 then
          planning:resource("secret"):create(secret "s20")
        end
        planning:resource("sa"):delete("s" .. number)
      end
    end)
    assert.equal("1 object (1 Secret)", changes[1].takes_along)
    assert.equal("2 objects (2 Secret)", changes[21].takes_along)
    assert.is_true(lists() - before < 10)
  end)

  it("covers bundles and overlays", function()
    bundles.shop("kept", "dropped"):apply(kube)
    local actions = {}
    for _, change in
      ipairs(kube:plan(function(planning)
        bundles.shop("kept", "new"):apply(planning, { prune = true })
        local R = planning:resource "cm"
        local _ <close> = R:overlay(named("kept", { data = { a = "2" } }), { force = true })
        assert.equal("2", R:get("kept").data.a)
      end))
    do
      actions[change.object.metadata.name] = change.action
    end
    assert.same(
      { "unchanged", "created", "deleted" },
      { actions.kept, actions.new, actions.dropped }
    )
    assert.is_table(ConfigMap:find "dropped")
  end)

  it(
    "leaves out a call that is a dry run itself, and starts a plan from the one around it",
    function()
      local changes = kube:plan(function(planning)
        planning:resource("cm"):create(named "tried", { dry_run = true })
        planning:resource("cm"):create(named "outer")
        assert.same(
          { "deleted ConfigMap outer" },
          summary(planning:plan(function(inner)
            inner:resource("cm"):delete "outer"
          end))
        )
      end)
      assert.same({ "created ConfigMap outer" }, summary(changes))
    end
  )

  it("needs no right but the script's own and to read what it changes", function()
    ConfigMap:create(named "a")
    local rule = { apiGroups = { "" }, resources = { "configmaps" }, verbs = { "get", "patch" } }
    local ann = user_with { rule }
    helpers.eventually(function()
      return ann:can("patch", "cm")
    end)
    local changes = ann:plan(function(planning)
      planning:resource("cm"):patch("a", { data = { a = "1" } })
      planning:resource("cm"):patch("a", { data = { b = "2" } })
      helpers.raises("Forbidden", function()
        planning:resource("cm"):delete "a"
      end)
    end)
    assert.same({ a = "1", b = "2" }, changes[1].object.data)
    assert.is_nil(changes[1].unchecked)
  end)

  it("refuses a write to a planned object that the role does not allow", function()
    local function rule(verbs, names)
      local resources = { "configmaps" }
      return { apiGroups = { "" }, resources = resources, verbs = verbs, resourceNames = names }
    end
    local rules = { rule { "get", "create" }, rule({ "update", "patch", "delete" }, { "own" }) }
    local ann = user_with(rules)
    helpers.eventually(function()
      return ann:can("create", "cm")
    end)
    local function reasons(client)
      local R, found = client:resource "cm", {}
      for _, name in ipairs { "own", "other" } do
        local made = R:create(named(name))
        made.data = { a = "1" }
        for _, write in ipairs {
          { R.replace, R, made },
          { R.patch, R, name, { data = { b = "2" } } },
          { R.delete, R, name },
        } do
          local ok, err = pcall(table.unpack(write))
          table.insert(found, ok and "made" or err.reason)
        end
      end
      return table.concat(found, " ")
    end
    local expected = "made made made Forbidden Forbidden Forbidden"
    ann:plan(function(planning)
      assert.equal(expected, reasons(planning))
    end)
    assert.equal(expected, reasons(ann))
  end)

  it("allows writes to a Namespace by a Role in it", function()
    local rule = { apiGroups = { "" }, resources = { "namespaces" }, verbs = { "get", "patch" } }
    local ann = user_with { rule }
    helpers.eventually(function()
      return ann:resource("ns"):get(kube.namespace)
    end)
    local changes = ann:plan(function(planning)
      for _, text in ipairs { "1", "2" } do
        planning:resource("ns"):patch(kube.namespace, { metadata = { labels = { a = text } } })
      end
    end)
    assert.matches('\n+    a: "2"', changes[1].diff, 1, true)
  end)

  it("builds on a new Service or Job, and on a port that it has freed", function()
    local ports = { { port = 80 } }
    local old =
      kube:resource("svc"):create(named("old", { spec = { type = "NodePort", ports = ports } }))
    kube:resource("svc"):create(named("plain", { spec = { ports = ports } }))
    local pod = { restartPolicy = "Never", containers = { { name = "a", image = "a" } } }
    local changes = kube:plan(function(planning)
      for type, spec in pairs { svc = { ports = ports }, job = { template = { spec = pod } } } do
        planning:resource(type):create(named("new", { spec = spec }))
        planning:resource(type):patch("new", { metadata = { labels = { a = "1" } } })
      end
      planning:delete(old)
      planning:create(klua.clean(old))
      planning:resource("svc"):patch("plain", { spec = { type = "NodePort" } })
    end)
    for _, change in ipairs(changes) do
      assert.is_string(change.unchecked, change.name)
    end
    assert.equal(4, #changes)
  end)

  it(
    "says which fields a CRD's objects lose, and passes them through the storage version",
    function()
      local Widget, crd = widgets.install(kube)
      Widget:create(named("w", { spec = { text = "a", count = 1 } }))
      local versions = crd.spec.versions
      versions[1].schema.openAPIV3Schema.properties.spec.properties =
        { count = { type = "integer" } }
      versions[2] = klua.copy(versions[1])
      versions[2].name, versions[2].storage = "v2", false
      versions[2].schema.openAPIV3Schema.properties.spec.properties.title = { type = "string" }
      local changes = kube:plan(function(planning)
        planning:install(crd, { version = "v2" }):patch("w", { spec = { title = "a" } })
      end)
      assert.equal(".spec.text of 1 object", changes[1].takes_along)
      assert.same({ count = 1 }, changes[2].object.spec)
    end
  )

  it("judges transition rules step by step", function()
    local crd = klua.copy(widgets.crd())
    local count = crd.spec.versions[1].schema.openAPIV3Schema.properties.spec.properties.count
    count["x-kubernetes-validations"] = { { rule = "self == oldSelf + 1" } }
    local Widget = kube:install(crd)
    Widget:create(named("w", { spec = { count = 1 } }))
    kube:plan(function(planning)
      local R = planning:resource(Widget)
      R:patch("w", { spec = { count = 2 } })
      R:patch("w", { spec = { count = 3 } })
      helpers.raises("Invalid", function()
        R:patch("w", { spec = { count = 2 } })
      end)
    end)
  end)

  it("doubts what admission would judge otherwise by then", function()
    kube:resource("quota"):create(named("q", { spec = { hard = { pods = "1" } } }))
    local changes = kube:plan(function(planning)
      planning:resource("cm"):create(named "a")
      planning:resource("cm"):create(named "b")
      local labels = { ["pod-security.kubernetes.io/enforce"] = "restricted" }
      planning:resource("ns"):patch(kube.namespace, { metadata = { labels = labels } })
      planning:resource("cm"):create(named "c")
    end)
    assert.is_nil(changes[1].unchecked)
    assert.matches("^ResourceQuota q", changes[2].unchecked)
    assert.matches("^the change to Namespace", changes[4].unchecked)
  end)

  it("invents no name for a Namespace that it deletes and makes again", function()
    local changes = kube:plan(function(planning)
      planning:resource("ns"):delete(kube.namespace)
      planning:resource("ns"):create(named(kube.namespace))
    end)
    assert.same({ "replaced", nil }, { changes[1].action, changes[1].diff:find "plan%-" })
    assert.is_string(changes[1].unchecked)
  end)

  it("marks what the server picks at random", function()
    local changes = kube:plan(function(planning)
      planning:resource("cm"):create { metadata = { generateName = "x-" } }
      planning:resource("svc"):create(named("s", { spec = { ports = { { port = 80 } } } }))
    end)
    assert.equal("its name is random", changes[1].unchecked)
    assert.matches("addresses", changes[2].unchecked)
  end)
end)

describe("klua.diff", function()
  it("is empty for equal values, and names the field of each hunk", function()
    assert.equal("", klua.diff({ a = { 1 } }, { a = { 1 } }))
    assert.equal(
      "--- a\n+++ b\n@@ -1,2 +1,2 @@ spec\n spec:\n-  size: 1\n+  size: 2\n",
      klua.diff({ spec = { size = 1 } }, { spec = { size = 2 } })
    )
  end)
end)
