local helpers = require "spec.helpers"
local klua = require "klua"
local widgets = require "spec.helpers.widgets"

local raises = helpers.raises

describe("changing an object", function()
  local Widget, kube, original
  before_each(function()
    Widget = widgets.shared()
    kube = Widget.client
    original = Widget:create {
      metadata = { name = "a", labels = { x = "1", y = "2" } },
      spec = { count = 0, text = "t" },
    }
  end)

  local function stderr_of(code)
    local script = ("local Widget = kube:resource %q %s"):format(tostring(Widget), code)
    return helpers.klua({
      "--kubeconfig",
      helpers.cluster().kubeconfig,
      "-n",
      kube.namespace,
      "-e",
      script,
    }).stderr
  end

  describe("by R:patch", function()
    it("merges, and removes with klua.null", function()
      assert.same({ count = 1 }, Widget:patch("a", { spec = { count = 1, text = klua.null } }).spec)
    end)

    it("runs JSON operations", function()
      local operations = {
        { op = "add", path = "/spec/tags", value = { "x" } },
        { op = "remove", path = "/spec/text" },
      }
      assert.same(
        { count = 0, tags = { "x" } },
        Widget:patch(original, operations, { type = "json" }).spec
      )
      raises("Invalid", function()
        Widget:patch("a", operations)
      end, 'type = "json"')
    end)

    it(
      "merges lists strategically on built-ins, and says what works on custom resources",
      function()
        local Pod = kube:resource "pod"
        Pod:create {
          metadata = { name = "p" },
          spec = { containers = { { name = "a", image = "1" }, { name = "b", image = "1" } } },
        }
        local patch = { spec = { containers = { { name = "b", image = "2" } } } }
        local containers = Pod:patch("p", patch, { type = "strategic" }).spec.containers
        assert.same({ "1", "2" }, { containers[1].image, containers[2].image })
        raises("UnsupportedMediaType", function()
          Widget:patch("a", { spec = { count = 1 } }, { type = "strategic" })
        end, '"merge" or "json"')
      end
    )

    it("warns of a patch that would do nothing", function()
      assert.matches("klua.null", stderr_of 'Widget:patch("a", { spec = { text = nil } })', 1, true)
      assert.matches(
        'subresource = "status"',
        stderr_of 'Widget:patch("a", { status = { a = 1 } })',
        1,
        true
      )
      assert.equal(
        "",
        stderr_of 'Widget:patch("a", { spec = { tags = {} }, metadata = { finalizers = {} } })'
      )
    end)

    it("keeps a Secret's values out of the error for a refused patch", function()
      local Secret = kube:resource "secret"
      Secret:create { metadata = { name = "s" }, stringData = { password = "hunter2" } }
      for _, case in ipairs {
        { { dtaa = { k = "v" } } },
        { { immutable = "yes" } },
        { { dtaa = { k = "v" } }, { type = "strategic" } },
        { { { op = "add", path = "/dtaa", value = 1 } }, { type = "json" } },
      } do
        local ok, err = pcall(Secret.patch, Secret, "s", case[1], case[2])
        assert.is_false(ok)
        assert.not_matches(klua.base64.encode "hunter2", klua.json.encode(err), 1, true)
      end
    end)
  end)

  describe("by R:update", function()
    it("removes a label that is set to nil", function()
      Widget:update("a", function(obj)
        obj.metadata.labels.x = nil
      end)
      assert.same({ y = "2" }, Widget:get("a").metadata.labels)
    end)

    it("writes nothing if nothing changed", function()
      local same = kube:with({ read_only = true }):resource(Widget):update("a", function(obj)
        obj.spec.count = 0.0
      end)
      assert.same(original, same)
    end)

    it("loses no increment among competing tasks", function()
      klua.map({ 1, 2, 3, 4, 5, 6, 7, 8 }, function()
        for _ = 1, 10 do
          Widget:update("a", function(obj)
            obj.spec.count = obj.spec.count + 1
            obj.metadata.resourceVersion = nil
          end)
        end
      end)
      assert.equal(80, Widget:get("a").spec.count)
    end)

    it("raises for a change that the server would discard", function()
      local function set_status(obj)
        obj.status = { phase = "Done" }
      end
      raises("Invalid", function()
        Widget:update("a", set_status)
      end, 'subresource = "status"')
      raises("Invalid", function()
        Widget:update("a", function(obj)
          obj.spec.count = 1
        end, { subresource = "status" })
      end, "more than status")
      raises("Invalid", function()
        Widget:update("a", klua.copy)
      end, "must edit its argument")
      raises("Invalid", function()
        Widget:update("a", function()
          return { spec = { count = 1 } }
        end)
      end, "must edit its argument")
      assert.equal("Done", Widget:update("a", set_status, { subresource = "status" }).status.phase)
    end)
  end)

  it("never touches a later object of the same name", function()
    Widget:delete "a"
    local successor = Widget:create { metadata = { name = "a" }, spec = { count = 7 } }
    for _, write in ipairs {
      { "patch", { spec = { count = 1 } } },
      { "patch", { status = { a = 1 } }, { subresource = "status" } },
      { "patch", { { op = "replace", path = "/spec/count", value = 1 } }, { type = "json" } },
      { "scale", 2 },
      { "update", error },
      { "delete" },
    } do
      raises("Conflict", function()
        Widget[write[1]](Widget, original, write[2], write[3])
      end)
    end
    assert.same(successor, Widget:get "a")
  end)
end)
