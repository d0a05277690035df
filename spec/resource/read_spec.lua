local helpers = require "spec.helpers"
local klua = require "klua"
local scripted = require "spec.helpers.scripted_api"

local raises = helpers.raises

local names = helpers.names

describe("reading", function()
  local kube, ConfigMap
  setup(function()
    kube = helpers.client()
    ConfigMap = kube:resource "v1/ConfigMap"
    for name, team in pairs { a = "db", b = "web", c = "db", d = "ops", e = "db" } do
      ConfigMap:create { metadata = { name = name, labels = { team = team } }, data = { k = name } }
    end
  end)

  it("gets by name, by namespace and name, and by object", function()
    local obj = ConfigMap:get "a"
    assert.same({ "v1", "ConfigMap", "a" }, { obj.apiVersion, obj.kind, obj.data.k })
    local elsewhere = kube:with({ namespace = "default" }):resource "cm"
    assert.same(obj, elsewhere:get(kube.namespace .. "/a"))
    assert.same(obj, elsewhere:get(obj))
    assert.same(obj, elsewhere:get("a", { namespace = kube.namespace }))
    assert.same(
      { true, false },
      { ConfigMap:is(obj), ConfigMap:is { apiVersion = "v1", kind = "Pod" } }
    )
  end)

  it("raises a structured error, at the script's line even in a tail call", function()
    local line = debug.getinfo(1, "l").currentline + 2
    local err = raises("NotFound", function()
      return ConfigMap:get "absent"
    end)
    assert.same({ 404, kube.context, {} }, { err.code, err.context, err.causes })
    local format = 'read_spec.lua:%d: get ConfigMap %s/absent: configmaps "absent" not found'
    local text = format:format(line, kube.namespace)
    assert.matches(text, "failed: " .. err, 1, true)
  end)

  it("finds nil for an absent object, and hides no other failure", function()
    assert.is_nil(ConfigMap:find "absent")
    assert.equal("a", ConfigMap:find("a").data.k)
    raises("Forbidden", function()
      kube:with({ as = "nobody" }):resource("cm"):find "a"
    end)
  end)

  it("leaves out managedFields unless asked", function()
    assert.is_nil(ConfigMap:get("a").metadata.managedFields)
    assert.is_nil(ConfigMap:list()[1].metadata.managedFields)
    assert.equal(
      "klua",
      ConfigMap:get("a", { managed_fields = true }).metadata.managedFields[1].manager
    )
    assert.equal(
      "klua",
      ConfigMap:list({ managed_fields = true })[1].metadata.managedFields[1].manager
    )
  end)

  it("lists across pages, giving each item its type", function()
    local all = ConfigMap:list { page_size = 2 }
    assert.equal("a b c d e", names(all))
    assert.same(ConfigMap:get "e", all[5])
    assert.equal("[]", klua.json.encode(ConfigMap:list { namespace = "nowhere" }))
    assert.equal(
      "[]",
      klua.json.encode(ConfigMap:list { namespace = "nowhere", metadata_only = true })
    )
  end)

  it("selects", function()
    local function not_a(obj)
      return obj.data.k ~= "a"
    end
    for expected, opts in pairs {
      ["a c e"] = { labels = { team = "db" } },
      ["b d"] = { labels = "team!=db" },
      ["a c d e"] = { labels = { team = { "db", "ops" } } },
      b = { fields = { ["metadata.name"] = "b" } },
      [""] = { fields = { ["metadata.name"] = "b,metadata.name!=c" } },
      ["a b c"] = { limit = 3, page_size = 2 },
      ["b c"] = { where = not_a, limit = 2, page_size = 1 },
      ["a b c d e"] = { all_namespaces = true, fields = "metadata.namespace=" .. kube.namespace },
    } do
      assert.equal(expected, names(ConfigMap:list(opts)))
    end
    helpers.eventually(function()
      return names(ConfigMap:list { cached = true, limit = 4 }) == "a b c d"
    end)
  end)

  it("refuses a selector that is empty, or that a value would change", function()
    for _, opts in ipairs {
      { labels = { team = nil } },
      { labels = " " },
      { fields = "," },
      { labels = { team = "db,other=x" } },
      { labels = { ["a,b"] = "c" } },
      { labels = { team = true } },
      { labels = { team = {} } },
      { labels = { "team" } },
      { label = { team = "db" } },
      { namespace = "a", all_namespaces = true },
      { namespace = "" },
      { namespace = "a/../b" },
    } do
      raises("Invalid", function()
        ConfigMap:list(opts)
      end)
    end
  end)

  it("reads metadata only", function()
    for _, obj in ipairs {
      ConfigMap:get("a", { metadata_only = true }),
      ConfigMap:list({ metadata_only = true })[1],
    } do
      assert.same(
        { "v1", "ConfigMap", "db" },
        { obj.apiVersion, obj.kind, obj.metadata.labels.team }
      )
      assert.is_nil(obj.data)
    end
  end)

  it("iterates, with calls inside the loop, and stops at break", function()
    local seen = {}
    for obj in ConfigMap:each { page_size = 2 } do
      seen[#seen + 1] = ConfigMap:get(obj)
      if #seen == 3 then
        break
      end
    end
    assert.equal("a b c", names(seen))
    assert.equal(0, (helpers.private("klua.native.core").pending()))
  end)

  it("says what is wrong with a method called with a dot", function()
    raises("Invalid", function()
      ConfigMap.get "a"
    end, "call methods with ':'")
  end)
end)

describe("paging", function()
  local object, list, status = scripted.object, scripted.list, scripted.status

  local function expiring_once(request)
    if request.turn == 2 then
      return 410, status(410, "Expired")
    end
    local last = request.query.continue
    return 200, list({ object(last and "b" or "a", 1) }, 1, not last and "t+/=" or nil)
  end

  it("starts a list over when its token expires", function()
    local ConfigMap, requests = scripted.config_maps(expiring_once)
    assert.equal("a b", names(ConfigMap:list()))
    assert.equal("t+/=", requests()[4].query.continue)
  end)

  it("goes on from the present when the token of a list that may lag expires", function()
    local ConfigMap, requests = scripted.config_maps(function(request)
      local token = request.query.continue
      if token == "first" or token == "second" or token == "second, renewed" then
        local refusal = status(410, "Expired")
        refusal.metadata = { continue = token .. ", renewed" }
        return 410, refusal
      end
      return 200, list({ object(token and "b" or "a", 1) }, 1, token and "second" or "first")
    end)
    local where = { client = ConfigMap.client, resource = ConfigMap, namespace = "default" }
    local pages <close> = helpers.private("klua.native.pager").start(where, { may_lag = true })
    assert.equal("a b", names { pages:next(), pages:next() })
    raises("Expired", function()
      pages:next()
    end)
    assert.equal(5, #requests())
  end)

  it("raises from each when its token expires", function()
    local ConfigMap, seen = scripted.config_maps(expiring_once), {}
    raises("Expired", function()
      for obj in ConfigMap:each() do
        seen[#seen + 1] = obj
      end
    end)
    assert.equal("a", names(seen))
  end)

  it(
    "stays one page ahead of the loop, goes on past empty pages, and allows a slow loop",
    function()
      local ConfigMap, requests = scripted.config_maps(function(request)
        return 200, list({ request.turn ~= 3 and object("n" .. request.turn, 1) or nil }, 1, "more")
      end)
      local next_object, _, _, pages = ConfigMap:each { timeout = 1 }
      local _ <close> = pages
      next_object()
      klua.sleep(1.1)
      helpers.eventually(function()
        return #requests() == 2
      end)
      assert.equal("n2 n4", names { next_object(), next_object() })
    end
  )
end)
