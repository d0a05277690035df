-- kube:create, kube:apply and kube:delete: by each object's own type, and over Lists.
local delete = require "klua.resource.delete"
local discovery = require "klua.client.discovery"
local errors = require "klua.base.errors"
local json = require "klua.native.json"
local native_client = require "klua.native.client"
local options = require "klua.base.options"
local values = require "klua.base.values"
local write = require "klua.resource.write"

local M = {}

---@param obj table
---@return boolean
local function is_named(obj)
  return type(obj.metadata) == "table" and (obj.metadata.name or obj.metadata.generateName) ~= nil
end

---The Kind of the items ("" for any), or nil when `obj` is no List. A real Kind may end in "List"
---too, as AccessList does; such an object has a name, and the server knows its type.
---@param client klua.Client
---@param obj table
---@param deadline? number
---@return string?
local function item_kind(client, obj, deadline)
  local kind = type(obj.kind) == "string" and obj.kind:match "^(.*)List$"
  if not kind then
    return nil
  end
  if kind ~= "" and is_named(obj) and discovery.resolve(client, obj, deadline).kind == obj.kind then
    return nil
  end
  return kind
end

---Checks every item before anything is written. Items of a typed List inherit its type, and
---the Lists in an array are flattened.
---@param list table
---@param kind string
---@return table[]
local function items_of(list, kind)
  local items = list.items
  local nulls = (getmetatable(list) or {}).__nulls
  if items == json.null or (items == nil and nulls and nulls.items) then
    return {}
  elseif type(items) ~= "table" or (#items == 0 and next(items) ~= nil) then
    errors.invalid("the %s needs the field 'items', an array of objects", list.kind)
  end
  local complete = {}
  for i, item in ipairs(items) do
    if type(item) ~= "table" then
      errors.invalid("items[%d] of the %s is a %s, not an object", i, list.kind, type(item))
    elseif kind ~= "" then
      item = values.shallow_copy(item)
      item.apiVersion, item.kind = item.apiVersion or list.apiVersion, item.kind or kind
    end
    for _, field in ipairs { "apiVersion", "kind" } do
      if type(item[field]) ~= "string" then
        errors.invalid("items[%d] of the %s has no %s", i, list.kind, field)
      end
    end
    local inner_kind = list.kind == "array" and item.kind:match "^(.*)List$"
    if not (is_named(item) or inner_kind) then
      errors.invalid("items[%d] of the %s has no metadata.name", i, list.kind)
    end
    local found = is_named(item) and { item } or items_of(item, inner_kind)
    table.move(found, 1, #found, #complete + 1, complete)
  end
  return complete
end

---@param verb fun(R: klua.Resource, obj: table, opts?: table): any
---@param known_options klua.OptionSpec
---@return fun(client: klua.Client, obj: table, opts?: table): any
local function by_own_type(verb, known_options)
  return function(client, obj, opts)
    native_client.check(client)
    if type(obj) ~= "table" then
      errors.invalid("expected an object or a List, got %s", type(obj))
    end
    local checked = options.check(opts, known_options)
    local deadline = options.deadline(checked)
    local function act(item)
      local R = discovery.resolve(
        client,
        { apiVersion = item.apiVersion or false, kind = item.kind },
        deadline
      )
      checked.timeout = options.time_left(deadline)
      return (verb(R, item, checked))
    end

    local is_array = obj.kind == nil and (obj[1] ~= nil or values.shape(obj) == "array")
    local kind = is_array and "" or item_kind(client, obj, deadline)
    if not kind then
      return act(obj)
    end
    -- In order, since an item may need an earlier one, such as its Namespace.
    local results = setmetatable({}, json.array_shape)
    for i, item in ipairs(items_of(is_array and { kind = "array", items = obj } or obj, kind)) do
      local ok, result = pcall(act, item)
      if not ok then
        if errors.reason(result) then
          result.index, result.item = i, tostring(i)
        end
        error(result, 0)
      end
      results[i] = result
    end
    return results
  end
end

M.create = by_own_type(write.create, write.OPTIONS)
M.apply = by_own_type(write.apply, write.APPLY_OPTIONS)
M.delete = by_own_type(delete.delete, delete.OPTIONS)

return M
