local helpers = require "spec.helpers"
local klua = require "klua"
local widgets = require "spec.helpers.widgets"

local raises, encode = helpers.raises, klua.json.encode

describe("writing", function()
  local Widget, kube, ConfigMap
  before_each(function()
    Widget = widgets.shared()
    kube = Widget.client
    ConfigMap = kube:resource "v1/ConfigMap"
  end)

  local function widget(spec)
    return { metadata = { name = "a" }, spec = spec }
  end

  local function config_map(name)
    return { apiVersion = "v1", kind = "ConfigMap", metadata = { name = name } }
  end

  describe("create", function()
    it("returns the stored object and leaves its argument alone", function()
      local given = widget { count = 6 / 2 }
      local made = Widget:create(given)
      assert.same(widget { count = 3 }, given)
      assert.same(made, Widget:get "a")
      assert.equal("integer", math.type(made.spec.count))
      raises("AlreadyExists", function()
        Widget:create(given)
      end)
      assert.matches(
        "^w%-.....$",
        Widget:create({ metadata = { generateName = "w-" } }).metadata.name
      )
    end)

    it("takes an object that was read", function()
      local read = Widget:create(widget { count = 1 }, { managed_fields = true })
      local other = helpers.client()
      read.metadata.namespace = other.namespace
      local copy = other:create(read)
      assert.equal(1, copy.spec.count)
      assert.not_equal(read.metadata.uid, copy.metadata.uid)
    end)

    it("shows each cause, and refuses unknown fields", function()
      local err = raises("Invalid", function()
        Widget:create(widget { replicas = -1, text = 5 })
      end, "\n  spec.replicas: Invalid value: -1")
      assert.matches("\n  spec.text: ", tostring(err))
      assert.equal(422, err.code)
      assert.matches("^FieldValue", err.causes[2].reason)
      raises("BadRequest", function()
        Widget:create(widget { cuont = 1 })
      end, "spec.cuont")
    end)

    it("gets the server's refusal of a large object, not an unknown outcome", function()
      local large = { metadata = { name = "a" }, data = { k = ("x"):rep(2000000) } }
      raises("Forbidden", function()
        kube:with({ as = "nobody" }):resource("cm"):create(large)
      end)
    end)

    it("refuses what would not do as it says", function()
      local partial = ConfigMap:get(ConfigMap:create(config_map "p"), { metadata_only = true })
      for text, write in pairs {
        ["not a v1/ConfigMap"] = { "create", Widget:new(widget {}) },
        ["is a v2/ConfigMap"] = { "apply", { apiVersion = "v2", metadata = { name = "a" } } },
        ["two namespaces disagree"] = {
          "create",
          { metadata = { name = "a", namespace = "x" } },
          { namespace = "y" },
        },
        metadata_only = { "replace", klua.copy(partial) },
        ["metadata.name is missing"] = { "replace", { data = { k = "v" } } },
        ["metadata.name must be a string"] = { "apply", { metadata = { name = 7 } } },
        ["data.k"] = { "create", { metadata = { name = "a" }, data = { k = "\xff" } } },
      } do
        raises("Invalid", function()
          ConfigMap[write[1]](ConfigMap, write[2], write[3])
        end, text)
      end
      assert.equal(1, #ConfigMap:list())
    end)
  end)

  describe("values", function()
    it("stay exact, as kubectl sees them too", function()
      local spec = {
        count = math.maxinteger,
        ratio = 0.1 + 0.2,
        text = "nul\0 del\127 nel\u{85} ls\u{2028}  😀 \u{FFFF} </>",
        free = { big = (1 << 53) + 1, round = 1e15, App = 1, app = 2 },
      }
      for _, verb in ipairs { "create", "apply" } do
        Widget[verb](
          Widget,
          { metadata = { name = verb, labels = { App = "1", app = "2" } }, spec = spec }
        )
        local seen = helpers.kubectl {
          "get",
          "--raw",
          ("/apis/%s/namespaces/%s/widgets/%s"):format(Widget.api_version, kube.namespace, verb),
        }
        assert.matches('"count":9223372036854775807', seen)
        assert.matches('"big":9007199254740993,"round":1000000000000000', seen)
        assert.equal(encode(spec), encode(Widget:get(verb).spec))
        assert.same({ App = "1", app = "2" }, Widget:get(verb).metadata.labels)
      end
    end)

    it("keep their shape through read, edit, copy and write", function()
      local text =
        '{"free":{"a":[],"b":{},"c":null,"d":[null]},"maybe":null,"settings":{},"tags":[]}'
      local obj = klua.copy(Widget:create(widget(klua.json.decode(text))))
      assert.is_falsy(obj.spec.maybe)
      obj.metadata.labels = { edited = "yes" }
      assert.equal(text, encode(Widget:replace(obj).spec))
      obj = klua.clean(obj)
      obj.metadata.name = "b"
      assert.equal(text, encode(Widget:apply(obj).spec))
    end)

    it("lose a null that was read only where apply cannot take it", function()
      local obj =
        klua.yaml.decode "metadata: {name: a, labels: null}\nspec: {text: null, maybe: null}"
      assert.equal('{"maybe":null}', encode(Widget:apply(obj).spec))
    end)

    it("follow the schema when they are new empty tables, in patches too", function()
      local empty = { tags = {}, settings = {}, parts = { { tags = {} } }, free = { x = {} } }
      local expected = '{"free":{"x":{}},"parts":[{"tags":[]}],"settings":{},"tags":[]}'
      assert.equal(expected, encode(Widget:create(widget(empty)).spec))
      Widget:patch("a", { spec = { tags = { "x" }, parts = { { tags = { "x" } } } } })
      Widget:patch("a", { metadata = { finalizers = {} }, spec = { tags = {} } })
      local op = { op = "replace", path = "/spec/parts/0/tags", value = {} }
      assert.equal(expected, encode(Widget:patch("a", { op }, { type = "json" }).spec))

      local pod = kube:resource("pod"):create(widget {
        containers = { { name = "c", image = "i", args = {}, resources = {} } },
        volumes = { { name = "v", emptyDir = {} } },
      })
      assert.equal("{}", encode(pod.spec.volumes[1].emptyDir))
    end)

    it("follow the schema of a CRD that anyone installed a moment ago", function()
      local Own = widgets.install(kube)
      local Foreign = helpers.client():resource(Own)
      for _, R in ipairs { Own, Foreign } do
        assert.equal("[]", encode(R:create(widget { tags = {} }).spec.tags))
      end
    end)
  end)

  describe("replace", function()
    it("raises Conflict for a stale object", function()
      local stale = Widget:create(widget { count = 1 })
      stale.spec.count = 2
      assert.equal(2, Widget:replace(stale).spec.count)
      raises("Conflict", function()
        Widget:replace(stale)
      end)
    end)
  end)

  describe("apply", function()
    it("does not conflict with klua's own earlier writes", function()
      Widget:create(widget { count = 1 })
      assert.equal(2, Widget:apply(widget { count = 2 }, { dry_run = true }).spec.count)
      assert.equal(2, Widget:apply(widget { count = 2 }).spec.count)
      Widget:patch("a", { spec = { count = 3 } })
      assert.equal(4, Widget:apply(widget { count = 4 }).spec.count)
    end)

    it("calls a value of the wrong type Invalid, without quoting it", function()
      local data = { pin = 987654321, nested = { password = "hunter2" } }
      local err = raises("Invalid", function()
        kube:resource("secret"):apply { metadata = { name = "s" }, stringData = data }
      end, ".stringData.pin: expected string")
      assert.not_matches("98765", err.message)
      assert.not_matches("hunter2", err.message)
      err = raises("Invalid", function()
        kube:resource("secret"):apply { metadata = { name = "s" }, stringData = "a=1\nb=hunter2" }
      end, "expected map")
      assert.not_matches("hunter2", err.message)
    end)

    it("names another manager and its fields, and takes them only by force", function()
      Widget:create(widget { count = 1 })
      Widget:patch("a", { spec = { text = "theirs" } }, { field_manager = "klua-other" })
      local wanted = widget { count = 2, text = "ours" }
      local err = raises("Conflict", function()
        Widget:apply(wanted)
      end, '"klua-other"')
      assert.matches(".spec.text", tostring(err), 1, true)
      assert.same({ count = 1, text = "theirs" }, Widget:get("a").spec)
      assert.same(wanted.spec, Widget:apply(wanted, { force = true }).spec)
    end)
  end)

  describe("a List", function()
    it("is created, applied and deleted item by item", function()
      local mixed = {
        apiVersion = "v1",
        kind = "List",
        items = { config_map "a", Widget:new(widget { count = 1 }) },
      }
      assert.equal("Widget", kube:create(mixed)[2].kind)
      local typed = { apiVersion = Widget.api_version, kind = "WidgetList" }
      typed.items = { widget { count = 2 } }
      assert.equal(2, kube:apply(typed)[1].spec.count)
      assert.same({ true }, kube:delete(ConfigMap:list()))
      assert.same({ false, false, true }, kube:delete { config_map "b", mixed })
      assert.same({}, kube:apply { apiVersion = "v1", kind = "ConfigMapList", items = {} })
    end)

    it("needs items, and is checked before the first write", function()
      for _, verb in ipairs { "create", "apply", "delete" } do
        raises("Invalid", function()
          kube[verb](kube, { apiVersion = "v1", kind = "ConfigMapList" })
        end, "'items'")
      end
      raises("Invalid", function()
        local items = { config_map "a", { kind = "Pod" } }
        kube:create { apiVersion = "v1", kind = "List", items = items }
      end, "items[2] of the List has no apiVersion")
      assert.same({}, ConfigMap:list())
    end)

    it("may be a packed array, but has no gap and holds no List", function()
      assert.equal(2, #kube:apply(table.pack(config_map "a", config_map "b")))
      local endless = { apiVersion = "v1", kind = "List" }
      endless.items = { endless }
      local inner = { apiVersion = "v1", kind = "List", items = { config_map "c" } }
      for text, given in pairs {
        ["has a gap"] = { config_map "c", nil, config_map "d" },
        ["is another List"] = { apiVersion = "v1", kind = "List", items = { inner } },
        ["'items'"] = endless,
      } do
        raises("Invalid", function()
          kube:apply(given)
        end, text)
      end
      assert.equal(2, #ConfigMap:list())
    end)

    it("names the item that failed", function()
      local err = raises("AlreadyExists", function()
        kube:create { config_map "a", config_map "a", config_map "b" }
      end, "item 2")
      assert.same({ 2, 1 }, { err.index, #ConfigMap:list() })
    end)

    it("says whether earlier items were written", function()
      local good, bad = config_map "a", config_map "Not_A_Name"
      local function written(verb, items, opts)
        local _, err = pcall(kube[verb], kube, items, opts)
        assert.equal(err.written, tostring(err):find "items before it were done" and true)
        return err.written
      end
      assert.is_nil(written("create", { bad, good }))
      assert.is_nil(written("create", { good, bad }, { dry_run = true }))
      assert.is_true(written("create", { good, bad }))
      assert.is_true(written("apply", { good, bad }))
      assert.is_true(written("delete", { good, config_map "%" }))
      assert.is_nil(written("delete", { good, config_map "%" }))
    end)

    it("is not confused with a kind whose name ends in List", function()
      local R = widgets.install(kube, { kind = "AccessList" })
      assert.equal("AccessList", kube:create(R:new(widget { count = 1 })).kind)
    end)
  end)

  describe("subresources", function()
    it("scale", function()
      Widget:create(widget { replicas = 1 })
      assert.equal(3, Widget:scale("a", 3).spec.replicas)
      assert.equal(3, Widget:get("a", { subresource = "scale" }).spec.replicas)
      assert.equal(0, Widget:scale(Widget:get "a", 0).spec.replicas)
      assert.equal(0, Widget:get("a").spec.replicas)
      raises("Invalid", function()
        Widget:scale("a", 1.5)
      end)
    end)

    it("take status by replace and apply", function()
      local obj = Widget:create(widget { count = 1 })
      obj.status = { phase = "One" }
      assert.equal("One", Widget:replace(obj, { subresource = "status" }).status.phase)
      local partial = { metadata = { name = "a" }, status = { phase = "Two" } }
      assert.equal("Two", Widget:apply(partial, { subresource = "status" }).status.phase)
    end)

    it("evict a pod, and issue a token", function()
      local Pod = kube:resource "pod"
      local pod = Pod:create(widget { containers = { { name = "c", image = "i" } } })
      Pod:create("a", { subresource = "eviction", dry_run = true })
      assert.truthy(Pod:find "a")
      Pod:create(pod, { subresource = "eviction" })
      assert.is_nil(Pod:find "a")

      local Account = kube:resource "sa"
      Account:create { metadata = { name = "a" } }
      local request = Account:create(widget { expirationSeconds = 600 }, { subresource = "token" })
      assert.matches("^ey", request.status.token)
    end)

    it("are named when the type lacks the one asked for", function()
      raises("Invalid", function()
        Widget:find("a", { subresource = "staus" })
      end, "no subresource 'staus'; it has ")
    end)
  end)
end)
