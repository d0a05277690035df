local helpers = require "spec.helpers"
local klua = require "klua"

local function numbers(count)
  local list = {}
  for i = 1, count do
    list[i] = i
  end
  return list
end

describe("klua.map", function()
  it("keeps the order, whichever call ends first", function()
    local results = klua.map({ 0.03, 0, 0.01 }, function(seconds, index)
      klua.sleep(seconds)
      return index
    end)
    assert.same({ 1, 2, 3 }, results)
  end)

  it("returns an array, also for no items", function()
    assert.equal("[]", klua.json.encode(klua.map({}, error)))
  end)

  it("runs 16 calls at once, or as many as it is told", function()
    for wanted, opts in pairs { [16] = {}, [3] = { concurrency = 3 } } do
      local running, most = 0, 0
      klua.map(numbers(40), function()
        running = running + 1
        most = math.max(most, running)
        klua.sleep(0)
        running = running - 1
      end, opts)
      assert.equal(wanted, most)
    end
  end)

  it("starts no more after a failure, lets the others finish, and names the item", function()
    local finished = {}
    local items = { "a", { metadata = { name = "b", namespace = "n" } }, "c" }
    local err = helpers.raises("Failed", function()
      klua.map(items, function(_, index)
        if index == 2 then
          error "broken"
        end
        klua.sleep(0.01)
        finished[#finished + 1] = index
      end, { concurrency = 2 })
    end, "item 2 (n/b)")
    assert.equal(2, err.index)
    assert.same({ 1 }, finished)
  end)

  it("collects the server's errors by position", function()
    local ConfigMap = helpers.client():resource "v1/ConfigMap"
    local results, errors = klua.map({ "a", "Bad_Name", "c" }, function(name)
      return ConfigMap:create({ metadata = { name = name } }).metadata.name
    end, { on_error = "collect" })
    assert.same({ [1] = "a", [3] = "c" }, results)
    assert.same({ 2, 422 }, { (next(errors)), errors[2].code })
  end)

  it("reports progress after each item", function()
    local seen = {}
    klua.map(numbers(3), tostring, {
      progress = function(done, total)
        seen[#seen + 1] = done .. "/" .. total
      end,
    })
    assert.same({ "1/3", "2/3", "3/3" }, seen)
  end)

  it("starts no more once its progress function has failed", function()
    local started = 0
    assert.has_error(function()
      klua.map(numbers(100), function(n)
        started = started + 1
        klua.sleep(n == 1 and 0.02 or 0)
      end, {
        concurrency = 3,
        progress = function(done)
          assert(done ~= 1, "stop")
        end,
      })
    end)
    assert.equal(3, started)
  end)

  it("stops its calls when cancelled, even those that swallow errors", function()
    local started = 0
    local mapping = klua.spawn(klua.map, numbers(100), function()
      started = started + 1
      pcall(klua.sleep, started <= 2 and 3600 or 0)
    end, { concurrency = 2, on_error = "collect" })
    helpers.eventually(function()
      return started == 2
    end)
    mapping:cancel()
    helpers.raises("Cancelled", function()
      mapping:join()
    end)
    assert.equal(2, started)
  end)

  it("nests", function()
    local table_of_products = klua.map(numbers(2), function(a)
      return klua.map(numbers(2), function(b)
        klua.sleep(0)
        return a * b
      end)
    end)
    assert.same({ { 1, 2 }, { 2, 4 } }, table_of_products)
  end)

  it("refuses wrong arguments", function()
    for text, args in pairs {
      ["got a map"] = { { a = 1 }, print },
      ["needs a function"] = { {}, "print" },
      ["did you mean 'concurrency'"] = { {}, print, { concurency = 1 } },
      ["'concurrency'"] = { {}, print, { concurrency = 0 } },
    } do
      helpers.raises("Invalid", function()
        klua.map(table.unpack(args))
      end, text)
    end
  end)
end)
