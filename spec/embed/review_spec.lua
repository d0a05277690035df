local c_program = require "spec.helpers.c_program"
local helpers = require "spec.helpers"
local klua = require "klua"
local widgets = require "spec.helpers.widgets"

-- On one line, so that an error's line is the script's.
local PRELUDE = ([[
  local function show(value) print(klua.json.encode(value)) end
  local function try(...)
    local ok, err = pcall(...)
    show(ok and "ok" or err.reason .. ": " .. err.message)
  end
  local function whats()
    show(klua.map(seen(), function(entry) return entry.what end))
  end
  local function cm(name, data) return { metadata = { name = name }, data = data } end
  local path = "/api/v1/namespaces/" .. kube.namespace
]]):gsub("\n", " ")
local REFUSED = "Forbidden: refused by the host: 100%s not today"
local POD = { metadata = { name = "p" }, spec = { containers = { { name = "c", image = "i" } } } }

describe("klua_set_review", function()
  local program, kube, ConfigMap

  setup(function()
    program = c_program.compile "spec/embed/review.c"
  end)

  before_each(function()
    kube = helpers.client()
    ConfigMap = kube:resource "v1/ConfigMap"
    ConfigMap:create { metadata = { name = "a" }, data = { n = "0" } }
  end)

  ---The values that the script has shown.
  local function run(script, ...)
    local env = { KUBECONFIG = helpers.cluster().kubeconfig, SPEC_NAMESPACE = kube.namespace }
    local shown = {}
    local stdout = helpers.output({ program, PRELUDE .. script, ... }, { env = env })
    for line in stdout:gmatch "[^\n]+" do
      table.insert(shown, klua.json.decode(line))
    end
    return shown
  end

  ---Without what differs between a dry run and the write.
  local function settled(obj, is_new)
    obj.metadata.resourceVersion = nil
    for _, entry in ipairs(obj.metadata.managedFields) do
      entry.time = nil
    end
    table.sort(obj.metadata.managedFields, function(a, b)
      return klua.json.encode(a) < klua.json.encode(b)
    end)
    if is_new then
      obj.metadata.uid, obj.metadata.creationTimestamp = nil, nil
    end
    return obj
  end

  local function create_pod()
    kube:resource("v1/ServiceAccount"):create { metadata = { name = "default" } }
    return kube:resource("v1/Pod"):create(POD)
  end

  it("shows what is there and what is then stored, for each verb and subresource", function()
    local steps = run [[
      local D, whole = kube:resource "apps/v1/Deployment", { managed_fields = true }
      local url = "/apis/apps/v1/namespaces/" .. kube.namespace .. "/deployments/d"
      local function step(...)
        local before = D:find("d", whole)
        assert(pcall(...))
        show { before = before, reviews = seen(), after = D:find("d", whole) }
      end
      local labels, containers = { a = "b" }, { { name = "c", image = "i" } }
      local d = { metadata = { name = "d" }, spec = { selector = { matchLabels = labels },
        template = { metadata = { labels = labels }, spec = { containers = containers } } } }
      step(D.create, D, d)
      step(D.patch, D, "d", { spec = { replicas = 2 } })
      step(D.patch, D, "d", { { op = "add", path = "/spec/paused", value = true } },
        { type = "json" })
      step(D.patch, D, "d", { spec = { minReadySeconds = 3 } }, { type = "strategic" })
      step(D.update, D, "d", function(obj) obj.spec.replicas = 4 end)
      step(D.apply, D, d)
      step(D.patch, D, "d", { status = { replicas = 1 } }, { subresource = "status" })
      step(D.patch, D, "d", { spec = { replicas = 0 } }, { subresource = "scale" })
      step(kube.request, kube, "PUT", url .. "/scale", { body = { apiVersion = "autoscaling/v1",
        kind = "Scale", metadata = { name = "d" }, spec = { replicas = 6 } } })
      step(kube.request, kube, "PATCH", url .. "?fieldManager=other&force=true", {
        content_type = "application/apply-patch+yaml",
        body = "apiVersion: apps/v1\nkind: Deployment\nspec: { replicas: 7 }\n" })
      step(D.delete, D, "d")]]
    local verbs = {}
    for _, step in ipairs(steps) do
      local last = step.reviews[#step.reviews]
      table.insert(verbs, last.what)
      assert.same(step.before, step.reviews[1].before)
      if last.what:find "scale" then
        -- The owners are klua's estimate.
        step.after.metadata.managedFields, last.after.metadata.managedFields = {}, {}
      end
      assert.same(
        step.after and settled(step.after, not step.before),
        last.after and settled(last.after, not step.before)
      )
    end
    assert.equal(
      "create,patch,patch,patch,update,patch,patch/status,patch/scale,update/scale,patch,delete",
      (table.concat(verbs, ","):gsub(" deployments(%S*) d", "%1"))
    )
  end)

  it("gives its reason to the script, and stores nothing by any route", function()
    local shown = run [[
      refuse '"before":null'
      local new = { apiVersion = "v1", kind = "ConfigMap", metadata = { name = "b" } }
      try(ConfigMap.apply, ConfigMap, new)
      try(kube.create, kube:with { field_manager = "x" }, new)
      try(kube.create, kube:journal().client, new)
      try(kube.request, kube, "POST", path .. "/configmaps", { body = new })
      try(kube.request, kube, "PUT", path .. "/endpoints/b", { body = { metadata = new.metadata } })
      try(function() klua.bundle({ objects = { new } }):apply(kube) end)
      try(ConfigMap.create, ConfigMap, new, { dry_run = true })
      try(ConfigMap.patch, ConfigMap, "a", { data = { n = "1" } })]]
    assert.equal("ok", table.remove(shown))
    assert.equal(7, #shown)
    for _, outcome in ipairs(shown) do
      assert.matches(REFUSED:match ": (.*)", outcome, 1, true)
      assert.matches("^Forbidden", outcome)
    end
    assert.is_nil(ConfigMap:find "b")
    assert.is_nil(kube:resource("v1/Endpoints"):find "b")
  end)

  it("reviews again after a concurrent write", function()
    local shown = run [[
      meanwhile "ConfigMap:patch('a', { data = { other = 'x' } })"
      ConfigMap:patch("a", { data = { n = "1" } })
      show(klua.map(seen(), function(entry) return entry.after.data end))
      refuse "locked"
      meanwhile "ConfigMap:patch('a', { data = { other = 'locked' } })"
      try(ConfigMap.delete, ConfigMap, "a")]]
    assert.same({ { { n = "1" }, { n = "1", other = "x" } }, REFUSED }, shown)
    assert.same({ n = "1", other = "locked" }, ConfigMap:get("a").data)
  end)

  it("does not let an allowed change become a create, or the reverse", function()
    local shown = run [[
      refuse '"before":null'
      meanwhile "ConfigMap:delete 'a'"
      try(ConfigMap.apply, ConfigMap, cm("a", { m = "1" }))
      refuse '"before":{'
      meanwhile "ConfigMap:create { metadata = { name = 'b' } }"
      try(ConfigMap.apply, ConfigMap, cm("b", { m = "1" }))]]
    assert.same({ REFUSED, REFUSED }, shown)
    assert.is_nil(ConfigMap:find "a")
    assert.is_nil(ConfigMap:get("b").data)
  end)

  it("keeps the script's own preconditions, and the server's errors", function()
    local shown = run [[
      local old = ConfigMap:get "a"
      meanwhile "ConfigMap:patch('a', { data = { n = 'other' } })"
      try(kube.request, kube, "PUT", path .. "/configmaps/a", { body = old })
      try(kube.request, kube, "PUT", path .. "/configmaps/a", { body = old })
      try(ConfigMap.patch, ConfigMap, "absent", { data = { n = "1" } })
      try(ConfigMap.create, ConfigMap, cm "a")
      try(ConfigMap.create, ConfigMap, cm "Bad_Name")
      local reader = kube:with({ read_only = true }):resource "cm"
      try(reader.delete, reader, "a")
      show(#seen() .. ":")]]
    local reasons = table.concat(shown, "\n"):gsub(":[^\n]*", ""):gsub("\n", " ")
    assert.equal("Conflict Conflict NotFound AlreadyExists Invalid ReadOnly 1", reasons)
  end)

  it("stores a generated name as it was reviewed", function()
    local shown = run [[
      show(ConfigMap:create({ metadata = { generateName = "g-" } }).metadata.name)
      show(seen()[1].after.metadata.name)]]
    assert.equal(shown[1], shown[2])
    assert.truthy(ConfigMap:find(shown[1]))
  end)

  it("sees every object of a delete_all before one is deleted", function()
    local shown = run [[
      for _, name in ipairs { "x", "y" } do
        ConfigMap:create { metadata = { name = name, labels = { old = "1" } } }
      end
      refuse "configmaps y"
      try(ConfigMap.delete_all, ConfigMap, { labels = "old" })
      show(#ConfigMap:list { labels = "old" })
      refuse() seen()
      meanwhile "ConfigMap:patch('x', { data = { n = '1' } })"
      kube:request("DELETE", path .. "/configmaps?labelSelector=old")
      whats()]]
    local reviews = { "delete configmaps x", "delete configmaps y", "delete configmaps x" }
    assert.same({ REFUSED, 2, reviews }, shown)
    assert.same({ "a" }, klua.query(ConfigMap:list(), "[*].metadata.name"))
  end)

  it("shows an eviction, and the removal of a last finalizer, as deletes", function()
    create_pod()
    ConfigMap:patch("a", { metadata = { finalizers = { "example.com/f" } } })
    ConfigMap:delete "a"
    local shown = run [[
      refuse '"after":null'
      local eviction = { apiVersion = "policy/v1", kind = "Eviction", metadata = { name = "p" } }
      try(kube.request, kube, "POST", path .. "/pods/p/eviction", { body = eviction })
      try(ConfigMap.patch, ConfigMap, "a", { metadata = { finalizers = klua.null } })
      refuse()
      try(kube.request, kube, "POST", path .. "/pods/p/eviction", { body = eviction })]]
    assert.same({ REFUSED, REFUSED, "ok" }, shown)
    assert.is_nil(kube:resource("v1/Pod"):find "p")
    assert.truthy(ConfigMap:find "a")
  end)

  it("refuses what it cannot be shown", function()
    create_pod()
    local shown = run [[
      local binding = { metadata = { name = "p" }, target = { name = "node" } }
      try(kube.request, kube, "POST", path .. "/pods/p/binding", { body = binding })
      try(kube.request, kube, "POST", path .. "/bindings", { body = binding })
      try(kube.request, kube, "POST", path .. "/serviceaccounts/default/token", { body = {} })
      try(kube.request, kube, "GET", path .. "/pods/p/exec")
      try(kube.request, kube, "POST", "/elsewhere", { body = {} })
      try(kube.request, kube, "PATCH", path .. "/configmaps", { body = {} })
      try(kube.request, kube, "PATCH", path .. "/configmaps/a", { body = "null" })
      try(kube.request, kube, "PATCH", path .. "/configmaps/a",
        { body = "x", content_type = "application/apply-patch+cbor" })
      show(#seen())]]
    assert.equal(0, table.remove(shown))
    assert.equal(8, #shown)
    for _, outcome in ipairs(shown) do
      assert.matches("^Forbidden: refused: the host cannot review it", outcome)
    end
    assert.is_nil(kube:resource("v1/Pod"):get("p").spec.nodeName)
  end)

  it("refuses a patch whose outcome the server picks at random", function()
    local shown = run [[
      local function patch(body)
        try(ConfigMap.patch, ConfigMap, "a", body, { type = "strategic" })
      end
      local from = "$deleteFromPrimitiveList/"
      patch { data = { n = "allowed", [from .. "n"] = "other" } }
      patch { data = { n = klua.null, [from .. "n"] = "other" } }
      patch { data = { n = "1" }, metadata = { [from .. "resourceVersion"] = klua.null } }
      patch { data = { n = "1" }, [from .. "metadata"] = { resourceVersion = klua.null } }
      patch { metadata = { [from .. "finalizers"] = { "example.com/f" } } }]]
    assert.equal("ok", table.remove(shown))
    assert.equal(4, #shown)
    for _, outcome in ipairs(shown) do
      assert.matches("^Forbidden.*it both sets", outcome)
    end
    assert.same({ n = "0" }, ConfigMap:get("a").data)
  end)

  it("shows a custom resource's scale only if its CRD can be read", function()
    local Widget = widgets.shared()
    kube = Widget.client
    Widget:create { metadata = { name = "w" }, spec = { replicas = 1, text = "t" } }
    local script = ([[
      local W = kube:resource %q
      try(W.patch, W, "w", { spec = { replicas = 2 } }, { subresource = "scale" })
      show(klua.dig(seen(), 1, "after", "spec") or "unseen")]]):format(tostring(Widget))
    assert.same({ "ok", { replicas = 2, text = "t" } }, run(script))
    assert.matches("^Forbidden.*its CRD", run(script, kube.namespace)[1])
  end)

  it("sees a journal's writes and its undo", function()
    local shown = run(
      [[local journal <close> = kube:journal()
        local R = journal.client:resource "cm"
        meanwhile "ConfigMap:patch('a', { data = { other = 'x' } })"
        R:patch("a", { data = { n = "1" } })
        R:create(cm "b")
        whats()
        journal:undo()
        show(#seen() >= 2)]],
      kube.namespace
    )
    local reviews = { "patch configmaps a", "patch configmaps a", "create configmaps b" }
    assert.same({ reviews, true }, shown)
    assert.same({ n = "0", other = "x" }, ConfigMap:get("a").data)
    assert.is_nil(ConfigMap:find "b")
  end)

  it("judges a plan's writes on the planned state, and leaves refused ones out", function()
    local shown = run(
      [[ConfigMap:create(cm("b", { n = "1" }))
        ConfigMap:patch("b", { data = { n = "2" } })
        local second = seen()[2]
        show { second.what, second.before.data.n, second.after.data.n }
        refuse "configmaps b"
        try(ConfigMap.patch, ConfigMap, "b", { data = { n = "3" } })
        try(kube.request, kube, "DELETE", path .. "/configmaps")
        show { ConfigMap:get("a").data.n, ConfigMap:get("b").data.n }
        try(kube.request, kube, "POST", path .. "/serviceaccounts/default/token", { body = {} })]],
      "plan"
    )
    assert.matches("cannot review it", table.remove(shown))
    assert.same({ { "patch configmaps b (dry)", "1", "2" }, REFUSED, REFUSED, { "0", "2" } }, shown)
    assert.is_nil(ConfigMap:find "b")
  end)
end)
