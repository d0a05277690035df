-- Takes back a write that changed an object: its fields, unless others have written them since.
local address = require "klua.resource.address"
local errors = require "klua.base.errors"
local fields = require "klua.object.fields"
local identity = require "klua.object.identity"
local infer = require "klua.change.journal.infer"
local options = require "klua.base.options"
local owners = require "klua.object.owners"
local pruning = require "klua.change.pruning"
local reversal = require "klua.change.reversal"
local send = require "klua.resource.send"
local values = require "klua.base.values"

local revert = {}

---The manager of an undo's own writes. It owns nothing once the undo is complete.
revert.MANAGER = "klua-undo"

---@class klua.Reversion
---@field before klua.Object
---@field after klua.Object
---@field now klua.Object
---@field force? boolean
---@field only? klua.FieldPath[] The other fields have been restored already.

---@class klua.LeftField
---@field path klua.FieldPath
---@field why string

---The item of a keyed list that holds the field, if it has been removed since.
---@param case klua.Reversion
---@param path klua.FieldPath
---@return klua.FieldPath?
local function removed_item(case, path)
  for depth = 1, #path - 1 do
    local outer = { table.unpack(path, 1, depth) }
    if path[depth]:find "^k:" and fields.get(case.now, outer) == nil then
      return outer
    end
  end
end

---Why a field is no longer as the write left it, if it is not.
---@param case klua.Reversion
---@param path klua.FieldPath
---@return string?
local function written_since(case, path)
  for _, claim in ipairs(owners.claims(case.now, path)) do
    if claim.manager ~= revert.MANAGER and not owners.has(case.after, claim) then
      return ("%s has written it since"):format(claim.manager)
    end
  end
  local present = fields.get(case.now, path)
  if removed_item(case, path) or (present == nil and fields.get(case.after, path) ~= nil) then
    return "it has been removed since"
  elseif not values.equal(present, fields.get(case.after, path)) then
    return "it has been changed since"
  end
end

---@param paths klua.FieldPath[]
---@param path klua.FieldPath
---@return boolean
local function overlaps_any(paths, path)
  for _, other in ipairs(paths) do
    if fields.overlap(other, path) then
      return true
    end
  end
  return false
end

---@param case klua.Reversion
---@param path klua.FieldPath
---@return boolean
local function is_due(case, path)
  return not case.only or overlaps_any(case.only, path)
end

---A write can also take or give up a field without changing its value.
---@param case klua.Reversion
---@param wanted klua.Object
---@param left klua.LeftField[]
local function restore_owners(case, wanted, left)
  local kept = {}
  for position, field in ipairs(left) do
    kept[position] = field.path
  end
  for _, claim in ipairs(owners.claims(wanted)) do
    local is_gained = owners.has(case.after, claim) and not owners.has(case.before, claim)
    local is_free = is_due(case, claim.path) and not overlaps_any(kept, claim.path)
    if claim.manager == revert.MANAGER or (is_gained and is_free) then
      owners.remove(wanted, claim)
    end
  end
  for _, claim in ipairs(owners.claims(case.before)) do
    if not owners.has(case.after, claim) and is_due(case, claim.path) then
      if values.equal(fields.get(wanted, claim.path), fields.get(case.before, claim.path)) then
        owners.add(wanted, claim)
      end
    end
  end
end

---@param case klua.Reversion
---@return klua.Object wanted
---@return klua.Former[] restored
---@return klua.LeftField[] left
local function work_out(case)
  local wanted, restored, left = values.copy(case.now), {}, {}
  for _, obj in ipairs { case.before, case.after, wanted } do
    owners.join_entries(obj)
  end
  local formers, orders = reversal.between(case.before, case.after, case.now)
  for _, former in ipairs(formers) do
    local path = former.path
    if is_due(case, path) and not values.equal(fields.get(case.now, path), former.value) then
      local why, item = written_since(case, path), removed_item(case, path)
      if why and not case.force then
        table.insert(left, { path = path, why = why })
      else
        reversal.restore(wanted, item and reversal.former(case.before, item) or former)
        table.insert(restored, former)
      end
    end
  end
  for _, order in ipairs(orders) do
    local present = reversal.present_order(case.now, order)
    local is_free = case.force or reversal.orders_agree(present, order.after)
    if is_free and is_due(case, order.path) then
      reversal.restore_order(wanted, order)
    elseif is_due(case, order.path) and not reversal.orders_agree(present, order.before) then
      table.insert(left, { path = order.path, why = "its order has been changed since" })
    end
  end
  restore_owners(case, wanted, left)
  return wanted, restored, left
