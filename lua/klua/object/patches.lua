-- Merge patches (RFC 7386) and JSON patches (RFC 6902), applied as the server applies them.
local json = require "klua.native.json"
local values = require "klua.base.values"

local patches = {}

---@param value any It is left alone.
---@param patch any
---@return any
function patches.merge(value, patch)
  if not values.is_map(patch) then
    return values.copy(patch)
  end
  local merged = values.is_map(value) and values.shallow_copy(value) or values.object()
  for name in pairs(values.names(patch)) do
    if values.is_null(patch, name) then
      values.remove(merged, name)
    else
      merged[name] = patches.merge(merged[name], patch[name])
    end
  end
  return merged
end

---Where a pointer leads: the key is nil if that is nowhere, and may be one past an array's end.
---@param root table Holds the document as `document`.
---@param pointer any
---@return table holder
---@return string|integer|nil key
local function locate(root, pointer)
  local holder, key = root, "document" ---@type any, any
  if type(pointer) ~= "string" or not (pointer == "" or pointer:find "^/") then
    return root, nil
  end
  for token in pointer:gmatch "/([^/]*)" do
    holder = key and holder[key]
    if type(holder) ~= "table" then
      return root, nil
    elseif not values.is_array(holder) then
      key = token:gsub("~[01]", { ["~0"] = "~", ["~1"] = "/" })
    elseif token == "-" then
      key = #holder + 1
    else
      -- The server counts a negative index from the end.
      local index = token:find "^%-?%d+$" and math.tointeger(tonumber(token))
      key = index and (index < 0 and #holder + index or index) + 1
      key = key and key >= 1 and key <= #holder + 1 and key or nil
    end
  end
  return holder, key
end

---@param root table
---@param pointer any
---@return any
local function get(root, pointer)
  local holder, key = locate(root, pointer)
  if key then
    return values.member(holder, key)
  end
end

---@param root table
---@param pointer any
---@param value any
---@return boolean
local function add(root, pointer, value)
  local holder, key = locate(root, pointer)
  if value == nil or not key then
    return false
  elseif type(key) == "number" then
    table.insert(holder, key, values.copy(value))
  else
    holder[key] = values.copy(value)
  end
  return true
end

---@param root table
---@param pointer any
---@return boolean
local function remove(root, pointer)
  local holder, key = locate(root, pointer)
  if get(root, pointer) == nil then
    return false
  elseif type(key) == "number" then
    table.remove(values.array(holder), key)
  else
    values.remove(holder, key --[[@as string]])
  end
  return true
end

---@param root table
---@param operation table
---@return boolean
local function perform(root, operation)
  local op, path, value = operation.op, operation.path, values.member(operation, "value")
  if op == "add" then
    return add(root, path, value)
  elseif op == "remove" then
    return remove(root, path)
  elseif op == "replace" then
    -- Unlike the RFC, the server lets it add a member to a map.
    local _, key = locate(root, path)
    return (remove(root, path) or type(key) == "string") and add(root, path, value)
  elseif op == "copy" then
    return add(root, path, get(root, operation.from))
  elseif op == "move" then
    value = get(root, operation.from)
    return remove(root, operation.from) and add(root, path, value)
  end
  local found = get(root, path)
  local is_missing = found == nil and select(2, locate(root, path)) ~= nil
  return op == "test" and (values.equal(found, value) or (is_missing and value == json.null))
end

---@param value any It is left alone.
---@param operations table[]
---@return any patched Nil if an operation fails.
---@return integer? position Of that operation.
function patches.json(value, operations)
  local root = { document = values.copy(value) }
  for position, operation in ipairs(operations) do
    if not (type(operation) == "table" and perform(root, operation)) then
      return nil, position
    end
  end
  return root.document
end

return patches
