local helpers = require "spec.helpers"
local klua = require "klua"
local language_server = require "spec.helpers.language_server"

local sys = helpers.private "klua.native.sys"

local it_with_editor = language_server.installed and it or pending

local WIDGETS = [[
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1alpha1
    served: false
    storage: false
    schema: {openAPIV3Schema: {type: object}}
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [size, replicas]
            properties:
              size: {type: string, enum: [small, large], description: "How big it is.\n\nNo more."}
              replicas: {type: integer, default: 1}
              port: {x-kubernetes-int-or-string: true}
              tags: {type: object, additionalProperties: {type: string}}
              modes: {type: array, items: {type: string, enum: [read, write]}}
              extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
              parts:
                type: array
                items: {type: object, required: [name], properties: {name: {type: string}}}
              spare: {type: object, properties: {name: {type: string}}}
              auto-scaler: {type: boolean}
              -Xmx: {type: string}
              end: {type: integer}
              private: {type: boolean}
          status:
            type: object
            properties: {phase: {type: string}}
]]

local CORRECT = [[
local Widget = kube:resource "example.com/v1/Widget"
local made = Widget:create {
  metadata = { name = "a", labels = { team = "db" } },
  spec = { size = "small", port = 80, modes = { "read" }, extra = { any = { 1 } } },
}
Widget:create { spec = { size = "large", ["auto-scaler"] = true, ["-Xmx"] = "1g", ["end"] = 1 } }
Widget:create { spec = { size = made.spec.size, port = "http", parts = { made.spec.spare } } }
Widget:create(made)
Widget:create(kube:resource("v1/ConfigMap"):get "a")
Widget:apply { metadata = { name = "a" }, spec = { replicas = 2 } }
Widget:patch(made, { spec = { size = klua.null, tags = { old = klua.null } } })
Widget:patch("a", { { op = "remove", path = "/spec/port" } }, { type = "json" })
Widget:update("a", function(widget)
  widget.spec.private, widget.spec.port = true, nil
end)
for event, widget in Widget:watch() do
  local spec = widget.spec
  print(event, spec.size:upper(), spec.extra.any, widget.status.phase, klua.health.of(widget))
end
for name in io.lines() do
  local Other = kube:resource(name)
  Other:create { spec = { size = 1 } }
  Other:update("a", function(other)
    other.spec.size, other.data = 1, other.spec.unknown
  end)
  print(Other:get("a").spec.unknown, kube:resource(klua.catalog.POD):get("a").spec.nodeName)
end
---@type example.com.v1.Widget.List
local list = kube:request("GET", "/apis/example.com/v1/widgets")
---@type example.com.v1.Widget.Patch
local patch = { spec = { replicas = #list.items } }
---@type example.com.v1.Widget.Input
local input = { spec = { size = "small" } }
print(patch, input)
]]

local MISTAKES = {
  { 'Widget:create { spec = { size = "small", replicas = "2" } }', "assign-type-mismatch" },
  { 'Widget:create { spec = { size = "medium" } }', "assign-type-mismatch" },
  { "Widget:create { spec = { replicas = 2 } }", "missing-fields" },
  { 'Widget:create { spec = { size = "small", parts = { {} } } }', "missing-fields" },
  { "Widget:create { metadata = { labels = { a = 1 } } }", "assign-type-mismatch" },
  { 'Widget:apply { spec = { modes = { "run" } } }', "assign-type-mismatch" },
  { 'Widget:apply { spec = { ["auto-scaler"] = 1 } }', "assign-type-mismatch" },
  { 'Widget:apply { spec = { ["-Xmx"] = 1 } }', "assign-type-mismatch" },
  { 'Widget:apply { spec = { ["end"] = "1" } }', "assign-type-mismatch" },
  { 'Widget:patch("a", { spec = { private = 1 } })', "assign-type-mismatch" },
  { 'print(Widget:get("a").spec.sise)', "undefined-field" },
  { "for widget in Widget:each() do print(widget.spce) end", "undefined-field" },
  { "for _, widget in Widget:watch() do print(widget.spce) end", "undefined-field" },
  { "print(Widget:cache():list()[1].spce)", "undefined-field" },
}

---Runs `klua types`, which has to succeed, into a new folder.
local function generate(args, opts)
  local folder = helpers.temp_dir() .. "/types"
  local result = helpers.klua({ "types", "-o", folder, table.unpack(args) }, opts)
  assert.equal(0, result.status, result.stderr)
  return folder, result
end

local function contents(folder)
  local files = {}
  for _, name in ipairs(sys.list(folder)) do
    files[name] = helpers.read_file(folder .. "/" .. name)
  end
  return files
end

local function crd_file(change)
  local crd = klua.yaml.decode(WIDGETS)
  change(crd, crd.spec.versions[2].schema.openAPIV3Schema.properties.spec)
  return helpers.temp_file(klua.json.encode(crd), "crd.json")
end

local function as_lua(value)
  if type(value) ~= "table" then
    return value == klua.null and "klua.null" or ("%q"):format(value)
  end
  local members = {}
  for key, member in pairs(value) do
    local name = type(key) == "string" and ("[%q] = "):format(key) or ""
    members[#members + 1] = name .. as_lua(member)
  end
  return "{ " .. table.concat(members, ",\n") .. " }"
end

describe("klua types", function()
  local widgets, types

  setup(function()
    widgets = helpers.temp_file(WIDGETS, "widgets.yaml")
    types = generate { "--crds", widgets }
  end)

  it("writes each served version, with descriptions, enums and required fields", function()
    assert.same({ "example.com.v1.lua" }, sys.list(types))
    local written = contents(types)["example.com.v1.lua"]
    local size = '---How big it is.\n---\n---No more.\n---@field size "small"|"large"\n'
    assert.matches(size, written, 1, true)
    assert.matches('---@field size? "small"|"large"\n', written, 1, true)
    assert.matches("---@field replicas? integer\n", written, 1, true)
  end)

  it_with_editor("gets no diagnostic for a correct script, and one for each mistake", function()
    local wrong, expected = { CORRECT:match "[^\n]*" }, {}
    for i, mistake in ipairs(MISTAKES) do
      wrong[i + 1], expected[i] = mistake[1], ("wrong.lua:%d %s"):format(i + 1, mistake[2])
    end
    table.sort(expected)
    local scripts = { ["correct.lua"] = CORRECT, ["wrong.lua"] = table.concat(wrong, "\n") }
    assert.same(expected, language_server.diagnostics(scripts, types))
  end)

  it_with_editor("completes the spec of what get returns", function()
    local script = 'local w = kube:resource("example.com/v1/Widget"):get "a"; local _ = w.spec.'
    local offered = language_server.completions(script, types)
    for _, label in ipairs { "size", "replicas", "private", '"auto-scaler"' } do
      assert.is_true(offered[label], klua.json.encode(offered))
    end
    assert.is_nil(offered.phase)
  end)

  it_with_editor("keeps a schema's words as text", function()
    local odd = '"\\]] \n---@class Injected\ros.exit()\0'
    local file = crd_file(function(crd, spec)
      crd.spec.group, crd.metadata.name = "3d.example.com", "widgets.3d.example.com"
      spec.properties[odd] = { type = "object", properties = { [""] = { type = "string" } } }
      spec.properties["a b"] = { type = "object", properties = { x = { type = "string" } } }
      spec.properties.a_b = { type = "object", properties = { x = { type = "integer" } } }
      spec.properties.size.enum = { odd, "$Read %1", "" }
      spec.properties.quoted = { type = "string", enum = { "'a'" } }
      spec.properties["auto-scaler"].description =
        "@class Injected\n \t@field injected string\r| integer\r\nos.exit()\n![](x)"
    end)
    local folder = generate { "--crds", file }
    local files = contents(folder)
    local written = files["_3d.example.com.v1.lua"]
    assert(load(written, "=types", "t", {}))()
    assert.not_matches("![", written, 1, true)
    files["script.lua"] = table.concat({
      'local Widget = kube:resource "3d.example.com/v1/Widget"',
      'Widget:apply { spec = { ["-Xmx"] = 1 } }',
      'print(Widget:get("a").spec.injected)',
      "---@type Injected",
      "local _",
      'Widget:apply { spec = { size = "$Read %1", quoted = "\'a\'" } }',
      'Widget:apply { spec = { ["a b"] = { x = "x" }, a_b = { x = 1 } } }',
      ('kube:resource("3d.example.com/v1/Widget"):apply { spec = { size = %q } }'):format(odd),
    }, "\n")
    assert.same({
      "script.lua:2 assign-type-mismatch",
      "script.lua:3 undefined-field",
      "script.lua:4 undefined-doc-name",
    }, language_server.diagnostics(files))
  end)

  it("splits what the language server would skip for its size", function()
    local file = crd_file(function(_, spec)
      for i = 1, 6 do
        local inner = { type = "string", description = ("word "):rep(20000) }
        spec.properties["big" .. i] = { type = "object", properties = { inner = inner } }
      end
    end)
    local folder = generate { "--crds", file }
    assert.same({ "example.com.v1.2.lua", "example.com.v1.lua" }, sys.list(folder))
    for _, written in pairs(contents(folder)) do
      assert.is_true(#written < 500 * 1000)
    end
  end)

  it("replaces its own earlier files, and leaves others alone", function()
    local old = contents(types)["example.com.v1.lua"]
    local folder = helpers.temp_dir { ["gone.v1.lua"] = old:gsub("\n", "\r\n"), ["my.lua"] = "" }
    for _ = 1, 2 do
      assert.equal(0, helpers.klua({ "types", "--crds=" .. widgets, "-o", folder }).status)
      assert.same({ ["example.com.v1.lua"] = old, ["my.lua"] = "" }, contents(folder))
    end
  end)

  it("changes nothing when a file is in the way, or a CRD is bad", function()
    local before =
      { ["example.com.v1.lua"] = "-- mine", ["a.lua"] = select(2, next(contents(types))) }
    local folder = helpers.temp_dir(before)
    local broken = helpers.temp_file("a: [", "broken.yaml")
    for path, message in pairs { [widgets] = "is in the way", [broken] = "broken.yaml" } do
      local result = helpers.klua { "types", "--crds", widgets, "--crds", path, "-o", folder }
      assert.equal(1, result.status)
      assert.matches(message, result.stderr, 1, true)
      assert.same(before, contents(folder))
    end
  end)

  it("exits with 2 for wrong usage", function()
    for message, args in pairs {
      ["-o DIR"] = { "--crds", widgets },
      ["--crds needs a value"] = { "--crds", "-o", types },
      ["did you mean '--crds'?"] = { "--crd", widgets },
      ["CRDs go after --crds"] = { "-o", types, widgets },
    } do
      local result = helpers.klua { "types", table.unpack(args) }
      assert.equal(2, result.status)
      assert.matches(message, result.stderr, 1, true)
    end
  end)

  it_with_editor("describes the cluster's built-in kinds, and a CRD installed just now", function()
    local kube, group = helpers.client(), helpers.unique() .. ".example.com"
    local crd = kube:create(klua.yaml.decode((WIDGETS:gsub("example%.com", group))))
    helpers.defer(function()
      kube:delete(crd)
    end)
    kube:resource(group .. "/v1/Widget")
    local folder = generate({}, { env = { KUBECONFIG = helpers.cluster().kubeconfig } })
    local correct = CORRECT:gsub("example%.com", group)
    local built_in = [==[
      local Deployment = kube:resource "apps/v1/Deployment"
      local pod = { containers = { { name = "a", resources = { limits = { cpu = 0.5 } } } } }
      Deployment:create { spec = { selector = {}, template = { spec = pod } } }
      Deployment:apply { spec = { strategy = { rollingUpdate = { maxSurge = "25%" } } } }
      Deployment:create { spec = { replicas = 1 } }
      print(Deployment:get("a").spec.template.spec.containers[1].imge)
      kube:resource("v1/Service"):apply { spec = { type = "Nodeport" } }
      print(kube:resource("pods"):get("a").spec.nodName, kube:resource("Event"):get("a").source)
      for _, name in ipairs { "pods", "secrets" } do
        local either = kube:resource(name --[[@as string]]):get "a"
        print(either.spec, either.data)
      end
    ]==]
    assert.same(
      {
        "built_in.lua:5 missing-fields",
        "built_in.lua:6 undefined-field",
        "built_in.lua:7 assign-type-mismatch",
        "built_in.lua:8 undefined-field",
      },
      language_server.diagnostics(
        { ["correct.lua"] = correct, ["built_in.lua"] = built_in },
        folder
      )
    )
  end)

  if language_server.installed then
    helpers.it_with_corpus("accepts every object of the corpus that a server does", function(corpus)
      local files = contents((generate { "--crds", corpus }))
      local verdicts = klua.json.decode(helpers.read_file(corpus .. "/verdicts.json")).verdicts
      local calls = { 'kube:resource("velero.io/v1/Backup"):create { spec = { ttl = 24 } }' }
      for _, verdict in ipairs(verdicts) do
        local name = verdict.apiVersion .. "/" .. verdict.kind
        if verdict.accepted then
          local documents = klua.yaml.decode_all(helpers.read_file(corpus .. "/" .. verdict.file))
          for _, obj in ipairs { documents[verdict.index + 1], verdict.object } do
            calls[#calls + 1] = ("kube:resource(%q):create %s"):format(name, as_lua(obj))
          end
        end
      end
      assert.is_true(#calls > 200)
      files["script.lua"] = table.concat(calls, "\n")
      assert.same({ "script.lua:1 assign-type-mismatch" }, language_server.diagnostics(files))
    end)
  end
end)
