local Random = require "spec.helpers.random"
local helpers = require "spec.helpers"
local klua = require "klua"

local function raises(reason, text, fn, ...)
  local arguments = { ... }
  helpers.raises(reason, function()
    fn(table.unpack(arguments))
  end, text)
end

local function all(iterator)
  local found = {}
  for first, second in iterator do
    table.insert(found, { first, second })
  end
  return found
end

describe("klua.re", function()
  it("tests, and gives captures", function()
    local image = klua.re [[^(?:([^/]+)/)?(\w+):v(\d+)$]]
    assert.same({ "reg", "web", "12" }, { image:match "reg/web:v12" })
    assert.same({ false, "web", "1" }, { image:match "web:v1" })
    assert.is_nil(image:match "web:v1\n")
    assert.is_true(klua.re("(?i)error|warn"):test "a Warning")
    assert.is_false(image:test "")
    assert.same({ { "a", false }, { false, "b" } }, all(klua.re("(a)|(b)"):gmatch "ab"))
    assert.equal("klua.Regex: a|b", tostring(klua.re "a|b"))
  end)

  it("agrees with Lua's patterns where both can say it", function()
    local random = Random.new(13)
    local atoms = { "a", "b", ",", "[ab]", "[^a]", "a*", "b?", "[ab]+", "(a)", "(b*)", "" }
    for _ = 1, 1000 do
      local pattern, subject = random:pick(atoms) .. random:pick(atoms) .. random:pick(atoms), ""
      for _ = 2, random:integer(9) do
        subject = subject .. random:pick { "a", "b", ",", "\0" }
      end
      local regex, case = klua.re(pattern), ("%q in %q"):format(pattern, subject)
      assert.same({ subject:match(pattern) }, { regex:match(subject) }, case)
      assert.same(all(subject:gmatch(pattern)), all(regex:gmatch(subject)), case)
      local template = "<%0|%1%%>"
      assert.same({ subject:gsub(pattern, template) }, { regex:gsub(subject, template) }, case)
    end
  end)

  it("replaces by table, and by a function that may wait", function()
    local name = klua.re [[\$(\w+)]]
    assert.same({ "1 $b", 2 }, { name:gsub("$a $b", { a = 1 }) })
    local replacing = klua.spawn(name.gsub, name, "$a $b $c", function(found)
      klua.sleep(0)
      return found:upper() .. "%1"
    end, 2)
    assert.same({ "A%1 B%1 $c", 2 }, { replacing:join() })
    raises("Invalid", "'%2' in the replacement", name.gsub, name, "$a", "%2")
    raises("Invalid", "got table", name.gsub, name, "$a", { a = {} })
    raises("Invalid", "got nil", name.gsub, name, "$a")
  end)

  it("splits", function()
    local comma = klua.re [[\s*,\s*]]
    assert.same({ "", "a", "", "b", "" }, comma:split ",a ,, b,")
    assert.same({ "a", "b,c" }, comma:split("a,b,c", 2))
    assert.same({ "" }, comma:split "")
    assert.same({ "a", "é", "b" }, klua.re(""):split "aéb")
  end)

  it("matches characters, and takes a stray byte for one", function()
    assert.same({ "é", "\255", "\195" }, { klua.re("^(.)(.)a(.)$"):match "é\255a\195" })
    assert.equal("\255<é>", (klua.re("\\p{L}"):gsub("\255é", "<%0>")))
  end)

  it("says what is wrong", function()
    raises("Invalid", "missing closing parenthesis, at offset 2", klua.re, "(a")
    raises("Invalid", "must be a string", klua.re, 1)
    raises("Invalid", "longer than the limit", klua.re, ("a"):rep(70000))
    local regex = klua.re "^(a+)+$"
    raises("Invalid", "must be a string, got nil", regex.test, regex)
    raises("Invalid", "with ':'", regex.test, "a")
    raises("Failed", "backtracks too much", regex.test, regex, ("a"):rep(50) .. "b")
  end)
end)
