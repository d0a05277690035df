local helpers = require "spec.helpers"
local leftovers = require "spec.helpers.leftovers"

local PASSES = 'it("passes", function() end)'

describe("scripts/busted.lua", function()
  local temp

  ---Runs these spec files in two workers.
  local function start(files)
    temp = helpers.temp_dir()
    local env = { JOBS = "2", KLUA_SPEC_WORKER = false, TMPDIR = temp }
    -- The runner passes LD_PRELOAD on to its workers.
    env.LUA_INIT_5_4 = false
    return helpers.start_lua({ "scripts/busted.lua", helpers.temp_dir(files) }, { env = env })
  end

  it("runs files at the same time, each once", function()
    local meets = [[
      local helpers = require "spec.helpers"
      it("meets the other", function()
        helpers.write_file(%q, "")
        helpers.eventually(function() return helpers.exists(%q) end)
      end)]]
    local a, b = helpers.temp_dir() .. "/a", helpers.temp_dir() .. "/b"
    local ran = start({
      ["a_spec.lua"] = meets:format(a, b),
      ["b_spec.lua"] = meets:format(b, a),
      ["c_spec.lua"] = PASSES .. ' pending "later"',
    }):wait()
    assert.equal(0, ran.status, ran.stdout .. ran.stderr)
    assert.matches("/c_spec.lua %.s [%d.]+ s\n", ran.stdout)
    assert.matches("\n\n3 passed, 0 failed, 1 skipped\n$", ran.stdout)
    leftovers.assert_cleared(temp)
  end)

  it("reports a failure, a file that does not load and a worker that ends early", function()
    local ran = start({
      ["a_spec.lua"] = 'it("fails", function() assert.equal(1, 2) end) it("exits", os.exit)',
      ["b_spec.lua"] = "not Lua",
      ["c_spec.lua"] = PASSES,
    }):wait()
    assert.equal(1, ran.status)
    assert.matches("FAILED: fails\n[^\n]*a_spec.lua:1: Expected", ran.stdout)
    assert.matches("a worker ended with status %d+ in [^\n]*/a_spec.lua\n", ran.stdout)
    assert.matches("\n1 passed, 3 failed\n$", ran.stdout)
    leftovers.assert_cleared(temp)
  end)

  it("cleans up after Ctrl-C, and starts no other spec", function()
    local job = start {
      ["a_spec.lua"] = [[
        local helpers = require "spec.helpers"
        it("waits", function()
          helpers.defer(function() print "cleaned up" end)
          local child = helpers.start({ "sleep", "3600" }, { cwd = helpers.temp_dir() })
          print "ready"
          child:wait()
        end)
        it("comes next", function() print "went on" end)]],
    }
    job:wait_for "ready"
    job:signal "INT"
    local ran = job:wait()
    assert.equal(130, ran.status)
    assert.matches("cleaned up", ran.stdout)
    assert.not_matches("went on", ran.stdout)
    leftovers.assert_cleared(temp)
  end)
end)
