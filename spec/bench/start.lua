-- Starting, and getting one object.
local tools = require "tools"

local function get(bench, namespace, rounds)
  local static = bench.klua:gsub("klua$", "static/klua")
  local kubectl =
    { "kubectl", "get", "records", "record-1", "-n", namespace, "-o", "jsonpath={.spec.size}" }
  return bench.runner:compare({
    tools.fixed(
      "floor",
      tools.curl(bench, { tools.url(bench, namespace, "/record-1") }),
      tools.sum_of_sizes
    ),
    tools.fixed("kubectl", kubectl),
    tools.fixed("static", { static, bench.peers .. "/klua.lua", "get", namespace }),
    tools.script_peers(bench, "get", namespace),
  }, rounds, 1)
end

return function(bench)
  local namespace = tools.new_namespace(bench)
  tools.fill(bench, namespace, 1, 1)
  local used = get(bench, namespace, bench.rounds * 5)
  bench.report("Start, get one object: wall", used, "wall", "floor", 1.25)
  local static = { floor = used.floor, klua = used.static }
  bench.report("The same, static build: wall", static, "wall", "floor", 0.65)
end