end

---Raises Conflict unless the object is still as `case.now`.
---@param step klua.UndoStep
---@param case klua.Reversion
---@return klua.LeftField[] left
local function perform(step, case)
  local wanted, restored, left = work_out(case)
  -- A scale is a field of the object itself.
  local subresource = step.write.subresource ~= "scale" and step.write.subresource
  local where = address.with(step.target, { subresource = subresource })
  local stored, refusal = errors.catch("Invalid", reversal.write, where, case.now, wanted)
  if stored then
    step:see(stored)
  elseif not restored[1] then
    error(refusal, 0)
  end
  for _, former in ipairs(restored) do
    local path = former.path
    if refusal and #restored > 1 then
      -- One field that may not change back must not hold up the others.
      values.append(
        left,
        perform(step, options.merge(case, { only = { path }, now = step:read() }))
      )
    elseif refusal then
      table.insert(left, { path = path, why = refusal.message })
    elseif not values.equal(fields.get(stored, path), fields.get(wanted, path)) then
      table.insert(left, { path = path, why = "the server has not stored its old value" })
    end
  end
  return left
end

---A version in which objects may be stored cannot leave a CRD. Edits `before` to keep it, unserved.
---@param step klua.UndoStep
---@param before klua.Object
---@param now klua.Object
local function keep_stored_versions(step, before, now)
  local known = {}
  for _, version in ipairs(before.spec.versions) do
    known[version.name] = true
  end
  for _, version in ipairs(now.spec.versions) do
    if not known[version.name] and values.position(now.status.storedVersions, version.name) then
      table.insert(
        before.spec.versions,
        options.merge(version, { served = false, storage = false })
      )
      step:note("its version %s stays, unserved, since objects may be stored in it", version.name)
    end
  end
end

---Why a CRD cannot be given its old schema, if it cannot.
---@param step klua.UndoStep
---@param case klua.Reversion
---@return string?
local function objection(step, case)
  keep_stored_versions(step, case.before, case.now)
  local losses = not case.force and pruning.between(step.target.client, case.now, (work_out(case)))
  return losses and losses.objects[1] and "its old schema would drop " .. pruning.describe(losses)
    or nil
end

---@param step klua.UndoStep
---@return boolean is_complete
function revert.take_back(step)
  local write, undo = step.write, step.undo
  local before, now = assert(write.before), step:read()
  local is_same = now and now.metadata.uid == undo.history:present_uid(before.metadata.uid)
  if
    before.metadata.resourceVersion == values.dig(write.after or now, "metadata", "resourceVersion")
  then
    return true
  elseif
    before.metadata.deletionTimestamp
    and values.dig(now, "metadata", "uid") ~= before.metadata.uid
  then
    -- The write has let a deletion finish. If that was the run's, its own record brings it back.
    step:note "it was being deleted"
    return true
  elseif not (now and (is_same or undo.force)) then
    local why = now and "it has been deleted and made again since" or "it has been deleted since"
    return undo.history.created[before.metadata.uid] or step:leave(why)
  end
  local after = write.after or infer.after(write, step.target, undo:facts(step), now)
  if not after then
    return true
  end
  if send.has_status(step.target) and not write.subresource then
    -- What the server has made of it by itself cannot be written back.
    after.status = before.status
  end
  local case = { before = before, after = after, now = now, force = undo.force, only = write.left }
  local why = identity.group_kind(now) == identity.CRD and objection(step, case)
  if why then
    return step:leave("%s", why)
  end
  values.append(step.report.notes, write.notes or {})
  undo.cascade:note(now)
  local left, paths = perform(step, case), {}
  for position, field in ipairs(left) do
    paths[position] = field.path
    step:leave("%s: %s", fields.describe(field.path), field.why)
  end
  if left[1] then
    undo.history:mark { undone = write.write, left = paths }
  end
  return not left[1]
end

return revert
