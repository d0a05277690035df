-- Waits for many objects at once, with one watch for each type and namespace.
local address = require "klua.resource.address"
local builtin = require "klua.object.health.builtin"
local core = require "klua.native.core"
local health = require "klua.object.health"
local map = require("klua.base.map").map
local native_watch = require "klua.native.watch"
local plan = require "klua.bundle.plan"
local watching = require "klua.resource.watch"

local await = {}

local DEFAULT_TIMEOUT = 300
local MOST_WATCHES = 64
-- How soon a watch notices that another has met a failure.
local TICK = 0.25

---Says "met", "failed" or "pending", and why. The object is nil once it has gone.
---@alias klua.BundleJudge fun(step: klua.BundleStep, obj?: klua.Object): string, string?

---@class klua.BundleWait
---@field run klua.BundleRun
---@field wanted string
---@field judge klua.BundleJudge
---@field pending table<klua.BundleStep, string> With what was last seen.
---@field count integer Of those.

---@param wait klua.BundleWait
---@param step klua.BundleStep
---@param obj? klua.Object
local function observe(wait, step, obj)
  local same = obj and obj.metadata.uid == step.result.object.metadata.uid and obj or nil
  local verdict, why = wait.judge(step, same)
  wait.pending[step] = verdict == "pending" and (why or "") or nil
  wait.count = wait.count - (wait.pending[step] and 0 or 1)
  if verdict == "failed" then
    wait.run:fail(step, core.failure("Failed", why or "failed"))
  end
end

---@param run klua.BundleRun
---@param wait klua.BundleWait
---@param group klua.BundleGroup
local function follow(run, wait, group)
  local left = group.by_name
  local selection = { namespace = group.namespace }
  selection.fields = group.size == 1 and { ["metadata.name"] = next(left) } or nil
  local request = address.of_collection(group.resource, "watch", selection)
  request.deadline = run.wait_deadline
  local watch <close> = watching.open(request, {})
  local listed = {}
  local function see(name, obj)
    if left[name] then
      observe(wait, left[name], obj)
      left[name] = wait.pending[left[name]] and left[name]
    end
  end

  while next(left) and #run.failed == 0 and core.now() < run.wait_deadline do
    local event, obj = watching.receive(watch, math.min(run.wait_deadline, core.now() + TICK))
    if event == "SYNCED" then
      for name in pairs(left) do
        see(not listed[name] and name)
      end
    elseif event then
      listed[obj.metadata.name] = left[obj.metadata.name] and true
      see(obj.metadata.name, event ~= "DELETED" and obj or nil)
    end
    local step, why = next(wait.pending)
    if step then
      local format = "waiting for %s of %d: %s: %s"
      why = native_watch.trouble(watch) or why
      run.line:update(format:format(wait.wanted, wait.count, step.name, why))
    end
  end
end

---Waits until `judge` is content with every step, or one fails. Raises the run's error then.
---@param run klua.BundleRun
---@param steps klua.BundleStep[] Each has a result, whose object is judged first.
---@param wanted string
---@param judge klua.BundleJudge
local function wait_for(run, steps, wanted, judge)
  local wait = { run = run, wanted = wanted, judge = judge, pending = {}, count = #steps }
  local waiting = {}
  for _, step in ipairs(steps) do
    observe(wait, step, step.result.object)
    waiting[#waiting + 1] = wait.pending[step] and step
  end
  run:check()
  if #waiting == 0 then
    return
  end

  run.wait_deadline = run.wait_deadline or run.deadline or core.now() + DEFAULT_TIMEOUT
  map(plan.groups(waiting), function(group)
    local err = run:try(follow, wait, group)
    local _, step = next(group.by_name)
    if step and err and err.reason ~= "Timeout" then
      run:fail(step, err)
    end
  end, { concurrency = MOST_WATCHES })
  run:check()
  for _, step in ipairs(waiting) do
    if wait.pending[step] then
      local format = "timed out waiting for %s; last seen: %s"
      run:fail(step, core.failure("Timeout", format:format(wanted, wait.pending[step])))
    end
  end
  run:check()
end

---@param check klua.HealthCheck
---@return klua.BundleJudge
local function judge_by(check)
  return function(step, obj)
    if not obj then
      return "failed", "it was deleted"
    end
    local status, message = check(obj)
    local result = step.result --[[@as klua.BundleResult]]
    result.object, result.health = obj, status
    if status == "Unknown" then
      result.unchecked = "its health is unknown" .. (message ~= "" and ": " .. message or "")
    end
    -- What is suspended was told to be, and no wait would change that.
    local is_settled = status == "Healthy" or status == "Unknown" or status == "Suspended"
    return is_settled and "met" or status == "Degraded" and "failed" or "pending",
      message == "" and status or status .. ": " .. message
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
  wait_for(run, steps, "deletion", function(_, obj)
    local finalizers = obj and table.concat(obj.metadata.finalizers or {}, ", ")
    return obj and "pending" or "met", "finalizers: " .. (finalizers ~= "" and finalizers or "none")
  end)
end

return await
