local helpers = require "spec.helpers"
local klua = require "klua"

local field = klua.crd

local CRD = klua.yaml.encode(klua
  .crd({
    group = "example.com",
    kind = "Widget",
    spec = {
      size = field.integer { required = true },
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
        .. 'must be of type string: "integer"; put it in quotes\n'
        .. "1 document was not checked, for lack of a schema: v1/ConfigMap (1)\n"
        .. "1 valid, 1 invalid, 1 skipped\n",
      result.stdout
    )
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

  it("takes a slip for a mistake, and another kind of a CRD's group for unknown", function()
    local text = table.concat({
      (GOOD:gsub("Widget", "Widgte")),
      (GOOD:gsub("example", "exmple")),
      (GOOD:gsub("Widget", "Gadget")),
      (GOOD:gsub("Widget", "Widget2")),
      (GOOD:gsub("example.com/", "")),
    }, "---\n")
    local result = validate({ stdin = text }, "--crds", "crd.yaml", "-")
    assert.matches("^stdin:2: Widgte/good: kind: [^\n]*did you mean 'Widget'%?\n", result.stdout)
    assert.matches("\nstdin:6: Widget/good: apiVersion: [^\n]* as example.com/v1\n", result.stdout)
    assert.matches("0 valid, 2 invalid, 3 skipped\n$", result.stdout)
  end)

  it("takes another letter for a slip in a word, but not in an abbreviation", function()
    local crd = klua.crd { group = "eks.example.com", kind = "VMCluster", spec = {} }
    local text = klua.yaml.encode(crd:manifest())
    for _, name in ipairs { "ecs VMCluster", "eks VLCluster", "eks VMClustar" } do
      local format = "---\n{apiVersion: %s.example.com/v1, kind: %s, metadata: {name: a}}\n"
      text = text .. format:format(name:match "(.*) (.*)")
    end
    local result = validate({ stdin = text }, "--crds", "crd.yaml", "-")
    assert.matches("VMClustar/a: kind: .*\n1 valid, 1 invalid, 2 skipped\n$", result.stdout)
  end)

  it("finds a repeated finalizer of a custom resource", function()
    local text = GOOD:gsub("name: good", "%0, finalizers: [a/b, a/b]")
    local result = validate({ stdin = text }, "--crds", "crd.yaml", "-")
    assert.matches(
      '^stdin:3: Widget/good: metadata.finalizers%[1%]: Duplicate value: "a/b"',
      result.stdout
    )
    assert.equal(1, result.status)
  end)

  it(
    "fails with --strict for a skipped document or an unchecked rule, and for nothing else",
    function()
      local function strict(spec, text)
        local crd = klua.crd { group = "example.com", kind = "Widget", spec = spec }
        local files = { ["crd.yaml"] = klua.yaml.encode(crd:manifest()), stdin = text }
        local lenient = validate(files, "--crds", "crd.yaml", "-")
        assert.equal(0, lenient.status)
        local result = validate(files, "--crds", "crd.yaml", "--strict", "-")
        return { result.status, result.stdout:match "[^\n]*" }
      end
      local plain = { size = field.integer() }
      assert.same({ 0, "1 valid, 0 invalid, 0 skipped" }, strict(plain, GOOD))
      assert.same(
        { 1, "stdin:1: ConfigMap/a: not checked, for lack of a schema for v1/ConfigMap" },
        strict(plain, CONFIG_MAP)
      )
      local too_large = { size = field.string { pattern = ("(ab|cd){1000}"):rep(40) } }
      assert.same({
        1,
        "stdin:4: Widget/good: spec.size: `"
          .. ("(ab|cd){1000}"):rep(40)
          .. "` was not checked: klua cannot compile the pattern",
      }, strict(too_large, (GOOD:gsub("size: 1", "size: a"))))
    end
  )

  it("writes SARIF, in which file names and messages stay text", function()
    local files = {
      ["a b#.yaml"] = GOOD .. '"{0}[a](b)": 1\n---\n' .. CONFIG_MAP,
      ["c.yaml"] = "a:\n\tb: 1",
    }
    local result = validate(files, "--crds", "crd.yaml", "-o", "sarif", "./a b#.yaml", "c.yaml")
    local log = klua.json.decode(result.stdout)
    local run = log.runs[1]
    assert.same({ 1, "2.1.0", 2 }, { result.status, log.version, #run.results })
    assert.same({
      ruleId = "UnknownField",
      level = "error",
      message = { text = "Widget/good: {{0}}[a] (b): unknown field" },
      locations = {
        {
          physicalLocation = {
            artifactLocation = { uri = "a%20b%23.yaml" },
            region = { startLine = 5 },
          },
        },
      },
    }, run.results[1])
    local region = run.results[2].locations[1].physicalLocation.region
    assert.same({ startLine = 2, startColumn = 1 }, region)
    local rules = run.tool.driver.rules
    assert.same({ "UnknownField", "Syntax" }, { rules[1].id, rules[2].id })
    local note = run.invocations[1].toolExecutionNotifications[1].message.text
    assert.matches("v1/ConfigMap (1)", note, 1, true)
    assert.matches("0 valid, 2 invalid, 1 skipped\n$", result.stderr)

    local clean = validate({}, "-o", "sarif", "crd.yaml")
    assert.equal(0, clean.status)
    assert.matches('"results": []', clean.stdout, 1, true)
  end)

  local function with_rule(rule)
    return (
      CRD:gsub("( +)type: integer\n", "%0%1x-kubernetes-validations: [{rule: '" .. rule .. "'}]\n")
    )
  end

  it("names a rule that it cannot judge, in a CRD and in an object", function()
    local files = { ["crd.yaml"] = with_rule "len(self) > 0", stdin = GOOD }
    local named = "`len%(self%) > 0` was not checked: klua does not know [^\n]* len\n"
    local lenient = validate(files, "crd.yaml", "-")
    assert.matches("stdin:4: warning: Widget/good: spec.size: " .. named, lenient.stdout)
    assert.matches("rules of 1 CRD were not checked for their types and cost", lenient.stdout)
    local strict = validate(files, "--strict", "crd.yaml")
    assert.matches("%.rule: " .. named, strict.stdout)
    assert.same({ 0, 1 }, { lenient.status, strict.status })
    files.stdin = BAD
    assert.matches("because the object is invalid", validate(files, "crd.yaml", "-").stdout)
  end)

  it("reports a literal that cannot parse at its line, also under --crds", function()
    for _, rule in ipairs { 'duration("1d")', 'timestamp("2024")', '"a".matches("(?=a)")' } do
      local files = { ["crd.yaml"] = with_rule(rule), stdin = GOOD }
      local result = validate(files, "--crds", "crd.yaml", "-o", "sarif", "-")
      local found = klua.json.decode(result.stdout).runs[1].results[1]
      local _, before = files["crd.yaml"]:match("^.-rule:"):gsub("\n", "")
      assert.equal(before + 1, found.locations[1].physicalLocation.region.startLine)
      assert.matches("1:%d+: not a ", found.message.text)
    end
  end)

  it("fails for a repeated key only with --strict", function()
    for flag, wanted in pairs { ["--"] = { 0, "warning" }, ["--strict"] = { 1, "error" } } do
      local result = validate({ stdin = GOOD .. GOOD }, "--crds=crd.yaml", "-o", "sarif", flag, "-")
      local found = klua.json.decode(result.stdout).runs[1].results[1]
      assert.same(wanted, { result.status, found.level })
      assert.equal("RepeatedKey", found.ruleId)
    end
  end)

  it("passes over files that hold no manifest", function()
    local result = validate({
      ["in/kustomization.yaml"] = "resources: [a.yaml]",
      ["in/part.yaml"] = "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component}",
      ["in/schemas.json"] = '{"format": "klua schemas"}',
      ["in/empty.yaml"] = "# nothing",
    }, "--crds=crd.yaml", "--strict", "in")
    assert.same({ 0, "0 valid, 0 invalid, 0 skipped\n" }, { result.status, result.stdout })
  end)

  it("exits with 2 for wrong usage", function()
    for _, args in ipairs {
      {},
      { "--crd", "a" },
      { "a", "--crds" },
      { "-o", "xml", "a" },
      { "--strict=no", "a" },
      { "--schemas", "--strict", "a" },
      { "--schemas=a", "--schemas=b", "a" },
    } do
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
