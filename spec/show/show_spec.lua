local bundles = require "spec.helpers.bundles"
local helpers = require "spec.helpers"
local klua = require "klua"
local terminal = require "spec.helpers.terminal"

local core = helpers.private "klua.native.core"
local show = helpers.private "klua.show"

local function render(value, opts, screen)
  return show.render(value, opts or {}, screen or {})
end

local function lines(...)
  return table.concat({ ... }, "\n")
end

local function without_ages(text)
  return (text:gsub("%d+[sm]%d*s? *", ""):gsub("\n$", ""))
end

local function object(kind, name, fields)
  fields = fields or {}
  fields.apiVersion, fields.kind = "v1", kind
  fields.metadata = fields.metadata or {}
  fields.metadata.name = name
  return fields
end

describe("klua.show", function()
  local notices

  before_each(function()
    notices = {}
    local notice = core.notice
    core.notice = function(line)
      notices[#notices + 1] = line
    end
    helpers.defer(function()
      core.notice = notice
    end)
  end)

  describe("of values", function()
    it("prints to stdout, without colour when that is no terminal", function()
      local result =
        helpers.klua { "-e", "klua.show { a = { 1, true } } klua.show 'x' klua.show()" }
      assert.same({ status = 0, stdout = "a:\n- 1\n- true\nx\nnil\n", stderr = "" }, result)
    end)

    it("colours YAML on a terminal, unless NO_COLOR is set", function()
      for env, expected in pairs {
        [{}] = "\27[36ma\27[0m: \27[33m1\27[0m",
        [{ NO_COLOR = "1" }] = "a: 1",
      } do
        local screen = terminal({ "-e", "klua.show { a = 1 }" }, { env = env, prompts = false })
        assert.equal(0, screen:wait())
        assert.equal(expected .. "\r\n", screen:raw())
      end
    end)

    it("adds nothing but colour", function()
      local value =
        { ["a: b"] = "c: d", list = { { x = "one\n- two: 2\n", z = {} }, "p\nq", { 1 } } }
      local coloured = render(value, {}, { colour = true })
      assert.equal(render(value), (coloured:gsub("\27%[%d+m", "")))
      assert.matches("\27[32m    - two: 2\27[0m", coloured, 1, true)
      assert.matches("\27[36mz\27[0m", coloured, 1, true)
      assert.matches('\27[36m"a: b"\27[0m', coloured, 1, true)
    end)

    it("writes YAML and JSON that read back the same", function()
      local text = '{"a":[],"b":{},"c":null,"d":9007199254740993,"e":"yes","f":"\\u001b\\n"}'
      for _, format in ipairs { "yaml", "json" } do
        local shown = render(klua.json.decode(text), { format = format })
        assert.equal(text, klua.json.encode(klua[format].decode(shown)))
      end
    end)

    it("takes what JSON cannot hold", function()
      local value = { "x", nan = 0 / 0, binary = "\xff\x9b", f = print }
      value.self = value
      local shown = klua.yaml.decode(render(value))
      assert.same({ "x", "<cycle>", "\\xff\\x9b" }, { shown["[1]"], shown.self, shown.binary })
      assert.matches("^function", shown.f)
      assert.matches("nan", shown.nan)
    end)

    it("lists the catalog, and keeps the insides of klua's own values private", function()
      assert.matches("\nCERTIFICATE:\n  group: cert%-manager.io\n", render(klua.catalog))
      assert.matches(
        "^klua.Thing: ",
        render(setmetatable({ _token = "x" }, { __name = "klua.Thing" }))
      )
    end)

    it("lets no control character through, in any format", function()
      local nasty = "a\27]0;x\7\r\u{9b}\x9b\127"
      for _, format in ipairs { "table", "csv", "yaml", "json" } do
        local shown = render({ { [nasty] = nasty } }, { format = format })
        assert.is_nil(shown:find "[\0-\9\11-\31\127-\255]", format)
      end
      assert.equal("a\\x1b]0;x\\x07\\r\\x9b\\x9b\\x7f", render(nasty))
      assert.equal("A\nx\\ny\\u{202e}", render { { a = "x\ny\u{202e}" } })
    end)

    it("masks Secrets wherever they are, and leaves them alone", function()
      local applied = { ["kubectl.kubernetes.io/last-applied-configuration"] = "hidden" }
      local secret = object("Secret", "s", {
        metadata = { annotations = applied },
        data = { a = "hidden" },
        stringData = { b = "hidden" },
      })
      local unstamped = { kind = "SecretList", items = { { data = { a = "hidden" } } } }
      for _, format in ipairs { "table", "csv", "yaml", "json" } do
        for _, shown in ipairs {
          render({ { inner = secret } }, { format = format }),
          render(unstamped, { format = format }),
          render({ secret }, { format = format, columns = { "data", "data.a", "stringData.b" } }),
        } do
          assert.matches("***", shown, 1, true)
          assert.is_nil(shown:find "hidden")
        end
      end
      assert.equal("hidden", secret.data.a)
    end)

    it("refuses wrong options", function()
      for text, opts in pairs {
        ["did you mean 'columns'"] = { colums = {} },
        ["one of 'table'"] = { format = "xml" },
        ["at least one"] = { columns = {} },
        ["column 2"] = { columns = { "a", { "b" } } },
      } do
        helpers.raises("Invalid", function()
          klua.show({ { a = 1 } }, opts)
        end, text)
      end
    end)
  end)

  describe("of computed rows", function()
    local rows =
      { { name = "日本語", count = 1, ok = false }, { name = "e\u{301}", count = 2.5 } }

    it("aligns by display width", function()
      assert.equal(
        lines("NAME     COUNT   OK", "日本語   1       false", "e\u{301}        2.5"),
        render(rows)
      )
    end)

    it("takes paths and functions as columns", function()
      bundles.capture_log()
      local row = { a = { { b = false } }, labels = { ["x.io/y"] = "z" } }
      local columns =
        { "a[1].b", { "Y", "labels.x.io/y" }, { "Z", 'labels["x.io/y"]' }, "none", { "F", type } }
      assert.equal(
        "a[1].b,Y,Z,none,F\nfalse,z,z,,table",
        render({ row }, { columns = columns, format = "csv" })
      )
    end)

    it("names the columns of rows that are arrays", function()
      assert.equal("X   Y\n1   2", render({ { 1, 2 } }, { columns = { "x", "y" } }))
    end)

    it("keeps only the chosen columns in JSON", function()
      local shown = render(rows, { columns = { "count" }, format = "json" })
      assert.same({ { count = 1 }, { count = 2.5 } }, klua.json.decode(shown))
    end)

    it("fits the terminal, and says what it left out", function()
      local wide =
        { name = "a-long-name-of-thing", a = ("語"):rep(30), b = ("x"):rep(30), c = "y" }
      assert.equal(
        lines(
          "NAME                   A",
          "a-long-name-of-thing   語語語語語語語語…",
          "… no room for B, C",
          "… 2 more rows; klua.show(_) prints all"
        ),
        render({ wide, wide, wide }, { most_rows = 1 }, { width = 40 })
      )
    end)

    it("quotes CSV, and keeps formulas as text", function()
      local cells = { "=1+1", "+a", "-b", "@c", "\t=d", " =e", -5, 'q"r,\ns', "x;=1" }
      assert.equal(
        '1,2,3,4,5,6,7,8,9\n\'=1+1,\'+a,\'-b,\'@c,"\'\t=d",\' =e,-5,"q""r,\ns","x;=1"',
        render({ cells }, { format = "csv" })
      )
      assert.equal("'=h\n1", render({ { ["=h"] = 1 } }, { format = "csv" }))
    end)

    it("prints the results of a bundle as actions", function()
      local results = {
        { action = "changed", object = object("Pod", "p"), diff = "@@ -1 +1 @@\n-a\n+\27b\n" },
        { action = "created", object = object("Pod", "q"), name = "Pod x-q", unchecked = "new" },
      }
      assert.equal(
        lines(
          "changed   Pod p",
          "@@ -1 +1 @@",
          "-a",
          "+\\x1bb",
          "created   Pod x-q (not checked: new)",
          "1 created, 1 changed; 1 not checked"
        ),
        render(results)
      )
      assert.matches("\27[31m-a\27[0m", render(results, {}, { colour = true }), 1, true)
    end)
  end)

  describe("of lists", function()
    local kube, ConfigMap

    before_each(function()
      kube = helpers.client()
      ConfigMap = kube:resource "v1/ConfigMap"
      ConfigMap:create { metadata = { name = "a" }, data = { x = "" } }
      ConfigMap:create { metadata = { name = "b" }, data = { x = "", y = "" } }
      ConfigMap:create { metadata = { name = "c", labels = { only = kube.namespace } } }
    end)

    it("prints what kubectl prints", function()
      kube:create(object("Pod", "web", { spec = { containers = { { name = "c", image = "i" } } } }))
      for _, name in ipairs { "pods", "configmaps" } do
        local expected = helpers.kubectl { "get", name, "-n", kube.namespace }
        assert.equal(without_ages(expected), without_ages(render(kube:resource(name):list())))
      end
    end)

    it("shows the rows in hand, in their order", function()
      local list = ConfigMap:list()
      list[1], list[3] = list[3], nil
      assert.equal(
        "Name,Data\nc,0\nb,2",
        render(list, { format = "csv", columns = { "Name", "Data" } })
      )
      assert.same({}, notices)
    end)

    it("does not pass off the server's cells for an object that was edited or has gone", function()
      local list = ConfigMap:list()
      list[1].data.more = ""
      ConfigMap:delete "b"
      ConfigMap:patch("c", { data = { new = "" } })
      assert.equal(
        lines("NAME   DATA   AGE", "a      ?      ", "b      ?      ", "c      1      "),
        without_ages(render(list))
      )
      assert.matches("2 objects edited here", notices[1])
      assert.matches("1 object changed on the server", notices[2])
    end)

    it("serves lists of metadata, and across namespaces", function()
      local opts =
        { all_namespaces = true, metadata_only = true, labels = { only = kube.namespace } }
      local expected = ("Namespace,Name,Data,Age\n%s,c,0,"):format(kube.namespace)
      assert.equal(expected, render(ConfigMap:list(opts), { format = "csv" }):sub(1, #expected))
    end)

    it("has columns of its own for objects that came from no list", function()
      local list = { ConfigMap:get "a", object("Pod", "p", { status = { phase = "Running" } }) }
      assert.matches("^KIND +NAME +PHASE +AGE\n", render(list):gsub("NAMESPACE +", ""))
    end)

    it("asks kube about an array that the script filled, but never connects for it", function()
      local flags = { "--kubeconfig", helpers.cluster().kubeconfig, "-n", kube.namespace, "-e" }
      flags[6] = 'klua.show { kube:resource("cm"):get "b" }'
      assert.matches("^NAME +DATA +AGE\nb +2 ", helpers.klua(flags).stdout)
      flags[6] = ("klua.show { klua.json.decode(%q) }"):format(klua.json.encode(ConfigMap:get "b"))
      assert.matches("^NAME +AGE\nb ", helpers.klua(flags).stdout)
    end)

    it("says so when a list is empty", function()
      assert.is_nil(render(kube:resource("pods"):list()))
      assert.same({ "no pods" }, notices)
    end)

    it("lists resource types", function()
      assert.matches("\ndeployments +deploy +apps/v1 +true +Deployment\n", render(kube:resources()))
    end)
  end)

  it("falls back when the server gives no table", function()
    local server = helpers.server(function(request)
      if request.path == "/api/v1" then
        local pods = { name = "pods", kind = "Pod", namespaced = true, verbs = { "list" } }
        return 200, { kind = "APIResourceList", groupVersion = "v1", resources = { pods } }
      elseif not request.headers.accept:find "as=Table" then
        return 200,
          {
            metadata = { resourceVersion = "1" },
            items = { { metadata = { name = "p", uid = "u" } } },
          }
      end
      return 403, { kind = "Status", reason = "Forbidden", message = "no" }
    end)
    local list = klua.connect({ server = server.url }):resource("v1/Pod"):list()
    assert.equal("NAME   AGE\np", render(list))
    assert.same({ "cannot get the server's columns: no" }, notices)
  end)
end)
