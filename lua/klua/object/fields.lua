-- Field paths as metadata.managedFields spells them, and who owns which.
local json = require "klua.native.json"
local values = require "klua.base.values"

local fields = {}

---Steps such as `f:spec` (a member), `k:{"name":"app"}` (an item by its keys) or `v:"a"` (an item
---by its value).
---@alias klua.FieldPath string[]

---What tells one entry of managedFields from another.
---@class klua.FieldOwner
---@field manager string
---@field operation string
---@field apiVersion? string
---@field subresource? string

---@param path klua.FieldPath
---@return string
function fields.id(path)
  return table.concat(path, "\0")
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
    if json.encode(item) == json.encode(wanted) then
      return position
    end
  end
end

---@param value any
---@param path klua.FieldPath
---@return any
function fields.get(value, path)
  for _, step in ipairs(path) do
    if type(value) ~= "table" then
      return nil
    end
    value = value[key_of(value, step)]
  end
  return value
end

---Makes the members and items on the way.
---@param obj table
---@param path klua.FieldPath
---@param value any
function fields.set(obj, path, value)
  local holder = obj
  for depth, step in ipairs(path) do
    local key = key_of(holder, step) or #holder + 1
    if depth == #path then
      holder[key] = value
    elseif type(holder[key]) ~= "table" then
      holder[key] = step:find "^k:" and json.decode(step:sub(3)) or {}
    end
    holder = holder[key]
  end
end

---One manager's applies are one entry; its other writes have an entry for each apiVersion.
---@param a klua.FieldOwner
---@param b klua.FieldOwner
---@return boolean
function fields.is_same_owner(a, b)
  return a.manager == b.manager
    and a.operation == b.operation
    and a.subresource == b.subresource
    and (a.operation == "Apply" or a.apiVersion == b.apiVersion)
end

---@param obj klua.Object
---@param owner klua.FieldOwner
---@return table? entry
---@return integer? position
local function entry_of(obj, owner)
  for position, entry in ipairs(obj.metadata.managedFields or {}) do
    if fields.is_same_owner(entry, owner) then
      return entry, position
    end
  end
end

---@param set? table
---@param path klua.FieldPath
---@return boolean
local function has(set, path)
  local node = values.dig(set, table.unpack(path))
  return node ~= nil and (next(node) == nil or node["."] ~= nil)
end

---Whether `owner` owns the field, and who else does.
---@param obj klua.Object Read with its managedFields.
---@param path klua.FieldPath
---@param owner klua.FieldOwner
---@return boolean owns
---@return klua.FieldOwner[] others
function fields.owners(obj, path, owner)
  local owns, others = false, values.array()
  for _, entry in ipairs(obj.metadata.managedFields or {}) do
    if has(entry.fieldsV1, path) and fields.is_same_owner(entry, owner) then
      owns = true
    elseif has(entry.fieldsV1, path) then
      others[#others + 1] = {
        manager = entry.manager,
        operation = entry.operation,
        apiVersion = entry.apiVersion,
        subresource = entry.subresource,
      }
    end
  end
  return owns, others
end

---The fields of `owner` that have no parts of their own.
---@param obj klua.Object
---@param owner klua.FieldOwner
---@return klua.FieldPath[]
function fields.leaves(obj, owner)
  local leaves, path = {}, {}
  local function visit(node)
    for step, child in pairs(node) do
      path[#path + 1] = step
      if next(child) then
        visit(child)
      elseif step ~= "." then
        leaves[#leaves + 1] = { table.unpack(path) }
      end
      path[#path] = nil
    end
  end
  visit(values.dig(entry_of(obj, owner), "fieldsV1") or {})
  return leaves
end

---Edits the object's managedFields so that `owner` owns the field.
---@param obj klua.Object
---@param path klua.FieldPath
---@param owner klua.FieldOwner
function fields.own(obj, path, owner)
  local entry = entry_of(obj, owner)
  if not entry then
    entry = values.copy(owner) --[[@as table]]
    entry.fieldsType, entry.fieldsV1 = "FieldsV1", values.object()
    table.insert(obj.metadata.managedFields, entry)
  end
  local node = entry.fieldsV1
  for _, step in ipairs(path) do
    node[step] = node[step] or values.object()
    node = node[step]
  end
end

---Edits the object's managedFields so that `owner` does not own the field.
---@param obj klua.Object
---@param path klua.FieldPath
---@param owner klua.FieldOwner
function fields.disown(obj, path, owner)
  local entry, position = entry_of(obj, owner)
  -- An empty node would mean that the parent itself is owned.
  local function remove(node, depth)
    local step = path[depth]
    if node[step] and (depth == #path or remove(node[step], depth + 1)) then
      node[step] = nil
      return next(node) == nil
    end
    return false
  end
  if entry and remove(entry.fieldsV1 or {}, 1) then
    table.remove(obj.metadata.managedFields, position)
  end
end

return fields
