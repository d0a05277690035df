-- Deleting: a whole bundle, or the members that it no longer has.
local applyset = require "klua.bundle.applyset"
local await = require "klua.bundle.await"
local changes = require "klua.bundle.changes"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local identity = require "klua.object.identity"
local kinds = require "klua.bundle.kinds"
local members = require "klua.bundle.members"
local plan = require "klua.bundle.plan"
local values = require "klua.base.values"

local remove = {}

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
  step.result = {
    action = existed and "deleted" or "unchanged",
    object = live or step.object,
    name = step.name,
  }
  if gate.is_dry_run(run) then
    step.result.diff = existed and changes.unified(step) or ""
  end
end

---@param step klua.BundleStep
---@return boolean
local function was_deleted(step)
  return step.result.action == "deleted"
end

---Each wave has gone before the next starts: a finalizer may need what goes later.
---@param run klua.BundleRun
---@param waves klua.BundleStep[][] In the order of an apply.
local function delete_in_reverse(run, waves)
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

---Sets aside the Namespaces and CRDs that would take along what has to stay.
---@param steps klua.BundleStep[]
---@param staying { object: table, name: string }[]
---@return klua.BundleStep[] going
---@return klua.BundleStep[] spared
local function spare_holders(steps, staying)
  local by_namespace, by_kind, going, spared = {}, {}, {}, {}
  for _, step in ipairs(staying) do
    by_namespace[step.object.metadata.namespace or false] = step
    by_kind[identity.group_kind(step.object)] = step
  end
  for _, step in ipairs(steps) do
    local obj = step.object
    local held = identity.group_kind(obj) == identity.NAMESPACE and by_namespace[obj.metadata.name]
      or by_kind[kinds.defined_by(obj)]
    if held then
      core.warn(("%s stays: deleting it would delete %s"):format(step.name, held.name))
    end
    table.insert(held and spared or going, step)
  end
  return going, spared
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

---@param run klua.BundleRun Whose objects have all been applied.
---@param set klua.ApplySet
function remove.prune(run, set)
  local going, spared = spare_holders(set:leftovers(), joined({ record_of(run) }, run.steps))
  local remaining = joined(run.steps, spared)
  delete_in_reverse(run, members.waves(going))
  if set.parent and not gate.is_dry_run(run) then
    set:shrink(remaining)
  end
end

---b:delete
---@param run klua.BundleRun
function remove.all(run)
  plan.make(run)
  local set, own = applyset.open(run), run.steps
  plan.find_own_types(run, own)
  plan.read_ahead(run, own)
  run:each(own, plan.live)
  run:check()

  local leftovers = set and set:leftovers() or {}
  local keeps_record = #leftovers > 0 and not run.opts.prune
  local staying = keeps_record and joined({ record_of(run) }, leftovers) or {}
  if keeps_record then
    core.warn(
      ("earlier members of the bundle stay (%d); prune = true deletes them too"):format(#leftovers)
    )
  end
  local function keep(step)
    step.result = { action = "unchanged", object = step.live or step.object, name = step.name }
  end
  for _, step in ipairs(own) do
    if set and step.live and set:is_of_another(step.live) then
      core.warn(("%s stays: it belongs to another bundle now"):format(step.name))
      staying[#staying + 1] = step
      keep(step)
    end
  end
  local steps = keeps_record and own or joined(own, leftovers)
  for _, step in ipairs(select(2, spare_holders(steps, staying))) do
    keep(step)
  end

  run.steps = {}
  delete_in_reverse(run, members.waves(steps))
  if set and not keeps_record then
    set:delete()
  end
end

return remove
