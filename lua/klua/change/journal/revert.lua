-- Takes back a write that changed an object: its fields, unless others have written them since.
local address = require "klua.resource.address"
local fields = require "klua.object.fields"
local owners = require "klua.object.owners"
local reversal = require "klua.change.reversal"
local values = require "klua.base.values"

local revert = {}

---The manager of an undo's own writes. It owns nothing once the undo is complete.
revert.MANAGER = "klua-undo"

---@class klua.Reversion
---@field before klua.Object
---@field after klua.Object
---@field now klua.Object
---@field subresource? string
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
---@param target klua.Address
---@param case klua.Reversion
---@return klua.Object stored
---@return klua.LeftField[] left
function revert.perform(target, case)
  local wanted, restored, left = work_out(case)
  -- A scale is a field of the object itself.
  local where =
    address.with(target, { subresource = case.subresource ~= "scale" and case.subresource })
  local stored = reversal.write(where, case.now, wanted)
  for _, former in ipairs(restored) do
    if not values.equal(fields.get(stored, former.path), fields.get(wanted, former.path)) then
      table.insert(left, { path = former.path, why = "the server has not stored its old value" })
    end
  end
  return stored, left
end

return revert
