-- A value inside a manifest, with its path, that records what is wrong with it.
local values = require "klua.base.values"

---@class klua.Place
---@field value any
---@field path string
---@field problems klua.Problem[] Shared by all places of one manifest.
local Place = {}
Place.__index = Place

---@param value any
---@return klua.Place
function Place.root(value)
  return setmetatable({ value = value, path = "", problems = values.array() }, Place)
end

---Positions count from 0 in the path, as the server counts them.
---@param key string|integer
---@param is_map_key? boolean
---@return klua.Place
function Place:at(key, is_map_key)
  local step
  if type(key) == "number" then
    step = ("[%d]"):format(key - 1)
  elseif is_map_key then
    step = ("[%s]"):format(key)
  else
    step = self.path == "" and key or "." .. key
  end
  local value = values.dig(self.value, key)
  return setmetatable({ value = value, path = self.path .. step, problems = self.problems }, Place)
end

---@param reason string What follows "FieldValue".
---@param format string
---@param ... any
---@return false
function Place:report(reason, format, ...)
  local problem =
    { field = self.path, reason = "FieldValue" .. reason, message = format:format(...) }
  table.insert(self.problems, problem)
  return false
end

---Whether the value is there and of this kind. Reports one of another kind.
---@param kind "string"|"boolean"|"number"|"array"|"object"
---@return boolean
function Place:is(kind)
  local value = self.value
  local fits = type(value) == kind
  if kind == "array" then
    fits = values.is_sequence(value)
  elseif kind == "object" then
    fits = type(value) == "table" and value[1] == nil
  end
  return fits or (value ~= nil and self:report("TypeInvalid", "must be of type %s", kind))
end

---The same, and reports a missing value too.
---@param kind "string"|"boolean"|"number"|"array"|"object"
---@return boolean
function Place:needs(kind)
  if self.value == nil then
    return self:report("Required", "Required value")
  end
  return self:is(kind)
end

---Reports a value that is there and is none of the choices.
---@param choices string[]
---@return boolean
function Place:one_of(choices)
  if values.position(choices, self.value) then
    return true
  end
  local format = 'Unsupported value: "%s": supported values: "%s"'
  return self.value ~= nil
    and self:report("NotSupported", format, self.value, table.concat(choices, '", "'))
end

---@return klua.Place[]
function Place:items()
  local items = {}
  for position = 1, self:is "array" and #self.value or 0 do
    items[position] = self:at(position)
  end
  return items
end

---@return string[]
function Place:keys()
  return self:is "object" and values.sorted_keys(self.value) or {}
end

return Place
