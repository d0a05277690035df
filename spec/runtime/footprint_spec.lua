-- What a long loop costs the process. A scripted server supplies more objects than etcd would
-- take in the time of a spec.
local helpers = require "spec.helpers"
local klua = require "klua"
local scripted = require "spec.helpers.scripted_api"

local OBJECT = '{"data":{"k":"'
  .. ("x"):rep(1500)
  .. '"},"metadata":{"name":"n%d","resourceVersion":"%d"}}'
local PRELUDE = [[
  local R = klua.connect({ server = %q }):resource "v1/ConfigMap"
  local function status(name)
    local file <close> = io.open "/proc/self/status"
    return tonumber(file:read("a"):match("\n" .. name .. ":%%s*(%%d+)"))
  end
]]

local function figures(handler, script)
  local _, _, server = scripted.config_maps(handler)
  local result = helpers.klua({ "-e", PRELUDE:format(server.url) .. script }, { timeout = 180 })
  assert.equal(0, result.status, result.stderr)
  return klua.json.decode(result.stdout)
end

-- The sanitizer keeps freed memory aside.
local it_unsanitized = helpers.sanitized and pending or it

describe("the process", function()
  it_unsanitized("stays under 25 MB while each goes over 100,000 objects", function()
    local found = figures(
      function(request)
        local items = (OBJECT:format(1, 1) .. ","):rep(500):sub(1, -2)
        return 200,
          ('{"items":[%s],"metadata":{"continue":"%s"}}'):format(
            items,
            request.turn < 200 and "more" or ""
          )
      end,
      [[
      local count = 0
      for _ in R:each() do count = count + 1 end
      print(klua.json.encode { count = count, peak_kb = status "VmHWM" })
    ]]
    )
    assert.equal(100000, found.count)
    assert.is_true(found.peak_kb < 25000, found.peak_kb)
  end)

  it_unsanitized("does not grow over 50,000 events, and sleeps while the watch is idle", function()
    local found = figures(
      function(request, reply)
        if not request.query.watch then
          return 200, '{"items":[],"metadata":{"resourceVersion":"1"}}'
        end
        reply:start()
        for version = 1, 50000 do
          local kind = version % 2 == 1 and "ADDED" or "DELETED"
          reply:chunk(
            ('{"type":"%s","object":%s}\n'):format(kind, OBJECT:format((version + 1) // 2, version))
          )
        end
        reply:stall()
      end,
      [[
      local watch, early = R:watch(), nil
      for count = 1, 50000 do
        assert(watch:next())
        early = count == 5000 and status "VmRSS" or early
      end
      local growth_kb, before = status "VmRSS" - early, status "voluntary_ctxt_switches"
      local idle <close> = klua.spawn(watch.next, watch)
      klua.sleep(2)
      local wakes = status "voluntary_ctxt_switches" - before
      print(klua.json.encode { growth_kb = growth_kb, wakes = wakes })
    ]]
    )
    assert.is_true(found.growth_kb < 1000, found.growth_kb)
    -- A loop that spins never sleeps, and one that polls sleeps often.
    assert.is_true(found.wakes >= 1 and found.wakes < 10, found.wakes)
  end)
end)
