-- Runs the peers' commands in turn, and keeps their medians.
local sys = debug.getregistry()["klua.require"] "klua.native.sys"

local runner = { sys = sys }

local Runner = {}
Runner.__index = Runner

---@param settings { measure: string, folder: string, env: string[] }
function runner.new(settings)
  settings.count = 0
  return setmetatable(settings, Runner)
end

---Starts a command. The result's `finish` waits, and gives its output and what it used.
function Runner:start(argv)
  self.count = self.count + 1
  local stem = ("%s/run-%d"):format(self.folder, self.count)
  local process = sys.spawn(
    { self.measure, stem .. ".json", table.unpack(argv) },
    { env = self.env, stdout = stem .. ".out", stderr = stem .. ".err" }
  )
  local job = {}
  function job.stderr()
    return sys.read(stem .. ".err")
  end
  ---Waits up to a minute for a first line on stderr, and gives what has come.
  function job.first_words()
    for _ = 1, 600 do
      if job.stderr():find "\n" then
        break
      end
      klua.sleep(0.1)
    end
    return job.stderr()
  end
  function job.finish()
    assert(process:wait() == 0, ("%s failed: %s"):format(table.concat(argv, " "), job.stderr()))
    local used = klua.json.decode(sys.read(stem .. ".json"))
    used.output = sys.read(stem .. ".out")
    sys.remove(stem .. ".out")
    return used
  end
  return job
end

local function median(samples, measure)
  table.sort(samples, function(a, b)
    return a[measure] < b[measure]
  end)
  return (samples[(#samples + 1) // 2][measure] + samples[#samples // 2 + 1][measure]) / 2
end

---Runs each peer once in each round, and checks each answer. A peer is `{ name, prepare }`, where
---`prepare` returns the command and, optionally, how to get the answer from its output.
function Runner:compare(peers, rounds, expected)
  local samples, medians = {}, {}
  for _ = 1, rounds do
    for _, peer in ipairs(peers) do
      local argv, answer_of = peer[2]()
      local used = self:start(argv).finish()
      local answer = (answer_of or tonumber)(used.output)
      assert(answer == expected, ("%s answered %s, not %s"):format(peer[1], answer, expected))
      used.output = nil
      samples[peer[1]] = samples[peer[1]] or {}
      table.insert(samples[peer[1]], used)
    end
  end
  for name, own in pairs(samples) do
    medians[name] =
      { wall = median(own, "wall"), cpu = median(own, "cpu"), memory = median(own, "memory") }
  end
  return medians
end

return runner
