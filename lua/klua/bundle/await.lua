-- What a bundle waits for.
local address = require "klua.resource.address"
local builtin = require "klua.object.health.builtin"
local health = require "klua.object.health"
local waiter = require "klua.resource.waiter"

local await = {}

-- What is suspended was told to be, and no wait would change that.
local VERDICTS = { Healthy = "met", Unknown = "met", Suspended = "met", Degraded = "failed" }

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
  waiter.wait(list, wait)
  run.wait_deadline = wait.deadline
  for _, awaited in ipairs(list) do
    if awaited.error then
      run:fail(awaited.step, awaited.error)
    end
  end
  run:check()
end

---@param check klua.HealthCheck
---@return klua.WaitJudge
local function judge_by(check)
  return function(obj, awaited)
    ---@cast awaited klua.AwaitedStep
    if not obj then
      return "failed", "it was deleted"
    end
    local status, message = check(obj)
    local result = awaited.step.result --[[@as klua.BundleResult]]
    result.object, result.health = obj, status
    if status == "Unknown" then
      result.unchecked = "its health is unknown" .. (message ~= "" and ": " .. message or "")
    end
    return VERDICTS[status] or "pending", message == "" and status or status .. ": " .. message
  end
end

---@param run klua.BundleRun
---@param steps klua.BundleStep[]
function await.healthy(run, steps)
  wait_for(run, steps, "health", judge_by(health.of))
end

---Waits until the server serves CRDs, whatever check a script has registered for them.
---@param run klua.BundleRun
---@param steps klua.BundleStep[]
function await.served(run, steps)
  wait_for(run, steps, "establishment", judge_by(builtin.check))
end

---@param run klua.BundleRun
---@param steps klua.BundleStep[]
function await.gone(run, steps)
  wait_for(run, steps, "deletion", waiter.is_gone)
end

return await
