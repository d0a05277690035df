local Random = require "spec.helpers.random"
local helpers = require "spec.helpers"
local klua = require "klua"
local webhooks = require "spec.helpers.webhooks"

local function full(name)
  return {
    metadata = { name = name },
    spec = {
      storage = { size = 1, class = "fast" },
      tier = "gold",
      users = {
        { name = "a", role = "read", quota = 1 },
        { name = "b", role = "read", quota = 2 },
      },
    },
  }
end

describe("klua.webhook's convert", function()
  local kube, crd, V1, Alpha
  setup(function()
    kube, crd = helpers.client(), webhooks.database_crd()
    V1, Alpha = webhooks.install_database(kube, crd)
    local script = ([[
      local webhook <close> = klua.webhook { resource = kube:resource %q, convert = %s }:start()
      io.stderr:write "started\n"
      klua.sleep(600)]]):format(tostring(V1), webhooks.CONVERT)
    local job = helpers.start_klua({ "-e", script }, webhooks.on_cluster())
    job:wait_for "started"
    helpers.defer(function()
      job:signal "TERM"
      job:wait()
    end)
  end)

  it("loses no field of v1 to any kind of write through v1alpha1", function()
    local wanted = full "a"
    V1:create(wanted)
    V1:patch("a", { status = { endpoint = "db:5432" } }, { subresource = "status" })
    assert.same({ 1 }, { Alpha:get("a").spec.size, Alpha:get("a").spec.tier })
    for size, write in ipairs {
      function()
        Alpha:patch("a", { status = { phase = "Ready" } }, { subresource = "status" })
      end,
      function(size)
        Alpha:patch("a", { spec = { size = size } })
      end,
      function(size)
        Alpha:patch(
          "a",
          { { op = "replace", path = "/spec/size", value = size } },
          { type = "json" }
        )
      end,
      function(size)
        local obj = { metadata = { name = "a" }, spec = { size = size } }
        Alpha:apply(obj, { force = true, field_manager = "old-tool" })
      end,
      function(size)
        Alpha:update("a", function(obj)
          obj.spec.size = size
        end)
      end,
    } do
      write(size)
      wanted.spec.storage.size = size
      local stored = V1:get "a"
      assert.same(wanted.spec, stored.spec)
      assert.same({ phase = "Ready", endpoint = "db:5432" }, stored.status)
      assert.is_nil(stored.metadata.annotations)
    end
  end)

  it("stores nothing for a write that changes nothing", function()
    local version = V1:create(full "same").metadata.resourceVersion
    assert.equal(version, Alpha:patch("same", { spec = { size = 1 } }).metadata.resourceVersion)
  end)

  it("keeps what only v1alpha1 has, through a write of v1", function()
    Alpha:create { metadata = { name = "b" }, spec = { size = 1, legacy = "kept" } }
    V1:patch("b", { spec = { storage = { size = 2 }, tier = "gold" } })
    assert.same({ size = 2, legacy = "kept" }, Alpha:get("b").spec)
    Alpha:patch("b", { spec = { legacy = klua.null } })
    assert.same({ size = 2 }, Alpha:get("b").spec)
    assert.equal("gold", V1:get("b").spec.tier)
  end)

  it("keeps each item's own fields while a list is edited at random", function()
    local random, quotas, count = Random.new(18), { a = 1, b = 2 }, 0
    V1:create(full "c")
    for _ = 1, tonumber(os.getenv "KLUA_ROUNDS" or 40) do
      local edited = Alpha:update("c", function(obj)
        local users = obj.spec.users
        for _ = 1, random:integer(3) do
          local way, user = random:integer(4), table.remove(users, random:integer(#users))
          if way == 1 or #users < 2 then
            count = count + 1
            table.insert(users, random:integer(#users + 1), { name = "u" .. count, role = "read" })
          end
          user.role = way == 2 and random:pick { "read", "write" } or user.role
          if way ~= 3 then
            table.insert(users, random:integer(#users + 1), user)
          end
        end
      end)
      V1:update("c", function(obj)
        assert.equal(#edited.spec.users, #obj.spec.users)
        for i, user in ipairs(edited.spec.users) do
          assert.same(
            { name = user.name, role = user.role, quota = quotas[user.name] },
            obj.spec.users[i]
          )
          quotas[user.name] = quotas[user.name] or random:integer(1000)
          obj.spec.users[i].quota = quotas[user.name]
        end
      end)
    end
  end)

  it("outlasts a damaged annotation, and another install of the CRD", function()
    local damaged = full "d"
    damaged.metadata.annotations = { ["klua/unconverted"] = '{"versions":[' }
    V1:create(damaged)
    kube:install(crd)
    assert.equal(1, Alpha:get("d").spec.size)
  end)

  it("lets no annotation make an object unreadable, or store a value of the wrong type", function()
    local function annotated(obj, format, R, spec)
      local kept = { original = { spec = spec }, back = { spec = klua.object() } }
      local versions = { [R.group .. "/" .. R.version] = kept }
      obj.metadata.annotations =
        { ["klua/unconverted"] = klua.json.encode { format = format, versions = versions } }
      return obj
    end
    local function refused(text, write, ...)
      local ok, err = pcall(write, Alpha, ...)
      assert.is_false(ok)
      assert.matches(text, err.message)
    end
    V1:create(annotated(full "newer", 2, Alpha, { legacy = "x" }))
    assert.equal(1, Alpha:get("newer").spec.size)
    refused("a newer klua", Alpha.patch, "newer", { spec = { size = 2 } })
    V1:create(annotated(full "mistyped", 1, Alpha, { legacy = 1 }))
    assert.is_nil(Alpha:get("mistyped").spec.legacy)
    local forged = { metadata = { name = "forged" }, spec = { size = 1 } }
    annotated(forged, 1, V1, { storage = { class = 1 } })
    refused("spec.storage.class a value of the wrong type", Alpha.create, forged)
  end)

  it("stores a field that the CRD has gained since the webhook started", function()
    kube:resource("crd"):update("databases." .. V1.group, function(wider)
      for _, version in ipairs(wider.spec.versions) do
        version.schema.openAPIV3Schema.properties.spec.properties.note = { type = "string" }
      end
    end)
    V1:create(full "wider")
    helpers.eventually(function()
      return Alpha:patch("wider", { spec = { note = "new" } }).spec.note
    end)
    assert.equal("new", V1:get("wider").spec.note)
  end)

  it("fails with the function's message", function()
    local ok, err = pcall(Alpha.create, Alpha, { metadata = { name = "odd" }, spec = {} })
    assert.is_false(ok)
    assert.matches("this one is odd", err.message)
  end)
end)

describe("a remainder", function()
  local remainder = helpers.private "klua.webhook.remainder"

  local function restored(original, back, now)
    local kept = klua.json.decode(klua.json.encode(remainder.of(original, back) or {}))
    now = klua.copy(now)
    if kept.back then
      remainder.restore(now, kept)
    end
    return now
  end

  it("gives the original back, whatever a round trip did to it", function()
    local random = Random.new(18)
    for _ = 1, 2000 do
      local original = { a = random:value(3), [random:text()] = random:value(3) }
      local back = { a = random:value(3), [random:text()] = random:value(3) }
      assert.equal(klua.json.encode(original), klua.json.encode(restored(original, back, back)))
    end
  end)

  it(
    "keeps the items that the other version does not show, and follows those with no name",
    function()
      local hosts = restored({ hosts = { "a", "b" } }, { hosts = { "a" } }, { hosts = { "z" } })
      assert.same({ hosts = { "z", "b" } }, hosts)
      local original = { { port = 1, path = "/", tls = 1 }, { port = 2, path = "/b", tls = 2 } }
      local back = { { port = 1, path = "/" }, { port = 2, path = "/b" } }
      local now = { { port = 2, path = "/c" }, { port = 1, path = "/" }, { port = 3, path = "/d" } }
      assert.same(
        { { port = 2, path = "/c", tls = 2 }, { port = 1, path = "/", tls = 1 }, now[3] },
        restored({ list = original }, { list = back }, { list = now }).list
      )
    end
  )

  it("leaves hidden fields with their item, when items look alike without them", function()
    local original = { { port = 1, tls = true }, { port = 1 } }
    local back = { { port = 1 }, { port = 1 } }
    local now = { { port = 1 }, { port = 1 }, { port = 2 } }
    assert.same(
      { original[1], original[2], now[3] },
      restored({ list = original }, { list = back }, { list = now }).list
    )
  end)

  it("does not give an item's hidden fields to a new one that only resembles it", function()
    local original = { { host = "a", port = 1, path = "/", tls = true } }
    local back = { { host = "a", port = 1, path = "/" } }
    local now = { { host = "a", port = 1, path = "/new", x = 1 }, klua.copy(back[1]) }
    now[2].x = 1
    local list = restored({ list = original }, { list = back }, { list = now }).list
    assert.same({ nil, true }, { list[1].tls, list[2].tls })
  end)

  it("keeps hidden items in their place, also when they are the only ones", function()
    local original = { rules = { "hidden", "a" } }
    local edited = restored(original, { rules = { "a" } }, { rules = { "a", "b" } })
    assert.same({ "hidden", "a", "b" }, edited.rules)
    assert.same({ "hidden", "a", "b" }, restored(original, {}, { rules = { "b" } }).rules)
  end)
end)

describe("kube:install of several versions", function()
  it("warns if they differ and nothing converts them", function()
    local script = [[
      local function install(kind, old, opts)
        local parts = klua.crd.array { id = klua.crd.string() }
        local new = { size = klua.crd.integer { minimum = 1 }, parts = parts }
        local both = { { name = "v1", storage = true, spec = new }, { name = "v0", spec = old } }
        kube:install({ group = "versions.example.com", kind = kind, versions = both }, opts)
      end
      local size = klua.crd.integer { description = "Other words" }
      install("Same", { size = size, parts = klua.crd.array { id = klua.crd.string() } })
      install("Retyped", { size = size, parts = klua.crd.array { id = size } })
      install("Smaller", { size = size })
      install("Expected", { size = size }, { expect_webhook = true })]]
    local result = helpers.klua({ "--dry-run", "-e", script }, webhooks.on_cluster())
    local warned = {}
    for plural, path in result.stderr:gmatch "the versions of the CRD (%a+)[^:]*: (%S+) of v1" do
      warned[plural] = path
    end
    assert.same({ retypeds = "spec.parts[].id", smallers = "spec.parts" }, warned)
  end)
end)
