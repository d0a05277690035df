-- A bundle of 1,000 custom resources against `kubectl apply --server-side`: the wall time of each
-- command, in turns, on one local cluster. It fails when the median ratio is over the target.
--   build/klua spec/bench/bundle.lua [ROUNDS]
local klua = require "klua"

local private = debug.getregistry()["klua.require"]
local core, sys = private "klua.native.core", private "klua.native.sys"

local COUNT, TARGET = 1000, 0.6
local rounds = tonumber((...) or 5)

local cluster <close> = klua.local_cluster()
local client = cluster:connect()
local folder <close> = setmetatable({ path = sys.temp_dir "klua-bench-" }, {
  __close = function(self)
    sys.remove(self.path)
  end,
})
local manifest, log = folder.path .. "/widgets.yaml", folder.path .. "/log"

local fields = { size = { type = "integer" }, colour = { type = "string" } }
local Widget = client:install(klua.crd {
  group = "bench.example.com",
  version = "v1",
  kind = "Widget",
  schema = { type = "object", properties = { spec = { type = "object", properties = fields } } },
})
local widgets = {}
for i = 1, COUNT do
  widgets[i] = Widget:new { metadata = { name = "w" .. i }, spec = { size = i, colour = "red" } }
end
sys.write(manifest, klua.yaml.encode_all(widgets))

local commands = {
  klua = { sys.realpath "/proc/self/exe", "-e", ("klua.bundle(%q):apply(kube)"):format(manifest) },
  kubectl = {
    assert(private("klua.local.programs").find "kubectl", "kubectl is not installed"),
    "--cache-dir=" .. folder.path,
    "apply",
    "--server-side",
    "--filename=" .. manifest,
  },
}

---Seconds for one command to create them all in a new namespace.
local function measure(name, round)
  local namespace, command = ("%s-%d"):format(name, round), commands[name]
  client:create { apiVersion = "v1", kind = "Namespace", metadata = { name = namespace } }
  local argv = { command[1], "--kubeconfig", cluster.kubeconfig, "-n", namespace }
  table.move(command, 2, #command, #argv + 1, argv)
  local started = core.now()
  local process <close> = sys.spawn(argv, { stderr = log })
  local status, seconds = process:wait(), core.now() - started
  assert(status == 0, sys.read(log))
  assert(#Widget:list { namespace = namespace, metadata_only = true } == COUNT)
  return seconds
end

local ratios = {}
-- Round 0 warms the server and kubectl's cache.
for round = 0, rounds do
  local seconds = {}
  for _, name in ipairs(round % 2 == 0 and { "kubectl", "klua" } or { "klua", "kubectl" }) do
    seconds[name] = measure(name, round)
  end
  if round > 0 then
    ratios[round] = seconds.klua / seconds.kubectl
    print(
      ("klua %.2f s, kubectl %.2f s: %.2f"):format(seconds.klua, seconds.kubectl, ratios[round])
    )
  end
end
table.sort(ratios)
local median = ratios[(rounds + 1) // 2]
print(("bundle of %d: %.2f of kubectl's time (target %.1f)"):format(COUNT, median, TARGET))
assert(median <= TARGET, "over the target")
