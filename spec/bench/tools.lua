-- What the benchmark's sections share: peers' commands, their answers, and the records to read.
local records = require "records"
local sys = require("runner").sys

local tools = { PARALLEL = "16" }

function tools.sum_up_to(count)
  return count * (count + 1) // 2
end

function tools.sum_matches(pattern)
  return function(text)
    local sum = 0
    for digits in text:gmatch(pattern) do
      sum = sum + tonumber(digits)
    end
    return sum
  end
end

tools.sum_of_sizes = tools.sum_matches '"size":(%d+)'

function tools.fixed(name, argv, answer_of)
  return {
    name,
    function()
      return argv, answer_of
    end,
  }
end

function tools.script_peers(bench, job, ...)
  return tools.fixed("klua", { bench.klua, bench.peers .. "/klua.lua", job, ... }),
    tools.fixed("Python", { "python", bench.peers .. "/official.py", job, ... }),
    tools.fixed("kr8s", { "python", bench.peers .. "/with_kr8s.py", job, ... })
end

function tools.write_file(bench, name, text)
  sys.write(bench.folder .. "/" .. name, text, tonumber("600", 8))
  return bench.folder .. "/" .. name
end

---A curl command for these requests, each given as lines of its configuration. The token is the
---throwaway cluster's.
function tools.curl(bench, requests, ...)
  local shared = ('cacert = "%s"\nheader = "Authorization: Bearer %s"\n'):format(
    bench.ca_file,
    bench.token
  ) .. 'user-agent = "bench"\nfail\ngloboff\n'
  local config = shared .. table.concat(requests, "\nnext\n" .. shared)
  return {
    "curl",
    "--silent",
    "--show-error",
    "--config",
    tools.write_file(bench, "curl", config),
    ...,
  }
end

function tools.url(bench, namespace, rest)
  return ('url = "%s%s%s"'):format(bench.kube.server, records.PATH:format(namespace), rest)
end

function tools.new_namespace(bench)
  local made = bench.kube:resource("v1/Namespace"):create { metadata = { generateName = "bench-" } }
  return made.metadata.name
end

function tools.fill(bench, namespace, first, last)
  local Record = bench.Record.client:with({ namespace = namespace }):resource(bench.Record)
  local numbers = {}
  for n = first, last do
    numbers[#numbers + 1] = n
  end
  klua.map(numbers, function(n)
    Record:apply(records.new(n))
  end, { progress = "writing records" })
end

---The namespace with `bench.count` records. Whoever asks first has it filled.
function tools.filled_namespace(bench)
  if not bench.filled then
    bench.filled = tools.new_namespace(bench)
    tools.fill(bench, bench.filled, 1, bench.count)
  end
  return bench.filled
end

return tools
