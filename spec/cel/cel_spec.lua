local helpers = require "spec.helpers"
local klua = require "klua"

local function raises(reason, text, expression, variables)
  helpers.raises(reason, function()
    klua.cel(expression, variables)
  end, text)
end

describe("klua.cel", function()
  it("takes Lua values by name", function()
    local self = { spec = { replicas = 2, share = 0.5, ports = klua.array(), none = klua.null } }
    assert.equal(5, klua.cel("self.spec.replicas + n", { self = self, n = 3 }))
    assert.same(
      { "double", "list", "null_type" },
      klua.cel("['share', 'ports', 'none'].map(k, type(self.spec[k]))", { self = self })
    )
    assert.equal("a\0b\0", klua.cel("s + '\\x00'", { s = "a\0b" }))
  end)

  it("gives each type as a Lua value", function()
    for expression, value in pairs {
      ["1u"] = 1,
      ["18446744073709551615u"] = 2 ^ 64,
      ["2.0"] = 2.0,
      ["1.0 / 0.0"] = math.huge,
      ["b'\\xff'"] = "\xff",
      ["null"] = klua.null,
      ["timestamp('1970-01-01T00:01:00Z')"] = 60,
      ["duration('-1.5s')"] = -1.5,
      ["quantity('1.5Ki')"] = 1536,
      ["cidr('2001:DB8::1/32').masked()"] = "2001:db8::/32",
      ["url('HTTP://a/b')"] = "http://a/b",
      ["semver('v1', true)"] = "1.0.0",
      ["optional.of(true)"] = true,
    } do
      assert.equal(value, klua.cel(expression), expression)
      assert.equal(math.type(value), math.type(klua.cel(expression)), expression)
    end
    assert.is_nil(klua.cel "optional.none()")
    assert.same({ [1] = "a", [true] = "b" }, klua.cel "{1: 'a', true: 'b'}")
    assert.equal("[[],{},null]", klua.json.encode(klua.cel "[[], {}, optional.none()]"))
  end)

  it("has the functions of lists that the server takes only in stored rules", function()
    for expression, value in pairs {
      ["lists.range(3)"] = { 0, 1, 2 },
      ["[3, 1, 2].sort()"] = { 1, 2, 3 },
      ["['bb', 'a', 'cc', ''].sortBy(s, -size(s))"] = { "bb", "cc", "a", "" },
      ["[1, 2, 3].slice(1, 3).reverse()"] = { 3, 2 },
      ["[1, 2, 1].distinct()"] = { 1, 2 },
      ["[[1], [[2]]].flatten()"] = { 1, { 2 } },
      ["[[1], [[2]]].flatten(2)"] = { 1, 2 },
    } do
      assert.same(value, klua.cel(expression), expression)
    end
    raises("Invalid", "out of range", "[1].slice(0, 2)")
  end)

  it("names the place of a mistake", function()
    for expression, text in pairs {
      [""] = "1:1: expected a value, but the expression ends",
      ["'é' +\n  )"] = "2:3: expected a value, got ')'",
      ["self = 1"] = "1:6: unexpected '='",
      ["self “a”"] = "1:6: unexpected '“'",
      ["self self"] = "1:6: expected an operator, got 'self'",
      ["[1, 2"] = "1:6: expected ']'",
      ["'a"] = "1:1: the string does not end",
      ["'\\d'"] = "1:2: this is no escape of CEL",
      ["9223372036854775808"] = "1:1: the number is too large",
      ["slef.a"] = "1:1: undeclared reference to 'slef'; did you mean 'self'?",
      ["if"] = "'if' is a reserved word",
      ["has(self)"] = "1:5: has() needs a field",
      ["self.all(1, true)"] = "1:10: all() needs a variable's name here",
      ["self.frobnicate()"] = "klua does not know this use of the function frobnicate",
      ["self.b"] = "no such key: b",
      ["1 + 1.0"] = "no such overload",
      ["'\xff'"] = "1:2: the expression is not UTF-8",
    } do
      raises("Invalid", text, expression, { self = { a = 1 } })
    end
    raises("Invalid", "by name", "1", { 1 })
    raises("Invalid", "a CEL expression", {})
  end)

  it("stops at its limits", function()
    raises("Invalid", "250 levels", ("("):rep(9000) .. "1")
    raises("Invalid", "250 levels", "1" .. ("+1"):rep(9000))
    raises("Invalid", "100,000 characters", ("1"):rep(100001))
    assert.is_true(klua.cel("true" .. ("&&true"):rep(9000)))
    local doubled = "[1]" .. (".map(x, [x, x])"):rep(60)
    raises("Failed", "512 levels", "[1]" .. (".map(x, [[[x]]])"):rep(200))
    raises("Failed", "steps", doubled .. ".all(x, x == x)")
    raises("Failed", "steps", "lists.range(9223372036854775807)")
    raises("Failed", "64 MiB", "[[1]]" .. (".map(x, x + x)"):rep(60))
    raises(
      "Failed",
      "1,000 levels",
      "[1]" .. (".map(x, [[[[[[x]]]]]])"):rep(200) .. ".all(x, x == x)"
    )
    raises(
      "Failed",
      "steps",
      "lists.range(99999).all(n, !s.matches('^(a+)+$'))",
      { s = ("a"):rep(40) .. "b" }
    )
    raises(
      "Failed",
      "64 MiB",
      "'%s'.format([[google.protobuf.Timestamp]" .. (".map(x, [x, x])"):rep(60) .. "])"
    )
    raises("Failed", "380 digits", "quantity('1e999999').add(1)")
  end)
end)
