local helpers = require "spec.helpers"
local klua = require "klua"

local TEXT = '{"list":[{"a":1},2],"name":"x","none":null}'

local function after(...)
  return klua.json.encode(klua.set(klua.json.decode(TEXT), ...))
end

describe("klua.set", function()
  it("sets a member, and creates the tables on its way", function()
    assert.equal('{"list":[{"a":false},2],"name":"x","none":null}', after("list", 1, "a", false))
    assert.equal('{"list":[{"a":1},2,3],"name":"x","none":null}', after("list", 3, 3))
    assert.equal('{"list":[{"a":1},2],"name":"x","none":[{"b.c":1}]}', after("none", 1, "b.c", 1))
    assert.same({ a = { b = 1 } }, klua.set({ a = klua.null }, "a", "b", 1))
  end)

  it("removes for nil, and then creates nothing", function()
    assert.equal('{"list":[2],"name":"x","none":null}', after("list", 1, nil))
    assert.equal('{"list":[{"a":1},2],"name":"x"}', after("none", nil))
    assert.equal(TEXT, after("new", "deep", nil))
    assert.equal(TEXT, after("list", 9, nil))
  end)

  it("changes nothing when it refuses", function()
    for text, arguments in pairs {
      ["cannot set name.a: name is a string"] = table.pack("name", "a", 1),
      ["list has 2 items, counted from 1"] = table.pack("list", 0, "a", 1),
      ["cannot set list.4: list has 2 items"] = table.pack("list", 4, 1),
      ["new.deep has 0 items"] = table.pack("new", "deep", 2, 1),
      ["list is an array"] = table.pack("list", "a", 1),
      ["the table is not an array"] = table.pack(1, 1),
      ["key 2 must be a string or an integer, got nil"] = table.pack("new", nil, 1),
      ["at least one key"] = table.pack "name",
    } do
      local value = klua.json.decode(TEXT)
      helpers.raises("Invalid", function()
        klua.set(value, table.unpack(arguments, 1, arguments.n))
      end, text)
      assert.equal(TEXT, klua.json.encode(value))
    end
  end)
end)
