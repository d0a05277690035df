-- Reading every record.
local many = require "many"
local records = require "records"
local tools = require "tools"

local PAGE_SIZE = 500

---curl cannot follow continue tokens, so they are collected first.
local function page_requests(bench, namespace)
  local requests, token = {}, ""
  repeat
    requests[#requests + 1] =
      tools.url(bench, namespace, ("?limit=%d&continue=%s"):format(PAGE_SIZE, token))
    local query = { limit = PAGE_SIZE, continue = token }
    token =
      bench.kube:request("GET", records.PATH:format(namespace), { query = query }).metadata.continue
  until token == ""
  return requests
end

local function compressed(requests)
  for position, request in ipairs(requests) do
    requests[position] = request .. "\ncompressed"
  end
  return requests
end

local function sum(bench, namespace, count, rounds)
  local kubectl =
    { "kubectl", "get", "records", "-n", namespace, "-o", "jsonpath={.items[*].spec.size}" }
  local function floor()
    return tools.curl(bench, page_requests(bench, namespace)), tools.sum_of_sizes
  end
  local function gzip()
    return tools.curl(bench, compressed(page_requests(bench, namespace))), tools.sum_of_sizes
  end
  return bench.runner:compare({
    { "floor", floor },
    { "gzip", gzip },
    tools.fixed("only", { bench.klua, bench.peers .. "/klua.lua", "sum-only", namespace }),
    tools.fixed("kubectl", kubectl, tools.sum_matches "%d+"),
    tools.script_peers(bench, "sum", namespace),
  }, rounds, tools.sum_up_to(count))
end

return function(bench)
  local used = sum(bench, tools.filled_namespace(bench), bench.count, bench.rounds)
  bench.report(("Sum a field of %d: CPU"):format(bench.count), used, "cpu", "Python", 0.17)
  bench.report("The same: wall", used, "wall", "floor", 1.15)
  bench.report("The same: peak memory", used, "memory", nil, 25)
  local only = { floor = used.gzip, klua = used.only }
  bench.report("The same with `only`, curl with gzip: CPU", only, "cpu", "floor", 1.6)
  local count = bench.count * 100
  local title = ("The same over %d, scripted: peak memory"):format(count)
  bench.report(title, many(bench, "sum", count), "memory", nil, 16)
end
