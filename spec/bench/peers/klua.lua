-- The benchmark's jobs in klua: klua.lua JOB NAMESPACE [ARGUMENT]
local job, namespace, argument = ...
local Record = kube:with({ namespace = namespace }):resource "bench.example.com/v1/Record"

if job == "get" then
  print(Record:get("record-1").spec.size)
elseif job == "sum" or job == "sum-only" then
  local sum = 0
  for record in Record:each { only = job == "sum-only" and { "spec.size" } or nil } do
    sum = sum + record.spec.size
  end
  print(sum)
elseif job == "cache" then
  local sum, cache <close> = 0, Record:cache()
  for n = 1, tonumber(argument) do
    sum = sum + cache:get("record-" .. n).spec.size
  end
  print(sum)
elseif job == "survey" then
  local sum = 0
  for _, size in ipairs(klua.query(Record.client:list "*", "[*].spec.size")) do
    sum = sum + size
  end
  print(sum)
elseif job == "apply" then
  local file <close> = assert(io.open(argument))
  klua.map(klua.json.decode(file:read "a").items, function(record)
    Record:apply(record)
  end)
elseif job == "bundle" then
  klua.bundle({ files = argument, namespace = namespace }):apply(kube, { wait = false })
elseif job == "patch" then
  local names, mark = {}, klua.time.now() .. ""
  -- In the order of a list, but without one: the server takes five times as long for that when its
  -- cache is stale, which depends on the run before.
  local count, total = argument:match "^(%d+) of (%d+)$"
  for n = 1, tonumber(total) do
    names[n] = "record-" .. n
  end
  table.sort(names)
  names = table.move(names, 1, tonumber(count), 1, {})
  klua.map(names, function(name)
    Record:patch(name, { spec = { settings = { mark = mark } } })
  end)
  print(#names)
elseif job == "watch" then
  local sum, left = 0, tonumber(argument)
  for _, record in Record:watch() do
    if record.spec.size == 0 then
      io.stderr:write "watching\n"
    else
      sum, left = sum + record.spec.size, left - 1
    end
    if left == 0 then
      break
    end
  end
  print(sum)
end
