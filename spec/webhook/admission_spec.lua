local Random = require "spec.helpers.random"
local helpers = require "spec.helpers"
local klua = require "klua"
local webhooks = require "spec.helpers.webhooks"
local widgets = require "spec.helpers.widgets"

local function new(spec, labels)
  return { metadata = { name = helpers.unique(), labels = labels }, spec = spec }
end

local function denied(Widget, spec, text)
  return helpers.raises("Forbidden", function()
    Widget:create(new(spec))
  end, "denied the request: " .. text)
end

describe("klua.webhook's validate", function()
  it("is in force once it has started, sees each operation, and is gone once closed", function()
    local Widget, seen = widgets.shared(), {}
    local webhook = webhooks.start {
      resource = Widget,
      operations = { "CREATE", "UPDATE", "DELETE" },
      subresources = { "status" },
      failure_policy = "Fail",
      validate = function(obj, old, request)
        local counts = { klua.dig(obj, "spec", "count"), klua.dig(old, "spec", "count") }
        table.insert(seen, { request.operation, request.subResource, counts, request.dryRun })
        return counts[1] ~= 13, "13 is unlucky"
      end,
    }
    denied(Widget, { count = 13 }, "13 is unlucky")
    local name = Widget:create(new { count = 1 }).metadata.name
    Widget:patch(name, { spec = { count = 2 } }, { dry_run = true })
    Widget:patch(name, { status = { done = true } }, { subresource = "status" })
    Widget:delete(name)
    assert.same({
      { "CREATE", nil, { 13 }, false },
      { "CREATE", nil, { 1 }, false },
      { "UPDATE", nil, { 2, 1 }, true },
      { "UPDATE", "status", { 1, 1 }, false },
      { "DELETE", nil, { nil, 1 }, false },
    }, seen)
    webhook:close()
    assert.equal(13, Widget:create(new { count = 13 }).spec.count)
    assert.is_nil(webhooks.configuration(Widget.client, "Validating", "widget-webhook-local"))
  end)

  it("denies for each way of saying no, and allows for each way of saying yes", function()
    local Widget, results = widgets.shared(), nil
    webhooks.start {
      resource = Widget,
      validate = function()
        return table.unpack(results, 1, 2)
      end,
    }
    for text, refusal in pairs {
      ["the webhook gave no reason"] = { false },
      ["no"] = { nil, "no" },
      ["never \\x1b"] = { "never \27" },
      ["a; b"] = { { "a", "b" } },
      ["spec.a: bad"] = { false, { { field = "spec.a", message = "bad" } } },
    } do
      results = refusal
      denied(Widget, {}, text)
    end
    for _, consent in ipairs { {}, { true }, { {} } } do
      results = consent
      assert.truthy(Widget:create(new {}))
    end
  end)

  it("denies with the message of an error or a timeout, and passes warnings on", function()
    local Widget = widgets.shared()
    local script = [[
      local Widget = kube:resource(arg[1])
      local ways = {
        raise = function() error "too big" end,
        missing = function() Widget:get "absent" end,
        wait = function() klua.sleep(600) end,
        compute = function() while true do end end,
        swallow = function() pcall(function() while true do end end) end,
        replace = function() return { spec = {} } end,
        warn = function(request) request:warn "mind the gap" end,
      }
      local function webhook(pace, timeout)
        local function mutate(obj, _, request) return ways[obj.metadata.name](request) end
        local only = { pace = pace }
        return klua.webhook { resource = Widget, labels = only, timeout = timeout, mutate = mutate }
      end
      webhook("quick", 28):start(webhook("slow", 0.1))
      local paces = { wait = "slow", compute = "slow", swallow = "slow" }
      for way in ("raise missing wait compute swallow replace warn"):gmatch "%a+" do
        local obj = { metadata = { name = way, labels = { pace = paces[way] or "quick" } } }
        local ok, err = pcall(Widget.create, Widget, obj)
        print(ok and "allowed" or err.message:match "denied the request: (.*)" or err)
      end]]
    local result = helpers.klua(
      { "-n", Widget.client.namespace, helpers.temp_file(script), tostring(Widget) },
      webhooks.on_cluster()
    )
    local late = "mutate took longer than 0.1 s\n"
    local expected = "^too big\n[^\n]*not found\n" .. late:rep(3) .. "[^\n]*edit the argument"
    assert.matches(expected .. "[^\n]*\nallowed\n$", result.stdout)
    assert.matches(":3: too big.*mind the gap", result.stderr)
  end)

  it("sees an update whose JSON is many times the size of the object", function()
    local ConfigMap = helpers.client():resource "v1/ConfigMap"
    ConfigMap:create { metadata = { name = "a" }, data = { text = ("<"):rep(1000000) } }
    webhooks.start {
      resource = ConfigMap,
      namespace = ConfigMap.client.namespace,
      validate = function()
        return "frozen"
      end,
    }
    helpers.raises("Forbidden", function()
      ConfigMap:patch("a", { data = { more = "" } })
    end, "frozen")
  end)

  it("shares a port, and selects by namespace and by labels", function()
    local Widget, elsewhere = widgets.shared(), widgets.shared()
    local ConfigMap = Widget.client:resource "v1/ConfigMap"
    local function saying(message)
      return function()
        return message
      end
    end
    local namespace = Widget.client.namespace
    local second = klua.webhook { resource = Widget, labels = { n = 1 }, validate = saying "n" }
    local third = klua.webhook {
      resource = "cm",
      client = Widget.client,
      namespace = namespace,
      mutate = saying "map",
    }
    local first = webhooks.start({
      resource = Widget,
      namespace_labels = { ["kubernetes.io/metadata.name"] = { namespace } },
      validate = saying "here",
    }, second, third)
    assert.same({ first.port, first.port }, { second.port, third.port })
    denied(Widget, {}, "here")
    denied(ConfigMap, nil, "map")
    assert.truthy(elsewhere:create(new({}, { n = "2" })))
    assert.truthy(elsewhere.client:resource(ConfigMap):create(new()))
    helpers.raises("Forbidden", function()
      elsewhere:create(new({}, { n = "1" }))
    end, "validate-2.widgets")
    helpers.raises("Invalid", function()
      webhooks.start { resource = Widget, mutate = print }
    end, "start both as a:start(b)")
  end)
end)

