-- b:apply, and its dry run, which is b:diff.
local applyset = require "klua.bundle.applyset"
local await = require "klua.bundle.await"
local changes = require "klua.bundle.changes"
local claim = require "klua.bundle.claim"
local core = require "klua.native.core"
local discovery = require "klua.client.discovery"
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local kinds = require "klua.bundle.kinds"
local plan = require "klua.bundle.plan"
local remove = require "klua.bundle.remove"
local settling = require "klua.resource.settling"
local write = require "klua.resource.write"
local drift = require "klua.bundle.drift"
local values = require "klua.base.values"

local M = {}

-- The server goes on using a changed CRD's old schema for a moment.
local SCHEMA_REFUSALS = { BadRequest = true, Invalid = true }

---@param step? klua.BundleStep
---@param action string
---@return boolean
local function was(step, action)
  return values.dig(step, "result", "action") == action
end

---@param step klua.BundleStep
---@param err any
---@return boolean
local function met_old_schema(step, err)
  return was(step.crd, "changed") and SCHEMA_REFUSALS[errors.reason(err)] == true
end

---@param run klua.BundleRun
---@param step klua.BundleStep
local function apply_one(run, step)
  step.resource = step.resource or plan.type_of(run, step.object)
  plan.live(run, step)
  local function is_too_early(err)
    return met_old_schema(step, err)
  end
  local adoption, err
  settling.retry(step.crd and step.crd.applied_at + settling.PATIENCE or 0, function()
    adoption, err = errors.catch(is_too_early, claim.apply, run, step)
    return adoption
  end)
  if err then
    error(err, 0)
  end
  local result = adoption.object
  step.result = { action = changes.action(step, result), object = result, name = step.name }
  step.live, step.applied_at = nil, core.now()
end

---Whether admission refused the object for want of an account, role or class of the bundle.
---@param run klua.BundleRun
---@param err any
---@return klua.BundleStep?
local function missing_forerunner(run, err)
  local reason = errors.reason(err)
  if (reason == "Forbidden" or reason == "NotFound") and err.message:find " found" then
    for _, step in ipairs(run.steps) do
      local is_new = was(step, "created") and kinds.stage(step.object) == kinds.CONFIGURATION
      if is_new and err.message:find(step.object.metadata.name, 1, true) then
        return step
      end
    end
  end
end

---@param run klua.BundleRun
---@param step klua.BundleStep
---@return boolean
local function reports_drift(run, step)
  return run.verb == "diff" and run.opts.drift and step.live and true or false
end

---@class klua.Foresight
---@field object klua.Object What the server would store; or what is sent, if `unchecked`.
---@field unchecked? string Why the server cannot tell.
---@field conflicts? klua.DriftedField[] `object` is then what `force` would make of it.

---@param run klua.BundleRun
---@param step klua.BundleStep
---@return klua.Foresight
local function foresee(run, step)
  if not step.resource then
    return { object = step.object, unchecked = "its CRD is not served yet" }
  elseif was(step.home, "created") then
    return { object = step.object, unchecked = "its Namespace does not exist yet" }
  end
  local adoption, err = errors.catch(errors.any, claim.apply, run, step)
  if not err then
    return { object = adoption.object, unchecked = adoption.unchecked }
  elseif met_old_schema(step, err) then
    return { object = step.object, unchecked = "the server still has the old version of its CRD" }
  elseif reports_drift(run, step) and write.is_field_conflict(err) then
    local forced = claim.apply(run, step, true).object
    return { object = forced, conflicts = drift.conflicts(run, step, forced, err) or error(err, 0) }
  end
  local missing = missing_forerunner(run, err) or error(err, 0)
  return { object = step.object, unchecked = missing.name .. " does not exist yet" }
end

