-- The health of the kinds that Kubernetes ships, and of custom resources by the usual conditions.
local containers = require "klua.object.health.containers"
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local json = require "klua.native.json"
local native_resource = require "klua.native.resource"
local signals = require "klua.object.health.signals"

local builtin = {}

local condition_is, describe = signals.condition_is, signals.describe

---@alias klua.BuiltinCheck fun(obj: table, spec: table, status: table): klua.HealthStatus, string

---The first count that falls short of `wanted`, in words. Each is a field of status and its label.
---@param status table
---@param wanted integer
---@param ... string
---@return string?
local function shortfall(status, wanted, ...)
  for i = 1, select("#", ...), 2 do
    local field, label = select(i, ...)
    if (status[field] or 0) < wanted then
      return ("%d of %d replicas are %s"):format(status[field] or 0, wanted, label)
    end
  end
end

---@param status table
---@param wanted integer
---@return string?
local function surplus(status, wanted)
  local extra = (status.replicas or 0) - wanted
  return extra > 0 and ("%d old replicas have yet to stop"):format(extra) or nil
end

---@param obstacle? string|false
---@param message string
---@return klua.HealthStatus
---@return string
local function healthy_unless(obstacle, message)
  return obstacle and "Progressing" or "Healthy", obstacle or message
end

---@param name string
---@return klua.BuiltinCheck
local function by_condition(name)
  return function(obj)
    local condition = signals.condition(obj, name)
    local text = condition and describe(condition) or ("there is no condition %s yet"):format(name)
    return healthy_unless(not condition_is(obj, name, "True") and text, text)
  end
end

---@param phases table<string, klua.HealthStatus>
---@return klua.BuiltinCheck
local function by_phase(phases)
  return function(_, _, status)
    return phases[status.phase] or "Progressing", "phase is " .. (status.phase or "Pending")
  end
end

---@type klua.BuiltinCheck
local function deployment(obj, spec, status)
  local wanted, progressing = spec.replicas or 1, signals.condition(obj, "Progressing")
  if progressing and progressing.reason == "ProgressDeadlineExceeded" then
    return "Degraded", describe(progressing)
  elseif spec.paused then
    return "Suspended", "the rollout is paused"
  end
  local unavailable = condition_is(obj, "Available", "False")
  local obstacle = shortfall(status, wanted, "updatedReplicas", "updated")
    or surplus(status, wanted)
    or shortfall(status, wanted, "readyReplicas", "ready", "availableReplicas", "available")
    or unavailable and describe(unavailable)
  -- Pods that a quota or a policy refuses show nowhere else.
  local refused = obstacle and condition_is(obj, "ReplicaFailure", "True")
  if refused then
    obstacle = ("%s; %s"):format(obstacle, describe(refused))
  end
  return healthy_unless(obstacle, ("%d replicas are available"):format(wanted))
end

---@type klua.BuiltinCheck
local function stateful_set(_, spec, status)
  local wanted, strategy = spec.replicas or 1, spec.updateStrategy or {}
  local partition = (strategy.rollingUpdate or {}).partition or 0
  local obstacle = shortfall(status, wanted, "readyReplicas", "ready") or surplus(status, wanted)
  -- Unlike a Deployment, it has no condition for a pod that is refused.
  local made = status.replicas or 0
  if made < wanted and made == (status.readyReplicas or 0) then
    obstacle = obstacle .. "; the next pod has not been made, and kube:events may say why"
  elseif not obstacle and strategy.type ~= "OnDelete" then
    if partition > 0 then
      obstacle = shortfall(status, wanted - partition, "updatedReplicas", "updated")
    elseif status.currentRevision ~= status.updateRevision then
      obstacle = "the rollout has not finished"
    end
  end
  return healthy_unless(obstacle, ("%d replicas are ready"):format(wanted))
end

