-- A cluster with one node whose pods really run. Each worker has its own, so a spec may drain it.
local cluster = require "spec.helpers.cluster"
local expect = require "spec.helpers.expect"
local files = require "spec.helpers.files"
local klua = require "klua"
local launch = require "spec.helpers.node.launch"
local private = require "spec.helpers.private"
local process = require "spec.helpers.process"
local scope = require "spec.helpers.scope"

local merge = private("klua.base.options").merge

local node = {}

node.NAME = "node1"
node.IMAGE = "localhost/busybox:1"

local obstacle, running
-- Cases that run at once would each start a node.
local starting = private("klua.native.task").turns()

---Whether specs that need the node are run. Where it is required, they are run, and fail.
---@return boolean
function node.is_available()
  if obstacle == nil then
    obstacle = os.getenv "KLUA_REQUIRE_NODE" ~= "1" and launch.obstacle()
    obstacle = obstacle or false
  end
  return not obstacle
end

---@param define "it"|"describe"
local function unless_skipped(define)
  return function(name, fn)
    local busted = require "busted"
    if node.is_available() then
      busted[define](name, fn)
    else
      busted.pending(("%s (needs a node: %s)"):format(name, obstacle))
    end
  end
end

node.it = unless_skipped "it"
node.describe = unless_skipped "describe"

---Starts the node at first use.
function node.cluster()
  local _ <close> = not running and starting:take()
  if not running then
    local kubeconfig = os.getenv "KLUA_SPEC_NODE"
    if not kubeconfig then
      local started = launch.start(files.run_folder)
      scope.defer_to_exit(started.close)
      kubeconfig = started.kubeconfig
    end
    running = cluster.describe_cluster(kubeconfig)
  end
  return running
end

---A client whose default namespace is new. That is deleted afterwards, so that its pods stop.
---@param opts? table For klua.connect.
function node.client(opts)
  local admin = cluster.client(nil, node.cluster())
  scope.defer(function()
    admin:resource("v1/Namespace"):delete(admin.namespace)
  end)
  -- Pods are refused until the namespace has its account.
  admin:resource("v1/ServiceAccount"):wait("default", { timeout = expect.PATIENCE })
  local own = { kubeconfig = node.cluster().kubeconfig, namespace = admin.namespace }
  return klua.connect(merge(own, opts))
end

---Runs kubectl on the node's cluster, and returns its stdout. Raises if it fails.
function node.kubectl(args, opts)
  return cluster.kubectl(args, opts, node.cluster())
end

---The spec of a pod with no grace period. Its container "main" idles, unless it has a command.
---@param fields? table Fields of the container, and in `spec` those of the pod.
function node.pod_spec(fields)
  local container = merge({ name = "main", image = node.IMAGE }, fields)
  local spec = container.spec
  container.spec = nil
  if type(container.command) == "string" then
    container.command = { "sh", "-c", container.command }
  end
  return merge({ terminationGracePeriodSeconds = 0, containers = { container } }, spec)
end

---Creates a pod, and returns it once it is ready.
---@param fields? table As for `pod_spec`, but `name`, `labels` and `annotations` are the pod's.
function node.pod(kube, fields)
  local rest, metadata = merge(fields or {}), { name = cluster.unique "pod" }
  for _, key in ipairs { "name", "labels", "annotations" } do
    metadata[key], rest[key] = rest[key] or metadata[key], nil
  end
  local Pod = kube:resource "v1/Pod"
  Pod:create { metadata = metadata, spec = node.pod_spec(rest) }
  return Pod:wait(metadata.name, { condition = "Ready", timeout = expect.PATIENCE })
end

---Gives the node the images of an OCI or Docker archive. There is no registry to pull from.
---@param archive string A path.
function node.import_image(archive)
  local pid = files.read_file(node.cluster().kubeconfig:match "(.*)/" .. "/pid"):match "%d+"
  local script = 'exec nsenter --target "$1" --user --mount /run/parts/usr/bin/ctr '
    .. '--namespace k8s.io images import --snapshotter native - < "$2"'
  process.output { "sh", "-c", script, "sh", pid, archive }
end

return node
