local helpers = require "spec.helpers"
local klua = require "klua"

local encode, decode = klua.json.encode, klua.json.decode

describe("klua.array and klua.object", function()
  it("say what an empty table is, also one that was read as the other", function()
    assert.equal("[[],{},[]]", encode { klua.array(), klua.object {}, klua.array(decode "{}") })
  end)

  it("do not replace a script's own metatable", function()
    helpers.raises("Invalid", function()
      klua.array(setmetatable({}, { __index = print }))
    end, "metatable")
  end)
end)

describe("klua.dig", function()
  it("stops at what is missing, null or no table, and keeps false", function()
    local obj = { a = { { b = false }, klua.null }, s = "text" }
    assert.is_false(klua.dig(obj, "a", 1, "b"))
    assert.is_nil(klua.dig(obj, "a", 2))
    assert.is_nil(klua.dig(obj, "s", "len"))
    assert.is_nil(klua.dig(obj, "x", "y"))
    assert.is_nil(klua.dig(nil, "x"))
  end)
end)

describe("klua.copy", function()
  it("shares no table with the original", function()
    local shared = { 1 }
    local copy = klua.copy { a = shared, b = shared, c = false }
    copy.a[1] = 2
    assert.same({ a = { 2 }, b = { 1 }, c = false }, copy)
    assert.same({ 1 }, shared)
  end)

  it("refuses a cycle", function()
    local cycle = {}
    cycle[1] = cycle
    helpers.raises("Invalid", function()
      klua.copy(cycle)
    end, "cycle")
  end)
end)

describe("klua.clean", function()
  local text = '{"kind":"A","metadata":{'
    .. '"annotations":{"kubectl.kubernetes.io/last-applied-configuration":"x"},'
    .. '"creationTimestamp":null,"name":"a","ownerReferences":[],"resourceVersion":"1","uid":"u"},'
    .. '"spec":{"a":null},"status":{}}'
  local cleaned = '{"kind":"A","metadata":{"name":"a"},"spec":{"a":null}}'

  it("drops what the server set, also as a null, and leaves the original alone", function()
    local obj = decode(text)
    assert.equal(cleaned, encode(klua.clean(obj)))
    assert.equal(text, encode(obj))
  end)

  it("cleans each item of an array or a List", function()
    assert.equal(cleaned, encode(klua.clean({ decode(text) })[1]))
    assert.equal(cleaned, encode(klua.clean({ kind = "AList", items = { decode(text) } }).items[1]))
  end)
end)

describe("klua.set_condition", function()
  it("adds a complete condition, which klua.condition finds", function()
    local obj = { metadata = { generation = 3 } }
    assert.is_nil(klua.condition(obj, "Ready"))
    assert.is_true(klua.set_condition(obj, { type = "Ready", status = true }))
    local found = klua.condition(obj, "Ready")
    assert.same({ "True", 3, "" }, { found.status, found.observedGeneration, found.message })
    assert.near(klua.time.now(), klua.time.parse(found.lastTransitionTime), 600)
  end)

  it("moves the transition time only when the status changes", function()
    local obj, long_ago = {}, "2001-01-01T00:00:00Z"
    klua.set_condition(obj, { type = "Ready", status = false, lastTransitionTime = long_ago })
    assert.is_false(klua.set_condition(obj, { type = "Ready", status = "False" }))
    assert.is_true(klua.set_condition(obj, { type = "Ready", status = false, reason = "Slow" }))
    assert.equal(long_ago, obj.status.conditions[1].lastTransitionTime)
    assert.is_true(klua.set_condition(obj, { type = "Ready", status = true }))
    assert.not_equal(long_ago, obj.status.conditions[1].lastTransitionTime)
    assert.equal(1, #obj.status.conditions)
  end)

  it("refuses another status, and changes nothing", function()
    local obj = {}
    helpers.raises("Invalid", function()
      klua.set_condition(obj, { type = "Ready", status = "true" })
    end)
    assert.same({}, obj)
  end)
end)

describe("klua.base64", function()
  it("keeps every byte, and skips line breaks", function()
    for size = 0, 70 do
      local bytes = ("\0\255a"):rep(30):sub(1, size)
      assert.equal(bytes, klua.base64.decode(klua.base64.encode(bytes)))
    end
    assert.equal("aGk/Pw==", klua.base64.encode "hi??")
    assert.equal("hi??", klua.base64.decode "aGk/\r\nPw==\n")
  end)

  it("refuses other text without quoting it", function()
    for _, text in ipairs { "secret", "secr-_et", "secret!!", "aQ==secret==" } do
      local err = helpers.raises("Invalid", function()
        klua.base64.decode(text)
      end)
      assert.not_matches("secr", err.message)
    end
  end)
end)
