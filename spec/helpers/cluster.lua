-- The real cluster that all specs share.
local files = require "spec.helpers.files"
local klua = require "klua"
local private = require "spec.helpers.private"
local process = require "spec.helpers.process"
local scope = require "spec.helpers.scope"

local merge = private("klua.base.options").merge
local sys = private "klua.native.sys"

local M = {}

local shared
-- Cases that run at once would each start a cluster.
local starting = private("klua.native.task").turns()

---@param kubeconfig string One that klua wrote for a local cluster.
function M.describe_cluster(kubeconfig)
  local config = klua.json.decode(files.read_file(kubeconfig))
  local cluster = config.clusters[1].cluster
  assert(cluster.server:find "^https://127%.0%.0%.1:", "specs run only on a local cluster")
  return {
    kubeconfig = kubeconfig,
    context = config["current-context"],
    server = cluster.server,
    port = tonumber(cluster.server:match "%d+$"),
    ca_file = cluster["certificate-authority"],
    token = config.users[1].user.token,
  }
end

---@param defer fun(cleanup: fun())
local function start(defer)
  -- Not in TMPDIR, which the running spec may have pointed at a folder of its own.
  local plane = private("klua.local.plane").start(sys.temp_dir("cluster-", files.run_folder))
  defer(function()
    plane:stop()
  end)
  return M.describe_cluster(plane.kubeconfig), plane
end

function M.cluster()
  local _ <close> = not shared and starting:take()
  if not shared then
    local running = sys.getenv "KLUA_SPEC_CLUSTER"
    shared = running and M.describe_cluster(running) or start(scope.defer_to_exit)
  end
  return shared
end

---A cluster for this spec or block alone, whose API server it may kill.
function M.own_cluster()
  local cluster, plane = start(scope.defer)
  function cluster.kill_api_server()
    plane:kill "kube-apiserver"
  end
  function cluster.start_api_server()
    plane:start_api_server()
  end
  return cluster
end

---A name that no other spec or run uses.
---@param prefix? string
function M.unique(prefix)
  return ("%s-%s"):format(prefix or "spec", sys.hash("sha256", sys.random(16)):sub(1, 8))
end

---A client of the shared cluster, whose default namespace is new.
---@param opts? table For klua.connect.
---@param cluster? table In place of the shared one.
function M.client(opts, cluster)
  local own = { kubeconfig = (cluster or M.cluster()).kubeconfig, namespace = M.unique() }
  klua
    .connect({ kubeconfig = own.kubeconfig })
    :create { apiVersion = "v1", kind = "Namespace", metadata = { name = own.namespace } }
  return klua.connect(merge(own, opts))
end

---Runs kubectl on the shared cluster, and returns its stdout. Raises if it fails.
---@param cluster? table In place of the shared one.
function M.kubectl(args, opts, cluster)
  local kubeconfig = (cluster or M.cluster()).kubeconfig
  local argv = { "kubectl", "--kubeconfig=" .. kubeconfig, table.unpack(args) }
  return process.output(argv, opts)
end

return M
