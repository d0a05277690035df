local helpers = require "spec.helpers"
local klua = require "klua"

local field = klua.crd

local function crd_of(spec, group)
  return klua.crd { group = group or "example.com", kind = "Widget", spec = spec }
end

local function named(spec)
  return { metadata = { name = "a" }, spec = spec }
end

local function summary(_, problems)
  local lines = {}
  for i, problem in ipairs(problems) do
    lines[i] = problem.field .. " " .. problem.reason:gsub("^FieldValue", "")
  end
  return lines
end

local SPEC = {
  size = field.integer { required = true, minimum = 1, description = "How many." },
  color = field.enum({ "red", "blue" }, { default = "red" }),
  ports = field.array(
    { name = field.string { required = true, rules = { "self != 'x'" } } },
    { listMapKeys = { "name" }, maxItems = 9 }
  ),
}

describe("crd:validate", function()
  local crd = crd_of(SPEC)

  it("lists a long enum once, however many items miss it", function()
    local choices, items = {}, {}
    for i = 1, 500 do
      choices[i], items[i], items[500 + i] = "choice-" .. i, "choice-" .. 501 - i, "other"
    end
    local long = crd_of { list = field.array(field.enum(choices)) }
    local _, problems = long:validate(named { list = items })
    assert.equal(500, #problems)
    assert.equal("spec.list[500]", problems[1].field)
    assert.matches('"choice-499", "choice-500"', problems[1].message, 1, true)
    assert.is_true(#klua.json.encode(problems) < 500 * 200)
  end)

  it("reports every problem with the server's path and reason", function()
    local obj = {
      metadata = { name = "A", labels = { a = "-" }, lables = {} },
      spec = { colour = "red", ports = { { name = "a" }, { name = "a" }, { name = 1 } } },
    }
    local before = klua.json.encode(obj)
    assert.same({
      "metadata.labels Invalid",
      "metadata.lables UnknownField",
      "metadata.name Invalid",
      "spec.colour UnknownField",
      "spec.ports[1] Duplicate",
      "spec.ports[2].name TypeInvalid",
      "spec.size Required",
    }, summary(crd:validate(obj)))
    assert.equal("unknown field; did you mean 'color'?", select(2, crd:validate(obj))[4].message)
    assert.equal(before, klua.json.encode(obj))
  end)

  it("requires only the name of a patch, and still checks its values", function()
    local partial = { partial = true }
    assert.is_true((crd:validate(named { color = klua.null }, partial)))
    assert.same(
      { "metadata.name Required", "spec.size Invalid" },
      summary(crd:validate({ spec = { size = 0 } }, partial))
    )
  end)

  it("refuses another kind or version", function()
    assert.same({ "kind Invalid" }, summary(crd:validate { kind = "Gadget" }))
    assert.same(
      { "apiVersion NotSupported" },
      summary(crd:validate { apiVersion = "example.com/v2" })
    )
  end)

  it("reads patterns as RE2 does", function()
    for _, case in ipairs {
      { "^a$", "a\n", false },
      { "b+", "abc", true },
      { "^\\s$", "\v", false },
      { "^[\\S]$", "\v", true },
      { "^\\v$", "\n", false },
      { "^\\w$", "é", false },
      { "^.{2}$", "é\0", true },
      { "^a{,2}$", "a{,2}", true },
      { "^[\\w-.]+$", "a-.", true },
      { "^[:alpha:]$", ":", true },
      { "^*\\Qa)", "a)", true },
    } do
      local patterned = crd_of { text = field.string { pattern = case[1] } }
      assert.equal(case[3], (patterned:validate(named { text = case[2] })), case[1])
    end
  end)

  it("answers for a pattern that backtracks without end, or says that it gave up", function()
    local patterned = crd_of { text = field.string { pattern = "^(a|aa)*c$|^a*b$" } }
    assert.is_true((patterned:validate(named { text = ("a"):rep(200) .. "b" })))
    assert.is_false((patterned:validate(named { text = ("a"):rep(200) })))
    local _, problems = patterned:validate(named { text = ("a"):rep(100000) })
    assert.matches("match limit", problems[1].message)
  end)
end)

describe("crd:normalize", function()
  it("prunes, drops nulls, defaults and shapes", function()
    local normal =
      crd_of(SPEC):normalize(named { size = klua.null, color = klua.null, ports = {}, x = 1 })
    assert.equal(
      '{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"a"},'
        .. '"spec":{"color":"red","ports":[]}}',
      klua.json.encode(normal)
    )
  end)

  it("passes through the storage version, as the server does", function()
    local kube, shared = helpers.client(), field.integer()
    local crd = klua.crd {
      group = helpers.unique() .. ".example.com",
      kind = "Widget",
      versions = {
        { name = "v1", spec = { old = field.integer { default = 1 }, both = shared } },
        {
          name = "v2",
          storage = true,
          spec = { new = field.default(shared, 2), both = field.default(shared, 3) },
        },
      },
    }
    local Widget = kube:install(crd, { version = "v1" })
    helpers.defer(function()
      kube:delete(crd:manifest())
    end)
    local obj = Widget:new(named { old = 5 })
    assert.same(Widget:create(obj).spec, crd:normalize(obj).spec)
  end)
end)

describe("crd:explain", function()
  local crd = crd_of(SPEC)

  it("describes a field, through arrays", function()
    assert.same({
      path = "spec.size",
      type = "integer",
      required = true,
      description = "How many.",
      fields = {},
    }, crd:explain "spec.size")
    assert.equal("string", crd:explain("spec.ports[0].name").type)
    assert.same({ "spec" }, crd:explain().fields)
    assert.equal(
      "Widget.spec <object>, required\nfields:\n"
        .. "  color <string>\n  ports <array of object>\n  size <integer>, required",
      tostring(crd:explain "spec")
    )
  end)

  it("suggests the nearest field", function()
    helpers.raises("Invalid", function()
      crd:explain "spec.sise"
    end, "Widget.spec has no field 'sise'; did you mean 'size'?")
  end)
end)

describe("R:validate and R:explain", function()
  it("follow the references of a built-in kind", function()
    local Pod = helpers.client():resource "v1/Pod"
    local container = {
      name = "a",
      image = "a",
      args = {},
      env = { { name = "A" }, { name = "A" } },
      resources = { limits = { cpu = 0.5, memory = "1Gi" } },
      readinessProbe = { tcpSocket = { port = 80 } },
    }
    local pod = named { containers = { container } }
    assert.is_true((Pod:validate(pod)))
    assert.is_true((Pod:validate(Pod:create(pod, { dry_run = true, managed_fields = true }))))

    container.name, container.imagee, container.resources.limits.memory = nil, "a", "1GB"
    assert.same({
      "spec.containers[0].imagee UnknownField",
      "spec.containers[0].name Required",
      "spec.containers[0].resources.limits.memory TypeInvalid",
    }, summary(Pod:validate(pod)))
    local found = Pod:explain "spec.containers.ports.containerPort"
    assert.same({ "integer", true }, { found.type, found.required })
    assert.matches("port", found.description)
  end)

  it("accept every object that a new cluster holds", function()
    local kube, count = helpers.client(), 0
    for name in ("clusterroles services flowschemas apiservices ipaddresses"):gmatch "%S+" do
      local R = kube:resource(name)
      for obj in R:each { namespace = R.namespaced and "default" or nil } do
        assert.same({}, summary(R:validate(obj)), obj.metadata.name)
        count = count + 1
      end
    end
    assert.is_true(count > 50)
  end)

  it("never quote a Secret's data", function()
    local secret = { metadata = { name = "a" }, data = { a = "hunter2!", b = "" } }
    local _, problems = helpers.client():resource("v1/Secret"):validate(secret)
    assert.same({ "data.a TypeInvalid" }, summary(false, problems))
    assert.not_matches("hunter2", problems[1].message)
  end)

  it("give a published CRD's own verdicts", function()
    local kube = helpers.client()
    local documents = klua.yaml.decode_all(
      (
        helpers
          .read_file("spec/fixtures/every_keyword.yaml")
          :gsub("example%.com", helpers.unique() .. ".com")
      )
    )
    local crd = klua.crd(table.remove(documents, 1))
    kube:install(crd)
    helpers.defer(function()
      kube:delete(crd:manifest())
    end)
    local Gadget = helpers.eventually(function()
      local R = helpers.client():resource(crd.name)
      return R:explain "spec" and R
    end)
    local random = require("spec.helpers.random").new(4)
    for _ = 1, 300 do
      local obj = require "spec.helpers.mutate"(random, random:pick(documents))
      assert.equal((crd:validate(obj)), (Gadget:validate(obj)), klua.json.encode(obj))
    end
  end)
end)
