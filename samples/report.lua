#!/usr/bin/env klua
-- A report over any number of objects: the CPU and memory that pods request, by namespace.
-- `each` holds two pages at most, so memory stays flat on a large cluster.
--   klua samples/report.lua

klua.args { "Sum the CPU and memory that pods request, by namespace." }

local totals, namespaces = {}, {}

for pod in kube:resource("v1/Pod"):each { all_namespaces = true } do
  local namespace = pod.metadata.namespace
  if not totals[namespace] then
    totals[namespace] = { pods = 0, cpu = 0, memory = 0 }
    table.insert(namespaces, namespace)
  end
  local total = totals[namespace]
  total.pods = total.pods + 1
  for _, container in ipairs(pod.spec.containers) do
    local requests = klua.dig(container, "resources", "requests") or {}
    total.cpu = total.cpu + klua.quantity(requests.cpu or "0")
    total.memory = total.memory + klua.quantity(requests.memory or "0")
  end
end

table.sort(namespaces)
print(("%-30s %6s %8s %10s"):format("NAMESPACE", "PODS", "CPU", "MEMORY"))
for _, namespace in ipairs(namespaces) do
  local total = totals[namespace]
  print(("%-30s %6d %8.2f %8.0fMi"):format(namespace, total.pods, total.cpu, total.memory / 2 ^ 20))
end
