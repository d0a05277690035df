local helpers = require "spec.helpers"
local klua = require "klua"

local task = helpers.private "klua.native.task"

local function on_close(fn)
  return setmetatable({}, { __close = fn })
end

describe("klua.spawn", function()
  it("passes arguments and results, nils included", function()
    local spawned = klua.spawn(function(...)
      klua.sleep(0)
      return select("#", ...), ...
    end, nil, "a", nil)
    assert.is_false(spawned.done)
    assert.same({ 3, nil, "a", nil, n = 4 }, table.pack(spawned:join()))
    assert.is_true(spawned.done)
    assert.equal(3, (spawned:join()))
  end)

  it("raises the task's own error value at each join", function()
    local thrown = {}
    local spawned = klua.spawn(error, thrown)
    for _ = 1, 2 do
      assert.equal(thrown, select(2, pcall(spawned.join, spawned)))
    end
  end)

  it("refuses what is not a function, or not a time", function()
    helpers.raises("Invalid", klua.spawn)
    for _, seconds in ipairs { "1", 0 / 0, false } do
      helpers.raises("Invalid", function()
        klua.sleep(seconds)
      end)
    end
  end)

  it("takes turns at each sleep", function()
    local order = {}
    local function count(name)
      for i = 1, 2 do
        order[#order + 1] = name .. i
        klua.sleep(0)
      end
    end
    local a, b = klua.spawn(count, "a"), klua.spawn(count, "b")
    a:join()
    b:join()
    assert.equal("a1 b1 a2 b2", table.concat(order, " "))
  end)

  it("keeps a task that nothing refers to", function()
    local ran
    klua.spawn(function()
      klua.sleep(0.01)
      ran = true
    end)
    helpers.eventually(function()
      collectgarbage()
      return ran
    end)
  end)

  it("handles a chain of 10,000 joins", function()
    local function descend(depth)
      return depth == 0 and 0 or klua.spawn(descend, depth - 1):join() + 1
    end
    assert.equal(10000, descend(10000))
  end)

  it("fails a task that yields outside a coroutine", function()
    helpers.raises("Failed", function()
      klua.spawn(coroutine.yield):join()
    end, "yield")
  end)
end)

describe("cancelling", function()
  local function cancelled(fn)
    local spawned = klua.spawn(fn)
    klua.sleep(0)
    spawned:cancel()
    return function()
      return spawned:join()
    end
  end

  it("raises once, so that cleanup can wait", function()
    local cleaned
    local join = cancelled(function()
      local _ <close> = on_close(function()
        klua.sleep(0.01)
        cleaned = true
      end)
      klua.sleep(3600)
    end)
    helpers.raises("Cancelled", join)
    assert.is_true(cleaned)
  end)

  it("spares a handler that is waiting, and raises at the next wait after it", function()
    local go_on, cleaned = task.signal(), false
    local join = cancelled(function()
      do
        local _ <close> = on_close(function()
          go_on:wait()
          klua.sleep(0)
          cleaned = true
        end)
      end
      klua.sleep(3600)
    end)
    helpers.raises("Cancelled", join)
    assert.is_true(cleaned)
  end)

  it("does not take a closable argument for a sign of a handler", function()
    local other <close> = klua.spawn(klua.sleep, 3600)
    local join = cancelled(function()
      return select(
        2,
        pcall(function(...)
          klua.sleep(3, ...)
        end, other, 1)
      ).reason
    end)
    assert.equal("Cancelled", join())
    other:cancel()
    pcall(other.join, other)
  end)

  it("lets the task catch it and return", function()
    local join = cancelled(function()
      return select(2, pcall(klua.sleep, 3600)).reason
    end)
    assert.equal("Cancelled", join())
  end)

  it("keeps a task from starting, also by <close>", function()
    local spawned
    do
      local scoped <close> = klua.spawn(error, "started")
      spawned = scoped
    end
    helpers.raises("Cancelled", function()
      spawned:join()
    end)
  end)

  it("closes a task that outstays its grace", function()
    local closed
    local join = cancelled(function()
      local _ <close> = on_close(function()
        closed = true
      end)
      while true do
        pcall(klua.sleep, 3600)
      end
    end)
    helpers.raises("Cancelled", join, "time to clean up ran out")
    assert.is_true(closed)
  end)
end)

describe("a wait that could never end", function()
  it("raises when a task joins itself", function()
    local spawned
    spawned = klua.spawn(function()
      spawned:join()
    end)
    helpers.raises("Failed", function()
      spawned:join()
    end, "deadlock")
  end)

  it("raises in the command when two tasks join each other", function()
    local ran = helpers.klua {
      "-e",
      "a = klua.spawn(function() b:join() end) b = klua.spawn(function() a:join() end) a:join()",
    }
    assert.equal(1, ran.status)
    assert.matches("deadlock", ran.stderr)
  end)

  it("raises outside any task", function()
    helpers.raises("Failed", function()
      task.signal():wait()
    end, "deadlock")
  end)
end)

describe("a task that fails and is not joined", function()
  local script = [[
    local klua = require "klua"
    local joined = klua.spawn(error, "seen")
    klua.spawn(error, "first")
    klua.spawn(error, "second")
    klua.sleep(0)
    pcall(joined.join, joined)
    while not io.open(os.getenv "STOP") do
      klua.sleep(0.01)
    end
  ]]
  local warnings = "klua: warning: a task failed: first\nklua: warning: a task failed: second\n"

  local function run_until_warned(start)
    local stop = helpers.temp_dir() .. "/stop"
    local job = start({ "-e", script }, { env = { STOP = stop } })
    helpers.eventually(function()
      return job:stderr() == warnings
    end, 20)
    helpers.write_file(stop, "")
    return job:wait()
  end

  it("is warned of once while the script runs, and still fails it", function()
    local ran = run_until_warned(helpers.start_klua)
    assert.equal(1, ran.status)
    assert.equal(warnings .. "klua: first\n", ran.stderr:match "^(.-\n)stack traceback")
  end)

  it("is warned of in stock Lua too", function()
    assert.equal(warnings, run_until_warned(helpers.start_lua).stderr)
  end)
end)

describe("the end of a script", function()
  it("cancels the library's background tasks", function()
    local ran = helpers.klua {
      "-e",
      [[debug.getregistry()["klua.require"]("klua.native.task").spawn_background(function()
        print(select(2, pcall(klua.sleep, 3600)).reason)
      end) klua.sleep(0)]],
    }
    assert.same({ status = 0, stdout = "Cancelled\n", stderr = "" }, ran)
  end)
end)

describe("a wait", function()
  local ConfigMap
  setup(function()
    ConfigMap = helpers.client():resource "v1/ConfigMap"
    ConfigMap:create { metadata = { name = "a" } }
  end)

  -- Each calls `fn` once, in its own kind of place. In a task, only the first three can yield.
  local places = {
    { "a pcall", pcall, yields = true },
    {
      "an iterator",
      function(fn)
        for _ in fn do
          error "fn returns nothing"
        end
      end,
      yields = true,
    },
    {
      "a metamethod",
      function(fn)
        return setmetatable({}, { __index = fn }).field
      end,
      yields = true,
    },
    {
      "a coroutine",
      function(fn)
        local thread = coroutine.create(fn)
        assert(coroutine.resume(thread))
        assert.equal("dead", coroutine.status(thread))
      end,
    },
    {
      "a comparator",
      function(fn)
        table.sort({ 1, 2 }, fn)
      end,
    },
    {
      "a gsub callback",
      function(fn)
        return ("x"):gsub("x", fn)
      end,
    },
    {
      "a module being loaded",
      function(fn)
        local name = helpers.unique()
        package.preload[name] = fn
        require(name)
      end,
    },
    {
      "__tostring",
      function(fn)
        return tostring(setmetatable({}, {
          __tostring = function()
            return fn() or ""
          end,
        }))
      end,
    },
  }

  for _, place in ipairs(places) do
    local function call_there(fn)
      local outcome
      place[2](function()
        outcome = table.pack(pcall(fn))
      end)
      return outcome[1] and outcome[2] or error(outcome[2], 0)
    end
    local function call_in_task(fn)
      return klua.spawn(call_there, fn):join()
    end
    local function join_another()
      local other <close> = klua.spawn(tostring, 1)
      return other:join()
    end

    it("calls the API from " .. place[1] .. ", in and outside a task", function()
      for _, call in ipairs { call_there, call_in_task } do
        local names = call(function()
          klua.sleep(0.001)
          return klua.map(ConfigMap:list { fields = "metadata.name=a" }, function(item)
            return ConfigMap:get(item).metadata.name
          end)
        end)
        assert.same({ "a" }, names)
        helpers.raises("NotFound", function()
          call(function()
            return ConfigMap:get "absent"
          end)
        end)
      end
    end)

    it((place.yields and "joins from " or "joins only outside a task from ") .. place[1], function()
      assert.equal("1", call_there(join_another))
      if place.yields then
        assert.equal("1", call_in_task(join_another))
      else
        helpers.raises("Failed", function()
          call_in_task(join_another)
        end, "cannot wait for another task")
        klua.sleep(0)
      end
    end)
  end

  it("raises inside __gc", function()
    local err
    setmetatable({}, {
      __gc = function()
        err = select(2, pcall(klua.sleep, 0))
      end,
    })
    collectgarbage()
    assert.matches("__gc", err.message)
  end)

  it("ends on Ctrl-C in stock Lua", function()
    local job =
      helpers.start_lua { "-e", "local klua = require 'klua' print 'ready' klua.sleep(3600)" }
    job:wait_for "ready"
    job:signal "INT"
    assert.matches("interrupted", job:wait().stderr)
  end)
end)
