local bundles = require "spec.helpers.bundles"
local helpers = require "spec.helpers"
local klua = require "klua"

local FORCE = { force = true }
local OWNER = { field_manager = "owner" }

describe("R:overlay", function()
  local kube, ConfigMap, name

  local function with_data(data)
    return { metadata = { name = name }, data = data }
  end

  local function data()
    return ConfigMap:get(name).data
  end

  ---The object with its owners, and without what every write changes.
  local function snapshot(R)
    local obj = R:get(name, { managed_fields = true })
    obj.metadata.resourceVersion, obj.metadata.generation = nil, nil
    local owners = {}
    for _, entry in ipairs(obj.metadata.managedFields) do
      owners[entry.manager .. " " .. entry.operation] = entry.fieldsV1
    end
    obj.metadata.managedFields = owners
    return obj
  end

  setup(function()
    kube = helpers.client()
    ConfigMap = kube:resource "v1/ConfigMap"
  end)

  before_each(function()
    name = helpers.unique()
    ConfigMap:apply(with_data { mode = "normal", size = "1" }, OWNER)
  end)

  it("adds fields, and withdraws them", function()
    local before = snapshot(ConfigMap)
    local overlay = ConfigMap:overlay(with_data { extra = "1" })
    assert.same({ mode = "normal", size = "1", extra = "1" }, overlay.object.data)
    assert.is_nil(overlay.object.metadata.annotations)
    overlay:update { data = { other = "2" } }
    assert.same({ mode = "normal", size = "1", other = "2" }, data())
    overlay:release()
    overlay:release()
    assert.same(before, snapshot(ConfigMap))
    helpers.raises("Invalid", function()
      overlay:update { data = { late = "1" } }
    end, "has been released")
  end)

  it("never creates the object", function()
    local overlay = ConfigMap:overlay(with_data { extra = "1" })
    ConfigMap:delete(name)
    helpers.raises("NotFound", function()
      ConfigMap:overlay(with_data { extra = "1" })
    end)
    helpers.raises("NotFound", function()
      overlay:update { data = { extra = "2" } }
    end)
    overlay:release()
    assert.is_nil(ConfigMap:find(name))
  end)

  it("leaves a later object of the same name alone", function()
    local overlay = ConfigMap:overlay(with_data { mode = "off" }, FORCE)
    ConfigMap:delete(name)
    ConfigMap:create(with_data { mode = "new" })
    helpers.raises("Conflict", function()
      overlay:update { data = { mode = "off" } }
    end, "made again")
    overlay:release()
    assert.same({ mode = "new" }, data())
  end)

  it("names the other manager and the fields of a conflict", function()
    local err = helpers.raises("Conflict", function()
      ConfigMap:overlay(with_data { mode = "off" })
    end, '"owner"')
    assert.equal(".data.mode", err.causes[1].field)
  end)

  it("gives a displaced value back to its owner", function()
    local before = snapshot(ConfigMap)
    local overlay = ConfigMap:overlay(with_data { mode = "off", extra = "1" }, FORCE)
    overlay:update { data = { mode = "still off" } }
    assert.same({ mode = "still off", size = "1" }, data())
    overlay:release()
    assert.same(before, snapshot(ConfigMap))
    assert.equal("new", ConfigMap:apply(with_data { mode = "new" }, OWNER).data.mode)
  end)

  it("gives back what an update leaves out", function()
    local overlay = ConfigMap:overlay(with_data { mode = "off", size = "0" }, FORCE)
    assert.same({ mode = "normal", size = "0" }, overlay:update({ data = { size = "0" } }).data)
    overlay:release()
    assert.same({ mode = "normal", size = "1" }, data())
  end)

  it("takes pulumi.com/patchForce for force", function()
    local obj = with_data { mode = "off" }
    obj.metadata.annotations = { ["pulumi.com/patchForce"] = "true" }
    local _ <close> = ConfigMap:overlay(obj)
    assert.equal("off", data().mode)
  end)

  it("restores nothing once the owner has taken the field again", function()
    local overlay = ConfigMap:overlay(with_data { mode = "off" }, FORCE)
    ConfigMap:apply(with_data { mode = "newer" }, { field_manager = "owner", force = true })
    overlay:release()
    assert.same({ mode = "newer" }, data())
    assert.is_nil(ConfigMap:get(name).metadata.annotations)
  end)

  it("releases at the end of a block that fails", function()
    assert.error_matches(function()
      local _ <close> = ConfigMap:overlay(with_data { mode = "off" }, FORCE)
      error "the work failed"
    end, "the work failed")
    assert.equal("normal", data().mode)
  end)

  it("is taken up by its manager's name, with what it displaced", function()
    local before, opts = snapshot(ConfigMap), { field_manager = "window", force = true }
    local stored = ConfigMap:overlay(with_data { mode = "off" }, opts).object
    local key, text = next(stored.metadata.annotations)
    assert.matches("^klua/overlay%-%x+$", key)
    local owners = { { manager = "owner", operation = "Apply", apiVersion = "v1" } }
    assert.same({
      version = 1,
      manager = "window",
      displaced = { { path = { "f:data", "f:mode" }, value = "normal", owners = owners } },
    }, klua.json.decode(text))

    local later = ConfigMap:overlay(name, { field_manager = "window" })
    assert.equal("off", data().mode)
    later:release()
    assert.same(before, snapshot(ConfigMap))
  end)

  it("restores after its annotation has gone, or says that it cannot tell", function()
    local function overlay_and_drop()
      local overlay = ConfigMap:overlay(with_data { mode = "off" }, FORCE)
      ConfigMap:update(name, function(obj)
        obj.metadata.annotations = { note = "x" }
      end)
      return overlay
    end
    local log, overlay = bundles.capture_log(), overlay_and_drop()
    overlay:release { dry_run = true }
    assert.same({ note = "x" }, ConfigMap:get(name).metadata.annotations)
    overlay:release()
    assert.same({ { mode = "normal", size = "1" }, {} }, { data(), log })
    assert.same({ note = "x" }, ConfigMap:get(name).metadata.annotations)
    ConfigMap:overlay(name, { field_manager = overlay_and_drop().field_manager }):release()
    assert.matches("earlier values for .data.mode", log[1], 1, true)
  end)

  it("names the overlays that are there when it releases one that is not", function()
    local log = bundles.capture_log()
    ConfigMap:overlay(with_data { extra = "1" }, { field_manager = "brief" }):release()
    ConfigMap:overlay(with_data { mode = "off" }, { field_manager = "window", force = true })
    ConfigMap:overlay(name, { field_manager = "typo" }):release()
    assert.equal(1, #log)
    assert.matches('no overlay "typo"; it has "window"', log[1], 1, true)
  end)

  it("refuses an annotation that it cannot read", function()
    local overlay = ConfigMap:overlay(with_data { mode = "off" }, FORCE)
    local key = next(overlay.object.metadata.annotations)
    ConfigMap:patch(name, { metadata = { annotations = { [key] = '{"version":2}' } } })
    helpers.raises("Failed", function()
      overlay:release()
    end, "a newer klua")
    assert.equal("off", data().mode)
  end)

  for _, case in ipairs {
    { "different values, newest first", "b", { 2, 1 }, "a" },
    { "different values, oldest first", "b", { 1, 2 }, "b" },
    { "the same value, newest first", "a", { 2, 1 }, "a" },
    { "the same value, oldest first", "a", { 1, 2 }, "a" },
  } do
    local title, second, order, between = table.unpack(case)
    it("unwinds two overlays on one field: " .. title, function()
      local before = snapshot(ConfigMap)
      local overlays = {
        ConfigMap:overlay(with_data { mode = "a", extra = "a" }, FORCE),
        ConfigMap:overlay(with_data { mode = second, extra = second }, FORCE),
      }
      overlays[order[1]]:release()
      assert.same({ mode = between, extra = between, size = "1" }, data())
      overlays[order[2]]:release()
      assert.same(before, snapshot(ConfigMap))
    end)
  end

  it("unwinds two overlays that take a field from each other", function()
    local first = ConfigMap:overlay(with_data { mode = "a" }, FORCE)
    local second = ConfigMap:overlay(with_data { mode = "b" }, FORCE)
    first:update { data = { mode = "c" } }
    first:release()
    assert.equal("b", data().mode)
    second:release()
    assert.equal("normal", data().mode)
  end)

  it("lets many overlays come and go at once", function()
    local before = snapshot(ConfigMap)
    klua.map({ "a", "b", "c", "d" }, function(mode)
      ConfigMap:overlay(with_data { mode = mode }, FORCE):release()
    end)
    assert.same(before, snapshot(ConfigMap))
  end)

  for _, verb in ipairs { "create", "apply" } do
    it("restores list items, whole lists and defaults after " .. verb, function()
      local Deployment, labels = kube:resource "apps/v1/Deployment", { app = "web" }
      local function with_containers(...)
        local spec = { template = { spec = { containers = { ... } } } }
        return { metadata = { name = name }, spec = spec }
      end
      local ports = { { containerPort = 80, name = "http" } }
      local original = with_containers(
        { name = "web", image = "web:1", args = { "a", "b" }, ports = ports },
        { name = "log", image = "log:1" }
      )
      original.spec.selector = { matchLabels = labels }
      original.spec.template.metadata = { labels = labels }
      Deployment[verb](Deployment, original, OWNER)
      local before = snapshot(Deployment)

      ports[1].name = "debug"
      local changed = with_containers(
        { name = "web", image = "web:2", args = { "c" }, ports = ports },
        { name = "shell", image = "shell:1" }
      )
      changed.spec.replicas = 0
      local overlay = Deployment:overlay(changed, FORCE)
      overlay:update(changed)
      assert.equal(0, overlay.object.spec.replicas)
      assert.equal(3, #overlay.object.spec.template.spec.containers)
      overlay:release()
      assert.same(before, snapshot(Deployment))
    end)
  end

  it("overlays a status only through its subresource", function()
    local Service = kube:resource "v1/Service"
    Service:create {
      metadata = { name = name },
      spec = { type = "LoadBalancer", ports = { { port = 80 } } },
    }
    local function at(ip)
      return {
        metadata = { name = name },
        status = { loadBalancer = { ingress = { { ip = ip } } } },
      }
    end
    Service:apply(at "192.0.2.1", { subresource = "status", field_manager = "cloud" })
    local before = snapshot(Service)
    helpers.raises("Invalid", function()
      Service:overlay(at "192.0.2.2", FORCE)
    end, "would discard")
    local overlay = Service:overlay(at "192.0.2.2", { subresource = "status", force = true })
    assert.equal("192.0.2.2", overlay.object.status.loadBalancer.ingress[1].ip)
    overlay:release()
    assert.same(before, snapshot(Service))
  end)

  it("writes nothing under dry run", function()
    local before = ConfigMap:get(name)
    local Dry = kube:with({ dry_run = true }):resource "v1/ConfigMap"
    local overlay = Dry:overlay(with_data { mode = "off" }, FORCE)
    assert.equal("off", overlay.object.data.mode)
    overlay:release()
    ConfigMap:overlay(with_data { mode = "off" }, { force = true, dry_run = true }):release()
    assert.same(before, ConfigMap:get(name))
  end)

  describe("on a Secret", function()
    local Secret
    local function with_password(password)
      return { metadata = { name = name }, stringData = { password = password } }
    end

    before_each(function()
      Secret = kube:resource "v1/Secret"
      Secret:create(with_password "original")
    end)

    it("meets a conflict through stringData too", function()
      helpers.raises("Conflict", function()
        Secret:overlay(with_password "other")
      end, ".data.password")
    end)

    it("keeps the value in memory alone", function()
      local overlay = Secret:overlay(with_password "other", FORCE)
      local stored = klua.json.encode(Secret:get(name))
      assert.is_nil(stored:find(klua.base64.encode "original", 1, true) or stored:find "original")
      overlay:release()
      assert.equal("original", klua.base64.decode(Secret:get(name).data.password))
    end)

    it("raises for a release that cannot restore it", function()
      local manager = Secret:overlay(with_password "other", FORCE).field_manager
      local later = Secret:overlay(name, { field_manager = manager })
      helpers.raises("Failed", function()
        later:release()
      end, "cannot restore .data.password")
      assert.equal("other", klua.base64.decode(Secret:get(name).data.password))
      Secret:patch(name, with_password "original")
      later:release()
      assert.is_nil(Secret:get(name).metadata.annotations)
    end)
  end)

  helpers.it_with_corpus("sits beside another on a Velero ServerStatusRequest", function(corpus)
    local path = corpus .. "/velero/crds/velero.io_serverstatusrequests.yaml"
    local crd = kube:apply(klua.yaml.decode(helpers.read_file(path)))
    helpers.defer(function()
      kube:delete(crd, { wait = true })
    end)
    local Request = kube:resource "velero.io/v1/ServerStatusRequest"
    Request:create { metadata = { name = name }, spec = {} }
    local first = Request:overlay {
      metadata = { name = name, labels = { first = "1" } },
      status = { phase = "New" },
    }
    local second = Request:overlay {
      metadata = { name = name, labels = { second = "2" } },
      status = { serverVersion = "v1" },
    }
    assert.same({ phase = "New", serverVersion = "v1" }, second.object.status)
    first:release()
    local left = Request:get(name)
    assert.same({ second = "2" }, left.metadata.labels)
    assert.same({ serverVersion = "v1" }, left.status)
  end)
end)
