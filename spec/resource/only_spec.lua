local Random = require "spec.helpers.random"
local helpers = require "spec.helpers"
local klua = require "klua"
local scripted = require "spec.helpers.scripted_api"

local encode = klua.json.encode

local function service_account(name, labels)
  return {
    metadata = { name = name, labels = labels, annotations = { ["a.b/c"] = name, d = "e" } },
    secrets = { { name = "one", namespace = "x" }, { name = "two", namespace = "y" } },
    automountServiceAccountToken = name == "a",
  }
end

describe("the option only", function()
  local PATHS = { "secrets.name", "metadata.annotations['a.b/c']", "status.absent" }
  local kube, R, a

  local function reduced(obj)
    local metadata = { annotations = { ["a.b/c"] = obj.metadata.name } }
    for _, key in ipairs { "name", "namespace", "uid", "resourceVersion" } do
      metadata[key] = obj.metadata[key]
    end
    local secrets = { { name = "one" }, { name = "two" } }
    return { apiVersion = "v1", kind = "ServiceAccount", metadata = metadata, secrets = secrets }
  end

  local function is_mounted(obj)
    return obj.automountServiceAccountToken
  end

  local function apply_bundle(obj)
    klua.bundle({ objects = { obj } }):apply(kube)
  end

  ---Each route is a function and its arguments.
  local function are_refused(routes)
    for _, route in ipairs(routes) do
      helpers.raises("Invalid", function()
        route[1](table.unpack(route, 2))
      end, "read with `only`")
    end
  end

  before_each(function()
    kube = helpers.client()
    R = kube:resource "v1/ServiceAccount"
    a = R:create(service_account("a", { team = "db" }))
    R:create(service_account("b", { team = "web" }))
  end)

  after_each(function()
    klua.sleep(0) -- lets a closed cache's task end
  end)

  it("is shown with a column for each path, and has no health", function()
    local list = R:list { only = PATHS, labels = "team=db" }
    local shown = helpers.private("klua.show").render(list, { format = "csv" }, {})
    assert.equal('Name,metadata.annotations.a.b/c,secrets.name\na,a,"one,two"', shown)
    assert.same({ "Unknown", "it was read with `only`" }, { klua.health.of(list[1]) })
    helpers.raises("Invalid", function()
      R:list { only = PATHS, metadata_only = true }
    end, "exclude each other")
  end)

  it("is printed by -p in a form that kubectl refuses", function()
    local source = 'kube:resource("sa"):list({ only = { "secrets.name" } })[1]'
    local config = helpers.cluster().kubeconfig
    local printed = helpers.klua { "--kubeconfig", config, "-n", kube.namespace, "-p", source }
    assert.matches("kind: PartialObjectMetadata", printed.stdout)
  end)

  it("keeps the paths and the identity, and selects by what it leaves out", function()
    for _, opts in ipairs { { labels = "team=db" }, { where = is_mounted }, { limit = 1 } } do
      opts.only = PATHS
      assert.same({ reduced(a) }, R:list(opts))
      for obj in R:each(opts) do
        assert.same(reduced(a), obj)
      end
      opts.limit = nil
      local watch <close> = R:watch(opts)
      assert.same({ "ADDED", reduced(a) }, { watch:next() })
    end
  end)

  it("takes a plain path whose last key has dots, as klua.query does", function()
    local path = "metadata.annotations.a.b/c"
    local part = R:list({ only = { path } })[1]
    assert.same({ ["a.b/c"] = "a" }, part.metadata.annotations)
    assert.same(klua.query(a, path), klua.query(part, path))
  end)

  it("reduces live events", function()
    local watch <close> = R:watch { only = PATHS, initial = false }
    local filtered <close> = R:watch { only = PATHS, initial = false, where = is_mounted }
    local changed = R:patch("a", { automountServiceAccountToken = false })
    assert.same({ "MODIFIED", reduced(changed) }, { watch:next() })
    assert.same({ "DELETED", reduced(changed) }, { filtered:next() })
  end)

  it("keeps managedFields when they are asked for in either way", function()
    assert.is_nil(R:list({ only = { "metadata" } })[1].metadata.managedFields)
    for _, opts in ipairs {
      { only = { "metadata.managedFields.manager" } },
      { only = {}, managed_fields = true },
    } do
      assert.is_string(R:list(opts)[1].metadata.managedFields[1].manager)
    end
  end)

  it("leaves a cache its look-ups by label and by owner", function()
    local owners = { { apiVersion = "v1", kind = "ServiceAccount", name = "a", uid = "u" } }
    local whole = R:patch("a", { metadata = { ownerReferences = owners } })
    local wanted = reduced(whole)
    wanted.metadata.labels, wanted.metadata.ownerReferences = { team = "db" }, owners
    for _, opts in ipairs { { only = PATHS }, { only = PATHS, where = is_mounted } } do
      local cache <close> = R:cache(opts)
      assert.same(wanted, cache:get "a")
      assert.same({ wanted }, cache:list { labels = "team=db" })
      assert.same({ wanted }, cache:list { owner = "u" })
      helpers.raises("Invalid", function()
        R:replace(cache:get "a")
      end, "`only`")
    end
  end)

  it("shows what a plan has written", function()
    kube:plan(function(planning)
      local Planned = planning:resource "v1/ServiceAccount"
      local b = Planned:patch("b", { metadata = { labels = { team = "db" } } })
      local found = Planned:list { only = PATHS, labels = "team=db" }
      assert.same({ reduced(a), reduced(b) }, found)
      helpers.raises("Invalid", function()
        Planned:replace(found[2])
      end, "`only`")
    end)
  end)

  it("gives objects that name themselves, and that no route writes back", function()
    local part = R:list({ only = PATHS })[1]
    local path = ("/api/v1/namespaces/%s/serviceaccounts/a"):format(kube.namespace)
    local late = R:list({ only = PATHS, where = is_mounted })[1]
    for _, obj in ipairs { part, late, klua.copy(part), klua.clean(part), R:new(part) } do
      are_refused {
        { R.replace, R, obj },
        { R.apply, R, obj },
        { R.create, R, obj },
        { R.patch, R, "a", obj },
        { R.overlay, R, obj },
        { kube.apply, kube, obj },
        { kube.create, kube, { obj } },
        { kube.apply, kube, { apiVersion = "v1", kind = "List", items = { obj } } },
        { kube.request, kube, "PUT", path, { body = obj } },
        { apply_bundle, obj },
      }
    end
    helpers.raises("Invalid", function()
      R:update(part, function()
        return part
      end)
    end, "another object")
    assert.same(a, R:get(part))
    local updated = R:update(part, function(obj)
      obj.metadata.labels.team = "new"
    end)
    assert.same(a.secrets, updated.secrets)
  end)

  it("lets no write take a table that a path passes through", function()
    local cache <close> = R:cache { only = PATHS }
    local late = R:list({ only = PATHS, where = is_mounted })[1]
    for _, part in ipairs { R:list({ only = PATHS })[1], late, cache:get "a", klua.copy(late) } do
      local obj = R:new { metadata = { name = "a" }, secrets = part.secrets }
      local function edit(stored)
        stored.secrets = { part.secrets[1] }
      end
      local operations = { { op = "replace", path = "/secrets/0", value = part.secrets[1] } }
      are_refused {
        { R.replace, R, obj },
        { R.apply, R, obj, { force = true } },
        { R.overlay, R, obj, { force = true } },
        { R.patch, R, part, { secrets = part.secrets } },
        { R.patch, R, part, operations, { type = "json" } },
        { R.update, R, part, edit },
        { apply_bundle, obj },
      }
    end
    assert.same(a, R:get "a")
  end)

  it("lets a write take what a path ends at", function()
    local part = R:list({ only = { "secrets" } })[1]
    table.remove(part.secrets)
    assert.same({ a.secrets[1] }, R:patch(part, { secrets = part.secrets }).secrets)
  end)

  it("refuses what is not a path to a field", function()
    for wanted, only in pairs {
      ["must be a table"] = "spec",
      ["array of paths, such as"] = { spec = true },
      ["holds a number"] = { 1 },
      ["names no field"] = { "" },
      ["passes through arrays"] = { "spec.containers[0].image" },
      ["at character"] = { "spec['a" },
    } do
      helpers.raises("Invalid", function()
        R:list { only = only }
      end, wanted)
    end
  end)
end)

