local helpers = require "spec.helpers"
local klua = require "klua"
local scripted = require "spec.helpers.scripted_api"
local widgets = require "spec.helpers.widgets"

local raises = helpers.raises

describe("deleting", function()
  local kube, ConfigMap
  before_each(function()
    kube = helpers.client()
    ConfigMap = kube:resource "v1/ConfigMap"
    for name, team in pairs { a = "db", b = "web", c = "db" } do
      ConfigMap:create { metadata = { name = name, labels = { team = team } } }
    end
  end)

  it("says whether the object existed", function()
    assert.same({ true, false }, { ConfigMap:delete "a", ConfigMap:delete "a" })
    raises("Conflict", function()
      ConfigMap:delete("b", { uid = "another" })
    end)
    assert.equal(2, #ConfigMap:list())
  end)

  it("never takes a bad name for the collection or another object", function()
    local namespace = kube.namespace
    local refs =
      { "", ".", "..", "/", "/a", "x/../a", namespace .. "/", namespace .. "/a/", "%61", "a\0b" }
    for _, ref in ipairs { {}, { metadata = { name = "" } }, 7, table.unpack(refs) } do
      raises("Invalid", function()
        ConfigMap:delete(ref)
      end)
    end
    raises("Invalid", function()
      ConfigMap:delete(nil)
    end)
    for _, name in ipairs { "?", "a?x=1", "a#", " " } do
      assert.is_false(ConfigMap:delete(name))
    end
    assert.equal(3, #ConfigMap:list())
  end)

  it("reaches the odd names that RBAC allows", function()
    local Role, name = kube:resource "role", "a:b c?d#é"
    Role:create { metadata = { name = name } }
    assert.equal(name, Role:get(name).metadata.name)
    assert.is_true(Role:delete(name))
  end)

  it("refuses an object of another kind as the ref", function()
    raises("Invalid", function()
      ConfigMap:delete { apiVersion = "v1", kind = "Secret", metadata = { name = "a" } }
    end, "not a v1/ConfigMap")
  end)

  it("passes on the propagation policy", function()
    local owner = ConfigMap:get "a"
    local reference =
      { apiVersion = "v1", kind = "ConfigMap", name = "a", uid = owner.metadata.uid }
    ConfigMap:patch("b", { metadata = { ownerReferences = { reference } } })
    ConfigMap:delete("a", { propagation = "Orphan", wait = true })
    assert.is_nil(ConfigMap:get("b").metadata.ownerReferences)
  end)

  it("waits for finalizers, and names them when time runs out", function()
    local Widget = widgets.shared()
    Widget:create { metadata = { name = "a", finalizers = { "example.com/hold" } } }
    local err = raises("Timeout", function()
      Widget:delete("a", { wait = true, timeout = 2 })
    end, "example.com/hold")
    assert.is_true(err.written)
    assert.matches("^the delete was made", err.message)
    local releaser = klua.spawn(function()
      widgets.await_watches(Widget, 1)
      Widget:patch("a", { metadata = { finalizers = klua.null } })
    end)
    Widget:delete("a", { wait = true })
    assert.is_nil(Widget:find "a")
    releaser:join()
  end)

  describe("all", function()
    it("needs a selector, or to be told", function()
      for _, opts in ipairs {
        {},
        { labels = {} },
        { labels = "" },
        { everything = false },
        { limit = 1, everything = true },
      } do
        raises("Invalid", function()
          ConfigMap:delete_all(opts)
        end)
      end
      raises("Invalid", function()
        kube:resource("clusterrole"):delete_all { namespace = "x", labels = { no = "such" } }
      end, "whole cluster")
      assert.equal(2, ConfigMap:delete_all { labels = { team = "db" } })
      assert.equal(0, ConfigMap:delete_all { labels = { team = "db" } })
      assert.equal(1, ConfigMap:delete_all { everything = true })
    end)

    it("needs only the rights that kubectl needs", function()
      for _, args in ipairs {
        { "role", "r", "--verb=list,delete", "--resource=cm" },
        { "rolebinding", "r", "--role=r", "--user=ann" },
      } do
        helpers.kubectl { "-n", kube.namespace, "create", table.unpack(args) }
      end
      local ann = kube:with { as = "ann" }
      helpers.eventually(function()
        return ann:can("delete", "cm")
      end)
      assert.equal(2, ann:resource("cm"):delete_all { labels = { team = "db" } })
    end)

    it("deletes every object before it waits for any", function()
      for i = 1, 20 do
        local metadata = { name = "held-" .. i, labels = { held = "yes" } }
        metadata.finalizers = { "example.com/hold" }
        ConfigMap:create { metadata = metadata }
      end
      local deleter = klua.spawn(ConfigMap.delete_all, ConfigMap, { labels = "held", wait = true })
      local function is_going(obj)
        return obj.metadata.deletionTimestamp
      end
      helpers.eventually(function()
        return #ConfigMap:list { where = is_going } == 20
      end)
      assert.is_false(deleter.done)
      for obj in ConfigMap:each { labels = "held" } do
        ConfigMap:patch(obj, { metadata = { finalizers = klua.null } })
      end
      assert.equal(20, deleter:join())
    end)

    it("says whether it had deleted any when it failed", function()
      ConfigMap:patch("a", { metadata = { finalizers = { "example.com/hold" } } })
      local opts = { labels = { team = "db" }, wait = true, timeout = 2 }
      local err = raises("ReadOnly", function()
        kube:with({ read_only = true }):resource("cm"):delete_all(opts)
      end)
      assert.is_nil(err.written)
      err = raises("Timeout", function()
        ConfigMap:delete_all(opts)
      end, "2 of the deletes were made")
      assert.is_true(err.written)
      ConfigMap:patch("a", { metadata = { finalizers = klua.null } })
    end)

    it("names the type of its options, which older servers need", function()
      local R, requests = scripted.config_maps(function()
        return 200, { kind = "Status" }
      end)
      R:delete "a"
      R:delete_all { everything = true }
      for turn = 1, 2 do
        local body = klua.json.decode(requests()[turn].body)
        assert.same({ "v1", "DeleteOptions" }, { body.apiVersion, body.kind })
      end
    end)

    it("goes one by one where the server cannot", function()
      local function is_b(obj)
        return obj.metadata.name == "b"
      end
      assert.equal(1, ConfigMap:delete_all { where = is_b })
      assert.equal(
        2,
        ConfigMap:delete_all {
          all_namespaces = true,
          fields = { ["metadata.namespace"] = kube.namespace },
        }
      )
      assert.same({}, ConfigMap:list())
      assert.equal(
        1,
        kube:resource("ns"):delete_all { fields = { ["metadata.name"] = kube.namespace } }
      )
    end)
  end)
end)
