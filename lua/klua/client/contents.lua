-- What a Namespace or a CRD holds, and so would take along if it were deleted.
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local lookup = require "klua.native.lookup"
local map = require("klua.base.map").map
local options = require "klua.base.options"
local values = require "klua.base.values"

local contents = {}

---@class klua.ContentsOpts
---@field metadata_only? boolean
---@field managed_fields? boolean
---@field labels? string|table
---@field fields? string|table
---@field deadline? number
---@field except? table<string, true> Kinds, as "Kind.group", that are not listed in a Namespace.

---For `errors.catch`: the server has answered, and the fault lies with this type alone.
---@param err klua.Error
---@return boolean
function contents.concerns_type(err)
  return err.reason == "UnknownResource" or (err.code ~= nil and err.reason ~= "Unauthorized")
end

---@param R klua.Resource
---@return string
local function group_kind_of(R)
  return identity.group_kind { apiVersion = R.api_version, kind = R.kind }
end

---@param types klua.Resource[]
---@param namespace? string Nil for all.
---@param opts klua.ContentsOpts
---@return klua.Object[] objects
---@return string[] unlisted
---@return table<string, klua.Error> refusals Why each is.
function contents.list_types(types, namespace, opts)
  local refusals = {}
  local lists = map(types, function(R)
    local list, err = errors.catch(contents.concerns_type, R.list, R, {
      namespace = namespace,
      all_namespaces = not namespace,
      labels = opts.labels,
      fields = opts.fields,
      metadata_only = opts.metadata_only,
      managed_fields = opts.managed_fields,
      timeout = options.time_left(opts.deadline),
    })
    refusals[group_kind_of(R)] = err
    -- A type that has gone just now holds nothing.
    return list or (values.dig(err, "reason") == "UnknownResource" and {})
  end)
  local objects, unlisted, seen = {}, {}, {}
  for position, R in ipairs(types) do
    if not lists[position] then
      table.insert(unlisted, group_kind_of(R))
    end
    for _, obj in ipairs(lists[position] or {}) do
      obj.apiVersion, obj.kind = R.api_version, R.kind
      -- Two groups may serve one object, as with Events.
      local id = obj.metadata.uid or identity.of(obj)
      if not seen[id] then
        seen[id] = true
        table.insert(objects, obj)
      end
    end
  end
  return objects, unlisted, refusals
end

---Types that cannot be deleted, such as metrics, store nothing.
---@param R klua.Resource
---@param namespace? string Nil for the whole cluster.
---@return boolean
function contents.is_stored_in(R, namespace)
  local is_stored = values.position(R.verbs, "list") and values.position(R.verbs, "delete")
  return is_stored ~= nil and (R.namespaced or not namespace)
end

---Every object that is stored in the namespace; without one, in the cluster.
---@param client klua.Client
---@param namespace? string
---@param opts? klua.ContentsOpts
---@return klua.Object[] objects
---@return string[] unlisted Each a "Kind.group", or the "group/version" of an API that is down.
---@return table<string, klua.Error> refusals Why each kind is unlisted.
function contents.in_namespace(client, namespace, opts)
  opts = opts or {}
  local served, unavailable = lookup.discover(client, opts.deadline)
  local types = values.filter(served, function(R)
    return contents.is_stored_in(R, namespace) and not values.dig(opts.except, group_kind_of(R))
  end)
  local objects, unlisted, refusals = contents.list_types(types, namespace, opts)
  return objects, values.append(unlisted, values.matches(unavailable or "")), refusals
end

---@param client klua.Client
---@param crd klua.Object
---@param opts klua.ContentsOpts
---@return klua.Object[] objects
---@return string[] unlisted
local function of_crd(client, crd, opts)
  local plural, group = crd.metadata.name:match "^([^.]*)%.?(.*)$"
  local name = { group = group, name = plural, deadline = opts.deadline }
  local R = errors.catch(contents.concerns_type, lookup.resolve, client, name)
  if R then
    local objects, unlisted = contents.list_types({ R }, nil, opts)
    return objects, unlisted
  elseif values.dig(crd, "status", "acceptedNames", "kind") == "" then
    -- Its names were refused, so it has never had an object.
    return {}, {}
  end
  -- With no version served, its objects are still stored.
  return {}, { ("%s.%s"):format(values.dig(crd, "spec", "names", "kind") or plural, group) }
end

---What deleting a Namespace or a CRD would delete too. Any other object holds nothing.
---@param client klua.Client
---@param holder klua.Object
---@param opts? klua.ContentsOpts
---@return klua.Object[] objects
---@return string[] unlisted As from `in_namespace`.
---@return table<string, klua.Error>? refusals
function contents.of(client, holder, opts)
  local group_kind = identity.group_kind(holder)
  if group_kind == identity.NAMESPACE then
    return contents.in_namespace(client, holder.metadata.name, opts)
  elseif group_kind == identity.CRD then
    return of_crd(client, holder, opts or {})
  end
  return {}, {}
end

return contents