describe("klua.webhook's mutate", function()
  it("gives new empty tables the shape that the schema asks for", function()
    local Widget = widgets.shared()
    webhooks.start {
      resource = Widget,
      mutate = function(obj)
        obj.spec = { tags = {}, settings = {}, maybe = klua.null }
        obj.metadata.labels = { ["example.com/seen"] = "yes" }
        return obj
      end,
    }
    local stored = Widget:create(new())
    assert.equal('{"maybe":null,"settings":{},"tags":[]}', klua.json.encode(stored.spec))
    assert.same({ ["example.com/seen"] = "yes" }, stored.metadata.labels)
  end)

  it("has the server store exactly what random edits made", function()
    local Widget, random, wanted = widgets.shared(), Random.new(18), nil
    local values = helpers.private "klua.base.values"
    local function edit(t)
      local keys = values.sorted_keys(values.is_array(t) and t or values.names(t))
      local key, way = keys[1] and random:pick(keys), random:integer(6)
      if key and way <= 3 and type(t[key]) == "table" then
        edit(t[key])
      elseif key and way <= 4 then
        t[key] = random:value(2)
      elseif key and way == 5 then
        (values.is_array(t) and table.remove or values.remove)(t, key)
      elseif values.is_array(t) then
        table.insert(t, random:integer(#t + 1), random:value(2))
      else
        t[random:text()] = random:value(2)
      end
    end
    webhooks.start {
      resource = Widget,
      mutate = function(obj)
        for _ = 1, random:integer(6) do
          edit(obj.spec.free)
        end
        wanted = obj.spec.free
      end,
    }
    for _ = 1, tonumber(os.getenv "KLUA_ROUNDS" or 200) do
      local free = { [""] = random:value(3), ["~1/"] = random:value(3), ["0"] = random:value(4) }
      local stored = Widget:create(new { free = free }, { dry_run = true })
      assert.equal(klua.json.encode(wanted), klua.json.encode(stored.spec.free))
    end
  end)
end)

describe("klua.webhook", function()
  it("refuses bad options before it sends anything", function()
    local Widget = widgets.shared()
    local Namespace = Widget.client:resource "v1/Namespace"
    for text, opts in pairs {
      ["needs a function as"] = { resource = Widget },
      ["did you mean 'validate'"] = { resource = Widget, validat = print },
      ["only a custom resource"] = { resource = Namespace, convert = print },
      ["has no namespace"] = { resource = Namespace, mutate = print, namespace = "a" },
      ["at most 28"] = { resource = Widget, mutate = print, timeout = 30 },
      ["got 'create'"] = { resource = Widget, mutate = print, operations = { "create" } },
      ["no subresource 'log'"] = { resource = Widget, mutate = print, subresources = { "log" } },
      ["would match everything"] = { resource = Widget, mutate = print, labels = {} },
      ["lower-case letters"] = { resource = Widget, mutate = print, name = "a,DNS:b" },
      ["give 'tls'"] = { resource = Widget, mutate = print, register = false },
    } do
      helpers.raises("Invalid", function()
        klua.webhook(opts)
      end, text)
    end
    helpers.raises("Invalid", function()
      local other = klua.webhook { resource = Widget, mutate = print, name = "other" }
      klua.webhook({ resource = Widget, validate = print }):start(other)
    end, "share the first one's option 'name'")
  end)

  it("says so when the server cannot call it, and leaves nothing", function()
    local Widget = widgets.shared()
    local url = helpers.server(function() end, { tls = true }).url
    helpers.raises("Unreachable", function()
      webhooks.start { resource = Widget, validate = print, url = url, address = 0 }
    end, "unknown authority")
    assert.is_nil(webhooks.configuration(Widget.client, "Validating", "widget-webhook-local"))
  end)
end)
