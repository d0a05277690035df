-- Plain values: klua.array, object, dig and copy, and what the library does with tables.
local errors = require "klua.base.errors"
local json = require "klua.native.json"

local values = {}

local DEEPEST = 512

---"array" or "object" for a table that says which it is.
---@param t table
---@return string?
function values.shape(t)
  local meta = getmetatable(t)
  return type(meta) == "table" and rawget(meta, "__jsontype") or nil
end

---Whether a value is a table with the keys 1 to n and no others. An empty one counts.
---@param value any
---@return boolean
function values.is_sequence(value)
  if type(value) ~= "table" then
    return false
  end
  local count = 0
  for _ in next, value do
    count = count + 1
    if rawget(value, count) == nil then
      return false
    end
  end
  return true
end

---@param t any
---@param shape table
---@return table
local function with_shape(t, shape)
  local name = shape.__jsontype
  if t == nil then
    t = {}
  elseif type(t) ~= "table" then
    errors.invalid("klua.%s takes a table, got %s", name, type(t))
  elseif values.shape(t) == name then
    return t
  elseif getmetatable(t) ~= nil and not values.shape(t) then
    errors.invalid("klua.%s would replace the table's own metatable", name)
  end
  return setmetatable(t, shape)
end

---@param t? table
---@return table
function values.array(t)
  return with_shape(t, json.array_shape)
end

---@param t? table
---@return table
function values.object(t)
  return with_shape(t, json.object_shape)
end

---@param value any
---@param ... any
---@return any
function values.dig(value, ...)
  for position = 1, select("#", ...) do
    if type(value) ~= "table" then
      return nil
    end
    value = value[select(position, ...)]
  end
  if value == json.null then
    return nil
  end
  return value
end

---@param t table
---@param open table<table, true?> The tables that contain this one.
---@param depth integer
---@return table
local function copy_table(t, open, depth)
  if open[t] then
    errors.invalid("cannot copy a cycle: the table contains itself")
  elseif depth > DEEPEST then
    errors.invalid("cannot copy the value: nesting is over the limit of %d levels", DEEPEST)
  end
  open[t] = true
  local copy = {}
  for key, value in next, t do
    copy[key] = type(value) == "table" and copy_table(value, open, depth + 1) or value
  end
  open[t] = nil
  local meta = getmetatable(t)
  return type(meta) == "table" and setmetatable(copy, meta) or copy
end

---@generic T
---@param value T
---@return T
function values.copy(value)
  return type(value) == "table" and copy_table(value, {}, 1) or value
end

---Keeps the table's shape and nulls.
---@param t table
---@return table
function values.shallow_copy(t)
  local copy, meta = {}, getmetatable(t)
  for key, value in next, t do
    copy[key] = value
  end
  return setmetatable(copy, type(meta) == "table" and meta or nil)
end

---Whether the member is null: as it was read, or as `klua.null`.
---@param t table
---@param key string
---@return boolean
function values.is_null(t, key)
  local value, meta = t[key], getmetatable(t)
  if value ~= nil or type(meta) ~= "table" then
    return value == json.null
  end
  return type(meta.__nulls) == "table" and meta.__nulls[key] ~= nil
end

---Removes a member, also one that was read as null. Metatables are shared, so it makes a new one.
---@param t table
---@param key string
function values.remove(t, key)
  t[key] = nil
  if values.is_null(t, key) then
    local meta = values.shallow_copy(getmetatable(t))
    meta.__nulls = values.shallow_copy(meta.__nulls)
    meta.__nulls[key] = nil
    setmetatable(t, meta)
  end
end

---A member; `klua.null` for a null, also one that reads as nil.
---@param t table
---@param key any
---@return any
function values.member(t, key)
  if values.is_null(t, key) then
    return json.null
  end
  return t[key]
end

---The names of a map's members, nulls included.
---@param t table
---@return table<string, true>
function values.names(t)
  local names = {}
  for _, source in ipairs { t, values.dig(getmetatable(t), "__nulls") } do
    for name in pairs(source) do
      names[name] = true
    end
  end
  return names
end

---@param value any
---@return boolean
function values.is_array(value)
  return type(value) == "table" and (value[1] ~= nil or values.shape(value) == "array")
end

---@param value any
---@return boolean
function values.is_map(value)
  return type(value) == "table" and not values.is_array(value)
end

---Whether two values are the same as JSON. Nil equals only nil.
---@param a any
---@param b any
---@return boolean
function values.equal(a, b)
  if type(a) == "table" and type(b) == "table" then
    return json.encode(a) == json.encode(b)
  end
  return a == b
end

---@param t table
---@return any[]
function values.sorted_keys(t)
  local keys = values.array()
  for key in pairs(t) do
    table.insert(keys, key)
  end
  table.sort(keys)
  return keys
end

---@param list any[]
---@return table<any, true>
function values.set(list)
  local set = {}
  for _, item in ipairs(list) do
    set[item] = true
  end
  return set
end

---Each match of a pattern; by default each word.
---@param text string
---@param pattern? string
---@return string[]
function values.matches(text, pattern)
  local found = {}
  for match in text:gmatch(pattern or "%S+") do
    table.insert(found, match)
  end
  return found
end

---The position of the first item that equals `wanted`.
---@param list any[]
---@param wanted any
---@return integer?
function values.position(list, wanted)
  for position, item in ipairs(list) do
    if item == wanted then
      return position
    end
  end
end

---@generic T
---@param list T[]
---@param test fun(item: T): any
---@return T[]
function values.filter(list, test)
  local chosen = {}
  for _, item in ipairs(list) do
    if test(item) then
      table.insert(chosen, item)
    end
  end
  return chosen
end

---Each item once, where it first comes.
---@generic T
---@param list T[]
---@return T[]
function values.distinct(list)
  local seen = {}
  return values.filter(list, function(item)
    local is_new = not seen[item]
    seen[item] = true
    return is_new
  end)
end

---The items that share a key, in the order in which the keys first come.
---@generic T
---@param list T[]
---@param key_of fun(item: T): any
---@return T[][]
function values.groups(list, key_of)
  local groups, by_key = {}, {}
  for _, item in ipairs(list) do
    local key = key_of(item)
    if not by_key[key] then
      by_key[key] = {}
      table.insert(groups, by_key[key])
    end
    table.insert(by_key[key], item)
  end
  return groups
end

---Adds the items of `more` to `list`.
---@generic T
---@param list T[]
---@param more T[]
---@return T[] list
function values.append(list, more)
  return table.move(more, 1, #more, #list + 1, list)
end

return values
