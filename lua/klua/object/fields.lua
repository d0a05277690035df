-- Field paths as metadata.managedFields spells them, and the values at them.
local json = require "klua.native.json"
local values = require "klua.base.values"

local fields = {}

---Steps such as `f:spec` (a member), `k:{"name":"app"}` (an item by its keys) or `v:"a"` (an item
---by its value).
---@alias klua.FieldPath string[]

---@param path klua.FieldPath
---@return string
function fields.id(path)
  return table.concat(path, "\0")
end

---@param path klua.FieldPath
---@param step? string
---@return klua.FieldPath
function fields.below(path, step)
  return values.append(values.append(values.array(), path), { step })
end

---Whether `path` is `outer`, or leads through it.
---@param path klua.FieldPath
---@param outer klua.FieldPath
---@return boolean
function fields.is_within(path, outer)
  for depth, step in ipairs(outer) do
    if path[depth] ~= step then
      return false
    end
  end
  return true
end

---@param a klua.FieldPath
---@param b klua.FieldPath
---@return boolean
function fields.overlap(a, b)
  return fields.is_within(a, b) or fields.is_within(b, a)
end

---Whether the path leads to a member by which its item is known.
---@param path klua.FieldPath
---@return boolean
function fields.is_key_of_item(path)
  local keys = (path[#path - 1] or ""):match "^k:(.*)"
  return keys ~= nil and json.decode(keys)[path[#path]:sub(3)] ~= nil
end

---The path as people write it.
---@param path klua.FieldPath
---@return string
function fields.describe(path)
  local parts = {}
  for i, step in ipairs(path) do
    parts[i] = (step:find "^f:" and ".%s" or "[%s]"):format(step:sub(3))
  end
  return table.concat(parts)
end

---An item may leave out a key that the server defaults, such as a port's protocol. It counts when
---no item has them all.
---@param list table
---@param keys table
---@return integer?
local function position_by_keys(list, keys)
  local partial
  for position, item in ipairs(list) do
    local agrees, complete = type(item) == "table", true
    for key, value in pairs(agrees and keys or {}) do
      agrees = agrees and (item[key] == nil or item[key] == value)
      complete = complete and item[key] ~= nil
    end
    if agrees and complete then
      return position
    end
    partial = partial or agrees and position or nil
  end
  return partial
end

---Where `step` leads in `holder`; nil for an item that is not there.
---@param holder table
---@param step string
---@return string|integer|nil
local function key_of(holder, step)
  if step:find "^f:" then
    return step:sub(3)
  end
  local wanted = json.decode(step:sub(3))
  if step:find "^k:" then
    return position_by_keys(holder, wanted)
  end
  for position, item in ipairs(holder) do
    if values.equal(item, wanted) then
      return position
    end
  end
end

---Nil where there is nothing, and `klua.null` for a null.
---@param value any
---@param path klua.FieldPath
---@return any
function fields.get(value, path)
  for _, step in ipairs(path) do
    local key = type(value) == "table" and key_of(value, step)
    if not key then
      return nil
    end
    value = values.member(value, key)
  end
  return value
end

---The names and positions that the path stands for in `value`. Nil where there is nothing.
---@param value any
---@param path klua.FieldPath
---@return any[]?
function fields.keys(value, path)
  local keys = {}
  for depth, step in ipairs(path) do
    keys[depth] = type(value) == "table" and key_of(value, step)
    if not keys[depth] then
      return nil
    end
    value = value[keys[depth]]
  end
  return keys
end

---@param obj table
---@param path klua.FieldPath
local function remove(obj, path)
  local holder = fields.get(obj, { table.unpack(path, 1, #path - 1) })
  local key = type(holder) == "table" and key_of(holder, path[#path])
  if type(key) == "number" then
    table.remove(values.array(holder), key)
  elseif type(key) == "string" then
    values.remove(holder, key)
  end
end

---Makes the members and items on the way; a new item goes last. Nil removes what is there.
---@param obj table
---@param path klua.FieldPath
---@param value any
function fields.set(obj, path, value)
  if value == nil then
    return remove(obj, path)
  end
  local holder = obj
  for depth, step in ipairs(path) do
    local key, inner = key_of(holder, step) or #holder + 1, path[depth + 1]
    if not inner then
      holder[key] = value
    elseif step:find "^k:" and type(holder[key]) ~= "table" then
      holder[key] = json.decode(step:sub(3))
    elseif inner:find "^f:" and not values.is_map(holder[key]) then
      holder[key] = values.object()
    elseif not inner:find "^f:" and not values.is_array(holder[key]) then
      holder[key] = values.array()
    end
    holder = holder[key]
  end
end

---The step to each item of a list, spelled as the server has spelled it. Nil for a list that is
---one value: nobody owns single items of it, or two have the same keys.
---@param list any[]
---@param known table<string, any> The steps that are known to lead into such a list.
---@return string[]?
function fields.item_steps(list, known)
  local spellings, model = {}, nil
  for step in pairs(known) do
    if step:find "^[kv]:" then
      spellings[step:sub(1, 2) .. json.encode(json.decode(step:sub(3)))], model = step, step
    end
  end
  if not model then
    return nil
  end
  local names, steps, seen = model:find "^k:" and json.decode(model:sub(3)), values.array(), {}
  for position, item in ipairs(list) do
    local keys = {}
    for name in pairs(names or {}) do
      keys[name] = values.dig(item, name)
    end
    local step = model:sub(1, 2) .. json.encode(names and keys or item)
    if seen[step] then
      return nil
    end
    steps[position], seen[step] = spellings[step] or step, true
  end
  return steps
end

return fields
