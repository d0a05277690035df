-- Applies one object of a bundle, and settles what it may take from others.
local address = require "klua.resource.address"
local adopt = require "klua.resource.adopt"
local clean = require "klua.object.clean"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local fields = require "klua.object.fields"
local ledgers = require "klua.change.overlay.ledger"
local move = require "klua.bundle.move"
local succession = require "klua.object.succession"
local text = require "klua.base.text"
local options = require "klua.base.options"
local values = require "klua.base.values"
local write = require "klua.resource.write"

local claim = {}

---@param step klua.BundleStep
---@param message string
---@return klua.Error
local function conflict(step, message)
  local target = address.of_object(step.resource, "apply", step.object, {})
  local advised = ("%s; %s takes it over"):format(message, options.spell "force")
  return address.failure(target, "Conflict", advised, 409)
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

---The managers that `adopt = true` stands for.
---@param run klua.BundleRun
---@param with_whole boolean Whether `kubectl create` and `replace` are among them.
---@return string[]
local function usual_managers(run, with_whole)
  local usual =
    values.append({ table.unpack(adopt.KUBECTL) }, with_whole and adopt.KUBECTL_WHOLE or {})
  if run.client.field_manager ~= run.field_manager then
    table.insert(usual, run.client.field_manager)
  end
  return usual
end

---Whoever applied the same manifests before is succeeded unasked, if that removes nothing.
---@param run klua.BundleRun
---@param step klua.BundleStep
---@param live? klua.Object
---@return klua.Predecessors
local function predecessors(run, step, live)
  if not may_adopt(run, step) then
    return { always = {}, if_harmless = {} }
  end
  local is_of_another = live and run.set and run.set:is_of_another(live)
  -- With --save-config, a create stands for a first apply.
  local is_saved = values.dig(live, "metadata", "annotations", clean.LAST_APPLIED) ~= nil
  local asked = run.opts.adopt
  return {
    always = asked == true and usual_managers(run, true) or asked or {},
    if_harmless = is_of_another and {} or usual_managers(run, is_saved),
  }
end

---The option that succeeds these managers. Who has given a list is told what to add to it.
---@param run klua.BundleRun
---@param managers string[]
---@return string
local function spell_adopt(run, managers)
  local needs_list = type(run.opts.adopt) == "table"
  for _, manager in ipairs(managers) do
    needs_list = needs_list or not values.position(usual_managers(run, true), manager)
  end
  return options.spell("adopt", needs_list and managers or nil)
end

---@param run klua.BundleRun
---@param step klua.BundleStep
---@param paths klua.FieldPath[]
---@param managers string[]
local function warn_of_staying(run, step, paths, managers)
  local names = {}
  for _, path in ipairs(paths) do
    names[fields.describe(path)] = true
  end
  local listed = text.abridge(values.sorted_keys(names))
  local format = "%s keeps fields that the bundle lacks, which %s set: %s; %s removes them"
  core.warn(
    format:format(step.name, table.concat(managers, " and "), listed, spell_adopt(run, managers))
  )
end

---A field that has just left the manifest stays if a manager that is no predecessor has it too.
---@param run klua.BundleRun
---@param step klua.BundleStep
---@param live klua.Object
---@param from klua.Predecessors
local function warn_of_shared(run, step, live, from)
  local former = run.set and run.set:other_manager(live)
  local shared = succession.still_shared(live, step.object, run.field_manager, former)
  for _, manager in ipairs(values.sorted_keys(shared)) do
    if
      not (values.position(from.always, manager) or values.position(from.if_harmless, manager))
    then
      warn_of_staying(run, step, shared[manager], { manager })
    end
  end
end

---Adds to a conflict between managers what can be done about it.
---@param run klua.BundleRun
---@param step klua.BundleStep
---@param err any
local function advise(run, step, err)
  if not (step.live and errors.reason(err) and write.is_field_conflict(err)) then
    return
  end
  local opponents, lines = {}, { err.message }
  for _, cause in ipairs(err.causes) do
    local manager, can_be_succeeded = adopt.opponent(cause)
    opponents[manager or ""] = can_be_succeeded
  end
  for _, ledger in ipairs(ledgers.all(step.live, {})) do
    if opponents[ledger.owner.manager] ~= nil then
      opponents[ledger.owner.manager] = nil
      local command = ledgers.release_command(step.resource, step.live, ledger.owner)
      table.insert(lines, "an overlay holds the field; to release it, run: " .. command)
    end
  end
  local succeedable = values.filter(values.sorted_keys(opponents), function(manager)
    return opponents[manager]
  end)
  if succeedable[1] then
    local format = "%s takes over all their fields, and removes those that the bundle lacks"
    table.insert(lines, format:format(spell_adopt(run, succeedable)))
  end
  if next(opponents) then
    table.insert(lines, options.spell "force" .. " takes over only the fields in conflict")
  end
  err.message = table.concat(lines, "\n")
end

---@param run klua.BundleRun
---@param live klua.Object
local function take_note(run, live)
  for _, entry in ipairs(live.metadata.managedFields or {}) do
    if entry.manager and entry.manager ~= run.field_manager and not entry.subresource then
      run.managers[entry.manager] = true
    end
  end
  if run.set then
    run.set:warn_if_lost(live)
  end
end

---Warns of a name in `adopt` that no object had, if it may have been meant for one that they have.
---@param run klua.BundleRun Whose objects have all been applied.
function claim.check_adopted(run)
  local asked = type(run.opts.adopt) == "table" and run.opts.adopt or {}
  local others = values.filter(values.sorted_keys(run.managers), function(manager)
    return not values.position(asked, manager)
  end)
  for _, manager in ipairs(others[1] and asked or {}) do
    if not (run.managers[manager] or values.position(adopt.KUBECTL, manager)) then
      local format = "adopt names %q, which manages none of the objects; these do: %s"
      core.warn(format:format(manager, text.abridge(others)))
    end
  end
end

---@param run klua.BundleRun
---@param step klua.BundleStep Whose `live` is known.
---@param force? boolean If true, whatever the options say.
---@return klua.Adoption
function claim.apply(run, step, force)
  local live = step.live or nil
  force = force or is_forced(run, step)
  if live and not force then
    check_namesake(run, step, live)
  end
  claim.check_subjects(run, step)
  local opts = run:options { field_manager = run.field_manager, force = force }
  local from = predecessors(run, step, live)
  if live then
    take_note(run, live)
  end
  local function apply()
    return adopt.apply(step.resource, step.object, live, from, opts)
  end
  local adoption = errors.on_error(function(err)
    advise(run, step, err)
  end, move.with_free_ports, step, apply)
  run:note_write()
  if adoption.staying[1] then
    warn_of_staying(run, step, adoption.staying, adoption.spared)
  end
  if live and may_adopt(run, step) then
    warn_of_shared(run, step, live, from)
  end
  return adoption
end

return claim
