-- Finds the entry of the reference that describes a value.
local inspect = require "klua.native.inspect"
local reference = require "klua.command.reference"

local lookup = {}

---The part of the module that a name such as `klua.json` stands for.
---@param klua table
---@param name string
---@return any
function lookup.exported(klua, name)
  local value = { klua = klua } ---@type any
  for key in name:gmatch "[^.]+" do
    value = type(value) == "table" and value[key] or nil
  end
  return value
end

---The methods of a class that is written in Lua are private, so one is known by its source: its
---name, and the class that its module is named after. The last name counts: resource/cache.lua
---is about Cache.
---@param fn function
---@return klua.DocEntry?
local function by_source(fn)
  local module, line_number = inspect.origin(fn)
  if not module then
    return nil
  end
  local lines, line = inspect.sources(module)[module]:gmatch "(.-)\n", ""
  for _ = 1, line_number do
    line = lines()
  end
  local variable, key = line:match "^ *function ([%w_]+)[.:]([%w_]+)"
  local place = ("%s%s"):format(module:gsub("[._]", ""), variable):lower()
  local found, found_at = nil, 0
  for _, entry in ipairs(reference.functions) do
    local at = place:find(entry.owner:match("[^.]*$"):lower(), 1, true) or 0
    if entry.is_method and entry.key == key and at > found_at then
      found, found_at = entry, at
    end
  end
  return found
end

---@param klua table
---@param fn function
---@return klua.DocEntry?
function lookup.of_function(klua, fn)
  for _, entry in ipairs(reference.functions) do
    local owner = inspect.methods(entry.owner)
      or not entry.is_method and lookup.exported(klua, entry.owner)
    if type(owner) == "table" and rawequal(rawget(owner, entry.key), fn) then
      return entry
    end
  end
  return by_source(fn)
end

---The class of a userdata, an instance, or a part of the module.
---@param klua table
---@param value any
---@return klua.DocEntry?
function lookup.class_of(klua, value)
  for name, class in pairs(reference.types) do
    if not name:find "%u" and rawequal(lookup.exported(klua, name), value) then
      return class
    end
  end
  return reference.types[inspect.meta_field(value, "__name")]
end

return lookup
