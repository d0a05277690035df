-- The scan again in klua alone, once the namespace has grown to MORE_OBJECTS.
local tools = require "tools"

return function(bench)
  if not bench.more then
    return
  end
  local namespace = tools.filled_namespace(bench)
  tools.fill(bench, namespace, bench.count + 1, bench.more)
  local peers = { (tools.script_peers(bench, "sum", namespace)) }
  local used = bench.runner:compare(peers, 1, tools.sum_up_to(bench.more))
  bench.report(("Sum a field of %d: peak memory"):format(bench.more), used, "memory", nil, 25)
end
