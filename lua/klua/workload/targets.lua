-- Which pods, and which container, a target means. A target is a pod's ref, or a workload or
-- Service object.
local address = require "klua.resource.address"
local conditions = require "klua.object.conditions"
local discovery = require "klua.client.discovery"
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local options = require "klua.base.options"
local read = require "klua.resource.read"
local selector = require "klua.object.selector"
local send = require "klua.resource.send"
local values = require "klua.base.values"

local targets = {}

local DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
local PHASE_RANKS = { Unknown = 1, Running = 2 }

-- In any other kind, a spec.selector may well select something that is no pod.
local SELECTS_PODS = values.set {
  "DaemonSet.apps",
  "Deployment.apps",
  "Job.batch",
  "ReplicaSet.apps",
  "ReplicationController",
  "Service",
  "StatefulSet.apps",
}

-- What kubectl takes before the slash, without a plural's s.
-- stylua: ignore
local TYPE_WORDS = values.set {
  "po", "pod", "deploy", "deployment", "sts", "statefulset", "ds", "daemonset", "rs", "replicaset",
  "rc", "replicationcontroller", "job", "svc", "service",
}

---`fn`, whose errors explain how a target in kubectl's manner, such as "deploy/web", was read.
---@param target any
---@param fn function
---@return function
function targets.explained(target, fn)
  local word, name = (type(target) == "string" and target or ""):match "^(%l+)/(.+)$"
  if not (word and (TYPE_WORDS[word] or TYPE_WORDS[word:match "^(.*)s$"])) then
    return fn
  end
  local function explain(err)
    local reason = errors.reason(err)
    if reason == "NotFound" or reason == "Forbidden" or reason == "Invalid" then
      local format = "%s; '%s' was read as a namespace: for a type, pass kube:resource(%q):get %q"
      err.message = format:format(err.message, word, word, name)
    end
  end
  local function all_results(...)
    return table.pack(fn(...))
  end
  return function(...)
    local results = errors.on_error(explain, all_results, ...)
    return table.unpack(results, 1, results.n)
  end
end

---Whether the target names one pod.
---@param target any
---@return boolean
function targets.is_pod(target)
  return type(target) ~= "table" or (target.kind or "Pod") == "Pod"
end

---The address of the pod, workload or Service. It reads no object.
---@param client klua.Client
---@param verb string For errors, such as "read logs of".
---@param target any
---@param opts table Checked options: `namespace` and `timeout` count.
---@return klua.Address
function targets.address(client, verb, target, opts)
  local R =
    discovery.resolve(client, targets.is_pod(target) and "v1/Pod" or target, options.deadline(opts))
  local where = { namespace = opts.namespace, timeout = opts.timeout }
  return targets.explained(target, address.of_ref)(R, verb, target, where)
end

---The label selector of a workload's or Service's pods. A custom kind gives it through its scale
---subresource.
---@param place klua.Address From `targets.address`.
---@param target table It is read again if it has no `spec`, as a reference has not.
---@return string
function targets.selector(place, target)
  local R, labels = place.resource, nil
  if SELECTS_PODS[identity.group_kind { apiVersion = R.api_version, kind = R.kind }] then
    labels = values.dig(target, "spec", "selector")
      or values.dig(send.request(place, {}), "spec", "selector")
  elseif values.position(R.subresources, "scale") then
    local scale = send.request(address.with(place, { subresource = "scale" }), {})
    labels = values.dig(scale, "status", "selector")
  else
    address.refuse(place, "expected a pod, a workload or a Service; a %s selects no pods", R.kind)
  end
  if not labels or labels == "" or (type(labels) == "table" and next(labels) == nil) then
    address.refuse(place, "it has no selector, so it has no pods")
  end
  return selector.labels(labels)
end

---@param pod klua.Object
---@return boolean
function targets.is_ready(pod)
  return values.dig(conditions.condition(pod, "Ready"), "status") == "True"
end

