-- Deleting: a whole bundle, or the members that it no longer has.
local applyset = require "klua.bundle.applyset"
local await = require "klua.bundle.await"
local changes = require "klua.bundle.changes"
local claim = require "klua.bundle.claim"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local identity = require "klua.object.identity"
local kinds = require "klua.bundle.kinds"
local members = require "klua.bundle.members"
local plan = require "klua.bundle.plan"
local spare = require "klua.bundle.spare"
local text = require "klua.base.text"
local options = require "klua.base.options"
local values = require "klua.base.values"

local remove = {}

---@param step klua.BundleStep
---@param action "deleted"|"unchanged"
local function conclude(step, action)
  if step.live then
    step.live.metadata.managedFields = nil
  end
  step.result = { action = action, object = step.live or step.object, name = step.name }
end

---Deletes by uid: what has taken the name since it was read is somebody else's.
---@param run klua.BundleRun
---@param step klua.BundleStep
local function delete_one(run, step)
  local live, existed = plan.live(run, step), false
  if live then
    local _, replaced =
      errors.catch("Conflict", step.resource.delete, step.resource, live, run:options())
    existed = not replaced
  end
  if existed then
    run:note_write()
  end
  conclude(step, existed and "deleted" or "unchanged")
  if gate.is_dry_run(run) then
    step.result.diff = existed and changes.unified(step) or ""
  end
end

---@param step klua.BundleStep
---@return boolean
local function was_deleted(step)
  return step.result.action == "deleted"
end

---The one of `steps` that is the Service of this CRD's conversion webhook.
---@param crd klua.BundleStep
---@param steps klua.BundleStep[]
---@return klua.BundleStep?
local function converter_of(crd, steps)
  local service = crd.live
    and kinds.defined_by(crd.live)
    and values.dig(crd.live, "spec", "conversion", "webhook", "clientConfig", "service")
  local wanted = service and identity.of { apiVersion = "v1", kind = "Service", metadata = service }
  for _, step in ipairs(wanted and steps or {}) do
    if identity.of(step.object) == wanted then
      return step
    end
  end
end

---The server may have to convert a CRD's objects in order to delete them. So such a CRD, with the
---members of its kind, is ranked last, and goes while its webhook still answers.
---@param steps klua.BundleStep[]
---@return klua.BundleStep[][] waves
local function waves_of(steps)
  local is_converted, usual, last = {}, {}, {}
  for _, step in ipairs(steps) do
    if converter_of(step, steps) then
      is_converted[kinds.defined_by(step.live)] = true
    end
  end
  for _, step in ipairs(steps) do
    local kind = kinds.defined_by(step.live or step.object) or identity.group_kind(step.object)
    table.insert(is_converted[kind] and last or usual, step)
  end
  return values.append(members.waves(usual), members.waves(last))
end

---Each wave has gone before the next starts: a finalizer may need what goes later.
---@param run klua.BundleRun
---@param steps klua.BundleStep[]
local function delete_in_reverse(run, steps)
  local waves = waves_of(steps)
  for position = #waves, 1, -1 do
    run:add { waves[position] }
  end
  for position = #waves, 1, -1 do
    run:each(waves[position], delete_one)
    run:check()
    if run.opts.wait ~= false and not gate.is_dry_run(run) then
      await.gone(run, values.filter(waves[position], was_deleted))
    end
  end
end

---@param run klua.BundleRun
---@return { object: table, name: string }
local function record_of(run)
  local obj = { apiVersion = "v1", kind = "ConfigMap", metadata = { namespace = run.namespace } }
  return { object = obj, name = "the bundle's record" }
end

---@param list any[]
---@param more any[]
---@return any[]
local function joined(list, more)
  return values.append(values.append({}, list), more)
end

