-- klua against its peers on a local cluster. `make bench` runs it:
--   run.lua BUILD-FOLDER OBJECTS ROUNDS MORE-OBJECTS [SECTION...]
local records = require "records"
local runner = require "runner"

local sys = runner.sys
local build = arg[1]
-- Each is a file that returns a function of `bench`. The watch writes the records that others read.
local SECTIONS = {
  "watch",
  "start",
  "scan",
  "cache",
  "apply",
  "validate",
  "changes",
  "survey",
  "admission",
  "pods",
  "more",
}
local PEERS = { "floor", "kubectl", "Python", "kr8s", "klua" }
local UNITS = { wall = "%.3g s", cpu = "%.3g s", memory = "%.0f MB" }

local cluster <close> = klua.local_cluster()
local config = klua.json.decode(sys.read(cluster.kubeconfig))
local folder = cluster.kubeconfig:match "^(.*)/" .. "/bench"
sys.mkdir(folder)
local bench = {
  count = math.tointeger(arg[2]),
  rounds = math.tointeger(arg[3]),
  more = math.tointeger(arg[4]),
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
function bench.report(title, used, measure, base, target)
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

bench.Record:apply(records.new(1))
local served =
  bench.kube:request("GET", records.PATH:format "default" .. "/record-1", { raw = true })
print(
  ("Kubernetes %s; records of %d bytes; medians of %d\n"):format(
    bench.kube:version().gitVersion,
    #served,
    bench.rounds
  )
)
print(
  ("| Job | %s | Ratio | Target |\n|%s"):format(
    table.concat(PEERS, " | "),
    (" --- |"):rep(#PEERS + 3)
  )
)

for _, section in ipairs(arg[5] and { table.unpack(arg, 5) } or SECTIONS) do
  require(section)(bench)
end
