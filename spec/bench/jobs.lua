-- The benchmark's jobs. Each returns what every peer used, by the peer's name.
local records = require "records"
local routes = require "routes"
local sys = require("runner").sys

local jobs = {}

local PAGE_SIZE, PARALLEL = 500, 16

local function sum_up_to(count)
  return count * (count + 1) // 2
end

local function sum_matches(pattern)
  return function(text)
    local sum = 0
    for digits in text:gmatch(pattern) do
      sum = sum + tonumber(digits)
    end
    return sum
  end
end

local sum_of_sizes = sum_matches '"size":(%d+)'

local function fixed(name, argv, answer_of)
  return {
    name,
    function()
      return argv, answer_of
    end,
  }
end

local function script_peers(bench, job, ...)
  return fixed("klua", { bench.klua, bench.peers .. "/klua.lua", job, ... }),
    fixed("Python", { "python", bench.peers .. "/official.py", job, ... }),
    fixed("kr8s", { "python", bench.peers .. "/with_kr8s.py", job, ... })
end

local function write_file(bench, name, text)
  sys.write(bench.folder .. "/" .. name, text, tonumber("600", 8))
  return bench.folder .. "/" .. name
end

---A curl command for these requests, each given as lines of its configuration. The token is the
---throwaway cluster's.
local function curl(bench, requests, ...)
  local shared = ('cacert = "%s"\nheader = "Authorization: Bearer %s"\n'):format(
    bench.ca_file,
    bench.token
  ) .. 'user-agent = "bench"\nfail\ngloboff\n'
  local config = shared .. table.concat(requests, "\nnext\n" .. shared)
  return { "curl", "--silent", "--show-error", "--config", write_file(bench, "curl", config), ... }
end

local function url(bench, namespace, rest)
  return ('url = "%s%s%s"'):format(bench.kube.server, records.PATH:format(namespace), rest)
end

local function new_namespace(bench)
  local made = bench.kube:resource("v1/Namespace"):create { metadata = { generateName = "bench-" } }
  return made.metadata.name
end

local function fill(bench, namespace, first, last)
  local Record = bench.Record.client:with({ namespace = namespace }):resource(bench.Record)
  local numbers = {}
  for n = first, last do
    numbers[#numbers + 1] = n
  end
  klua.map(numbers, function(n)
    Record:apply(records.new(n))
  end, { progress = "writing records" })
end

---Both peers watch at once, while the records that the other jobs read are written.
function jobs.watch(bench, namespace, count)
  fill(bench, namespace, 0, 0)
  local watchers, used = {}, {}
  for _, peer in ipairs {
    table.unpack({ script_peers(bench, "watch", namespace, tostring(count)) }, 1, 2),
  } do
    local watcher = bench.runner:start((peer[2]()))
    for _ = 1, 600 do
      klua.sleep(watcher.stderr() == "" and 0.1 or 0)
    end
    watchers[peer[1]] = watcher.stderr():find "watching" and watcher or error(watcher.stderr())
  end
  fill(bench, namespace, 1, count)
  for name, watcher in pairs(watchers) do
    used[name] = watcher.finish()
    assert(tonumber(used[name].output) == sum_up_to(count), name .. " gave another answer")
  end
  bench.Record:delete(namespace .. "/record-0")
  return used
end

function jobs.get(bench, namespace, rounds)
  local kubectl =
    { "kubectl", "get", "records", "record-1", "-n", namespace, "-o", "jsonpath={.spec.size}" }
  return bench.runner:compare({
    fixed("floor", curl(bench, { url(bench, namespace, "/record-1") }), sum_of_sizes),
    fixed("kubectl", kubectl),
    script_peers(bench, "get", namespace),
  }, rounds, 1)
end

---curl cannot follow continue tokens, so they are collected first.
local function page_requests(bench, namespace)
  local requests, token = {}, ""
  repeat
    requests[#requests + 1] =
      url(bench, namespace, ("?limit=%d&continue=%s"):format(PAGE_SIZE, token))
    local query = { limit = PAGE_SIZE, continue = token }
    token =
      bench.kube:request("GET", records.PATH:format(namespace), { query = query }).metadata.continue
  until token == ""
  return requests
end

function jobs.sum(bench, namespace, count, rounds)
  local kubectl =
    { "kubectl", "get", "records", "-n", namespace, "-o", "jsonpath={.items[*].spec.size}" }
  local function floor()
    return curl(bench, page_requests(bench, namespace)), sum_of_sizes
  end
  return bench.runner:compare({
    { "floor", floor },
    fixed("kubectl", kubectl, sum_matches "%d+"),
    script_peers(bench, "sum", namespace),
  }, rounds, sum_up_to(count))
end

---The sum again in klua alone, once the namespace has grown.
function jobs.sum_more(bench, namespace, count, total)
  fill(bench, namespace, count + 1, total)
  return bench.runner:compare({ (script_peers(bench, "sum", namespace)) }, 1, sum_up_to(total))
end

---Each run creates the records in a new namespace; the answer is what is stored there.
function jobs.apply(bench, count, rounds)
  local all = records.many(count)
  local list = { apiVersion = "v1", kind = "List", items = all }
  local file = write_file(bench, "records.json", klua.json.encode(list))
  local function peer(name, command_for)
    local function prepare()
      local namespace = new_namespace(bench)
      return command_for(namespace),
        function()
          return sum_of_sizes(klua.json.encode(bench.Record:list { namespace = namespace }))
        end
    end
    return { name, prepare }
  end
  local function floor(namespace)
    local requests = {}
    for i, record in ipairs(all) do
      local rest = "/" .. record.metadata.name .. "?fieldManager=bench&fieldValidation=Strict"
      requests[i] = table.concat({
        url(bench, namespace, rest),
        "request = PATCH",
        'header = "Content-Type: application/apply-patch+yaml"',
        "data = " .. klua.json.encode(klua.json.encode(record)),
      }, "\n")
    end
    return curl(bench, requests, "--parallel", "--parallel-max", tostring(PARALLEL))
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
  }, rounds, sum_up_to(count))
