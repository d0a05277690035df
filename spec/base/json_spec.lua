local Random = require "spec.helpers.random"
local helpers = require "spec.helpers"
local klua = require "klua"

local encode, decode = klua.json.encode, klua.json.decode

describe("klua.json", function()
  it("writes compact text with sorted keys, or indents it", function()
    assert.equal(
      '{"App":1,"app":[true,null],"b":{}}',
      encode { b = {}, app = { true, klua.null }, App = 1 }
    )
    assert.equal('{\n  "a": [\n    1\n  ]\n}', encode({ a = { 1 } }, { indent = 2 }))
  end)

  it("keeps integers digit for digit", function()
    for _, text in ipairs {
      "1000000000000000",
      "9007199254740993",
      "9223372036854775807",
      "-9223372036854775808",
    } do
      assert.equal("integer", math.type(decode(text)))
      assert.equal(text, tostring(decode(text)))
      assert.equal(text, encode(decode(text)))
    end
  end)

  it("keeps floats to the last bit, and writes a whole one as an integer", function()
    assert.equal("[0.30000000000000004,3,1e+300]", encode { 0.1 + 0.2, 6 / 2, 1e300 })
    assert.equal(5e-324, decode(encode(5e-324)))
  end)

  it("keeps NUL, and keys that differ by case", function()
    assert.same(
      { App = "a\0b", app = "", ["\0"] = 1 },
      decode '{"App":"a\\u0000b","app":"","\\u0000":1}'
    )
    assert.equal('"a\\u0000b"', encode "a\0b")
  end)

  it("escapes what a YAML parser would refuse or change, but not emoji", function()
    assert.equal('"\\u007f\\u0085\\u2028/\u{1F600}"', encode "\127\u{85}\u{2028}/\u{1F600}")
  end)

  it("keeps shapes and nulls through an edit and a copy", function()
    local obj = klua.copy(decode '{"a":{},"b":[],"c":null,"d":[null],"e":null}')
    assert.is_nil(obj.c)
    assert.equal(klua.null, obj.d[1])
    obj.e = 1
    assert.equal('{"a":{},"b":[],"c":null,"d":[null],"e":1}', encode(obj))
  end)

  it("refuses what it cannot write, with the path", function()
    local cycle = {}
    cycle.self = cycle
    for text, value in pairs {
      ["a.b: the string is not valid UTF-8"] = { b = "\255" },
      ["a[2]: NaN"] = { 1, 0 / 0 },
      ["a: infinity"] = math.huge,
      ["a.self: a cycle"] = cycle,
      ["a: a sparse array"] = { [2] = 1 },
      ["a: a mixed table"] = { 1, b = 2 },
      ["a: a function"] = print,
    } do
      helpers.raises("Invalid", function()
        encode { a = value }
      end, "cannot encode " .. text)
    end
  end)

  it("refuses bad text with its position", function()
    for text, position in pairs {
      [""] = "1:1",
      ["{} x"] = "1:4",
      ['{\n"a":1,}'] = "2:7",
      ["[01]"] = "1:2",
      ['"\255"'] = "1:2",
      ['"\\ud83d"'] = "1:2",
      ["1e999"] = "1:1",
    } do
      helpers.raises("Invalid", function()
        decode(text, { name = "a.json" })
      end, "a.json:" .. position .. ":")
    end
  end)

  it("warns of a repeated key, and keeps the last", function()
    local result = helpers.klua { "-e", [[print(klua.json.decode('{"a":1,"a":2}').a)]] }
    assert.equal("2\n", result.stdout)
    assert.matches('"a" is repeated', result.stderr)
  end)

  it("takes 512 levels of nesting and no more", function()
    local deepest = ("["):rep(512) .. ("]"):rep(512)
    assert.equal(deepest, encode(decode(deepest)))
    helpers.raises("Invalid", function()
      decode("[" .. deepest .. "]")
    end, "512 levels")
    helpers.raises("Invalid", function()
      encode { decode(deepest) }
    end, "512 levels")
  end)

  it("refuses a document of too many values before it builds any", function()
    helpers.raises("Invalid", function()
      decode("[" .. ("0,"):rep(4000000) .. "0]")
    end, "4,000,000 values")
  end)

  it("reads back whatever it writes", function()
    local random = Random.new(1)
    for _ = 1, 3000 do
      local leaves = { random:text(), random:number() }
      assert.same(leaves, decode(encode(leaves)))
      local value = random:value(4)
      assert.equal(encode(value), encode(decode(encode(value, { indent = random:integer(3) - 1 }))))
    end
  end)
end)

describe("JSON that is read with no tree", function()
  -- stylua: ignore
  local DAMAGE = {
    "", "", '"', "\\", ",", ":", "[", "}", " ", "\n", "\0", "\xFF", "-", "0", ".5", "e999", "null",
    "\\/", "\\b", "\\u0000", "\\u00e9", "\\ud83d", "\\ud83d\\ude00", "99999999999999999999",
  }

  ---Manifests keep their lines, so they take the way through cJSON.
  local function through_trees(text)
    local all = {}
    for document in helpers.private("klua.native.yaml").documents(text, "JSON") do
      table.insert(all, document:value())
      document:close()
    end
    return all
  end

  ---Tells integers from floats, which equality does not.
  local function with_types(value)
    if type(value) ~= "table" then
      return math.type(value) == "float" and ("%a"):format(value) or value
    end
    local typed = { shape = getmetatable(value), members = {} }
    for key, member in pairs(value) do
      typed.members[key] = with_types(member)
    end
    return typed
  end

  local function outcome(read, text)
    local ok, result = pcall(read, text)
    return ok and with_types(result[2]) or result.message
  end

  it("gives the values and the errors of a tree", function()
    local random, refused = Random.new(5), 0
    for _ = 1, 3000 do
      local text = encode({ a = random:value(3) }, { indent = random:integer(2) - 1 })
      local at = random:integer(#text)
      local rest = text:sub(at + random:integer(2))
      text = "{}" .. text:sub(1, at) .. random:pick(DAMAGE) .. rest
      local wanted = outcome(through_trees, text)
      assert.same(wanted, outcome(klua.json.decode_all, text), text)
      refused = refused + (type(wanted) == "string" and 1 or 0)
    end
    assert.is_true(refused > 500 and refused < 2500)
  end)
end)

describe("klua.json.decode_all", function()
  it("reads values that follow one another", function()
    local text = '\u{FEFF}{"a":1}\r\n{\n  "b": []\n}{}"x" null false 9007199254740993\n\n'
    local all = klua.json.decode_all(text)
    assert.equal('[{"a":1},{"b":[]},{},"x",null,false,9007199254740993]', klua.json.encode(all))
    for _, empty in ipairs { "", " \n", "\u{FEFF}\r\n" } do
      assert.equal("[]", klua.json.encode(klua.json.decode_all(empty)))
    end
  end)

  it("gives the line of a mistake in the whole text", function()
    helpers.raises("Invalid", function()
      klua.json.decode_all('{}\n{}\n{"a":', { name = "log" })
    end, "log:3:6: the text ends too early")
    helpers.raises("Invalid", klua.json.decode_all, "JSON text")
  end)
end)
