-- What R:wait waits for: judges one version of an object against the options.
local builtin = require "klua.object.health.builtin"
local errors = require "klua.base.errors"
local health = require "klua.object.health"
local signals = require "klua.object.health.signals"
local values = require "klua.base.values"
local waiter = require "klua.resource.waiter"

local goal = {}

local VERDICTS = { Healthy = "met", Degraded = "failed" }

goal.OPTIONS = {
  condition = "name",
  phase = "string|table",
  test = "function",
  fail = "string|table|function",
  patience = "seconds",
}

---@param given string|string[]
---@return string[]
local function list_of(given)
  return type(given) == "table" and given or { given }
end

---@param phases string|string[]
---@param obj klua.Object
---@return boolean
local function has_phase(phases, obj)
  return values.position(list_of(phases), signals.status(obj).phase) ~= nil
end

---@param obj klua.Object
---@return string
local function describe_phase(obj)
  local status = signals.status(obj)
  local detail = status.failureReason or status.message or status.reason
  local phase = status.phase and ("phase is %s"):format(status.phase) or "there is no phase yet"
  return type(detail) == "string" and phase .. ": " .. detail or phase
end

---@param wanted string "Ready", or "Ready=False".
---@param obj klua.Object
---@return string? obstacle
local function condition_obstacle(wanted, obj)
  local name, value = wanted:match "^([^=]*)=?(.*)$"
  local condition = signals.condition(obj, name)
  if not condition then
    return ("there is no condition %s yet"):format(name)
  elseif signals.is_outdated(obj, condition) then
    return ("%s is left from an older generation"):format(name)
  elseif tostring(condition.status):lower() ~= (value == "" and "true" or value:lower()) then
    return signals.describe(condition)
  end
end

---@param opts table
---@return boolean
local function is_default(opts)
  return not (opts.condition or opts.phase or opts.test)
end

---How long a pod may keep failing. Nil unless the wait is for health.
---@param opts table Checked options.
---@return number?
function goal.patience(opts)
  return is_default(opts) and not opts.deleted and (opts.patience or waiter.DEFAULT_PATIENCE) or nil
end

---Raises for options that could never be met.
---@param opts table Checked options.
function goal.check(opts)
  if opts.deleted and not (is_default(opts) and opts.fail == nil) then
    errors.invalid "deleted = true cannot be combined with condition, phase, test or fail"
  end
  if opts.patience and not goal.patience(opts) then
    errors.invalid "patience cannot be combined with condition, phase, test or deleted"
  end
  for _, name in ipairs { "phase", "fail" } do
    if type(opts[name]) == "table" and type(opts[name][1]) ~= "string" then
      errors.invalid("option '%s' must be a list of phases, such as { \"Failed\" }", name)
    end
  end
end

---@param opts table Checked options.
---@return string
function goal.describe(opts)
  local parts = { opts.condition and "condition " .. opts.condition }
  parts[#parts + 1] = opts.phase and "phase " .. table.concat(list_of(opts.phase), " or ")
  parts[#parts + 1] = opts.test and "the test to pass"
  if opts.deleted then
    return "deletion"
  end
  return #parts > 0 and table.concat(parts, " and ") or "health"
end

---@param opts table
---@param obj klua.Object
---@return string? why
local function chosen_failure(opts, obj)
  if type(opts.fail) == "function" then
    local verdict = opts.fail(obj)
    return verdict and (type(verdict) == "string" and verdict or "the fail function says so") or nil
  end
  local failed = opts.fail and has_phase(opts.fail, obj) and not signals.is_outdated(obj)
  return failed and describe_phase(obj) or nil
end

---@param opts table
---@param obj klua.Object
---@return string? obstacle
local function chosen_obstacle(opts, obj)
  if opts.phase and signals.is_outdated(obj) then
    return "the status is left from an older generation"
  elseif opts.phase and not has_phase(opts.phase, obj) then
    return describe_phase(obj)
  end
  local obstacle = opts.condition and condition_obstacle(opts.condition, obj)
  if not obstacle and opts.test and not opts.test(obj) then
    return "the test does not pass"
      .. (signals.status(obj).phase and "; " .. describe_phase(obj) or "")
  end
  return obstacle
end

---@param opts table Checked options.
---@param obj klua.Object
---@return "met"|"failed"|"pending" verdict
---@return string? why
local function judge(opts, obj)
  local failure = chosen_failure(opts, obj)
  if failure then
    return "failed", failure
  end
  if is_default(opts) then
    local status, message = health.of(obj)
    local why = message == "" and status or status .. ": " .. message
    if status == "Unknown" then
      why = why .. "; say what to wait for with the option phase, condition or test"
    end
    return VERDICTS[status] or "pending", why
  end
  local obstacle = chosen_obstacle(opts, obj)
  if not obstacle then
    return "met"
  end
  local ended = builtin.final_failure(obj)
  return ended and "failed" or "pending", ended or obstacle
end

---A Job that is being removed, or has been, as it was at its end. Nil if the server has forgotten.
---@param target klua.Address
---@param obj? klua.Object As it is now.
---@param seen klua.Object An earlier version.
---@param deadline? number
---@return klua.Object?
function goal.removed_job(target, obj, seen, deadline)
  local last = obj or require("klua.resource.history").last_version(target, seen, deadline)
  local lasting = last and values.copy(last)
  if lasting then
    lasting.metadata.deletionTimestamp = nil
  end
  return lasting
end

---@param obj any
---@return boolean
local function is_expiring_job(obj)
  return type(obj) == "table"
    and obj.kind == "Job"
    and values.dig(obj, "spec", "ttlSecondsAfterFinished") ~= nil
    and values.dig(obj, "metadata", "resourceVersion") ~= nil
end

---@param opts table Checked options.
---@param ref klua.Ref
---@return klua.WaitJudge
function goal.judge(opts, ref)
  if opts.deleted then
    return waiter.is_gone
  end
  return function(obj, awaited)
    local target, seen = awaited.target, obj or ref --[[@as klua.Object]]
    local is_removed = obj and obj.metadata.deletionTimestamp or not obj and target.uid
    -- A Job's TTL may remove it before the wait has seen it end.
    if is_removed and is_expiring_job(seen) then
      local last = goal.removed_job(target, obj, seen, target.deadline)
      if last and (builtin.final_failure(last) or builtin.check(last) == "Healthy") then
        local verdict, why = judge(opts, last)
        if verdict ~= "pending" then
          return verdict, why, last
        end
      end
    end
    if obj then
      return judge(opts, obj)
    elseif target.uid then
      return "failed", "it was deleted"
    end
    return "pending", "it does not exist"
  end
end

return goal
