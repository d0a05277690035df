-- Takes back a delete: the object is made again, with its status, its owners and its managers.
local address = require "klua.resource.address"
local clean = require "klua.object.clean"
local conditions = require "klua.object.conditions"
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local lifecycle = require "klua.object.lifecycle"
local options = require "klua.base.options"
local owners = require "klua.object.owners"
local reversal = require "klua.change.reversal"
local revert = require "klua.change.journal.revert"
local send = require "klua.resource.send"
local values = require "klua.base.values"

local ACCOUNT_UID = "kubernetes.io/service-account.uid"

---@param obj klua.Object
---@return boolean
local function is_job(obj)
  return identity.group_kind(obj) == "Job.batch"
end

---@param obj klua.Object
---@return boolean
local function is_finished_job(obj)
  local function has(condition)
    return values.dig(conditions.condition(obj, condition), "status") == "True"
  end
  return is_job(obj) and (has "Complete" or has "Failed")
end

---Whether it is the token of a ServiceAccount that has lost its uid. The cluster would delete it.
---@param step klua.UndoStep
---@param obj klua.Object
---@return boolean
local function is_void_token(step, obj)
  local history, uid = step.undo.history, values.dig(obj.metadata.annotations, ACCOUNT_UID)
  local is_token = obj.type == "kubernetes.io/service-account-token" and uid ~= nil
  return is_token and (history.missing[uid] or history:present_uid(uid) ~= uid)
end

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
  if is_void_token(step, obj) then
    values.remove(obj.metadata.annotations, ACCOUNT_UID)
    values.remove(obj.data or {}, "token")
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
  local lost = is_void_token(step, before) and "it gets a new token" or lifecycle.lost_with(before)
  if is_finished_job(before) then
    -- Until it has its status, or it would start a pod.
    obj.spec.suspend, lost = true, "it stays finished, without its pods"
  end
  local made, refusal = errors.catch("Invalid", send.write, collection, { method = "POST" }, obj)
  if refusal and refusal.message:find "allocated" and lifecycle.release_allocations(obj) then
    made = send.write(collection, { method = "POST" }, obj)
    step:note "its address or a port was taken, so it has new ones"
  end
  step:see(made or error(refusal, 0))
  values.append(step.report.notes, { "it has a new uid", lost })
  return made
end

---@param step klua.UndoStep
---@param before klua.Object
---@param now klua.Object
---@return boolean
local function is_alike(step, before, now)
  return reversal.are_alike(manifest_of(step, before), manifest_of(step, now))
end

---Whether an object of the name is one that an interrupted undo has made again.
---@param step klua.UndoStep
---@param before klua.Object
---@param now klua.Object
---@return boolean
local function is_unfinished_copy(step, before, now)
  for _, entry in ipairs(now.metadata.managedFields or {}) do
    if entry.manager == revert.MANAGER then
      return true
    end
  end
  -- An object without fields has no manager.
  return not now.metadata.managedFields and is_alike(step, before, now)
end

---Gives another object of the name the content of the deleted one.
---@param step klua.UndoStep
---@param before klua.Object
---@param now klua.Object
---@return klua.Object
local function overwrite(step, before, now)
  local wanted = manifest_of(step, before)
  if send.has_status(step.target) then
    wanted.status = now.status
  end
  return reversal.write_values(step.target, now, wanted)
end

---Generations start over, and a controller would pass over those that it seems to have seen.
---@param before klua.Object
---@return any
local function status_of(before)
  local status = values.copy(before.status)
  if math.type(values.dig(status, "observedGeneration")) then
    status.observedGeneration = 0
  end
  return status
end

---Gives a new object what a create does not take.
---@param step klua.UndoStep
---@param before klua.Object
---@param now klua.Object
---@return klua.Object
local function complete(step, before, now)
  local is_finished = is_finished_job(before)
  local starts_anew = lifecycle.has_own_status(before) or (is_job(before) and not is_finished)
  if send.has_status(step.target) and before.status and not starts_anew then
    local status = address.with(step.target, { subresource = "status" })
    now = reversal.write_values(status, now, options.merge(now, { status = status_of(before) }))
  end
  local wanted = values.copy(now)
  if is_finished then
    wanted.spec.suspend = before.spec.suspend
  end
  wanted.metadata.managedFields = values.copy(before.metadata.managedFields)
  owners.join_entries(wanted)
  return reversal.write(step.target, now, wanted)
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
  elseif now and not (is_ours or is_unfinished_copy(step, before, now)) then
    if step.undo.force or lifecycle.comes_with_namespace(now) then
      -- Before the mark, after which a repeated step takes it for its own.
      now = overwrite(step, before, now)
    elseif is_alike(step, before, now) then
      -- Somebody has made it again, so its status and its managers are newer than the record.
      step.undo.completed[now.metadata.uid] = true
    else
      return step:leave "another object has its name now"
    end
  end
  now = now or create(step, before)
  values.append(step.report.notes, write.notes or {})
  history:mark { remade = history:present_uid(uid), as = now.metadata.uid }
  -- A postponed step must not take back what the steps since have restored.
  if not step.undo.completed[now.metadata.uid] then
    now = complete(step, before, now)
    step.undo.completed[now.metadata.uid] = true
  end
  return relink(step, before, now, true)
end
