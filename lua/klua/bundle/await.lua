-- What a bundle waits for.
local address = require "klua.resource.address"
local builtin = require "klua.object.health.builtin"
local errors = require "klua.base.errors"
local goal = require "klua.resource.goal"
local health = require "klua.object.health"
local identity = require "klua.object.identity"
local registry = require "klua.object.health.registry"
local values = require "klua.base.values"
local waiter = require "klua.resource.waiter"

local await = {}

-- What is suspended was told to be, and no wait would change that.
local VERDICTS = { Healthy = "met", Unknown = "met", Suspended = "met", Degraded = "failed" }
-- Their health depends on what a cluster may never have, or on the workloads, which are awaited.
local ONLY_REPORTED = {
  Service = true,
  ["HorizontalPodAutoscaler.autoscaling"] = true,
  ["PodDisruptionBudget.policy"] = true,
}
local OLD_CLASS = "volume.beta.kubernetes.io/storage-class"
local SELECTED_NODE = "volume.kubernetes.io/selected-node"

---@class klua.AwaitedStep: klua.Awaited
---@field step klua.BundleStep

---Waits until `judge` is content with every step, or one fails. Raises the run's error then.
---@param run klua.BundleRun
---@param steps klua.BundleStep[] Each has a result, whose object is judged first.
---@param wanted string
---@param judge klua.WaitJudge
local function wait_for(run, steps, wanted, judge)
  local list = {}
  for position, step in ipairs(steps) do
    local obj = step.result.object
    local target =
      address.with(address.of_ref(step.resource, "wait for", obj, {}), { object = step.name })
    list[position] = { target = target, object = obj, step = step }
  end
  local wait = { wanted = wanted, judge = judge, deadline = run.wait_deadline or run.deadline }
  if wanted == "health" then
    wait.patience = run.opts.patience or waiter.DEFAULT_PATIENCE
  end
  waiter.wait(list, wait)
  run.wait_deadline = wait.deadline
  for _, awaited in ipairs(list) do
    if awaited.error then
      awaited.error.written = true
      run:fail(awaited.step, awaited.error)
    end
  end
  run:check()
end

---@param awaited klua.Awaited
---@param obj klua.Object
---@param status klua.HealthStatus
---@param message string
---@return string verdict
---@return string why
local function conclude(awaited, obj, status, message)
  ---@cast awaited klua.AwaitedStep
  local result = awaited.step.result --[[@as klua.BundleResult]]
  result.object, result.health = obj, status
  if status == "Unknown" then
    result.unchecked = "its health is unknown" .. (message ~= "" and ": " .. message or "")
  end
  return VERDICTS[status] or "pending", message == "" and status or status .. ": " .. message
end

---A Job that is removed once it has finished is judged by how it ended.
---@param run klua.BundleRun
---@param obj? klua.Object
---@param awaited klua.AwaitedStep
---@return string verdict
---@return string? why
local function judge_removed_job(run, obj, awaited)
  local seen = awaited.step.result.object
  local last = goal.removed_job(awaited.target, obj, seen, run.deadline)
  if not last and seen.spec.ttlSecondsAfterFinished then
    return conclude(awaited, seen, "Unknown", "it was removed before its end was seen")
  elseif last then
    local status, message = health.of(last)
    if status == "Healthy" or status == "Degraded" then
      return conclude(awaited, last, status, message)
    end
  end
  return "failed", "it was deleted"
end

---Whether the claim's class binds it only for a pod, and none has asked yet.
---@param run klua.BundleRun
---@param claim klua.Object
---@param classes table<string, klua.Object|false> Those that have been read.
---@return boolean
local function awaits_consumer(run, claim, classes)
  local annotations = claim.metadata.annotations or {}
  local name = annotations[OLD_CLASS] or claim.spec.storageClassName or ""
  if name == "" or claim.spec.volumeName or annotations[SELECTED_NODE] then
    return false
  elseif classes[name] == nil then
    local StorageClass = run.client:resource("storage.k8s.io/v1/StorageClass", run:options())
    classes[name] = errors.catch("Forbidden", StorageClass.find, StorageClass, name, run:options())
      or false
  end
  return values.dig(classes[name], "volumeBindingMode") == "WaitForFirstConsumer"
end

---Why an object that is not healthy does not hold the bundle up, if it does not.
---@param run klua.BundleRun
---@param obj klua.Object
---@param message string Of its health.
---@param classes table<string, klua.Object|false>
---@return string?
local function excuse(run, obj, message, classes)
  local group_kind = identity.group_kind(obj)
  if obj.metadata.deletionTimestamp or registry.check_for(obj) then
    return nil
  elseif ONLY_REPORTED[group_kind] then
    return message
  elseif group_kind == "PersistentVolumeClaim" and awaits_consumer(run, obj, classes) then
    return "it is bound when a pod first uses it"
  end
end

---@param run klua.BundleRun
---@param steps klua.BundleStep[]
function await.healthy(run, steps)
  local classes = {}
  wait_for(run, steps, "health", function(obj, awaited)
    ---@cast awaited klua.AwaitedStep
    local is_job = identity.group_kind(awaited.step.object) == "Job.batch"
    if is_job and (not obj or obj.metadata.deletionTimestamp) then
      return judge_removed_job(run, obj, awaited)
    elseif not obj then
      return "failed", "it was deleted"
    end
    local status, message = health.of(obj)
    local verdict, why = conclude(awaited, obj, status, message)
    local excused = verdict ~= "met" and excuse(run, obj, message, classes)
    if excused then
      awaited.step.result.unchecked = ("%s, and not waited for: %s"):format(status, excused)
      return "met"
    end
    return verdict, why
  end)
end

---Waits until the server serves CRDs, whatever check a script has registered for them.
---@param run klua.BundleRun
---@param steps klua.BundleStep[]
function await.served(run, steps)
  wait_for(run, steps, "establishment", function(obj, awaited)
    if not obj then
      return "failed", "it was deleted"
    end
    return conclude(awaited, obj, builtin.check(obj))
  end)
end

---@param run klua.BundleRun
---@param steps klua.BundleStep[]
function await.gone(run, steps)
  wait_for(run, steps, "deletion", waiter.is_gone)
end

return await
