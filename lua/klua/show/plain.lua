-- Makes any Lua value fit to be written as JSON or YAML, with the values of Secrets masked.
local errors = require "klua.base.errors"
local inspect = require "klua.native.inspect"
local json = require "klua.native.json"
local text = require "klua.base.text"
local values = require "klua.base.values"

local plain = {}

local NONE = {}
local DEEPEST = 200
local MOST_VALUES = 4000000
local LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

plain.MASK = "***"
---How many values have been masked so far.
plain.masked_count = 0

---@param holder table
---@param key any
local function hide(holder, key)
  if holder[key] ~= nil and holder[key] ~= json.null then
    holder[key] = plain.MASK
    plain.masked_count = plain.masked_count + 1
  end
end

---Whether the value is shown by its members. One with a type name may hold private ones.
---@param value any
---@return boolean
function plain.is_container(value)
  return type(value) == "table"
    and not inspect.meta_field(value, "__tostring")
    and not inspect.meta_field(value, "__name")
end

---@param value any
---@return boolean
function plain.is_array(value)
  return plain.is_container(value)
    and values.is_sequence(value)
    and (next(value) ~= nil or inspect.meta_field(value, "__jsontype") == "array")
end

---@param value any
---@return boolean
function plain.is_object(value)
  return plain.is_container(value)
    and type(rawget(value, "kind")) == "string"
    and type(rawget(value, "metadata")) == "table"
end

---@param secret table A copy.
local function mask(secret)
  for _, field in ipairs { "data", "stringData" } do
    local map = secret[field]
    if type(map) == "table" then
      for key in pairs(map) do
        hide(map, key)
      end
    else
      hide(secret, field)
    end
  end
  -- kubectl keeps a second copy of the values here.
  local annotations = type(secret.metadata) == "table" and secret.metadata.annotations
  if type(annotations) == "table" then
    hide(annotations, LAST_APPLIED)
  end
end

---@param copy table
local function mask_secrets(copy)
  if copy.kind == "Secret" and (copy.apiVersion or "v1") == "v1" then
    mask(copy)
  elseif copy.kind == "SecretList" and type(copy.items) == "table" then
    for _, item in ipairs(copy.items) do
      mask(type(item) == "table" and item or {})
    end
  end
end

---@param value any
---@return any
local function scalar(value)
  if value == nil or rawequal(value, json.null) then
    return json.null
  elseif type(value) == "boolean" or type(value) == "number" and math.abs(value) < math.huge then
    return value
  end
  local s = tostring(value)
  return utf8.len(s) and s or text.printable(s)
end

---How a table that is not an array spells one of its keys.
---@param key any
---@return string
function plain.key(key)
  if type(key) ~= "string" then
    return ("[%s]"):format(scalar(key))
  end
  return utf8.len(key) and key or text.printable(key)
end

---@param value any
---@param walk { open: table<table, true>, left: integer }
---@param depth integer
---@return any
local function copy_of(value, walk, depth)
  if walk.left < 0 then
    errors.invalid "too much to show: over 4,000,000 values"
  elseif not plain.is_container(value) then
    return scalar(value)
  elseif walk.open[value] then
    return "<cycle>"
  elseif depth > DEEPEST then
    return "<too deep>"
  end
  walk.open[value] = true
  local is_array = plain.is_array(value)
  local copy = setmetatable({}, is_array and json.array_shape or json.object_shape)
  for key in pairs(inspect.meta_field(value, "__nulls") or NONE) do
    copy[key] = json.null
  end
  for key, member in pairs(value) do
    local is_text = type(member) == "string" and utf8.len(member)
    local is_plain = is_text or math.type(member) == "integer"
    local name = is_array and key or plain.key(key)
    walk.left = walk.left - 1
    copy[name] = is_plain and member or copy_of(member, walk, depth + 1)
  end
  walk.open[value] = nil
  mask_secrets(copy)
  return copy
end

---A copy in which functions, cycles and whatever else JSON lacks have become text.
---@param value any
---@return any
function plain.copy(value)
  return copy_of(value, { open = {}, left = MOST_VALUES }, 1)
end

return plain
