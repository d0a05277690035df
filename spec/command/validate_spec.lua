local helpers = require "spec.helpers"
local klua = require "klua"

local field = klua.crd

local CRD = klua.yaml.encode(klua
  .crd({
    group = "example.com",
    kind = "Widget",
    spec = {
      size = field.integer { required = true, rules = { "self < 9" } },
      tags = field.array(field.string()),
    },
  })
  :manifest())

local GOOD = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: good}\nspec: {size: 1}\n"
local BAD = [[
apiVersion: example.com/v1
kind: Widget
metadata:
  name: bad
spec:
  sise: 1
  tags:
  - a
  - 2
]]
local CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"

local function validate(files, ...)
  files["crd.yaml"] = files["crd.yaml"] or CRD
  return helpers.klua({ "validate", ... }, { cwd = helpers.temp_dir(files), stdin = files.stdin })
end

describe("klua validate", function()
  it("prints each problem with its line, then the counts", function()
    local text = table.concat({ BAD, GOOD, CONFIG_MAP }, "---\n")
    local result = validate({ ["in/a.yaml"] = text }, "--crds", "crd.yaml", "in")
    assert.equal(
      "in/a.yaml:5: Widget/bad: spec.size: Required value\n"
        .. "in/a.yaml:6: Widget/bad: spec.sise: unknown field; did you mean 'size'?\n"
        .. 'in/a.yaml:9: Widget/bad: spec.tags[1]: Invalid value: "integer": spec.tags[1] in body '
        .. 'must be of type string: "integer"\n'
        .. "1 CEL rule was not checked; a dry run on a cluster checks them\n"
        .. "1 valid, 1 invalid, 1 skipped\n",
      result.stdout
    )
    assert.matches("v1/ConfigMap (1)", result.stderr, 1, true)
    assert.equal(1, result.status)
  end)

  it("takes CRDs from anywhere in its input, which may be stdin", function()
    local result = validate({ stdin = GOOD .. "---\n" .. CRD .. "---\n" .. CONFIG_MAP }, "-")
    assert.matches("2 valid, 0 invalid, 1 skipped\n$", result.stdout)
    assert.equal(0, result.status)
  end)

  it("points at a mistake in a CRD", function()
    local broken = CRD:gsub("scope: Namespaced", "scope: Global")
    local line = select(2, broken:match("^.-scope"):gsub("\n", "")) + 1
    local wanted = "crd.yaml:%d: CustomResourceDefinition/widgets.example.com: spec.scope: "
    assert.matches(wanted:format(line), validate({ ["crd.yaml"] = broken }, "crd.yaml").stdout)
  end)

  it("goes on after a file that does not parse, or a document without a type", function()
    local files = { ["a.yaml"] = "a:\n\tb: 1", ["b.yaml"] = "replicas: 1\n---\n" .. GOOD }
    local result = validate(files, "--crds=crd.yaml", "[ab].yaml")
    assert.matches(
      "^a.yaml:2:1: a tab[^\n]*\nb.yaml:1: the object has no apiVersion\n",
      result.stdout
    )
    assert.matches("1 valid, 2 invalid, 0 skipped\n$", result.stdout)
  end)

  it("writes JSON for other programs", function()
    local result = validate({ ["a.yaml"] = BAD }, "--output", "json", "a.yaml", "crd.yaml")
    local report = klua.json.decode(result.stdout)
    assert.same({ 1, 1, 0, 0 }, { report.valid, report.invalid, report.skipped, report.unchecked })
    assert.same({
      file = "a.yaml",
      line = 5,
      kind = "Widget",
      name = "bad",
      field = "spec.size",
      reason = "FieldValueRequired",
      message = "Required value",
    }, report.problems[1])
  end)

  it("keeps a problem on one line, whatever the document holds", function()
    local result = validate({ ["a.yaml"] = GOOD .. '"\\e[2J\\nx": 1' }, "a.yaml", "crd.yaml")
    assert.matches("^a.yaml:5: [^\n\27]*unknown field\n", result.stdout)
  end)

  it("asks the cluster for schemas when no --crds is given", function()
    local text = table.concat({
      CONFIG_MAP,
      CONFIG_MAP .. "data: {a: 1}\n",
      "apiVersion: apps/v1beta1\nkind: Deployment\n",
      "apiVersion: unknown.example.com/v1\nkind: Thing\n",
    }, "---\n")
    local result =
      validate({ ["a.yaml"] = text }, "--kubeconfig", helpers.cluster().kubeconfig, "a.yaml")
    assert.matches(
      "^a.yaml:8: ConfigMap/a: data.a: [^\n]*\na.yaml:10: Deployment/: apiVersion: ",
      result.stdout
    )
    assert.matches("1 valid, 2 invalid, 1 skipped\n$", result.stdout)
  end)

  it("fails when it has no source of schemas, or no file", function()
    local result = validate({ ["a.yaml"] = GOOD }, "a.yaml")
    assert.matches("--crds", result.stderr, 1, true)
    assert.same({ 1, "" }, { result.status, result.stdout })
    assert.equal(1, validate({}, "absent.yaml").status)
  end)

  it("fails for input without a document, and for a kind in the wrong case", function()
    local empty = validate({ stdin = "# nothing\n" }, "--crds", "crd.yaml", "-")
    assert.same({ 1, "" }, { empty.status, empty.stdout })
    local result = validate({ stdin = GOOD:gsub("Widget", "widget") }, "--crds", "crd.yaml", "-")
    assert.matches("kind: Invalid value: .widget.: must be Widget", result.stdout)
  end)

  it("exits with 2 for wrong usage", function()
    for _, args in ipairs { {}, { "--crd", "a" }, { "a", "--crds" }, { "-o", "xml", "a" } } do
      local result = validate({}, table.unpack(args))
      assert.equal(2, result.status)
      assert.matches("usage: klua validate", result.stderr)
    end
  end)

  it("is shown by a sample that defines, installs and uses a CRD", function()
    local result = helpers.klua {
      "--kubeconfig",
      helpers.cluster().kubeconfig,
      "-n",
      helpers.client().namespace,
      "samples/crd.lua",
    }
    assert.equal(0, result.status, result.stderr)
    assert.matches("spec.replica: unknown field; did you mean 'replicas'?", result.stdout, 1, true)
    assert.matches("created orders: 1 replica of postgres\n", result.stdout)
  end)
end)
