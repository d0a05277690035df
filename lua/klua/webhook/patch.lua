-- The JSON patch (RFC 6902) that turns one decoded value into another.
local values = require "klua.base.values"

local patch = {}

local ESCAPES = { ["~"] = "~0", ["/"] = "~1" }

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
      if old ~= new then
        compare(operations, path .. "/" .. name:gsub("[~/]", ESCAPES), old, new)
      end
    end
  elseif values.is_array(from) and values.is_array(to) and #from == #to then
    for i = 1, #from do
      compare(operations, path .. "/" .. i - 1, from[i], to[i])
    end
  elseif from ~= to then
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
