-- R:update
local address = require "klua.resource.address"
local json = require "klua.native.json"
local options = require "klua.base.options"
local send = require "klua.resource.send"
local values = require "klua.base.values"
local write = require "klua.resource.write"

local M = {}

---The object as text in two parts, since the server takes each through its own door.
---@param obj table
---@return string status
---@return string rest
local function snapshot(obj)
  local rest = values.shallow_copy(obj)
  rest.status = nil
  return json.encode(obj.status or {}), json.encode(rest)
end

---Whether `obj` differs from the snapshot. Refuses a change that the server would discard.
---@param target klua.Address
---@param obj table
---@param old_status string
---@param old_rest string
---@return boolean
local function has_changed(target, obj, old_status, old_rest)
  local status, rest = snapshot(obj)
  if target.subresource == "status" and rest ~= old_rest then
    address.refuse(target, "more than status was changed, and the server would discard the rest")
  elseif not target.subresource and status ~= old_status and send.has_status(target) then
    address.refuse(
      target,
      'the server would discard the change of status; pass subresource = "status"'
    )
  end
  return status ~= old_status or rest ~= old_rest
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
    local obj = send.request(target)
    send.check_uid(target, obj)
    local version, status, rest = obj.metadata.resourceVersion, snapshot(obj)
    local returned = edit(obj) --[[@as any]]
    if returned ~= obj and is_replacement(returned, obj) then
      address.refuse(target, "the function returned another object; it must edit its argument")
    elseif not has_changed(target, obj, status, rest) then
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
