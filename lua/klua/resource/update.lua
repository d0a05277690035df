-- R:update
local address = require "klua.resource.address"
local json = require "klua.native.json"
local options = require "klua.base.options"
local reserved = require "klua.object.reserved"
local send = require "klua.resource.send"
local values = require "klua.base.values"
local write = require "klua.resource.write"

local M = {}

---@alias klua.Snapshot { status: string, finalizers: string, rest: string }

---The object as text in parts, since the server takes each through its own door.
---@param R klua.Resource
---@param obj table
---@return klua.Snapshot
local function snapshot(R, obj)
  local rest = values.shallow_copy(obj)
  rest.status = nil
  local finalizers = reserved.finalizers(R, obj)
  return {
    status = json.encode(obj.status or {}),
    finalizers = values.dig(finalizers, 1) and json.encode(finalizers) or "",
    rest = json.encode(rest),
  }
end

---Whether `obj` differs from the snapshot. Refuses a change that the server would discard.
---@param target klua.Address
---@param obj table
---@param old klua.Snapshot
---@return boolean
local function has_changed(target, obj, old)
  local new, door = snapshot(target.resource, obj), target.subresource
  if door == "status" and new.rest ~= old.rest then
    address.refuse(target, "more than status was changed, and the server would discard the rest")
  elseif
    (not door or door == reserved.FINALIZE)
    and new.status ~= old.status
    and send.has_status(target)
  then
    address.refuse(
      target,
      'the server would discard the change of status; pass subresource = "status"'
    )
  elseif not door and new.finalizers ~= old.finalizers then
    address.refuse(
      target,
      'the server would discard the change of spec.finalizers; pass subresource = "finalize"'
    )
  end
  return new.status ~= old.status or new.rest ~= old.rest
end

---Whether `edit` returned an object, or parts for one, rather than a piece of its argument.
---@param returned any
---@param obj table
---@return boolean
local function is_replacement(returned, obj)
  if type(returned) ~= "table" then
    return false
  end
  local is_new = getmetatable(returned) == nil
    and (returned.spec or returned.metadata or returned.data)
  return (returned.kind == obj.kind and returned.metadata or is_new) and true or false
end

---@param R klua.Resource
---@param ref klua.Ref
---@param edit fun(obj: klua.Object)
---@param opts? klua.WriteOpts
---@return klua.Object
function M.update(R, ref, edit, opts)
  local checked = options.check(opts, address.OPTIONS)
  local target = address.of_ref(R, "update", ref, checked)
  if type(edit) ~= "function" then
    address.refuse(target, "expected a function that edits the object, got %s", type(edit))
  end
  return send.until_fresh(target, function(unless_stale)
    local read = target.subresource == reserved.FINALIZE and send.current or send.request
    local obj = read(target)
    send.check_uid(target, obj)
    local version, old = obj.metadata.resourceVersion, snapshot(R, obj)
    local returned = edit(obj) --[[@as any]]
    if returned ~= obj and is_replacement(returned, obj) then
      address.refuse(target, "the function returned another object; it must edit its argument")
    elseif not has_changed(target, obj, old) then
      return obj
    elseif type(obj.metadata) ~= "table" then
      address.refuse(target, "the function removed metadata")
    end
    write.check_type(target, obj)
    -- Without its version, the write would replace whatever is there by now.
    obj.metadata.resourceVersion = version
    return unless_stale(send.write, target, { method = "PUT" }, obj)
  end)
end

return M