---@param run klua.BundleRun
---@param step klua.BundleStep
local function preview_one(run, step)
  if not step.resource and was(step.crd, "changed") then
    -- The version is new, but the object may be there under another.
    local spec = step.crd.object.spec
    local R =
      discovery.find(run.client, { group = spec.group, kind = spec.names.kind }, run.deadline)
    step.live = R and R:find(step.object, run:options())
  end
  local live = plan.live(run, step)
  local foresight = foresee(run, step)
  local after, unchecked = foresight.object, foresight.unchecked
  step.result = {
    action = unchecked and live and "changed" or changes.action(step, after),
    object = after,
    name = step.name,
    diff = changes.unified(step, after),
    unchecked = unchecked,
    conflicts = foresight.conflicts,
    additions = reports_drift(run, step) and not unchecked and drift.additions(run, step, after)
      or nil,
  }
end

---Waits for the health of those that are to be waited for, and have not been yet.
---@param run klua.BundleRun
---@param among? table<klua.BundleStep, true> Default: all.
local function await_health(run, among)
  local steps = values.filter(run.steps, function(step)
    return (not among or among[step]) and not step.member.opts.skip_await and not step.result.health
  end)
  await.healthy(run, run.opts.wait == false and {} or steps)
end

---@param run klua.BundleRun
---@param wave klua.BundleStep[]
---@return boolean has_any
local function await_dependencies(run, wave)
  local needed = {}
  for _, step in ipairs(wave) do
    for _, member in ipairs(step.member.depends_on) do
      needed[run.by_member[member]] = true
    end
  end
  await_health(run, needed)
  return next(needed) ~= nil
end

---@param step klua.BundleStep
---@return boolean
local function is_crd(step)
  return identity.group_kind(step.object) == identity.CRD
end

---Records the members before the first write. Only the record's own Namespace cannot wait for it.
---@param run klua.BundleRun
---@param set klua.ApplySet
local function record(run, set)
  local home = identity.NAMESPACE .. "//" .. run.namespace
  for _, step in ipairs(set.parent and {} or run.steps) do
    if identity.of(step.object) == home then
      run:each({ step }, apply_one)
    end
  end
  run:check()
  set:extend(run.steps)
end

---A failure that is no one object's is put down to the record, so that the error still says what
---was applied.
---@param run klua.BundleRun
---@param name string
---@param fn fun(run: klua.BundleRun, set: klua.ApplySet)
local function with_record(run, name, fn)
  local err = run.set and run:try(fn, run.set)
  if err and #run.failed == 0 then
    local step = { object = run.set.parent or {}, name = name, needs = {} }
    run:add { { step } }
    run:fail(step, err)
  end
  run:check()
end

---Another run's prune may have struck off a kind of which it found no member yet.
---@param run klua.BundleRun
---@param set klua.ApplySet
local function record_again(run, set)
  set:read()
  set:extend(run.steps)
end

---@param run klua.BundleRun
function M.apply(run)
  local waves = plan.make(run)
  local set = applyset.open(run)
  plan.check_namespace(run)
  remove.check_sources(run)
  if set and #waves > 0 then
    record(run, set)
  end
  for _, wave in ipairs(waves) do
    if await_dependencies(run, wave) then
      with_record(run, "recording", record_again)
    end
    run:try(plan.find_own_types, wave) -- A failure recurs in its object's turn.
    plan.read_ahead(run, wave)
    run:each(wave, apply_one)
    with_record(run, "recording", record_again)
    await.served(run, values.filter(wave, is_crd))
  end
  claim.check_adopted(run)
  await_health(run)
  if run.opts.prune then
    with_record(run, "pruning", remove.prune)
  end
end

---Goes on after a failure, so that one run shows them all.
---@param run klua.BundleRun With a dry-run client.
function M.preview(run)
  local waves = plan.make(run)
  local set = applyset.open(run)
  plan.check_namespace(run)
  remove.check_sources(run)
  for _, wave in ipairs(waves) do
    local servable = values.filter(wave, function(step)
      return not was(step.crd, "created")
    end)
    plan.find_own_types(run, servable)
    plan.read_ahead(run, wave)
    run:each(wave, preview_one)
  end
  run:check()
  claim.check_adopted(run)
  if set and run.opts.prune then
    remove.prune(run, set)
  end
end

return M
