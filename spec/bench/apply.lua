-- Creating records by server-side apply.
local records = require "records"
local tools = require "tools"

---Each run creates the records in a new namespace; the answer is what is stored there.
local function apply(bench, count, rounds)
  local all = records.many(count)
  local list = { apiVersion = "v1", kind = "List", items = all }
  local file = tools.write_file(bench, "records.json", klua.json.encode(list))
  local function peer(name, command_for)
    local function prepare()
      local namespace = tools.new_namespace(bench)
      return command_for(namespace),
        function()
          return tools.sum_of_sizes(klua.json.encode(bench.Record:list { namespace = namespace }))
        end
    end
    return { name, prepare }
  end
  local function floor(namespace)
    local requests = {}
    for i, record in ipairs(all) do
      local rest = "/" .. record.metadata.name .. "?fieldManager=bench&fieldValidation=Strict"
      requests[i] = table.concat({
        tools.url(bench, namespace, rest),
        "request = PATCH",
        'header = "Content-Type: application/apply-patch+yaml"',
        "data = " .. klua.json.encode(klua.json.encode(record)),
      }, "\n")
    end
    return tools.curl(bench, requests, "--parallel", "--parallel-max", tools.PARALLEL)
  end
  local function in_klua(job)
    return function(namespace)
      return { bench.klua, bench.peers .. "/klua.lua", job, namespace, file }
    end
  end
  return bench.runner:compare({
    peer("floor", floor),
    peer("kubectl", function(namespace)
      return { "kubectl", "apply", "--server-side", "-n", namespace, "-f", file }
    end),
    peer("klua", in_klua "apply"),
    peer("bundle", in_klua "bundle"),
  }, rounds, tools.sum_up_to(count))
end

return function(bench)
  local count = bench.count // 10
  local used = apply(bench, count, bench.rounds)
  bench.report(("Apply %d: wall"):format(count), used, "wall", "floor", 1.15)
  local bundled = { kubectl = used.kubectl, klua = used.bundle }
  bench.report("The same as a bundle: wall", bundled, "wall", "kubectl", 0.6)
end
