-- webhook.lua VERB NAMESPACE COUNT: admits that many records, and prints the CPU time that it took.
local verb, namespace, left = arg[1], arg[2], tonumber(arg[3])

local HANDLERS = {
  validate = function(record)
    left = left - 1
    return record.spec.size >= 0, "the size is negative"
  end,
  mutate = function(record)
    left = left - 1
    record.spec.size = 2 * record.spec.size
    klua.set(record, "metadata", "labels", "example.com/checked", "yes")
  end,
}

local _ <close> = klua
  .webhook({
    resource = kube:resource "bench.example.com/v1/Record",
    namespace = namespace,
    failure_policy = "Fail",
    [verb] = HANDLERS[verb],
  })
  :start()
io.stderr:write "serving\n"
local started = os.clock()
while left > 0 do
  klua.sleep(0.2)
end
print(os.clock() - started)
