local helpers = require "spec.helpers"
local klua = require "klua"

local gate = helpers.private "klua.resource.gate"

describe("the gate", function()
  local kube, seen

  before_each(function()
    seen = {}
    local function observer(write, proceed)
      local action = write.action
      klua.sleep(0)
      local format = "%s: %s %s %s"
      table.insert(seen, format:format(write.asker, action.verb, action.plural, action.name or "-"))
      return proceed(write)
    end
    kube = gate.derive(helpers.client(), {}, { observer = observer }):with { timeout = 30 }
  end)

  local function config_map(name)
    return { apiVersion = "v1", kind = "ConfigMap", metadata = { name = name } }
  end

  it("sees each write of every verb, and no read", function()
    local ConfigMap = kube:resource "v1/ConfigMap"
    ConfigMap:replace(ConfigMap:create(config_map "a"))
    ConfigMap:patch("a", { data = { x = "1" } })
    ConfigMap:update("a", function(obj)
      obj.data.x = "2"
    end)
    klua.bundle({ objects = config_map "b" }):apply(kube)
    assert.is_true(kube:can("get", ConfigMap))
    assert.equal(2, #ConfigMap:list())
    kube:request("DELETE", ("/api/v1/namespaces/%s/configmaps/a"):format(kube.namespace))
    ConfigMap:delete_all { everything = true }
    assert.same({
      "script: create configmaps -",
      "script: update configmaps a",
      "script: patch configmaps a",
      "script: update configmaps a",
      "script: patch configmaps b",
      "script: delete configmaps a",
      "script: deletecollection configmaps -",
    }, seen)
  end)

  it("tells a controller's Lease and Events from the script's writes", function()
    local ConfigMap = kube:resource "v1/ConfigMap"
    ConfigMap:create(config_map "a")
    local controller
    controller = klua.controller {
      resource = ConfigMap,
      leader_election = "lock",
      reconcile = function(_, ctx)
        ctx:event("Seen", "it was")
        controller:stop()
      end,
    }
    klua.spawn(controller.run, controller):join()
    assert.same({
      "script: create configmaps -",
      "klua: create leases -",
      "klua: create events -",
      "klua: update leases lock",
    }, seen)
  end)

  it("lets an observer refuse, and has the body", function()
    local function refuse(write)
      error(klua.json.decode(write.message.body).metadata.name, 0)
    end
    local ConfigMap = gate.derive(kube, {}, { observer = refuse }):resource "v1/ConfigMap"
    assert.same({ false, "a" }, { pcall(ConfigMap.create, ConfigMap, config_map "a") })
    assert.same({ {}, {} }, { seen, ConfigMap:list() })
  end)
end)
