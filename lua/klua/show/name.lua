-- A row in the format `name`.
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local native_resource = require "klua.native.resource"
local plain = require "klua.show.plain"
local text = require "klua.base.text"

---@param row any
---@return string?
local function name_of(row)
  if type(row) == "string" then
    return row
  elseif native_resource.is(row) then
    return row.group == "" and row.plural or row.plural .. "." .. row.group
  elseif not plain.is_container(row) then
    return nil
  end
  -- The rows of a tree and of a plan hold their objects.
  local obj = not row.kind and plain.is_object(row.object) and row.object or row
  local name = (plain.is_object(obj) and obj.metadata or obj).name
  if type(name) == "string" and type(obj.apiVersion) == "string" and type(obj.kind) == "string" then
    return identity.group_kind(obj):lower() .. "/" .. name
  end
end

---What kubectl takes for the row, such as `deployment.apps/web`.
---@param row any
---@return string
return function(row)
  local name = name_of(row)
    or errors.invalid(
      "the format 'name' is for named objects, types and strings, not this %s",
      type(row)
    )
  return text.one_line(name --[[@as string]])
end