end

---One script that patches each record: as it is, as a dry run, as a plan and with a journal.
function jobs.patch(bench, namespace, count, rounds)
  local journal = bench.folder .. "/journal"
  local function peer(name, flag, answer_of)
    local function prepare()
      sys.remove(journal)
      local script = bench.peers .. "/klua.lua"
      return { bench.klua, script, "patch", namespace, tostring(count), flag }, answer_of
    end
    return { name, prepare }
  end
  local function recorded()
    return select(2, sys.read(journal):gsub('"done":', ""))
  end
  return bench.runner:compare({
    peer "plain",
    peer("journal", "--journal=" .. journal, recorded),
    peer("dry_run", "--dry-run"),
    peer("plan", "--plan", sum_matches "(%d+) changed\n$"),
  }, rounds, count)
end

---kubectl only reads the file; klua also validates it.
function jobs.validate(bench, count, rounds)
  local crd = write_file(bench, "crd.yaml", klua.yaml.encode(records.crd))
  local file = write_file(bench, "records.yaml", klua.yaml.encode_all(records.many(count)))
  local function lines(text)
    return select(2, text:gsub("\n", ""))
  end
  return bench.runner:compare({
    fixed("kubectl", { "kubectl", "label", "--local", "-f", file, "a=b", "-o", "name" }, lines),
    fixed("klua", { bench.klua, "validate", "--crds", crd, file }, sum_matches "(%d+) valid"),
  }, rounds, count)
end

---The floor has the server validate the routes, in dry runs. klua must leave no rule unchecked.
function jobs.validate_routes(bench, count, rounds)
  local crd_file = routes.crd_file(bench.peers:match "^(.*)/")
  local crd = klua.load_crds(crd_file)[1]
  bench.kube:install(crd)
  local all, requests = routes.many(crd, count), {}
  local address = ("%s/apis/%s/namespaces/default/%s"):format(
    bench.kube.server,
    crd.api_version,
    crd.plural
  )
  for i, route in ipairs(all) do
    requests[i] = table.concat({
      ('url = "%s?dryRun=All&fieldValidation=Strict"'):format(address),
      'header = "Content-Type: application/json"',
      "data = " .. klua.json.encode(klua.json.encode(route)),
      'output = "/dev/null"',
      'write-out = "%{http_code} "',
    }, "\n")
  end
  klua.sleep(5) -- until then, the server delays each create of a new type
  local function accepted(text)
    return select(2, text:gsub("201", ""))
  end
  local function fully_valid(text)
    local report = klua.json.decode(text)
    return report.unchecked == 0 and report.valid
  end
  local file = write_file(bench, "routes.yaml", klua.yaml.encode_all(all))
  return bench.runner:compare({
    fixed(
      "floor",
      curl(bench, requests, "--parallel", "--parallel-max", tostring(PARALLEL)),
      accepted
    ),
    fixed(
      "klua",
      { bench.klua, "validate", "--output", "json", "--crds", crd_file, file },
      fully_valid
    ),
  }, rounds, count)
end

---Lists a namespace that has one object of each of some custom kinds, added until it has `kinds`.
function jobs.survey(bench, kinds, rounds)
  local namespace = new_namespace(bench)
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
    fixed("kubectl", kubectl, sum_matches "%d+"),
    (script_peers(bench, "survey", namespace)),
  }, rounds, sum_up_to(#crds))
end

jobs.new_namespace = new_namespace

return jobs
