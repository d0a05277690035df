local Random = require "spec.helpers.random"
local helpers = require "spec.helpers"
local klua = require "klua"
local shapes = require "spec.helpers.shapes"

local FORCE = { force = true }
local ROUNDS = tonumber(os.getenv "KLUA_ROUNDS") or 25

describe("releasing an overlay", function()
  local kube, types

  setup(function()
    kube, types = helpers.client(), shapes.types()
  end)

  local function essence(R, name)
    return shapes.essence(R:get(name, { managed_fields = true }))
  end

  local function assert_restores(R, original, patch)
    local name = helpers.unique()
    original.metadata, patch.metadata = { name = name }, { name = name }
    R:create(original, { field_manager = "owner" })
    local before = essence(R, name)
    local overlay = R:overlay(patch, FORCE)
    assert.are_not.equal(before, essence(R, name))
    R:overlay(name, { field_manager = overlay.field_manager }):release()
    assert.equal(before, essence(R, name))
  end

  local function deployment(pod, strategy)
    local labels = { app = "web" }
    pod.containers = { { name = "web", image = "web" } }
    local template = { metadata = { labels = labels }, spec = pod }
    return {
      spec = { selector = { matchLabels = labels }, template = template, strategy = strategy },
    }
  end

  local function init_containers(image, ...)
    local list = {}
    for i, name in ipairs { ... } do
      list[i] = { name = name, image = image }
    end
    return { initContainers = list }
  end

  it("keeps the order of a keyed list, also one that the overlay changed", function()
    for _, order in ipairs { { "a", "b", "c" }, { "c", "new", "b", "a" } } do
      local patch = { spec = { template = { spec = init_containers("2", table.unpack(order)) } } }
      assert_restores(
        kube:resource "deploy",
        deployment(init_containers("1", "a", "b", "c")),
        patch
      )
    end
  end)

  it("brings back a value of another type, a null and an empty map", function()
    local free = { tls = "auto", nothing = klua.null, empty = klua.object(), map = { a = 1 } }
    local changed = { tls = { enabled = false }, nothing = 1, empty = { a = 1 }, map = "flat" }
    assert_restores(
      kube:resource(types.Gadget),
      { spec = { free = free } },
      { spec = { free = changed } }
    )
  end)

  it("takes along what the server added: an alias, and defaults", function()
    local Deployment = kube:resource "deploy"
    local patch = { spec = { template = { spec = { serviceAccountName = "debug" } } } }
    assert_restores(Deployment, deployment {}, patch)
    local rolling = { spec = { strategy = { type = "RollingUpdate" } } }
    assert_restores(Deployment, deployment({}, { type = "Recreate" }), rolling)
    local service = { spec = { ports = { { port = 80 } } } }
    assert_restores(kube:resource "svc", service, { spec = { type = "LoadBalancer" } })
  end)

  it("takes an alias along after two overlays have set the same value", function()
    local Deployment, original = kube:resource "deploy", deployment {}
    local patch = { spec = { template = { spec = { serviceAccountName = "debug" } } } }
    original.metadata, patch.metadata = { name = "twice" }, { name = "twice" }
    Deployment:create(original, { field_manager = "owner" })
    local before = essence(Deployment, "twice")
    for first = 1, 2 do
      local overlays = { Deployment:overlay(patch), Deployment:overlay(patch) }
      table.remove(overlays, first):release()
      overlays[1]:release()
      assert.equal(before, essence(Deployment, "twice"))
    end
  end)

  for what, steps in pairs {
    ["a map's owner, after the map was replaced and made again"] = {
      { a = 1, b = 1 },
      "off",
      { a = 2 },
    },
    ["a value, after the map that replaced it was emptied"] = { "auto", { a = 1 }, klua.object() },
  } do
    it("brings back " .. what, function()
      local Gadget, name = kube:resource(types.Gadget), helpers.unique()
      local function gadget(tls)
        return { metadata = { name = name }, spec = { free = { tls = tls } } }
      end
      Gadget:apply(gadget(steps[1]), { field_manager = "owner" })
      local before = essence(Gadget, name)
      local overlay = Gadget:overlay(gadget(steps[2]), FORCE)
      overlay:update(gadget(steps[3]))
      overlay:release()
      assert.equal(before, essence(Gadget, name))
    end)
  end

  it("takes away an empty map that two overlays set, around one that filled it", function()
    local Gadget, name = kube:resource(types.Gadget), helpers.unique()
    Gadget:apply { metadata = { name = name }, spec = { replicas = 1 } }
    local before = essence(Gadget, name)
    for _, order in ipairs { { 2, 3, 1 }, { 2, 1, 3 } } do
      local overlays = {}
      for i, settings in ipairs { klua.object(), { a = "1" }, klua.object() } do
        local patch = { metadata = { name = name }, spec = { settings = settings } }
        overlays[i] = Gadget:overlay(patch, { field_manager = "klua-overlay-" .. i })
      end
      for _, i in ipairs(order) do
        overlays[i]:release()
      end
      assert.equal(before, essence(Gadget, name))
    end
  end)

  it("says how to finish when it fails", function()
    local ConfigMap = kube:resource "v1/ConfigMap"
    ConfigMap:create { metadata = { name = "held" }, data = { mode = "on" } }
    local overlay =
      ConfigMap:overlay({ metadata = { name = "held" }, data = { mode = "off" } }, FORCE)
    local err = helpers.raises("Timeout", function()
      overlay:release { timeout = 1e-9 }
    end, "still in place")
    assert(load(err.message:match "run: (.*)$", "advice", "t", { kube = kube }))()
    assert.equal("on", ConfigMap:get("held").data.mode)
  end)

  it("restores what 0.1.0 displaced", function()
    local path = helpers.root .. "/spec/fixtures/0.1.0/overlaid.json"
    local fixture = klua.json.decode(helpers.read_file(path))
    local Deployment, name = kube:resource "deploy", fixture.overlaid.metadata.name
    local entries = fixture.overlaid.metadata.managedFields
    Deployment:create(fixture.overlaid)
    Deployment:patch(name, { metadata = { managedFields = entries } })
    Deployment:overlay(name, { field_manager = "window" }):release()
    fixture.original.metadata.namespace = kube.namespace
    assert.equal(shapes.essence(fixture.original), essence(Deployment, name))
  end)

  for seed, kind in ipairs(shapes.KINDS) do
    it("gives back a random " .. kind .. ", after updates and among other overlays", function()
      local R, rounds = kube:resource(types[kind]), {}
      for round = 1, ROUNDS do
        rounds[round] = Random.new(seed * 10000 + round)
      end
      klua.map(rounds, function(random, round)
        local name, log = "random-" .. round, {}
        local function logged(step, obj)
          table.insert(log, step .. " " .. klua.json.encode(obj))
          return obj
        end
        local _ <close> = setmetatable({}, {
          __close = function(_, err)
            if err then
              print(table.concat(log, "\n"))
            end
          end,
        })
        local verb = random:pick { "create", "apply" }
        R[verb](
          R,
          logged(verb, shapes.object(random, kind, name, true)),
          { field_manager = "owner" }
        )
        local before, overlays = essence(R, name), {}
        -- Two overlays cannot pass a Secret's values on.
        for i = 1, kind == "Secret" and 1 or random:pick { 1, 1, 2, 3 } do
          overlays[i] = R:overlay(logged("overlay", shapes.object(random, kind, name)), FORCE)
          if random:integer(3) == 1 then
            local which = random:integer(i)
            overlays[which]:update(logged("update " .. which, shapes.object(random, kind, name)))
          end
        end
        while overlays[1] do
          table.remove(overlays, logged("release", random:integer(#overlays))):release()
        end
        assert.equal(before, essence(R, name))
      end, { concurrency = 4 })
    end)
  end
end)
