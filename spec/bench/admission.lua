-- What a webhook spends on each review that the API server sends it, over TLS.
local records = require "records"
local tools = require "tools"

return function(bench)
  local namespace = tools.new_namespace(bench)
  local Record = bench.kube:with({ namespace = namespace }):resource(bench.Record)
  for _, verb in ipairs { "validate", "mutate" } do
    local script = bench.peers .. "/webhook.lua"
    local job = bench.runner:start { bench.klua, script, verb, namespace, tostring(bench.count) }
    assert(job.first_words():find "serving", job.stderr())
    for n = 1, bench.count do
      local admitted = Record:create(records.new(n), { dry_run = true })
      assert(verb == "validate" or admitted.spec.size == 2 * n, "the record was not mutated")
    end
    local used = { klua = { cpu = tonumber(job.finish().output) / bench.count } }
    bench.report(("One admission, to %s: CPU"):format(verb), used, "cpu", nil, 0.001)
  end
end
