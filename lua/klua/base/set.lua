-- klua.set
local errors = require "klua.base.errors"
local values = require "klua.base.values"

local M = {}

---@param keys any[]
---@param count integer
---@return string
local function path_of(keys, count)
  return count == 0 and "the table" or table.concat(keys, ".", 1, count)
end

---Raises for a key that would leave a table that is neither an array nor a map.
---@param container table
---@param keys any[]
---@param depth integer
local function check_fit(container, keys, depth)
  local key, problem = keys[depth], nil
  if type(key) == "string" then
    problem = values.is_array(container) and "is an array"
  elseif not values.is_array(container) and next(container) ~= nil then
    problem = "is not an array"
  elseif key < 1 or key > #container + 1 then
    problem = ("has %d items, counted from 1"):format(#container)
  end
  if problem then
    errors.invalid("cannot set %s: %s %s", path_of(keys, #keys), path_of(keys, depth - 1), problem)
  end
end

---@param container table
---@param key string|integer
local function remove(container, key)
  if type(key) == "string" then
    values.remove(container, key)
  elseif container[key] ~= nil then
    table.remove(container, key)
  end
end

---@param t table
---@param ... any
---@return table
function M.set(t, ...)
  local count, keys = select("#", ...) - 1, { ... }
  if type(t) ~= "table" or count < 1 then
    errors.invalid "klua.set needs a table, at least one key, and a value"
  end
  local value = keys[count + 1]
  keys[count + 1] = nil
  for depth = 1, count do
    if type(keys[depth]) ~= "string" and math.type(keys[depth]) ~= "integer" then
      errors.invalid("key %d must be a string or an integer, got %s", depth, type(keys[depth]))
    end
  end

  local container, depth = t, 1
  while depth < count and values.dig(container, keys[depth]) ~= nil do
    container = container[keys[depth]]
    if type(container) ~= "table" then
      local format = "cannot set %s: %s is a %s"
      errors.invalid(format, path_of(keys, count), path_of(keys, depth), type(container))
    end
    depth = depth + 1
  end
  if value == nil then
    if depth == count then
      remove(container, keys[depth])
    end
    return t
  end
  -- The missing tables are built apart, so that a refusal leaves nothing behind.
  for inner = count, depth + 1, -1 do
    check_fit({}, keys, inner)
    value = { [keys[inner]] = value }
  end
  check_fit(container, keys, depth)
  container[keys[depth]] = value
  return t
end

return M
