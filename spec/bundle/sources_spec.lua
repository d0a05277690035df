local helpers = require "spec.helpers"
local klua = require "klua"

local function manifest(name, more)
  return ("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n%s"):format(name, more or "")
end

local function config_map(name, namespace)
  local metadata = { name = name, namespace = namespace }
  return { apiVersion = "v1", kind = "ConfigMap", metadata = metadata }
end

local function names(bundle)
  local list = {}
  for i, obj in ipairs(klua.yaml.decode_all(bundle:yaml())) do
    list[i] = obj.metadata.name
  end
  return table.concat(list, " ")
end

local function refuses(opts, text, reason)
  return helpers.raises(reason or "Invalid", function()
    klua.bundle(opts)
  end, text)
end

describe("klua.bundle", function()
  describe("sources", function()
    it("mixes files, folders, globs, text and tables", function()
      local root = helpers.temp_dir {
        ["one.yaml"] = "# Source: chart\n---\n" .. manifest "a" .. "---\n# nothing\n---\n",
        ["folder/two.json"] = klua.json.encode(config_map "b"),
        ["deep/er/three.yml"] = manifest "c",
      }
      local bundle = klua.bundle {
        files = { root .. "/one.yaml", root .. "/folder", root .. "/deep/**/*.yml" },
        yaml = {
          manifest "d",
          klua.yaml.encode { apiVersion = "v1", kind = "List", items = { config_map "e" } },
        },
        objects = {
          config_map "f",
          { apiVersion = "v1", kind = "ConfigMapList", items = { { metadata = { name = "g" } } } },
        },
      }
      assert.equal("a b c d e f g", names(bundle))
      assert.equal("a", names(klua.bundle(root .. "/one.yaml")))
      assert.equal("f", names(klua.bundle { objects = config_map "f" }))
    end)

    it("reads a file as people save it, whatever its name", function()
      local text = manifest "a" .. "---\n" .. manifest("b", "data:\n  é: |\n    Grüße\n")
      local crlf = text:gsub("\n", "\r\n")
      local list = { apiVersion = "v1", kind = "List", items = klua.yaml.decode_all(text) }
      local json = klua.json.encode(list, { indent = 2 }):gsub("\n", "\r\n")
      for name, saved in pairs {
        ["notepad.yaml"] = "\u{FEFF}" .. crlf,
        ["notepad.json"] = "\u{FEFF}" .. json,
        ["powershell.yaml"] = helpers.utf16(crlf),
        ["powershell.json"] = helpers.utf16(json),
        ["joined.yaml"] = "\u{FEFF}" .. text:gsub("%-%-%-\n", "%0\u{FEFF}"),
        ["appended.yaml"] = text:gsub("%-%-%-", "\u{FEFF}%0"),
        ["spaces.yml"] = text:gsub("([^e])\n", "%1  \n"),
        ["東京 [copy] é.yaml"] = text:sub(1, -2),
      } do
        local folder = helpers.temp_dir { [name] = saved }
        for _, path in ipairs { folder, folder .. "/" .. name } do
          assert.same(list.items, klua.yaml.decode_all(klua.bundle(path):yaml()), name)
        end
      end
    end)

    it("takes a Crd", function()
      local crd = klua.crd { group = "example.com", kind = "Widget", spec = {} }
      assert.equal("widgets.example.com", names(klua.bundle { objects = crd }))
    end)

    it("reads stdin", function()
      local result = helpers.klua(
        { "-e", 'io.write(klua.bundle("-"):yaml())' },
        { stdin = manifest "a" }
      )
      assert.equal(manifest "a", result.stdout)
    end)

    it("fetches a URL with none of the cluster's credentials", function()
      local text = manifest "remote"
      local server = helpers.server(function(request)
        return 200, request.path == "/app.yaml" and text or "kind: ["
      end)
      helpers.setenv { KUBECONFIG = server:kubeconfig() }
      assert.equal("remote", names(klua.bundle(server.url .. "/app.yaml")))
      assert.is_nil(server:requests()[1].headers.authorization)
      local err = refuses(server.url .. "/bad.yaml?token=hunter2", "/bad.yaml:")
      assert.is_nil(tostring(err):find "hunter2")
    end)

    it("drops what the server set in an exported object", function()
      local exported = "  uid: u\n  resourceVersion: '5'\n  creationTimestamp: null\n"
        .. "  managedFields: [{manager: m}]\nstatus: {phase: Old}\n"
      assert.equal(manifest "a", klua.bundle({ yaml = manifest("a", exported) }):yaml())
    end)

    it("keeps one of two objects that are the same", function()
      assert.equal("a", names(klua.bundle { yaml = manifest "a", objects = config_map "a" }))
    end)

    it("gives its namespace to namespaced objects that have none", function()
      local bundle = klua.bundle {
        namespace = "shop",
        objects = {
          config_map "a",
          config_map("b", "other"),
          { apiVersion = "v1", kind = "Namespace", metadata = { name = "shop" } },
        },
      }
      assert.is_table(bundle.resources["v1/ConfigMap::shop/a"])
      assert.is_table(bundle.resources["v1/ConfigMap::other/b"])
      assert.is_table(bundle.resources["v1/Namespace::shop"])
    end)
  end)

  describe("refuses, with file and line,", function()
    for _, case in ipairs {
      { "text that does not parse", "a: b: c\n", ":6:" },
      { "no apiVersion", "kind: Pod\nmetadata: {name: x}\n", ":6: the object has no apiVersion" },
      { "no kind", "apiVersion: v1\nmetadata: {name: x}\n", ":6: the object has no kind" },
      { "no name", "apiVersion: v1\nkind: Pod\n", ":6: the object has no metadata.name" },
      { "a numeric name", manifest "12", ":6: metadata.name must be a string" },
      { "a path for a name", manifest "../x", ":6: '../x' cannot be a name" },
      { "a numeric label", manifest("b", "  labels: {v: 1.0}\n"), ":6: metadata.labels.v must be" },
      { "a repeat that differs", manifest("a", "data: {k: v}\n"), ":6: ConfigMap a is also at " },
    } do
      it(case[1], function()
        local path = helpers.temp_file(manifest "a" .. "---\n" .. case[2], "app.yaml")
        refuses(path, path .. case[3])
      end)
    end

    it("a Secret's value of the wrong type, without quoting it", function()
      local text = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {pin: 987654}\n"
      local err = refuses({ yaml = text }, "yaml:1: stringData.pin must be a string")
      assert.is_nil(tostring(err):find "987654")
    end)
  end)

  it("refuses other bad input", function()
    refuses(helpers.temp_dir() .. "/*.yaml", "matches no file")
    refuses({ file = "a" }, "did you mean 'files'")
    refuses({ files = { "a", nil, "b" } }, "without gaps")
    refuses({ name = "My App" }, "cannot name a ConfigMap")
    local broken = config_map "a"
    broken.data = { f = print }
    refuses({ objects = { config_map "b", broken } }, "objects[2]: ")
  end)

  describe("transforms", function()
    it("run in order, on copies", function()
      local given = config_map "a"
      local function append(text)
        return function(obj)
          obj.metadata.name = obj.metadata.name .. text
        end
      end
      assert.equal(
        "a12",
        names(klua.bundle { objects = given, transforms = { append "1", append "2" } })
      )
      assert.same(config_map "a", given)
    end)

    it("are the only way to a List without items", function()
      helpers.raises("Invalid", function()
        klua.bundle { objects = { { apiVersion = "v1", kind = "List" } } }
      end, "objects[1]: the List needs the field 'items'")
    end)

    it("leave out by false or an empty List, and expand a full one", function()
      local bundle = klua.bundle {
        objects = { config_map "false", config_map "empty", config_map "full", config_map "kept" },
        transforms = function(obj)
          local name = obj.metadata.name
          if name == "empty" or name == "full" then
            obj.kind, obj.items =
              "List", name == "full" and { config_map "x", config_map "y" } or nil
          end
          return name ~= "false"
        end,
      }
      assert.equal("x y kept", names(bundle))
    end)

    it("name the object when they go wrong", function()
      local function refuses_transform(transform, text, reason)
        refuses({ yaml = manifest "a", transforms = transform }, text, reason)
      end
      refuses_transform(function(obj)
        obj.spec.replicas = 1
      end, "yaml:1: transform 1: ", "Failed")
      refuses_transform(klua.clean, "returned another object")
      refuses_transform(function(_, opts)
        opts.skipAwait = true
      end, "did you mean 'skip_await'")
      refuses_transform(function(_, opts)
        opts.depends_on = "ConfigMap/b"
      end, "'ConfigMap/b' is not in the bundle")
    end)
  end)

  describe("look-ups", function()
    local widget = {
      apiVersion = "example.com/v1",
      kind = "Widget",
      metadata = { name = "w" },
      spec = { size = 2 },
    }
    local objects = { config_map("a", "one"), config_map("a", "two"), widget }

    it("find objects and their properties", function()
      local bundle = klua.bundle { objects = objects }
      assert.same(widget, bundle:get("example.com/v1/Widget", "w"))
      assert.same(objects[2], bundle:get("v1/ConfigMap", "two", "a"))
      assert.same({ size = 2 }, bundle:property("example.com/v1/Widget", "w", "spec"))
      assert.equal("one", bundle:property("v1/ConfigMap", "one", "a", "metadata.namespace"))
      assert.is_nil(bundle:property("example.com/v1/Widget", "w", "status"))
      helpers.raises("Invalid", function()
        bundle:get("v1/ConfigMap", "a")
      end, "more than one namespace")
      helpers.raises("NotFound", function()
        bundle:get("v1/Configmap", "a")
      end, "did you mean 'v1/ConfigMap'")
    end)

    it("read no object but the one that they find", function()
      local many = {}
      for i = 1, 50 do
        table.insert(many, config_map("a", "n" .. i))
        table.insert(many, config_map("c" .. i, "one"))
      end
      local bundle = klua.bundle { objects = many }
      local resources, reads = bundle.resources, 0
      bundle.resources = setmetatable({}, {
        __index = function(_, key)
          reads = reads + 1
          return resources[key]
        end,
      })
      for _, obj in ipairs(many) do
        assert.same(obj, bundle:get("v1/ConfigMap", obj.metadata.namespace, obj.metadata.name))
      end
      assert.equal(#many, reads)
    end)

    it("have the prefix in keys, and never in names", function()
      local bundle = klua.bundle { objects = objects, prefix = "foo" }
      assert.same(widget, bundle.resources["example.com/v1/Widget::foo-w"])
      assert.same(objects[1], bundle.resources["v1/ConfigMap::one/foo-a"])
      assert.same(widget, bundle:get("example.com/v1/Widget", "w"))
      assert.same(widget, bundle:get("example.com/v1/Widget", "foo-w"))
    end)
  end)
end)