describe("random objects", function()
  local NAMES = { "spec", "containers", "image", "é", "a.b" }

  local function random_tree(random, depth)
    local kind = random:integer(depth > 0 and 5 or 1)
    if kind == 1 then
      return random:value(1)
    end
    local tree = kind == 2 and klua.array() or klua.object()
    for position = 1, random:integer(5) - 1 do
      tree[kind == 2 and position or random:pick(NAMES)] = random_tree(random, depth - 1)
    end
    return tree
  end

  it(
    "are reduced alike by the scanner and in Lua, and come out of a cache as they went in",
    function()
      local random, objects = Random.new(3), {}
      for n = 1, 60 do
        objects[n] = scripted.object(("o%02d"):format(n), n)
        objects[n].spec = random_tree(random, 4)
        objects[n].long = n % 20 == 1 and (random:text() .. n):rep(70000) or nil
      end
      local page = encode(scripted.list(objects, 100))
      local R = scripted.config_maps(function(request, reply)
        if request.target:find "watch=1" then
          reply:start()
          reply:stall()
        end
        return 200, page, { ["Content-Type"] = "application/json" }
      end)
      local cache <close> = R:cache()
      assert.is_true(encode(objects) == encode(cache:list()))
      cache:close()
      klua.sleep(0)

      for _ = 1, 12 do
        local paths = {}
        for position = 1, random:integer(4) do
          paths[position] = "spec"
          for _ = 1, random:integer(3) do
            paths[position] = ("%s['%s']"):format(paths[position], random:pick(NAMES))
          end
        end
        assert.equal(encode(R:list { only = paths, where = next }), encode(R:list { only = paths }))
      end
    end
  )
end)
