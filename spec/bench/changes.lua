-- What a plan and a journal add to a run.
local sys = require("runner").sys
local tools = require "tools"

---One script that patches each record: as it is, as a dry run, as a plan and with a journal.
local function patch(bench, namespace, count, rounds)
  local journal = bench.folder .. "/journal"
  local function peer(name, flag, answer_of)
    local function prepare()
      sys.remove(journal)
      local script = bench.peers .. "/klua.lua"
      local share = ("%d of %d"):format(count, bench.count)
      return { bench.klua, script, "patch", namespace, share, flag }, answer_of
    end
    return { name, prepare }
  end
  local function recorded()
    return select(2, sys.read(journal):gsub('"done":', ""))
  end
  return bench.runner:compare({
    peer "plain",
    peer("journal", "--journal=" .. journal, recorded),
    peer("dry_run", "--dry-run"),
    peer("plan", "--plan", tools.sum_matches "(%d+) changed\n$"),
  }, rounds, count)
end

return function(bench)
  local namespace, count = tools.filled_namespace(bench), bench.count
  local used = patch(bench, namespace, count, bench.rounds)
  local planned = { floor = used.dry_run, klua = used.plan }
  bench.report(("Plan %d patches: wall"):format(count), planned, "wall", "floor", 1.3)
  local journaled = { floor = used.plain, klua = used.journal }
  bench.report("Make them with a journal: wall", journaled, "wall", "floor", 1.5)
  local grown = { floor = patch(bench, namespace, count // 5, 1).journal, klua = used.journal }
  bench.report("The same: peak memory, over that for a fifth", grown, "memory", "floor", 1.25)
end
