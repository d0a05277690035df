-- Holding every record, and looking each one up.
local many = require "many"
local tools = require "tools"

return function(bench)
  local namespace, more = tools.filled_namespace(bench), bench.count * 10
  local peers = { (tools.script_peers(bench, "cache", namespace, tostring(bench.count))) }
  local used = bench.runner:compare(peers, bench.rounds, tools.sum_up_to(bench.count))
  bench.report(("Cache %d: peak memory"):format(bench.count), used, "memory", nil, 30)
  local title = ("Cache %d, scripted: peak memory"):format(more)
  bench.report(title, many(bench, "cache", more), "memory", nil, 150)
end
