-- Consuming live events.
local tools = require "tools"

---Both peers watch at once, while the records that the other jobs read are written.
local function watch(bench, namespace, count)
  tools.fill(bench, namespace, 0, 0)
  local watchers, used = {}, {}
  for _, peer in ipairs {
    table.unpack({ tools.script_peers(bench, "watch", namespace, tostring(count)) }, 1, 2),
  } do
    local watcher = bench.runner:start((peer[2]()))
    watchers[peer[1]] = watcher.first_words():find "watching" and watcher or error(watcher.stderr())
  end
  tools.fill(bench, namespace, 1, count)
  for name, watcher in pairs(watchers) do
    used[name] = watcher.finish()
    assert(tonumber(used[name].output) == tools.sum_up_to(count), name .. " gave another answer")
  end
  bench.Record:delete(namespace .. "/record-0")
  return used
end

return function(bench)
  bench.filled = tools.new_namespace(bench)
  local used = watch(bench, bench.filled, bench.count)
  bench.report(("Consume %d watch events: CPU"):format(bench.count), used, "cpu", "Python", 0.15)
end
