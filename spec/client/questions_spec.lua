local bundles = require "spec.helpers.bundles"
local helpers = require "spec.helpers"
local klua = require "klua"

local show = helpers.private "klua.show"
local values = helpers.private "klua.base.values"

local function summary(objects)
  local list = {}
  for i, obj in ipairs(objects) do
    list[i] = obj.kind .. "/" .. obj.metadata.name
  end
  return table.concat(list, " ")
end

---The lines of the table, with one space between cells and no ages.
local function printed(value)
  local shown = show.render(value, {}, {}):gsub("(%S)   +", "%1 "):gsub(" %d+s%f[%W]", "")
  return values.matches(shown, "[^\n]+")
end

local function reference(owner, controller)
  local metadata = owner.metadata
  local made = { apiVersion = owner.apiVersion, kind = owner.kind, controller = controller }
  made.name, made.uid = metadata.name, metadata.uid
  return made
end

describe("questions:", function()
  local kube, log

  local function create_owned(obj, ...)
    obj.metadata.ownerReferences = { ... }
    return kube:create(obj)
  end

  ---A client that may read nothing but these resources of the core group.
  local function reader_of(...)
    local user, rbac = helpers.unique(), "rbac.authorization.k8s.io"
    local rule = { apiGroups = { "" }, resources = { ... }, verbs = { "get", "list" } }
    kube:create(bundles.object(rbac .. "/v1/Role", user, { rules = { rule } }))
    kube:create(bundles.object(rbac .. "/v1/RoleBinding", user, {
      roleRef = { apiGroup = rbac, kind = "Role", name = user },
      subjects = { { kind = "User", name = user } },
    }))
    local reader = kube:with { as = user }
    helpers.eventually(function()
      return reader:can("list", rule.resources[1])
    end)
    return reader
  end

  before_each(function()
    kube, log = helpers.client(), bundles.capture_log()
  end)

  describe("kube:list", function()
    before_each(function()
      local labelled = bundles.config_map "a"
      labelled.metadata.labels = { app = "web" }
      kube:create { labelled, bundles.deployment "web", bundles.pod "p" }
    end)

    it("takes names, categories and *, and gives each object once", function()
      assert.equal("Deployment/web ConfigMap/a", summary(kube:list "deploy, cm,deployments.apps"))
      assert.equal("Pod/p Deployment/web", summary(kube:list "all"))
      assert.equal("ConfigMap/a Pod/p", summary(kube:list { kube:resource "cm", "v1/Pod" }))
      assert.equal("ConfigMap/a Pod/p Deployment/web", summary(kube:list "*"))
      assert.equal("ConfigMap/a", summary(kube:list("*", { labels = { app = "web" } })))
      local function is_here(obj)
        return obj.metadata.namespace == kube.namespace
      end
      local far = helpers.client():list("cm,po", { all_namespaces = true, where = is_here })
      assert.equal("ConfigMap/a Pod/p", summary(far))
    end)

    it("says what is not healthy", function()
      assert.same({
        "KIND NAME HEALTH AGE MESSAGE",
        "Pod p Progressing phase is Pending, and it is not ready",
        "Deployment web Progressing 0 of 1 replicas are updated",
      }, printed(kube:list("*", { healthy = false })))
      assert.equal("ConfigMap/a", summary(kube:list("*", { healthy = true })))
    end)

    it("names the kinds that are forbidden, and lists the others", function()
      local listing = reader_of("configmaps"):list "secrets,cm,deploy"
      assert.equal("ConfigMap/a", summary(listing))
      assert.same({ "Secret", "Deployment.apps" }, listing.unlisted)
      assert.same({ "not listed (Forbidden): Secret, Deployment.apps" }, log)
      assert.equal(1, #klua.json.decode(klua.json.encode(listing)))
    end)

    it("shows the namespace of what it has found in all of them, also if that is one", function()
      local labels = { mark = helpers.unique() }
      kube:resource("cm"):create { metadata = { name = "marked", labels = labels } }
      for _, kinds in ipairs { "cm", "cm,secret" } do
        local listing = kube:list(kinds, { labels = labels, all_namespaces = true })
        assert.matches("^NAMESPACE", helpers.private("klua.show").render(listing, {}, {}))
      end
    end)

    it("raises when every kind is forbidden", function()
      helpers.raises("Forbidden", function()
        reader_of("configmaps"):list("secrets,deploy", { healthy = false })
      end)
    end)

    it("names an API that is down", function()
      local group = helpers.unique() .. ".example.com"
      local spec = { group = group, version = "v1", groupPriorityMinimum = 1, versionPriority = 1 }
      spec.service = { name = "absent", namespace = kube.namespace }
      local service = kube:create(
        bundles.object("apiregistration.k8s.io/v1/APIService", "v1." .. group, { spec = spec })
      )
      helpers.defer(function()
        kube:delete(service)
      end)
      helpers.eventually(function()
        return values.position(kube:list("all").unlisted, group .. "/v1")
      end)
      local listing = kube:list { "cm", "things." .. group }
      assert.same({ "ConfigMap/a", { "things." .. group } }, { summary(listing), listing.unlisted })
    end)

    it("raises for the script's own mistakes", function()
      helpers.raises("UnknownResource", function()
        kube:list "cm,deploymnts"
      end, "did you mean")
      helpers.raises("BadRequest", function()
        kube:list("cm,po", { labels = "a in b" })
      end)
      helpers.raises("Invalid", function()
        kube:list ""
      end, "needs kinds")
    end)
  end)

  describe("among owners,", function()
    local web, set, first

    before_each(function()
      web = kube:create(bundles.deployment "web")
      local replica_set = bundles.deployment "web-1"
      replica_set.kind = "ReplicaSet"
      set = create_owned(replica_set, reference(web, true))
      first = create_owned(bundles.pod "web-1-a", reference(set, true))
    end)

    it("kube:owners goes upward, nearest and controller first", function()
      assert.equal("ReplicaSet/web-1 Deployment/web", summary(kube:owners(first)))
      assert.equal("Deployment/web", summary(kube:owners "rs/web-1"))
      assert.same({}, kube:owners(web))
      local namespace = kube:resource("ns"):get(kube.namespace)
      local shared =
        create_owned(bundles.config_map "c", reference(namespace), reference(set, true))
      local expected = ("ReplicaSet/web-1 Namespace/%s Deployment/web"):format(kube.namespace)
      assert.equal(expected, summary(helpers.client():owners(shared)))
      assert.same({}, log)
    end)

    it("kube:owners warns of an owner that was replaced, or cannot be read", function()
      assert.same({}, reader_of("pods"):owners(first))
      assert.matches("^ReplicaSet web%-1, an owner of Pod web%-1%-a, cannot be read", log[1])
      first.metadata.ownerReferences[1].uid = web.metadata.uid
      assert.same({}, kube:owners(first))
      assert.equal("ReplicaSet web-1, an owner of Pod web-1-a, has gone", log[2])
    end)

    it("kube:tree has all that is owned, each once and with its health", function()
      create_owned(bundles.pod "web-1-b", reference(set, true))
      create_owned(bundles.config_map "notes", reference(first), reference(set))
      kube:create(bundles.pod "stranger")
      kube
        :resource("po")
        :patch(first, { status = { phase = "Failed" } }, { subresource = "status" })
      kube:resource("deploy"):patch(web, { metadata = { ownerReferences = { reference(first) } } })
      local tree = kube:tree "deploy/web"
      assert.same({ 2, "Degraded" }, { tree[4].depth, tree[4].health })
      assert.equal("app:1", tree[4].object.spec.containers[1].image)
      local lines = printed(tree)
      for i, start in ipairs {
        "NAME HEALTH AGE MESSAGE",
        "Deployment/web Progressing",
        "└─ReplicaSet/web-1 Progressing",
        "  ├─ConfigMap/notes Healthy",
        "  ├─Pod/web-1-a Degraded",
        "  └─Pod/web-1-b Progressing",
      } do
        assert.equal(start, lines[i]:sub(1, #start))
      end
      assert.equal(6, #lines)
    end)

    it("a plan's objects are part of every answer", function()
      kube:plan(function(planning)
        local obj = bundles.config_map "planned"
        obj.metadata.ownerReferences = { reference(first) }
        planning:create(obj)
        assert.equal("ConfigMap/planned", summary(planning:list "cm,sts"))
        assert.equal("planned", planning:tree(web)[4].object.metadata.name)
        assert.equal(3, #planning:owners "cm/planned")
      end)
    end)

    it("kube:tree names the kinds that it could not search", function()
      local tree = reader_of("pods"):tree(first)
      assert.equal(1, #tree)
      assert.truthy(values.position(tree.unlisted, "ConfigMap"))
    end)

    it("a reference is a ref to that very object", function()
      local ReplicaSet, ref = kube:resource "rs", first.metadata.ownerReferences[1]
      assert.equal(set.metadata.uid, kube:resource(ref):get(ref).metadata.uid)
      assert.equal("Deployment/web", summary(kube:owners(ref)))
      helpers.raises("Invalid", function()
        kube:resource("deploy"):get(ref)
      end, "not a apps/v1/Deployment")
      ref.uid = web.metadata.uid
      assert.is_nil(ReplicaSet:find(ref))
      helpers.raises("Conflict", function()
        ReplicaSet:delete(ref)
      end)
    end)
  end)

  describe("kube:events", function()
    local function record(name, obj, fields)
      local involved = reference(obj)
      involved.namespace = obj.metadata.namespace
      fields.involvedObject, fields.message, fields.type, fields.reason =
        involved, name, "Normal", "R"
      return kube:create(bundles.object("v1/Event", name, fields))
    end

    it("has those of that very object, by when each was last seen", function()
      local earlier = kube:create(bundles.config_map "a")
      record("old", earlier, { lastTimestamp = "2020-01-01T00:00:00Z" })
      kube:delete(earlier)
      local obj = kube:create(bundles.config_map "a")
      record("other", kube:create(bundles.pod "a"), {})
      record("series", obj, {
        eventTime = "2020-01-01T00:00:01.000000Z",
        series = { count = 2, lastObservedTime = "2020-01-01T00:00:09.500000Z" },
        action = "A",
        reportingComponent = "spec",
        reportingInstance = "spec",
      })
      record("z", obj, { lastTimestamp = "2020-01-01T00:00:09Z" })
      record("y", obj, { lastTimestamp = "2020-01-01T00:00:09Z" })
      record("first", obj, { lastTimestamp = "2020-01-01T00:00:05Z" })
      local events = kube:events(obj)
      assert.equal("Event/first Event/z Event/y Event/series", summary(events))
      assert.matches("^LAST SEEN TYPE REASON OBJECT MESSAGE", printed(events)[1])
      assert.matches("configmap/a first", printed(events)[2])
      kube:delete(obj)
      assert.equal(5, #kube:events "cm/a")
    end)

    it("finds those of a Node, which have its name for a uid", function()
      local name = helpers.unique()
      local node = kube:create(bundles.object("v1/Node", name))
      local as_kubelet = klua.copy(node)
      as_kubelet.metadata.uid = name
      local event = record("default/" .. name, as_kubelet, {})
      helpers.defer(function()
        kube:delete { node, event }
      end)
      assert.equal("Event/" .. name, summary(kube:events(node)))
    end)
  end)

  describe("R:blame", function()
    local Deployment

    local function blamed(path)
      local list = {}
      for i, row in ipairs(Deployment:blame("web", path)) do
        list[i] = ("%s %s"):format(row.field:gsub("^.spec.template.spec", ""), row.manager)
      end
      return list
    end

    before_each(function()
      Deployment = kube:resource "deploy"
      local web = bundles.deployment "web"
      web.spec.replicas = 2
      Deployment:apply(web, { field_manager = "git" })
      Deployment:scale("web", 5, { field_manager = "scaler" })
      Deployment:update("web", function(obj)
        table.insert(obj.spec.template.spec.containers, 1, { name = "side", image = "side:1" })
      end, { field_manager = "hand" })
    end)

    it("names who set the fields at a path", function()
      local row = Deployment:blame("web", ".spec.replicas")[1]
      assert.same({ "scaler", "Update", "scale" }, { row.manager, row.operation, row.subresource })
      assert.is_number(klua.time.parse(Deployment:blame("web", "..image")[1].time))
      local main, side = '.containers[{"name":"main"}]', '.containers[{"name":"side"}]'
      assert.same({ side .. ".image hand" }, blamed ".spec.template.spec.containers[0].image")
      assert.same(
        { main .. ".image git", main .. ".name git" },
        blamed "spec.template.spec.containers[2]"
      )
      assert.same({ main .. ".image git", side .. ".image hand" }, blamed "..image")
      assert.same({ ".spec.selector git" }, blamed ".spec.selector.matchLabels.app")
      assert.same({}, blamed ".spec.revisionHistoryLimit")
      assert.same({}, log)
      assert.same({}, blamed ".spec.replica")
      assert.same({ "Deployment web has nothing at '.spec.replica'" }, log)
    end)

    it("prints every field without a path", function()
      local lines = printed(Deployment:blame "web")
      assert.equal("FIELD MANAGER OPERATION SUBRESOURCE TIME", lines[1])
      assert.matches("^%.spec%.replicas scaler Update scale", lines[2])
    end)
  end)

  it("a LabelSelector selects what it says", function()
    local ConfigMap = kube:resource "cm"
    local stored = { a = { app = "x", tier = "1" }, b = { app = "x" }, c = { app = "y" } }
    for name, labels in pairs(stored) do
      ConfigMap:create { metadata = { name = name, labels = labels } }
    end
    local function expression(key, operator, ...)
      return { matchExpressions = { { key = key, operator = operator, values = { ... } } } }
    end
    local both = expression("tier", "DoesNotExist")
    both.matchLabels = { app = "x" }
    local cache <close> = ConfigMap:cache()
    for labels, expected in pairs {
      [{ matchLabels = { app = "x" } }] = "ConfigMap/a ConfigMap/b",
      [expression("app", "In", "y", "z")] = "ConfigMap/c",
      [expression("tier", "NotIn", "1")] = "ConfigMap/b ConfigMap/c",
      [expression("tier", "Exists")] = "ConfigMap/a",
      [both] = "ConfigMap/b",
      [{ matchLabels = { "a", "b" } }] = "",
    } do
      assert.equal(expected, summary(ConfigMap:list { labels = labels }))
      assert.equal(expected, summary(cache:list { labels = labels }))
    end
    for labels, problem in pairs {
      [{ matchLabels = {} }] = "would match everything",
      [{ matchLabels = { app = "x" }, tier = "1" }] = "not tier",
      [expression("app", "Is", "x")] = "must be In, NotIn",
      [expression("app", "In")] = "list of values is empty",
      [expression("app", "In", "x),b in (y")] = "not a label value",
      [expression("a,b", "Exists")] = "not a label key",
    } do
      helpers.raises("Invalid", function()
        ConfigMap:list { labels = labels }
      end, problem)
    end
  end)
end)
