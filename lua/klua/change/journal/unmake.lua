-- Takes back a create: the object is deleted, unless others' data would go with it.
local cascade = require "klua.change.cascade"
local contents = require "klua.client.contents"
local identity = require "klua.object.identity"
local infer = require "klua.change.journal.infer"
local intents = require "klua.change.intent"
local json = require "klua.native.json"
local lifecycle = require "klua.object.lifecycle"
local reversal = require "klua.change.reversal"
local revert = require "klua.change.journal.revert"
local text = require "klua.base.text"
local values = require "klua.base.values"

---@param objects klua.Object[]
---@return string
local function describe(objects)
  local names = {}
  for position, obj in ipairs(objects) do
    names[position] = intents.name_of(obj)
  end
  return ("%s that the run did not make: %s"):format(
    text.count(#names, "object"),
    text.abridge(names)
  )
end

---Whoever has written its content since. Status, metadata and the cluster's own doing do not count.
---@param step klua.UndoStep
---@param now klua.Object
---@return string?
local function other_writer(step, now)
  if not now.metadata.managedFields and step.report.written then
    -- The server keeps no managers for an object that was made without fields.
    local written = json.decode(step.report.written)
    written.metadata = now.metadata
    return not reversal.are_alike(written, now) and "somebody" or nil
  end
  for _, entry in ipairs(now.metadata.managedFields or {}) do
    local manager, parts = entry.manager, values.shallow_copy(entry.fieldsV1 or {})
    parts["f:metadata"], parts["f:status"] = nil, nil
    local is_ours = step.undo.history.managers[manager] or manager == revert.MANAGER
    if
      next(parts) and not (is_ours or entry.subresource or lifecycle.is_cluster_manager(manager))
    then
      return manager
    end
  end
end

---What would go with the object that is not the run's.
---@param step klua.UndoStep
---@param now klua.Object
---@return string?
local function objection(step, now)
  local writer, created = other_writer(step, now), step.undo.history.created
  if writer then
    return ("%s has written to it since"):format(writer)
  elseif lifecycle.is_holder(now) then
    local objects, unlisted = contents.of(step.target.client, now, cascade.NAMES_ONLY)
    local others = lifecycle.survivors(objects, created)
    local unseen = unlisted[1]
      and ("it may hold objects of %s, which cannot be listed"):format(text.abridge(unlisted))
    return others[1] and "it holds " .. describe(others) or unseen
  end
  -- What a controller has made for it goes with it.
  local others = values.filter(step.undo.cascade:dependents(step.target, now).going, function(obj)
    local is_direct = identity.is_owned_by(obj, now.metadata.uid)
    return is_direct and not (created[obj.metadata.uid] or identity.controller_of(obj))
  end)
  return others[1] and "it owns " .. describe(others)
end

---@param step klua.UndoStep
---@return boolean is_complete
return function(step)
  local write, undo, now = step.write, step.undo, step:read()
  if not now or now.metadata.deletionTimestamp then
    return true
  end
  local doubt
  if not write.after then
    local verdict = infer.has_created(write, now)
    if verdict == "no" then
      return true
    end
    doubt = verdict == "perhaps" and "the outcome of its create is unknown, and this may be another"
  elseif undo.history:present_uid(write.after.metadata.uid) ~= now.metadata.uid then
    if not reversal.are_alike(json.decode(assert(step.report.written)), now) then
      step:note "the run's own has gone, and this is another of its name"
      return true
    end
    -- As the undo of a later journal leaves it.
    doubt = "it has been deleted and made again since"
  end
  doubt = not undo.force and (doubt or objection(step, now))
  if doubt then
    return step:leave("%s", doubt)
  end
  step.target.resource:delete(now)
  undo.history.created[now.metadata.uid] = true
  undo.cascade:note_deleted(now)
  step:see(nil)
  if values.dig(now.metadata.finalizers, 1) then
    step:note(
      "it goes once its finalizers are done: %s",
      table.concat(now.metadata.finalizers, ", ")
    )
  end
  return true
end