---@type klua.BuiltinCheck
local function daemon_set(_, spec, status)
  local wanted = status.desiredNumberScheduled or 0
  local rolls = (spec.updateStrategy or {}).type ~= "OnDelete"
  local obstacle = not status.observedGeneration and "its controller has not seen it yet"
    or rolls and shortfall(status, wanted, "updatedNumberScheduled", "updated")
    or shortfall(status, wanted, "numberReady", "ready", "numberAvailable", "available")
  return healthy_unless(obstacle, ("%d replicas are available"):format(wanted))
end

---@type klua.BuiltinCheck
local function replica_set(obj, spec, status)
  local wanted, failure = spec.replicas or 1, condition_is(obj, "ReplicaFailure", "True")
  local obstacle = failure and describe(failure)
    or shortfall(status, wanted, "readyReplicas", "ready", "availableReplicas", "available")
    or surplus(status, wanted)
  return healthy_unless(obstacle, ("%d replicas are available"):format(wanted))
end

-- A pod that finds no node stays Progressing: an autoscaler may be adding one.
---@type klua.BuiltinCheck
local function pod(obj, _, status)
  if status.phase == "Succeeded" then
    return "Healthy", "it has succeeded"
  elseif status.phase == "Running" and condition_is(obj, "Ready", "True") then
    return "Healthy", "it is running and ready"
  end
  local faults = containers.faults(obj)
  for _, fault in ipairs(faults) do
    if fault.reason == "CrashLoopBackOff" or fault.kind == "invalid" then
      return "Degraded", fault.text
    end
  end
  local unscheduled = condition_is(obj, "PodScheduled", "False")
  local obstacle = faults[1] and faults[1].text
    or containers.starting(obj)
    or unscheduled and describe(unscheduled)
  return "Progressing",
    obstacle or ("phase is %s, and it is not ready"):format(status.phase or "Pending")
end

---@type klua.BuiltinCheck
local function job(obj, spec, status)
  if condition_is(obj, "Complete", "True") then
    return "Healthy", "it is complete"
  elseif spec.suspend or condition_is(obj, "Suspended", "True") then
    return "Suspended", "it is suspended"
  end
  local format = "%d active, %d succeeded, %d failed"
  return "Progressing", format:format(status.active or 0, status.succeeded or 0, status.failed or 0)
end

---@type klua.BuiltinCheck
local function service(_, spec, status)
  local addresses = signals.part(signals.part(status, "loadBalancer"), "ingress")
  local unassigned = spec.type == "LoadBalancer" and addresses[1] == nil
  return healthy_unless(unassigned and "its load balancer has no address yet", "")
end

---@type klua.BuiltinCheck
local function autoscaler(obj)
  -- At autoscaling/v1, the conditions are in an annotation.
  local annotations = signals.part(signals.part(obj, "metadata"), "annotations")
  local text = annotations["autoscaling.alpha.kubernetes.io/conditions"]
  if type(text) == "string" then
    obj = { status = { conditions = errors.catch("Invalid", json.decode, text) } }
  end
  for _, name in ipairs { "AbleToScale", "ScalingActive" } do
    local condition = condition_is(obj, name, "False")
    -- Scaling is disabled while somebody holds the target at zero replicas.
    if condition and condition.reason ~= "ScalingDisabled" then
      return "Degraded", describe(condition)
    end
  end
  return "Healthy", ""
end

-- A budget that allows no disruption is still kept.
---@type klua.BuiltinCheck
local function disruption_budget(obj, _, status)
  local healthy, wanted = status.currentHealthy or 0, status.desiredHealthy or 0
  local blocked = condition_is(obj, "DisruptionAllowed", "False")
  if blocked and blocked.reason == "SyncFailed" then
    return "Degraded", describe(blocked)
  elseif healthy < wanted then
    return "Degraded", ("%d pods are healthy, and it requires %d"):format(healthy, wanted)
  end
  return "Healthy", ""
end

