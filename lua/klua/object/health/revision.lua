-- Which pods run a workload's present template.
local builtin = require "klua.object.health.builtin"
local identity = require "klua.object.identity"
local signals = require "klua.object.health.signals"
local values = require "klua.base.values"

local revision = {}

local DEPLOYMENT_REVISION = "deployment.kubernetes.io/revision"
local DAEMON_SET_GENERATION = "deprecated.daemonset.template.generation"

---Gives the objects of a type that the labels match, in the workload's namespace.
---@alias klua.Lister fun(type_name: string, labels: table): klua.Object[]

---@param obj klua.Object
---@param name string
---@return string?
local function annotation(obj, name)
  return values.dig(obj, "metadata", "annotations", name)
end

---@param list klua.Lister
---@param type_name string
---@param owner klua.Object
---@return klua.Object[]
local function owned(list, type_name, owner)
  return values.filter(list(type_name, owner.spec.selector), function(obj)
    return identity.is_owned_by(obj, owner.metadata.uid) and not obj.metadata.deletionTimestamp
  end)
end

---@param owner klua.Object
---@param list klua.Lister
---@return klua.Object[]
local function all_pods(owner, list)
  return owned(list, "v1/Pod", owner)
end

---@param pods klua.Object[]
---@param label string
---@param value? string
---@return klua.Object[]
local function labelled(pods, label, value)
  return values.filter(pods, function(pod)
    return value ~= nil and values.dig(pod, "metadata", "labels", label) == value
  end)
end

---@type table<string, fun(obj: klua.Object, list: klua.Lister): klua.Object[]>
local FINDERS = {
  ["apps/Deployment"] = function(deployment, list)
    local number = annotation(deployment, DEPLOYMENT_REVISION)
    for _, set in ipairs(number and owned(list, "apps/v1/ReplicaSet", deployment) or {}) do
      if annotation(set, DEPLOYMENT_REVISION) == number then
        return all_pods(set, list)
      end
    end
    return {}
  end,
  ["apps/StatefulSet"] = function(set, list)
    local wanted = signals.status(set).updateRevision
    return labelled(all_pods(set, list), "controller-revision-hash", wanted)
  end,
  ["apps/DaemonSet"] = function(set, list)
    local wanted = annotation(set, DAEMON_SET_GENERATION)
    return labelled(all_pods(set, list), "pod-template-generation", wanted)
  end,
  ["apps/ReplicaSet"] = all_pods,
  ["batch/Job"] = all_pods,
  ReplicationController = all_pods,
  Pod = function(pod)
    return { pod }
  end,
}

---None for a kind that has no pods, or while its status is about an older template.
---@param obj klua.Object
---@param list klua.Lister
---@return klua.Object[]
function revision.pods(obj, list)
  local find = FINDERS[builtin.group_kind(obj)]
  if not find or obj.metadata.deletionTimestamp or signals.is_outdated(obj) then
    return {}
  end
  return find(obj, list)
end

return revision