---@param survey klua.Survey
---@param sparing klua.Sparing
local function warn(survey, sparing)
  for _, step in ipairs(survey.copies) do
    if not step.object.metadata.ownerReferences then
      local format = "%s stays: it has the bundle's label, but the bundle did not apply it"
      core.warn(format:format(step.name))
    end
  end
  for _, group_kind in ipairs(survey.unserved) do
    core.warn(
      ("members of the kind %s stay, if there are any: it is not served"):format(group_kind)
    )
  end
  for _, warning in ipairs(sparing.warnings) do
    core.warn(warning)
  end
  for _, step in ipairs(sparing.spared) do
    local service = converter_of(step, sparing.going)
    if service then
      local format = "%s converts for %s, so requests that need a conversion will fail without it"
      core.warn(format:format(service.name, step.name))
    end
  end
end

---@param run klua.BundleRun
---@param set klua.ApplySet
---@return klua.Survey
---@return klua.Sparing
local function plan_prune(run, set)
  local survey = set:survey(set:scope(), run.steps)
  local staying = joined({ record_of(run) }, run.steps)
  return survey, spare.choose(run, survey.members, staying, survey.unserved)
end

---Raises if the run would prune, and a source looks as if it had lost its objects by accident.
---@param run klua.BundleRun
function remove.check_sources(run)
  local empty = run.bundle.empty_sources
  if not (empty[1] and run.opts.prune) or run.opts.allow_empty then
    return
  end
  local _, sparing = plan_prune(run, run.set)
  local names = {}
  for position, step in ipairs(sparing.going) do
    names[position] = step.name
  end
  if names[1] then
    local format = "%s, and the prune would delete %s; %s permits that"
    errors.invalid(format, text.abridge(empty), text.abridge(names), options.spell "allow_empty")
  end
end

---@param run klua.BundleRun Whose objects have all been applied.
---@param set klua.ApplySet
function remove.prune(run, set)
  local survey, sparing = plan_prune(run, set)
  warn(survey, sparing)
  local remaining = joined(run.steps, sparing.spared)
  delete_in_reverse(run, sparing.going)
  if set.parent and not gate.is_dry_run(run) then
    set:shrink(remaining, survey.unserved)
  end
end

---Whether the steps include the Namespace of the record.
---@param run klua.BundleRun
---@param steps klua.BundleStep[]
---@return boolean
local function has_home(run, steps)
  for _, step in ipairs(steps) do
    if identity.of(step.object) == identity.NAMESPACE .. "//" .. run.namespace then
      return true
    end
  end
  return false
end

---b:delete
---@param run klua.BundleRun
function remove.all(run)
  plan.make(run)
  local set, own = applyset.open(run), run.steps
  plan.check_namespace(run)
  plan.find_own_types(run, own)
  plan.read_ahead(run, own)
  run:each(own, function(_, step)
    plan.live(run, step)
    claim.check_subjects(run, step)
  end)
  run:check()

  local survey = set and set:survey(set:scope(), own)
    or { members = {}, copies = {}, unserved = {} }
  local steps, staying = own, {}
  local keeps_leftovers = #survey.members > 0 and not run.opts.prune
  if keeps_leftovers then
    local format = "earlier members of the bundle stay (%d); %s deletes them too"
    core.warn(format:format(#survey.members, options.spell "prune"))
    staying = joined({ record_of(run) }, survey.members)
  else
    steps = joined(own, survey.members)
  end
  local candidates = {}
  for _, step in ipairs(steps) do
    if set and step.live and set:is_of_another(step.live) then
      core.warn(("%s stays: it belongs to another bundle now"):format(step.name))
      table.insert(staying, step)
      conclude(step, "unchanged")
    elseif step.live then
      table.insert(candidates, step)
    end
  end
  local sparing = spare.choose(run, candidates, staying, survey.unserved)
  warn(survey, sparing)
  for _, step in ipairs(sparing.spared) do
    conclude(step, "unchanged")
  end

  run.steps = {}
  delete_in_reverse(run, steps)
  local has_members = keeps_leftovers or sparing.spared[1] or survey.unserved[1]
  if set and (not has_members or has_home(run, sparing.going)) then
    set:delete(sparing.spared)
  end
end

return remove
