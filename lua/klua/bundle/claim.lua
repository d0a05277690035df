-- Applies one object of a bundle, and settles what it may take from others.
local address = require "klua.resource.address"
local adopt = require "klua.resource.adopt"
local core = require "klua.native.core"
local fields = require "klua.object.fields"
local move = require "klua.bundle.move"
local succession = require "klua.object.succession"
local text = require "klua.base.text"
local values = require "klua.base.values"

local claim = {}

---@param step klua.BundleStep
---@param message string
---@return klua.Error
local function conflict(step, message)
  local target = address.of_object(step.resource, "apply", step.object, {})
  return address.failure(target, "Conflict", message .. "; force = true takes it over", 409)
end

---@param run klua.BundleRun
---@param step klua.BundleStep
---@return boolean?
local function is_forced(run, step)
  local own = step.member.opts.force
  if own == nil then
    return run.opts.force
  end
  return own
end

---Raises for a binding that still serves the original of a moved bundle.
---@param run klua.BundleRun
---@param step klua.BundleStep Whose `live` is known.
function claim.check_subjects(run, step)
  local subject = step.live and move.displaced_subject(step.member, step.live)
  if subject and not is_forced(run, step) then
    error(conflict(step, ("`into` would take this binding away from %s"):format(subject)))
  end
end

---The server sees no conflict between two bundles of one name.
---@param run klua.BundleRun
---@param step klua.BundleStep
---@param live klua.Object
local function check_namesake(run, step, live)
  if run.set and run.set:is_of_namesake(live) then
    local format = "it belongs to a bundle '%s' whose record is not in the namespace '%s'"
    local err = conflict(step, format:format(run.bundle.name, run.namespace))
    err.causes = values.array {
      {
        reason = "FieldManagerConflict",
        message = ('conflict with "%s"'):format(run.field_manager),
        field = ".metadata.labels.applyset.kubernetes.io/part-of",
      },
    }
    error(err)
  end
end

---@param run klua.BundleRun
---@param step klua.BundleStep
---@return boolean
local function may_adopt(run, step)
  return run.opts.adopt ~= false and step.member.opts.force ~= false
end

---Whoever applied the same manifests before is succeeded unasked, if that removes nothing.
---@param run klua.BundleRun
---@param step klua.BundleStep
---@param live? klua.Object
---@return klua.Predecessors
local function predecessors(run, step, live)
  local asked, usual = run.opts.adopt, { table.unpack(adopt.KUBECTL) }
  if run.client.field_manager ~= run.field_manager then
    table.insert(usual, run.client.field_manager)
  end
  if not may_adopt(run, step) then
    return { always = {}, if_harmless = {} }
  end
  local is_of_another = live and run.set and run.set:is_of_another(live)
  return {
    always = asked == true and usual or asked or {},
    if_harmless = is_of_another and {} or usual,
  }
end

---@param step klua.BundleStep
---@param paths klua.FieldPath[]
---@param managers string
---@param remedy string The value of `adopt`.
local function warn_of_staying(step, paths, managers, remedy)
  local names = {}
  for _, path in ipairs(paths) do
    names[fields.describe(path)] = true
  end
  local listed = text.abridge(values.sorted_keys(names))
  local format = "%s keeps fields that the bundle lacks, which %s set: %s; adopt = %s removes them"
  core.warn(format:format(step.name, managers, listed, remedy))
end

---A field that has just left the manifest stays if a manager that is no predecessor has it too.
---@param run klua.BundleRun
---@param step klua.BundleStep
---@param live klua.Object
---@param from klua.Predecessors
local function warn_of_shared(run, step, live, from)
  local shared = succession.still_shared(live, step.object, run.field_manager)
  for _, manager in ipairs(values.sorted_keys(shared)) do
    if
      not (values.position(from.always, manager) or values.position(from.if_harmless, manager))
    then
      warn_of_staying(step, shared[manager], manager, ("{ %q }"):format(manager))
    end
  end
end

---@param run klua.BundleRun
---@param step klua.BundleStep Whose `live` is known.
---@return klua.Adoption
function claim.apply(run, step)
  local force, live = is_forced(run, step), step.live or nil
  if live and not force then
    check_namesake(run, step, live)
  end
  claim.check_subjects(run, step)
  local opts = run:options { field_manager = run.field_manager, force = force }
  local from = predecessors(run, step, live)
  local adoption = adopt.apply(step.resource, step.object, live, from, opts)
  run:note_write()
  if adoption.staying[1] then
    warn_of_staying(step, adoption.staying, table.concat(adoption.spared, " and "), "true")
  end
  if live and may_adopt(run, step) then
    warn_of_shared(run, step, live, from)
  end
  return adoption
end

return claim
