-- Looks into values without running any of the user's code.
local inspect = require "klua.native.inspect"
local lookup = require "klua.command.reference.lookup"
local reference = require "klua.command.reference"

local peek = {}

local LONGEST_CHAIN = 20

---@param value any
---@param class string
---@return boolean
function peek.is_a(value, class)
  return type(value) == "userdata" and inspect.meta_field(value, "__name") == class
end

---@param value any
---@return table<string, function>? methods For one of klua's userdata.
local function own_methods(value)
  local name = type(value) == "userdata" and inspect.meta_field(value, "__name")
  return reference.types[name] and inspect.methods(name) or nil
end

---The value itself if it is a table, and the tables behind its `__index`.
---@param value any
---@return table[]
local function chain(value)
  local tables = type(value) == "table" and { value } or {}
  local behind = inspect.meta_field(value, "__index")
  while type(behind) == "table" and #tables < LONGEST_CHAIN do
    table.insert(tables, behind)
    behind = inspect.meta_field(behind, "__index")
  end
  return tables
end

---@param value any
---@param key any
---@return any
function peek.member(value, key)
  if own_methods(value) then
    return value[key]
  end
  for _, t in ipairs(chain(value)) do
    if rawget(t, key) ~= nil then
      return rawget(t, key)
    end
  end
end

---@param klua table
---@param value any
---@param methods boolean Whether to give what may follow `:`, and not `.`.
---@return any[] keys
function peek.keys(klua, value, methods)
  local keys = {}
  local tables = own_methods(value) and { own_methods(value) } or chain(value)
  for _, t in ipairs(tables) do
    for key, member in next, t do
      local is_private = not rawequal(t, value) and type(key) == "string" and key:find "^_"
      if not is_private and (not methods or type(member) == "function") then
        table.insert(keys, key)
      end
    end
  end
  local class = not methods and value ~= nil and lookup.class_of(klua, value)
  for _, field in ipairs(class and reference.fields_of(class.name) or {}) do
    if type(value) == "userdata" or peek.member(value, field.name) ~= nil then
      table.insert(keys, field.name)
    end
  end
  -- The library's own lazy tables, such as the catalog.
  if not methods and inspect.origin(inspect.meta_field(value, "__pairs")) then
    for key in pairs(value) do
      keys[#keys + 1] = key
    end
  end
  return keys
end

return peek
