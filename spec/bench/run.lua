-- klua against its peers on a local cluster. `make bench` runs it:
--   run.lua BUILD-FOLDER OBJECTS ROUNDS [MORE-OBJECTS]
local jobs = require "jobs"
local records = require "records"
local runner = require "runner"

local sys = runner.sys
local build, count, rounds, more =
  arg[1], math.tointeger(arg[2]), math.tointeger(arg[3]), math.tointeger(arg[4])
local PEERS = { "floor", "kubectl", "Python", "kr8s", "klua" }
local UNITS = { wall = "%.3g s", cpu = "%.3g s", memory = "%.0f MB" }

local cluster <close> = klua.local_cluster()
local config = klua.json.decode(sys.read(cluster.kubeconfig))
local folder = cluster.kubeconfig:match "^(.*)/" .. "/bench"
sys.mkdir(folder)
local bench = {
  kube = cluster:connect(),
  klua = build .. "/klua",
  peers = arg[0]:match "^(.*)/" .. "/peers",
  folder = folder,
  ca_file = config.clusters[1].cluster["certificate-authority"],
  token = config.users[1].user.token,
  runner = runner.new {
    measure = build .. "/measure",
    folder = folder,
    env = { "KUBECONFIG=" .. cluster.kubeconfig, "HOME=" .. folder, "NO_PROXY=*", "no_proxy=*" },
  },
}
bench.Record = bench.kube:install(records.crd)

---Prints a row. The target is klua's figure over that of the peer `base`, or with no base, itself.
local function report(title, used, measure, base, target)
  local cells = { title }
  for i, name in ipairs(PEERS) do
    cells[i + 1] = used[name] and UNITS[measure]:format(used[name][measure]) or ""
  end
  local figure = used.klua[measure] / (base and used[base][measure] or 1)
  local ratio = base and ("%.2f x %s"):format(figure, base) or ""
  local goal = base and ("%.2f x"):format(target) or UNITS[measure]:format(target)
  print(
    ("| %s | %s | %s, %s |"):format(
      table.concat(cells, " | "),
      ratio,
      goal,
      figure <= target and "met" or "missed"
    )
  )
  io.flush()
end

local namespace = jobs.new_namespace(bench)
local watched = jobs.watch(bench, namespace, count)
local served =
  bench.kube:request("GET", records.PATH:format(namespace) .. "/record-1", { raw = true })
print(
  ("Kubernetes %s; records of %d bytes; medians of %d\n"):format(
    bench.kube:version().gitVersion,
    #served,
    rounds
  )
)
print(
  ("| Job | %s | Ratio | Target |\n|%s"):format(
    table.concat(PEERS, " | "),
    (" --- |"):rep(#PEERS + 3)
  )
)

local got = jobs.get(bench, namespace, rounds * 5)
report("Start, get one object: wall", got, "wall", "floor", 1.25)

local summed = jobs.sum(bench, namespace, count, rounds)
report(("Sum a field of %d: CPU"):format(count), summed, "cpu", "Python", 0.25)
report("The same: wall", summed, "wall", "floor", 1.15)
report("The same: peak memory", summed, "memory", nil, 25)

report(("Consume %d watch events: CPU"):format(count), watched, "cpu", "Python", 0.2)

local applied = jobs.apply(bench, count // 10, rounds)
report(("Apply %d: wall"):format(count // 10), applied, "wall", "floor", 1.15)
report(
  "The same as a bundle: wall",
  { kubectl = applied.kubectl, klua = applied.bundle },
  "wall",
  "kubectl",
  0.6
)

report(
  ("Validate %d from YAML: CPU"):format(count),
  jobs.validate(bench, count, rounds),
  "cpu",
  "kubectl",
  0.25
)

local routed = jobs.validate_routes(bench, count, rounds)
report(("Validate %d routes with CEL rules: wall"):format(count), routed, "wall", "floor", 0.1)

local patched = jobs.patch(bench, namespace, count, rounds)
local planned = { floor = patched.dry_run, klua = patched.plan }
report(("Plan %d patches: wall"):format(count), planned, "wall", "floor", 1.3)
local journaled = { floor = patched.plain, klua = patched.journal }
report("Make them with a journal: wall", journaled, "wall", "floor", 1.5)
local grown =
  { floor = jobs.patch(bench, namespace, count // 5, 1).journal, klua = patched.journal }
report("The same: peak memory, over that for a fifth", grown, "memory", "floor", 1.25)
report("List a namespace of 60 kinds: wall", jobs.survey(bench, 60, rounds), "wall", "kubectl", 0.2)

if more then
  report(
    ("Sum a field of %d: peak memory"):format(more),
    jobs.sum_more(bench, namespace, count, more),
    "memory",
    nil,
    25
  )
end
