-- kube:create, kube:apply and kube:delete: by each object's own type, and over Lists.
local address = require "klua.resource.address"
local delete = require "klua.resource.delete"
local discovery = require "klua.client.discovery"
local errors = require "klua.base.errors"
local lists = require "klua.object.lists"
local native_client = require "klua.native.client"
local options = require "klua.base.options"
local send = require "klua.resource.send"
local values = require "klua.base.values"
local write = require "klua.resource.write"

local M = {}

---@param item klua.ListItem
---@return string?
local function problem_of(item)
  local obj = lists.object_of(item)
  if type(obj) ~= "table" then
    return ("is a %s, not an object"):format(type(obj))
  elseif type(obj.apiVersion) ~= "string" or type(obj.kind) ~= "string" then
    return "has no " .. (type(obj.apiVersion) == "string" and "kind" or "apiVersion")
  elseif
    not (values.dig(obj, "metadata", "name") or values.dig(obj, "metadata", "generateName"))
  then
    return "has no metadata.name"
  end
end

---The objects of a List or an array, each checked before anything is written.
---@param list table
---@param is_array boolean
---@return table[]
local function items_of(list, is_array)
  local objects = {}
  lists.each(lists.TABLES, list, function(item)
    local problem = problem_of(item)
    if item.problem then
      errors.invalid("%s", is_array and item.depth == 0 and "the array has a gap" or item.problem)
    elseif item.depth > (is_array and 2 or 1) then
      errors.invalid("items[%d] of the List is another List", item.list.position)
    elseif problem then
      local holder = is_array and item.depth == 1 and "array" or item.list.kind
      errors.invalid("items[%d] of the %s %s", item.position, holder, problem)
    end
    table.insert(objects, lists.object_of(item))
  end)
  return objects
end

---`obj` as a List, if it is one or an array. Only the server can tell a typed List that was given a
---name from an object of a Kind such as AccessList.
---@param client klua.Client
---@param obj table
---@param deadline? number
---@return table?
local function as_list(client, obj, deadline)
  local kind = lists.TABLES.text(obj, "kind")
  if obj.kind == nil and (obj[1] ~= nil or values.shape(obj) == "array") then
    return { kind = "List", items = obj }
  elseif lists.is_list(lists.TABLES, obj, kind) then
    return obj
  elseif kind and kind:find "List$" and discovery.resolve(client, obj, deadline).kind ~= kind then
    local unnamed = values.shallow_copy(obj)
    unnamed.metadata = nil
    return unnamed
  end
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
      local own_type = { apiVersion = item.apiVersion or false, kind = item.kind }
      local R = discovery.resolve(client, own_type, deadline)
      checked.timeout = options.time_left(deadline)
      return (verb(R, item, checked))
    end

    local list = as_list(client, obj, deadline)
    if not list then
      return act(obj)
    end
    -- In order, since an item may need an earlier one, such as its Namespace.
    local results, has_written = values.array(), false
    local scope = { client = client, dry_run = checked.dry_run }
    for index, item in ipairs(items_of(list, list.items == obj)) do
      results[index] = errors.on_error(function(err)
        if errors.reason(err) then
          err.index, err.item = index, tostring(index)
        end
        if has_written then
          send.after_write(scope, "the items before it were done")(err)
        end
      end, act, item)
      -- A delete gives false for what was absent.
      has_written = has_written or results[index] ~= false
    end
    return results
  end
end

M.create = by_own_type(write.create, address.OPTIONS)
M.apply = by_own_type(write.apply, write.APPLY_OPTIONS)
M.delete = by_own_type(delete.delete, delete.OPTIONS)

return M