---What kubectl sorts pods by, the weightiest first. Each has a value, and whether more is better.
---@param pod klua.Object
---@return { [1]: any, more?: true }[]
local function merits(pod)
  local is_ready, restarts = targets.is_ready(pod), 0
  for _, status in ipairs(values.dig(pod, "status", "containerStatuses") or {}) do
    restarts = math.max(restarts, status.restartCount or 0)
  end
  local never = "9" -- Sorts after every time.
  return {
    { values.dig(pod, "spec", "nodeName") and 1 or 0, more = true },
    { PHASE_RANKS[values.dig(pod, "status", "phase")] or 0, more = true },
    { is_ready and 1 or 0, more = true },
    { pod.metadata.deletionTimestamp or never, more = true },
    { is_ready and values.dig(conditions.condition(pod, "Ready"), "lastTransitionTime") or never },
    { restarts },
    { pod.metadata.creationTimestamp or never },
    { pod.metadata.name },
  }
end

---@param a { [1]: any, more?: true }[]
---@param b { [1]: any, more?: true }[]
---@return boolean
local function is_better(a, b)
  for position, merit in ipairs(a) do
    local own, other = merit[1], b[position][1]
    if own ~= other and merit.more then
      return own > other
    elseif own ~= other then
      return own < other
    end
  end
  return false
end

---The pod that kubectl would pick: running, ready, staying, and ready for the longest time.
---@param pods klua.Object[]
---@return klua.Object?
function targets.best(pods)
  local best, best_merits
  for _, pod in ipairs(pods) do
    local own = merits(pod)
    if not best or is_better(own, best_merits) then
      best, best_merits = pod, own
    end
  end
  return best
end

---The pod that a target means now. A pod's ref gives that pod, whatever its state. A workload or
---Service gives its best pod, and raises NotFound if none runs. Each call reads afresh.
---@param client klua.Client
---@param verb string
---@param target any
---@param opts table Checked options: `namespace` and `timeout` count.
---@return klua.Object pod
---@return klua.Address place Of that pod, with the call's deadline.
function targets.pod(client, verb, target, opts)
  local place = targets.address(client, verb, target, opts)
  if targets.is_pod(target) then
    return targets.explained(target, send.request)(place, {}), place
  end
  local Pod = discovery.resolve(client, "v1/Pod", place.deadline)
  local labels = targets.selector(place, target)
  local pod = targets.best(read.list(Pod, {
    namespace = place.resource.namespaced and place.namespace or opts.namespace or client.namespace,
    labels = labels,
    timeout = options.time_left(place.deadline),
  }))
  if not pod then
    error(address.failure(place, "NotFound", "no pod matches its selector " .. labels))
  end
  local phase = values.dig(pod, "status", "phase")
  if phase ~= "Running" then
    local problem = ("none of its pods is running: %s is %s"):format(pod.metadata.name, phase)
    error(address.failure(place, "NotFound", problem))
  end
  return pod, address.with(address.of_ref(Pod, verb, pod, {}), { deadline = place.deadline })
end

---The names of a pod's containers: the init containers, the ordinary ones, the ephemeral ones.
---@param pod klua.Object
---@return string[]
function targets.containers(pod)
  local names = {}
  for _, field in ipairs { "initContainers", "containers", "ephemeralContainers" } do
    for _, container in ipairs(values.dig(pod, "spec", field) or {}) do
      table.insert(names, container.name)
    end
  end
  return names
end

---The container that the pod's annotation names, or else its first.
---@param pod klua.Object
---@return string
function targets.default_container(pod)
  local named = values.dig(pod, "metadata", "annotations", DEFAULT_CONTAINER)
  if named and values.position(targets.containers(pod), named) then
    return named
  end
  return pod.spec.containers[1].name
end

---The container that was asked for, which the pod must have; or else the default one.
---@param place klua.Address For errors.
---@param pod klua.Object
---@param wanted? string
---@return string
function targets.container(place, pod, wanted)
  local names = targets.containers(pod)
  if wanted and not values.position(names, wanted) then
    local format = "the pod %s has no container '%s'; it has %s"
    address.refuse(place, format, pod.metadata.name, wanted, table.concat(names, ", "))
  end
  return wanted or targets.default_container(pod)
end

return targets