---@type klua.BuiltinCheck
local function custom_resource_definition(obj, ...)
  local refused = condition_is(obj, "NamesAccepted", "False")
  local unestablished = condition_is(obj, "Established", "False")
  if not refused and unestablished and unestablished.reason ~= "Installing" then
    refused = unestablished
  end
  if refused then
    return "Degraded", describe(refused)
  end
  return by_condition "Established"(obj, ...)
end

---@type table<string, klua.BuiltinCheck>
local CHECKS = {
  ["apiextensions.k8s.io/CustomResourceDefinition"] = custom_resource_definition,
  ["apiregistration.k8s.io/APIService"] = by_condition "Available",
  ["apps/DaemonSet"] = daemon_set,
  ["apps/Deployment"] = deployment,
  ["apps/ReplicaSet"] = replica_set,
  ["apps/StatefulSet"] = stateful_set,
  ["autoscaling/HorizontalPodAutoscaler"] = autoscaler,
  ["batch/Job"] = job,
  ["policy/PodDisruptionBudget"] = disruption_budget,
  Node = by_condition "Ready",
  PersistentVolume = by_phase {
    Available = "Healthy",
    Bound = "Healthy",
    Released = "Healthy",
    Failed = "Degraded",
  },
  PersistentVolumeClaim = by_phase { Bound = "Healthy", Lost = "Degraded" },
  Pod = pod,
  ReplicationController = replica_set,
  Service = service,
}

---@param obj table
---@return klua.HealthStatus
---@return string
local function custom_resource(obj)
  for _, rule in ipairs { { "Stalled", "Degraded" }, { "Reconciling", "Progressing" } } do
    local condition = condition_is(obj, rule[1], "True")
    if condition then
      return signals.is_outdated(obj, condition) and "Progressing" or rule[2], describe(condition)
    end
  end
  local ready, phase = signals.condition(obj, "Ready"), signals.status(obj).phase
  if not ready then
    return "Unknown",
      "it has no Ready condition" .. (phase and ("; its phase is %s"):format(phase) or "")
  elseif signals.is_outdated(obj, ready) then
    return "Progressing", "Ready is left from an older generation"
  end
  return healthy_unless(ready.status ~= "True" and describe(ready), describe(ready))
end

---"group/Kind", or "Kind" for the core group; and the group.
---@param obj table
---@return string group_kind
---@return string group
function builtin.group_kind(obj)
  local group = identity.split_api_version(obj.apiVersion)
  return group == "" and obj.kind or group .. "/" .. obj.kind, group
end

---Why a Job or a Pod has failed for good, if it has.
---@param obj table
---@return string?
function builtin.final_failure(obj)
  local group_kind, status = builtin.group_kind(obj), signals.status(obj)
  if group_kind == "batch/Job" then
    local failed = condition_is(obj, "Failed", "True")
    return failed and describe(failed)
  elseif group_kind == "Pod" and status.phase == "Failed" then
    local fault = containers.faults(obj)[1]
    local reason, message = status.reason, status.message or fault and fault.text
    return describe { type = "phase", status = "Failed", reason = reason, message = message }
  end
end

---@param obj table With apiVersion and kind.
---@return klua.HealthStatus
---@return string
function builtin.check(obj)
  local group_kind, group = builtin.group_kind(obj)
  local failure, check = builtin.final_failure(obj), CHECKS[group_kind]
  local is_builtin = native_resource.is_builtin_group(group)
  if signals.part(obj, "metadata").deletionTimestamp then
    return "Progressing", "it is being deleted"
  elseif failure then
    return "Degraded", failure
  elseif is_builtin and not check then
    return "Healthy", ""
  elseif signals.is_outdated(obj) then
    return "Progressing", "its controller has not seen the latest generation yet"
  elseif check then
    return check(obj, signals.part(obj, "spec"), signals.status(obj))
  end
  return custom_resource(obj)
end

return builtin
