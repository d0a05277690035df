-- kube:list: the objects of several types at once.
local address = require "klua.resource.address"
local contents = require "klua.client.contents"
local core = require "klua.native.core"
local discovery = require "klua.client.discovery"
local errors = require "klua.base.errors"
local lookup = require "klua.native.lookup"
local native_client = require "klua.native.client"
local options = require "klua.base.options"
local read = require "klua.resource.read"
local values = require "klua.base.values"

local survey = {}

local OPTIONS = options.merge(read.SELECT_OPTIONS, {
  healthy = "boolean",
  metadata_only = "boolean",
  managed_fields = "boolean",
})

---Warns of what could not be listed, and makes `rows` a result that says so and knows how to print.
---@param rows any[]
---@param view? string A key of show/views.lua.
---@param unlisted string[]
---@param refusals? table<string, klua.Error?> By entry of `unlisted`.
---@return any
function survey.result(rows, view, unlisted, refusals)
  local function cause_of(name)
    return values.dig(refusals, name, "reason") or "unavailable"
  end
  for _, names in ipairs(values.groups(unlisted, cause_of)) do
    core.warn(("not listed (%s): %s"):format(cause_of(names[1]), table.concat(names, ", ")))
  end
  local fields = { unlisted = values.array(unlisted) }
  return setmetatable(rows, { __jsontype = "array", __view = view, __index = fields })
end

---@param kinds any
---@return any[]
local function names_of(kinds)
  local names = kinds
  if type(kinds) == "string" then
    names = values.matches(kinds, "[^,%s]+")
  elseif kinds ~= nil and not values.is_sequence(kinds) then
    names = { kinds }
  end
  if not (names and names[1]) then
    errors.invalid 'kube:list needs kinds, such as "deploy,sts", "all" or "*"'
  end
  return names
end

---The types that the names stand for, each once.
---@param client klua.Client
---@param names any[]
---@param namespace? string
---@param deadline? number
---@return klua.Resource[] types
---@return string[] unavailable
local function types_of(client, names, namespace, deadline)
  local served, down = lookup.discover(client, deadline)
  local types, unavailable, is_open_ended = {}, {}, false
  for _, name in ipairs(names) do
    local named = values.filter(served, function(R)
      if name == "*" then
        return contents.is_stored_in(R, namespace)
      end
      return values.position(R.categories, name) and values.position(R.verbs, "list")
    end)
    if named[1] then
      is_open_ended = true
    else
      named[1] = errors.catch("ServiceUnavailable", discovery.resolve, client, name, deadline)
      if not named[1] then
        table.insert(unavailable, tostring(name))
      end
    end
    values.append(types, named)
  end
  local distinct = {}
  for position, same in ipairs(values.groups(types, tostring)) do
    distinct[position] = same[1]
  end
  return distinct, values.append(unavailable, values.matches(is_open_ended and down or ""))
end

---An object of a type that has no check, and that reports nothing, is neither healthy nor not.
---@param obj klua.Object
---@param wanted boolean
---@return boolean
local function has_health(obj, wanted)
  local status = require("klua.object.health").of(obj)
  if status == "Unknown" and obj.status == nil then
    return false
  end
  return (status == "Healthy") == wanted
end

---@param client klua.Client
---@param kinds string|klua.ResourceName[]
---@param opts? klua.ListKindsOpts
---@return klua.Listing
function survey.list(client, kinds, opts)
  native_client.check(client)
  local checked = read.check_selection(client, opts, OPTIONS)
  if checked.metadata_only and checked.healthy ~= nil then
    errors.invalid "the option healthy needs whole objects, so it cannot go with metadata_only"
  end
  local namespace, deadline = address.list_namespace(client, checked), options.deadline(checked)
  local types, unavailable = types_of(client, names_of(kinds), namespace, deadline)
  if namespace and not checked.namespace then
    namespace = address.default_namespace(client)
  end
  local objects, unlisted, refusals =
    contents.list_types(types, namespace, options.merge(checked, { deadline = deadline }))
  for _, name in ipairs(unlisted) do
    -- A selector that the server cannot use is the script's mistake. And with no kind listed, an
    -- empty result would say that all is well.
    if refusals[name].reason == "BadRequest" or #unlisted == #types then
      refusals[name].where = core.position()
      error(refusals[name], 0)
    end
  end
  objects = values.filter(objects, function(obj)
    return (checked.healthy == nil or has_health(obj, checked.healthy))
      and (not checked.where or checked.where(obj))
  end)
  local is_one_type = #types == 1 and checked.healthy == nil and objects[1]
  local view = not is_one_type and "objects" or nil
  local result = survey.result(objects, view, values.append(unlisted, unavailable), refusals)
  getmetatable(result).__query = { all_namespaces = not namespace }
  return result
end

return survey
