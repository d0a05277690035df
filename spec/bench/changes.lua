-- What a plan and a journal add to a run.
local sys = require("runner").sys
local tools = require "tools"

return function(bench)
  local namespace, count, rounds = tools.filled_namespace(bench), bench.count, bench.rounds
  local journal = bench.folder .. "/journal"

  ---The script that patches the first `some` records.
  local function peer(name, some, flag, answer_of)
    local function prepare()
      sys.remove(journal)
      local share = ("%d of %d"):format(some, count)
      return { bench.klua, bench.peers .. "/klua.lua", "patch", namespace, share, flag }, answer_of
    end
    return { name, prepare }
  end
  local function journaled(name, some)
    return peer(name, some, "--journal=" .. journal, function()
      return select(2, sys.read(journal):gsub('"done":', ""))
    end)
  end

  -- The pairs are apart, since the server is slower for a while after real writes.
  local plan = peer("klua", count, "--plan", tools.sum_matches "(%d+) changed\n$")
  local used = bench.runner:compare({ plan, peer("floor", count, "--dry-run") }, rounds, count)
  bench.report(("Plan %d patches: wall"):format(count), used, "wall", "floor", 1.3)
  used = bench.runner:compare({ peer("floor", count), journaled("klua", count) }, rounds, count)
  bench.report("Make them with a journal: wall", used, "wall", "floor", 1.5)
  used.floor = bench.runner:compare({ journaled("floor", count // 5) }, 1, count // 5).floor
  bench.report("The same: peak memory, over that for a fifth", used, "memory", "floor", 1.25)
end
