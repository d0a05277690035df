local helpers = require "spec.helpers"
local klua = require "klua"
local ruled = require "spec.helpers.ruled"

local RULES = "x-kubernetes-validations"

local function schema_with(rule)
  local item = { type = "object", properties = { port = { type = "integer" } } }
  return {
    type = "object",
    properties = {
      size = { type = "integer", [RULES] = { { rule = "self != 13" } } },
      name = { type = "string", maxLength = 3, pattern = "^a" },
      ports = { type = "array", maxItems = 2000, items = item },
      byName = { type = "object", maxProperties = 9, additionalProperties = item },
    },
    [RULES] = { type(rule) == "string" and { rule = rule } or rule },
  }
end

local function judge(rule, spec, opts)
  local crd = klua.crd(ruled.manifest(schema_with(rule)))
  local ok, problems, unchecked = crd:validate(ruled.object(crd, spec), opts)
  local lines = {}
  for i, problem in ipairs(problems) do
    lines[i] = problem.field .. ": " .. problem.message
  end
  assert.equal(ok, #lines == 0)
  return lines, unchecked
end

describe("klua.crd", function()
  local function assert_both_refuse(schema, field, text)
    local manifest = ruled.manifest(schema)
    local ours = helpers.raises("Invalid", function()
      klua.crd(manifest)
    end, text)
    local theirs = helpers.raises("Invalid", function()
      helpers.client():create(manifest, { dry_run = true })
    end)
    local path = "spec.versions[0].schema.openAPIV3Schema.properties[spec]." .. field
    assert.same({ path, path }, { ours.causes[1].field, theirs.causes[1].field })
  end

  it("refuses a rule that the server does, with the position", function()
    for rule, text in pairs {
      ["self.size >"] = "1:12: expected a value",
      ["self.sise > 1"] = "1:6: undefined field 'sise'; did you mean 'size'?",
      ["has(oldSelf.other)"] = "undefined field 'other'",
      ["self.ports.all(p, p.prot > 0)"] = "1:21: undefined field 'prot'",
      ["self.ports.filter(p, true)[0].a == 1"] = "undefined field 'a'",
      ["self.byName.all(k, v, v.a == 1)"] = "undefined field 'a'",
      ["self.?byName.x.optMap(v, v.a).hasValue()"] = "undefined field 'a'",
      ["self.size.a == 1"] = "undefined field 'a'",
      ["size > 1"] = "1:1: undeclared reference to 'size'",
    } do
      assert_both_refuse(schema_with(rule), RULES .. "[0].rule", text)
    end
  end)

  it("parses what the server parses, and nothing else", function()
    -- stylua: ignore
    local sources = {
      "[,]", "{,}", "[1,,]", "[,1]", "{1: 2,}", "size([],)", "1.", "1e", "0X1", "0x", "1u2",
      "- 1", "-(-1)", "---1", "-!true", "!!!true", "-9223372036854775808",
      "--9223372036854775808", "-(9223372036854775808)", "18446744073709551616u", "1e999", "1e-999",
      "1 // a", "1 /* a */", "1 +\f1", "1 +\v1", ".self", ". self . size", ".size([])", "self.in",
      "self.`size`", "{'true': 1}.true", "{'if': 1}.if", "[1].all(as, true)", "[1].all(.x, true)",
      "true ? 1 : true ? 2 : 3",
      "true ? true ? 1 : 2 : 3", "1 < 2 == true", "has(self.?size)", "has(self.byName['a'])",
      "self.?size()", "{?'a': self.?size}", "rb'a'", "bR'a'", "b'\\u0041'", "'\\X41'", "'\\400'",
      "'\\ud800'", "'\\U00110000'", "'\\0'", "'a\nb'", "'''a\nb'''", "'''a''''", "r'\\'", "'a' 'b'",
      ("("):rep(200) .. "1" .. (")"):rep(200), ("("):rep(251) .. "1" .. (")"):rep(251),
    }
    local rules, ours, theirs = {}, {}, {}
    for i, source in ipairs(sources) do
      rules[i] = { rule = "[" .. source .. "\n].size() == 1", message = "m" }
    end
    local schema = schema_with "true"
    schema[RULES] = rules
    local kube, manifest = helpers.client(), ruled.manifest(schema)
    for refused, err in pairs {
      [ours] = select(2, pcall(klua.crd, manifest)),
      [theirs] = select(2, pcall(kube.create, kube, manifest, { dry_run = true })),
    } do
      for _, cause in ipairs(err.causes) do
        refused[sources[cause.field:match "(%d+)%]%.rule$" + 1]] = true
      end
    end
    assert.same(theirs, ours)
  end)

  it("refuses the mistakes in a rule's other members", function()
    for key, value in pairs {
      messageExpression = "self.nmae",
      fieldPath = ".ports[0]",
      reason = "Wrong",
      optionalOldSelf = true,
    } do
      assert_both_refuse(schema_with { rule = "true", [key] = value }, RULES .. "[0]." .. key)
    end
  end)

  it("refuses oldSelf where nothing can be paired, and a default that breaks a rule", function()
    local items = { type = "integer", [RULES] = { { rule = "self == oldSelf" } } }
    assert_both_refuse(
      { type = "array", items = items },
      "items." .. RULES .. "[0].rule",
      "oldSelf"
    )
    assert_both_refuse(
      { type = "integer", default = 1, [RULES] = { { rule = "self > 1" } } },
      "default"
    )
  end)

  it("sees as much of a free-form or an embedded object as the server does", function()
    local labels = { type = "object", additionalProperties = { type = "string" } }
    local embedded = {
      type = "object",
      ["x-kubernetes-embedded-resource"] = true,
      ["x-kubernetes-preserve-unknown-fields"] = true,
      properties = { metadata = { type = "object", properties = { labels = labels } } },
    }
    for _, field in ipairs { "spec", "metadata.labels" } do
      embedded[RULES] = { { rule = "has(self.metadata.name) && has(self." .. field .. ")" } }
      assert_both_refuse(embedded, RULES .. "[0].rule", "1:")
    end
  end)

  it("takes the rules that the server takes, where the schema does not tell", function()
    local schema = schema_with "true"
    schema.properties.free = { type = "object", additionalProperties = true }
    schema[RULES] = {
      { rule = "(self.ports + [dyn(self)]).all(p, has(p.size))" },
      { rule = "self.ports[?0].orValue(dyn(self)).size == 1" },
      { rule = "self.ports[?0].or(optional.of(dyn(self))).value().size == 1" },
      { rule = "google.protobuf.NullValue.NULL_VALUE == 0" },
      { rule = "true", fieldPath = ".free.key" },
    }
    helpers.client():create(klua.crd(ruled.manifest(schema)):manifest(), { dry_run = true })
  end)

  it("takes a default that the server takes", function()
    local schema = {
      type = "object",
      default = klua.object(),
      properties = { size = { type = "integer", default = 1 } },
      [RULES] = { { rule = "self.size > 0" } },
    }
    local manifest = ruled.manifest(schema)
    local kube = helpers.client()
    assert.equal(
      pcall(kube.create, kube, manifest, { dry_run = true }),
      (pcall(klua.crd, manifest))
    )
  end)
end)

describe("crd:validate", function()
  it("words a failed rule by its messageExpression, its message or its source", function()
    local prefix = 'spec: Invalid value: "object": '
    local rule = { rule = " self.size > 1 ", message = "small", messageExpression = "self.name" }
    assert.same({ prefix .. "abc" }, (judge(rule, { size = 1, name = "abc" })))
    assert.same({ prefix .. "small" }, (judge(rule, { size = 1, name = "a\nb" })))
    assert.same({ prefix .. "small" }, (judge(rule, { size = 1 })))
    assert.same({ prefix .. "failed rule: self.size > 1" }, (judge(rule.rule, { size = 1 })))
    assert.same({ prefix .. "no such key: size evaluating rule: small" }, (judge(rule, {})))
  end)

  it("skips the rules only after the problems that make the server skip them", function()
    assert.equal(2, #judge("false", { name = "b" }))
    assert.equal(2, #judge("false", { unknown = 1 }))
    local lines, unchecked = judge("false", { name = "abcd" })
    assert.same({ 1, 0 }, { #lines, unchecked })
  end)

  it("counts a rule that it cannot judge as unchecked", function()
    local ports = {}
    for i = 1, 2000 do
      ports[i] = { port = i }
    end
    for _, rule in ipairs {
      "self.size.isFromTheFuture() || true",
      "cel.bind(x, self.size, x > 0)",
      "google.protobuf.Duration{seconds: 1} > duration('0')",
      "self.ports.all(a, self.ports.all(b, a.port + b.port > 0))",
    } do
      assert.same({ {}, 1 }, { judge(rule, { size = 1, ports = ports }) }, rule)
    end
  end)

  it("does not pass a search that ends early, where the server charges for all of it", function()
    local ones = { 1 }
    while #ones < 1200 do
      table.insert(ones, 1)
    end
    local list = { type = "array", maxItems = #ones, items = { type = "integer" } }
    local text = { type = "string", maxLength = 50000 }
    local cases = {
      a = { list, ones, "self.all(x, x in self)" },
      b = { list, ones, "self.all(x, self.indexOf(x) == 0)" },
      c = { list, ones, "sets.contains(self, self)" },
      d = { list, ones, "sets.intersects(self, self)" },
      e = { text, ("a"):rep(50000), ("self.matches('%sa')"):format(("b|"):rep(450)) },
      f = { text, ("a"):rep(50000), ("self.contains('%s')"):format(("a"):rep(2100)) },
    }
    local properties = {}
    for name, case in pairs(cases) do
      properties[name] = klua.copy(case[1])
      properties[name][RULES] = { { rule = case[3] } }
    end
    local kube = helpers.client()
    local _, crd = ruled.install(kube, { type = "object", properties = properties })
    for name, case in pairs(cases) do
      local obj = ruled.object(crd, { [name] = case[2] })
      helpers.raises("Invalid", function()
        kube:create(obj, { dry_run = true })
      end, "cost limit exceeded")
      assert.same({ true, {}, 1 }, { crd:validate(obj) }, case[3])
    end
  end)

  it("judges only the single values of a patch", function()
    local lines, unchecked = judge("false", { size = 13 }, { partial = true })
    assert.same(
      { { 'spec.size: Invalid value: "integer": failed rule: self != 13' }, 1 },
      { lines, unchecked }
    )
    helpers.raises("Invalid", function()
      judge("true", {}, { partial = true, old = {} })
    end, "partial")
  end)

  it("shows rules a name when the server is to generate one", function()
    local crd =
      klua.crd(ruled.manifest(schema_with "true", { { rule = "size(self.metadata.name) <= 7" } }))
    assert.is_true((crd:validate { metadata = { generateName = "a-" } }))
    assert.is_false((crd:validate { metadata = { generateName = "ab-" } }))
  end)

  it("keeps the stored status in an update, and leaves `old` alone", function()
    local manifest = ruled.manifest(
      schema_with "true",
      { { rule = "!has(self.status) || self.spec.size >= self.status.used" } }
    )
    local version = manifest.spec.versions[1]
    version.subresources = { status = klua.object() }
    version.schema.openAPIV3Schema.properties.status =
      { type = "object", properties = { used = { type = "integer" } } }
    local crd = klua.crd(manifest)
    local old = { metadata = { name = "a" }, spec = { size = 5, gone = 1 }, status = { used = 3 } }
    local new = { metadata = { name = "a" }, spec = { size = 2 }, status = { used = 0 } }
    assert.is_true((crd:validate(new)))
    assert.is_false((crd:validate(new, { old = old })))
    for _, other in ipairs {
      old.spec,
      { metadata = { name = "b" } },
      { kind = "Pod", metadata = {} },
    } do
      local _, err = pcall(crd.validate, crd, new, { old = other })
      assert.matches("`old` ", tostring(err))
    end
    local _, err = pcall(klua.crd.integer, { rules = { { rule = "true", mesage = "a" } } })
    assert.matches("did you mean 'message'", tostring(err))
    assert.equal(1, old.spec.gone)
  end)
end)

describe("R:validate", function()
  it("evaluates the rules that the server publishes", function()
    local R, crd = ruled.install(helpers.client(), schema_with "self.size >= oldSelf.size")
    local function verdict(size, old_size)
      local old = old_size and ruled.object(crd, { size = old_size })
      return (R:validate(ruled.object(crd, { size = size }), { old = old }))
    end
    helpers.eventually(function()
      return verdict(1)
    end)
    assert.same(
      { false, true, true, false },
      { verdict(13), verdict(13, 13), verdict(2, 1), verdict(1, 2) }
    )
  end)
end)
