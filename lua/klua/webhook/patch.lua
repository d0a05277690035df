-- The JSON patch (RFC 6902) that turns a copy of a decoded value into the edited original.
local values = require "klua.base.values"

local patch = {}

local ESCAPES = { ["~"] = "~0", ["/"] = "~1" }

---Allocates nothing, since most of an object is as it was. A copy shares its original's metatable,
---which holds the shape and the nulls.
---@param from any
---@param to any
---@return boolean
local function is_untouched(from, to)
  if type(from) ~= "table" or type(to) ~= "table" or getmetatable(from) ~= getmetatable(to) then
    return from == to
  end
  for key, value in next, from do
    if value ~= to[key] and not is_untouched(value, to[key]) then
      return false
    end
  end
  for key in next, to do
    if from[key] == nil then
      return false
    end
  end
  return true
end

---@param operations table[]
---@param path string
---@param from any Nil if it is absent. So is `to`.
---@param to any
local function compare(operations, path, from, to)
  if values.is_map(from) and values.is_map(to) then
    local names = values.names(from)
    for name in pairs(values.names(to)) do
      names[name] = true
    end
    for name in pairs(names) do
      local old, new = values.member(from, name), values.member(to, name)
      if not is_untouched(old, new) then
        compare(operations, path .. "/" .. name:gsub("[~/]", ESCAPES), old, new)
      end
    end
  elseif values.is_array(from) and #from > 0 and values.is_sequence(to) and #from == #to then
    for i = 1, #from do
      compare(operations, path .. "/" .. i - 1, from[i], to[i])
    end
  elseif not is_untouched(from, to) then
    local op = from == nil and "add" or to == nil and "remove" or "replace"
    table.insert(operations, { op = op, path = path, value = to })
  end
end

---@param from table
---@param to table
---@return table[]
function patch.between(from, to)
  local operations = {}
  compare(operations, "", from, to)
  return operations
end

return patch
