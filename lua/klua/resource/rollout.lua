-- Looks at the pods of a workload that is waited for, since its own status only counts them. It
-- says what holds them up, and when to give up.
local builtin = require "klua.object.health.builtin"
local containers = require "klua.object.health.containers"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local read = require "klua.resource.read"
local registry = require "klua.object.health.registry"
local revision = require "klua.object.health.revision"

local rollout = {}

local LIST_TIMEOUT = 5
local FEWEST_RESTARTS = 2

---What one wait has seen of one workload's pods.
---@class klua.Rollout
---@field faults table<string, { since: number, restarts: number }> By pod, container and kind.
---@field why? string What holds a pod up.
---@field has_fault? boolean
---@field is_refused? boolean The pods may not be listed.

---@return klua.Rollout
function rollout.new()
  return { faults = {} }
end

---Nothing if they cannot be read, which is no reason for the wait to fail.
---@param seen klua.Rollout
---@param client klua.Client
---@param obj klua.Object
---@param deadline number
---@return klua.Object[]
local function pods_of(seen, client, obj, deadline)
  if seen.is_refused or registry.check_for(obj) then
    return {}
  end
  local function list(type_name, labels)
    local timeout = math.max(0.1, math.min(LIST_TIMEOUT, deadline - core.now()))
    local R = client:resource(type_name, { timeout = timeout })
    local namespace = obj.metadata.namespace
    return read.list(R, { namespace = namespace, labels = labels, timeout = timeout })
  end
  local pods, err = errors.catch(errors.any, revision.pods, obj, list)
  seen.is_refused = err and err.reason == "Forbidden"
  return pods or {}
end

---@param obj klua.Object
---@param pod klua.Object
---@param text string
---@return string
local function about(obj, pod, text)
  return obj == pod and text or ("pod %s: %s"):format(pod.metadata.name, text)
end

---Whether the fault has outlasted the patience. A crash has to happen once more after that, as
---its cause may have been mended since the last one.
---@param seen klua.Rollout
---@param pod klua.Object
---@param fault klua.ContainerFault
---@param how klua.RolloutLook
---@return boolean
local function has_lasted(seen, pod, fault, how)
  local key = ("%s %s %s"):format(pod.metadata.uid, fault.container, fault.kind)
  if not seen.faults[key] or (fault.kind == "crash" and how.others_progress) then
    seen.faults[key] = { since = core.now(), restarts = fault.restarts }
  end
  local record = seen.faults[key]
  if core.now() - record.since < how.patience then
    record.restarts = fault.restarts
    return false
  elseif fault.kind == "crash" then
    return fault.restarts >= FEWEST_RESTARTS and fault.restarts > record.restarts
  end
  return fault.kind == "pull"
end

---@class klua.RolloutLook
---@field client klua.Client
---@field deadline number
---@field patience number
---@field others_progress? boolean A pod may crash only because it needs one of them.

---Sets `why` and `has_fault`.
---@param seen klua.Rollout
---@param obj klua.Object
---@param how klua.RolloutLook
---@return boolean is_hopeless
function rollout.look(seen, obj, how)
  -- A Job has its own limit on crashes.
  local counts_crashes = builtin.group_kind(obj) ~= "batch/Job"
  seen.why, seen.has_fault = nil, false
  for _, pod in ipairs(pods_of(seen, how.client, obj, how.deadline)) do
    local status, message = builtin.check(pod)
    local has_ended = builtin.final_failure(pod) ~= nil
    for _, fault in ipairs(status ~= "Healthy" and containers.faults(pod) or {}) do
      local counts = not has_ended and (fault.kind ~= "crash" or counts_crashes)
      local is_invalid = fault.kind == "invalid" and how.patience < math.huge
      seen.why, seen.has_fault = about(obj, pod, fault.text), seen.has_fault or counts
      if counts and (is_invalid or has_lasted(seen, pod, fault, how)) then
        return true
      end
    end
    if status ~= "Healthy" and not seen.why then
      seen.why = about(obj, pod, message)
    end
  end
  return false
end

return rollout
