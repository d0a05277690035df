local helpers = require "spec.helpers"
local klua = require "klua"

local merge = helpers.private("klua.base.options").merge
local field = klua.crd

local function widget(extra)
  return klua.crd(merge({
    group = helpers.unique() .. ".example.com",
    kind = "Widget",
    spec = { size = field.integer { minimum = 1, default = 1 } },
  }, extra or {}))
end

local function root_of(manifest)
  return manifest.spec.versions[1].schema.openAPIV3Schema
end

describe("the short form", function()
  it("derives names and a single storage version", function()
    local crd = klua.crd { group = "a.io", kind = "Policy", scope = "Cluster", spec = {} }
    assert.equal("userdata", type(crd))
    assert.same(
      { "policies.a.io", "policies.a.io", "a.io/v1", "Policy", false },
      { tostring(crd), crd.name, crd.api_version, crd.kind, crd.namespaced }
    )
    assert.is_true(crd:manifest().spec.versions[1].storage)
  end)

  it("turns each helper into its schema", function()
    local crd = widget {
      spec = {
        name = field.required(field.string { maxLength = 5, rules = { "self != 'a'" } }),
        mode = field.default(field.enum { "a", "b" }, "a"),
        ports = field.array(
          { port = field.integer { required = true } },
          { listMapKeys = { "port" }, default = {} }
        ),
        limits = field.map(field.int_or_string()),
        extra = field.any(),
      },
    }
    assert.equal(
      klua.yaml.encode(klua.yaml.decode [[
      type: object
      required: [spec]
      properties:
        spec:
          type: object
          required: [name]
          properties:
            name: {type: string, maxLength: 5, x-kubernetes-validations: [{rule: self != 'a'}]}
            mode: {type: string, enum: [a, b], default: a}
            ports:
              type: array
              default: []
              items: {type: object, required: [port], properties: {port: {type: integer}}}
              x-kubernetes-list-type: map
              x-kubernetes-list-map-keys: [port]
            limits: {type: object, additionalProperties: {x-kubernetes-int-or-string: true}}
            extra: {x-kubernetes-preserve-unknown-fields: true}
    ]]),
      klua.yaml.encode(root_of(crd:manifest()))
    )
  end)

  it("fills in defaults when the object has no spec", function()
    local crd = widget { spec = { size = field.integer { default = 2, required = true } } }
    assert.same({ size = 2 }, crd:normalize({}).spec)
  end)

  it("has the standard conditions, which klua.set_condition meets", function()
    local crd = widget { spec = { conditions = field.conditions() } }
    local obj = { metadata = { name = "a" } }
    klua.set_condition(obj, { type = "example.com/Ready", status = true })
    obj.spec, obj.status = obj.status, nil
    assert.is_true((crd:validate(obj)))
    obj.spec.conditions[1] = { type = "Ready", status = "True", reason = "two words" }
    assert.equal(3, #select(2, crd:validate(obj)))
  end)

  it("refuses a schema that contains itself, but not one that is used twice", function()
    local node = { name = field.string() }
    local manifest = widget({ spec = { left = node, right = node } }):manifest()
    node.child = { parent = node }
    helpers.raises("Invalid", function()
      widget { spec = node }
    end, "spec.child.parent: a schema cannot contain itself")
    root_of(manifest).properties.spec = root_of(manifest)
    helpers.raises("Invalid", function()
      klua.crd(manifest)
    end, "contains itself")
  end)

  it("refuses a schema that doubles at each level, without expanding it", function()
    local plain, made = {}, field.string()
    for _ = 1, 40 do
      plain, made = { left = plain, right = plain }, field.object { left = made, right = made }
    end
    for _, spec in ipairs { plain, made } do
      helpers.raises("Invalid", function()
        widget { spec = spec }
      end, "over the limit of 4,000,000 values")
    end
  end)

  it("refuses nesting that no manifest could hold", function()
    local node = {}
    for _ = 1, 300 do
      node = { child = node }
    end
    helpers.raises("Invalid", function()
      field.object(node)
    end, "nesting is over the limit")
  end)

  it("names a misspelt option or a value that is no field", function()
    helpers.raises("Invalid", function()
      field.string { max_length = 1 }
    end, "did you mean 'maxLength'")
    helpers.raises("Invalid", function()
      widget { spec = { a = { b = "string" } } }
    end, "spec.a.b: expected a helper's result")
  end)
end)

describe("a definition", function()
  local P = "spec.versions[0].schema.openAPIV3Schema.properties[a]"
  -- Each gives the path of the mistake, and a change to the spec or a schema for the property `a`.
  local mistakes = {
    { "spec.group", spec = "{group: nodot}" },
    { "spec.scope", spec = "{scope: Global}" },
    { "spec.names.kind", spec = "{names: {kind: A_b, plural: widgets}}" },
    { "metadata.name", spec = "{names: {kind: Widget, plural: others}}" },
    {
      "spec.versions",
      spec = "{versions: [{name: v1, schema: {openAPIV3Schema: {type: object}}}]}",
    },
    { "spec.conversion.webhook", spec = "{conversion: {strategy: Webhook}}" },
    { P .. ".type", "{description: no type}" },
    { P .. ".type", "{type: text}" },
    { P .. ".items", "{type: array}" },
    { P .. ".$ref", "{type: object, $ref: other}" },
    { P .. ".uniqueItems", "{type: array, items: {type: string}, uniqueItems: true}" },
    { P .. ".pattern", "{type: string, pattern: 'a(?=b)'}" },
    { P .. ".pattern", "{type: string, pattern: '(a)\\1'}" },
    { P .. ".pattern", "{type: string, pattern: 'a++'}" },
    { P .. ".pattern", "{type: string, pattern: 'a)(b'}" },
    { P .. ".default", "{type: integer, minimum: 1, default: 0}" },
    { P .. ".default.b", "{type: object, default: {b: 1}}" },
    { P .. ".anyOf[0].type", "{type: string, anyOf: [{type: string}]}" },
    {
      P .. ".additionalProperties",
      "{type: object, properties: {b: {type: string}}, additionalProperties: false}",
    },
    {
      P .. ".x-kubernetes-list-map-keys",
      "{type: array, items: {type: object}, x-kubernetes-list-type: map}",
    },
  }

  it("raises, with the path, for mistakes that the server refuses too", function()
    local kube = helpers.client { dry_run = true }
    for _, mistake in ipairs(mistakes) do
      local manifest = widget():manifest()
      root_of(manifest).properties.a = mistake[2] and klua.yaml.decode(mistake[2])
      manifest.spec = merge(manifest.spec, klua.yaml.decode(mistake.spec or "{}"))
      local err = helpers.raises("Invalid", function()
        klua.crd(manifest)
      end, mistake[1] .. ": ")
      assert.equal(mistake[1], err.causes[1].field)
      assert.is_false(pcall(kube.create, kube, manifest), mistake[1])
    end
  end)

  it("keeps all of a manifest, and shares none of it", function()
    local text =
      klua.json.encode(merge(widget():manifest(), { future = { a = klua.array(), b = klua.null } }))
    local given = klua.json.decode(text)
    local crd = klua.crd(given)
    given.spec.group, crd:manifest().spec.group = "changed", "changed"
    assert.equal(text, klua.json.encode(crd:manifest()))
  end)
end)

describe("klua.load_crds", function()
  it("finds the CRDs among other documents", function()
    local crd = widget()
    local folder = helpers.temp_dir {
      ["a/crd.yaml"] = klua.yaml.encode_all { { values = 1 }, crd:manifest() },
      ["same.json"] = klua.json.encode(crd:manifest()),
    }
    local loaded = klua.load_crds(folder)
    assert.same({ 1, crd.name }, { #loaded, loaded[1].name })
  end)

  it("names the file and line of a bad one, and raises when there is none", function()
    local text = "\napiVersion: apiextensions.k8s.io/v1beta1\nkind: CustomResourceDefinition"
    for message, content in pairs { ["a.yaml:2: the CRD"] = text, ["found no"] = "a: 1" } do
      helpers.raises("Invalid", function()
        klua.load_crds(helpers.temp_file(content, "a.yaml"))
      end, message)
    end
  end)
end)

describe("kube:install", function()
  local function install(kube, crd, opts)
    helpers.defer(function()
      pcall(kube.delete, kube, crd:manifest())
    end)
    return kube:install(crd, opts)
  end

  it("returns a Resource that works at once, also after a change", function()
    local kube, crd = helpers.client(), widget()
    assert.equal(1, install(kube, crd):create({ metadata = { name = "a" } }).spec.size)
    assert.equal(kube:install(crd), kube:install(crd:manifest()))

    local Widget = kube:install(widget {
      group = crd.group,
      spec = { replicas = field.integer() },
      status = { replicas = field.integer(), conditions = field.conditions() },
      scale = {},
      columns = { { name = "Wanted", path = ".spec.replicas" } },
    })
    local obj = Widget:patch("a", { spec = { replicas = 2 } })
    klua.set_condition(obj, { type = "Ready", status = true })
    assert.truthy(klua.condition(Widget:replace(obj, { subresource = "status" }), "Ready"))
    assert.matches("WANTED\na +2", helpers.kubectl { "get", crd.name, "-n", kube.namespace })
  end)

  it("raises when another CRD has the kind", function()
    local kube, crd = helpers.client(), widget()
    install(kube, crd)
    local err = helpers.raises("Conflict", function()
      install(kube, widget { group = crd.group, plural = "others", singular = "other" })
    end, "not accepted")
    assert.is_true(err.written)
    assert.matches("^the CRD was applied", err.message)
  end)

  it("installs nothing in a dry run", function()
    local kube, crd = helpers.client(), widget()
    local Widget = install(kube, crd, { dry_run = true })
    assert.same({ "Widget", true }, { Widget.kind, Widget.client.dry_run })
    assert.is_nil(kube:resource("crd"):find(crd.name))
  end)

  it("serves each version, and one that is deprecated warns once", function()
    local crd = widget {
      versions = { { name = "v1", deprecated = "use v2" }, { name = "v2", storage = true } },
    }
    assert.equal("v2", install(helpers.client(), crd).version)
    for _, use in ipairs {
      'local R = kube:install(crd, { version = "v1" }) R:list() R:list()',
      'for _ = 1, 2 do crd:validate { apiVersion = crd.group .. "/v1" } end',
    } do
      local result = helpers.klua({
        "--kubeconfig",
        helpers.cluster().kubeconfig,
        "-e",
        'local crd = klua.load_crds("-")[1] ' .. use,
      }, { stdin = klua.yaml.encode(crd:manifest()) })
      assert.equal("klua: warning: use v2\n", result.stderr)
    end
  end)
end)
