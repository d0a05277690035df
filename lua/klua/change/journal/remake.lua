-- Takes back a delete: the object is made again, with its status, its owners and its managers.
local address = require "klua.resource.address"
local clean = require "klua.object.clean"
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local lifecycle = require "klua.object.lifecycle"
local owners = require "klua.object.owners"
local reversal = require "klua.change.reversal"
local revert = require "klua.change.journal.revert"
local send = require "klua.resource.send"
local values = require "klua.base.values"

---Without the owners that are not back yet: the garbage collector would take it again.
---@param step klua.UndoStep
---@param before klua.Object
---@return klua.Object
local function manifest_of(step, before)
  local obj = values.copy(before)
  clean.drop_server_fields(obj.metadata)
  lifecycle.forget_uid(obj)
  if send.has_status(step.target) then
    obj.status = nil
  end
  local present = values.filter(obj.metadata.ownerReferences or {}, function(owner)
    return not step.undo.history.missing[owner.uid]
  end)
  obj.metadata.ownerReferences = present[1] and present
  return obj
end

---@param step klua.UndoStep
---@param before klua.Object
---@return klua.Object
local function create(step, before)
  local obj, collection = manifest_of(step, before), address.with(step.target, { name = false })
  local made, refusal = errors.catch("Invalid", send.write, collection, { method = "POST" }, obj)
  if refusal and refusal.message:find "allocated" and lifecycle.release_allocations(obj) then
    made = send.write(collection, { method = "POST" }, obj)
    step:note "its address or a port was taken, so it has new ones"
  end
  step:see(made or error(refusal, 0))
  values.append(step.report.notes, { "it has a new uid", lifecycle.lost_with(before) })
  return made
end

---Whether an object of the name is one that an interrupted undo, or the cluster, has made again.
---@param step klua.UndoStep
---@param before klua.Object
---@param now klua.Object
---@return boolean
local function is_copy(step, before, now)
  for _, entry in ipairs(now.metadata.managedFields or {}) do
    if entry.manager == revert.MANAGER then
      return true
    end
  end
  return lifecycle.comes_with_namespace(now)
    or reversal.are_alike(manifest_of(step, before), manifest_of(step, now))
end

---Gives a new object what a create does not take.
---@param step klua.UndoStep
---@param before klua.Object
---@param now klua.Object
---@param overwrites boolean Its content too: it is not the one that this undo has made.
---@return klua.Object
local function complete(step, before, now, overwrites)
  local target, wanted = step.target, overwrites and manifest_of(step, before) or values.copy(now)
  wanted.metadata.managedFields = values.copy(before.metadata.managedFields)
  owners.join_entries(wanted)
  if not send.has_status(target) then
    return reversal.write(target, now, wanted)
  end
  wanted.status = now.status
  now = reversal.write_values(target, now, wanted)
  wanted.status = not lifecycle.has_own_status(before) and before.status or now.status
  return reversal.write(address.with(target, { subresource = "status" }), now, wanted)
end

---Names its owners as they are now, and changes nothing else.
---@param step klua.UndoStep
---@param before klua.Object
---@param now klua.Object
---@param adds boolean Also those that it has lost.
---@return boolean is_complete
local function relink(step, before, now, adds)
  local undo, is_complete = step.undo, true
  local wanted = undo.history:with_present_owners(values.copy(now))
  for _, owner in ipairs(adds and before.metadata.ownerReferences or {}) do
    local path = { "f:metadata", "f:ownerReferences", ('k:{"uid":"%s"}'):format(owner.uid) }
    if undo.history.missing[owner.uid] then
      is_complete =
        undo:postpone(step, ("its owner %s %s is not back"):format(owner.kind, owner.name))
    elseif not identity.is_owned_by(wanted, owner.uid) then
      reversal.restore(wanted, reversal.former(before, path))
    end
  end
  step:see(reversal.write(step.target, now, wanted))
  return is_complete
end

---@param step klua.UndoStep
---@return boolean is_complete
return function(step)
  local write, history = step.write, step.undo.history
  local before = assert(write.before)
  local uid = before.metadata.uid
  if before.metadata.deletionTimestamp then
    return true
  elseif lifecycle.is_derived(before) then
    step:note "it is not made again, since the cluster does that"
    return true
  end
  local now = step:read_settled()
  local is_ours = not now or now.metadata.uid == history:present_uid(uid)
  if write.stays then
    return not (now and is_ours) or relink(step, before, now, true)
  elseif now and now.metadata.deletionTimestamp then
    local holders = table.concat(now.metadata.finalizers or { "none" }, ", ")
    return step:leave(
      "it is still being deleted (finalizers: %s); run undo again once it has gone",
      holders
    )
  elseif now and now.metadata.uid == uid then
    history.missing[uid] = nil
    return not write.with or relink(step, before, now, false)
  elseif now and not (is_ours or step.undo.force or is_copy(step, before, now)) then
    return step:leave "another object has its name now"
  end
  -- A postponed step must not take back what the steps since have restored.
  local is_due = not (now and step.undo.is_finishing)
  now = now or create(step, before)
  values.append(step.report.notes, write.notes or {})
  history:mark { remade = history:present_uid(uid), as = now.metadata.uid }
  if is_due then
    now = complete(step, before, now, not is_ours)
  end
  return relink(step, before, now, true)
end
