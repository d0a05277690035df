-- Takes back a delete: the object is made again, with its status and its fields' owners.
local address = require "klua.resource.address"
local clean = require "klua.object.clean"
local errors = require "klua.base.errors"
local lifecycle = require "klua.object.lifecycle"
local reversal = require "klua.change.reversal"
local revert = require "klua.change.journal.revert"
local send = require "klua.resource.send"
local values = require "klua.base.values"

local remake = {}

---@param target klua.Address
---@param before klua.Object
---@return klua.Object
local function manifest_of(target, before)
  local obj = values.copy(before)
  for _, field in ipairs { "uid", "resourceVersion", table.unpack(clean.SET_BY_SERVER) } do
    values.remove(obj.metadata, field)
  end
  if send.has_status(target) then
    obj.status = nil
  end
  lifecycle.forget_uid(obj)
  return obj
end

---@param target klua.Address
---@param before klua.Object
---@return klua.Object made
---@return string[] notes What is not as it was.
function remake.create(target, before)
  local obj, notes =
    manifest_of(target, before), { "it has a new uid", lifecycle.lost_with(before) }
  local collection = address.with(target, { name = false })
  local made, refusal = errors.catch("Invalid", send.write, collection, { method = "POST" }, obj)
  if refusal and refusal.message:find "allocated" and lifecycle.release_allocations(obj) then
    table.insert(notes, "its address or a port was taken, so it has new ones")
    made = send.write(collection, { method = "POST" }, obj)
  end
  return made or error(refusal, 0), notes
end

---Whether an object of the name is one that an interrupted undo, or the cluster, has made again.
---@param target klua.Address
---@param before klua.Object
---@param now klua.Object
---@return boolean
function remake.is_copy(target, before, now)
  for _, entry in ipairs(now.metadata.managedFields or {}) do
    if entry.manager == revert.MANAGER then
      return true
    end
  end
  return lifecycle.comes_with_namespace(now)
    or reversal.are_alike(manifest_of(target, before), manifest_of(target, now))
end

---Gives a new object what a create does not take.
---@param target klua.Address
---@param before klua.Object
---@param now klua.Object
---@param overwrites boolean Its content too: it is not the one that `create` has made.
---@return klua.Object
function remake.complete(target, before, now, overwrites)
  local wanted = overwrites and manifest_of(target, before) or values.copy(now)
  wanted.metadata.managedFields = values.copy(before.metadata.managedFields)
  if not send.has_status(target) then
    return reversal.write(target, now, wanted)
  end
  wanted.status = now.status
  if overwrites then
    now = reversal.write(target, now, wanted)
  end
  -- The status of a Namespace or a CRD is the server's own.
  if not lifecycle.is_holder(before) then
    wanted.status = before.status or now.status
  end
  return reversal.write(address.with(target, { subresource = "status" }), now, wanted)
end

return remake
