-- Listing every kind of a namespace.
local records = require "records"
local tools = require "tools"

---Lists a namespace that has one object of each of some custom kinds, added until it has `kinds`.
local function survey(bench, kinds, rounds)
  local namespace = tools.new_namespace(bench)
  local function plurals()
    local names = {}
    for _, R in ipairs(bench.kube:resources { verb = "list" }) do
      if R.namespaced then
        table.insert(names, R.group == "" and R.plural or R.plural .. "." .. R.group)
      end
    end
    return names
  end
  local crds = {}
  for n = 1, kinds - #plurals() do
    crds[n] = klua.copy(records.crd)
    crds[n].metadata.name = ("kind%ds.bench.example.com"):format(n)
    crds[n].spec.names = { kind = "Kind" .. n, plural = ("kind%ds"):format(n) }
  end
  klua.map(crds, function(crd, n)
    local record = records.new(n)
    record.kind, record.metadata.namespace = crd.spec.names.kind, namespace
    bench.kube:install(crd):create(record)
  end)
  -- kubectl is spared finding the kinds, which would take it another command.
  local kubectl = { "kubectl", "get", table.concat(plurals(), ","), "-n", namespace }
  table.insert(kubectl, "--output=jsonpath={.items[*].spec.size}")
  return bench.runner:compare({
    tools.fixed("kubectl", kubectl, tools.sum_matches "%d+"),
    (tools.script_peers(bench, "survey", namespace)),
  }, rounds, tools.sum_up_to(#crds))
end

return function(bench)
  local used = survey(bench, 60, bench.rounds)
  bench.report("List a namespace of 60 kinds: wall", used, "wall", "kubectl", 0.2)
end
