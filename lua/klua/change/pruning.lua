-- What a change of a CRD takes from its objects: the fields that the new schema lacks. The server
-- hides them at once, and drops them for good at each object's next write.
local define = require "klua.crd.define"
local discovery = require "klua.client.discovery"
local errors = require "klua.base.errors"
local fields = require "klua.object.fields"
local identity = require "klua.object.identity"
local methods = require "klua.crd.methods"
local native_crd = require "klua.native.crd"
local reversal = require "klua.change.reversal"
local text = require "klua.base.text"
local values = require "klua.base.values"

local pruning = {}

---@class klua.Pruning
---@field objects { before: klua.Object, after: klua.Object }[]
---@field fields string[] As people write them.
---@field problem? string Why the objects could not be looked at.

---The object as the CRD would keep it, and give it back in a version.
---@param crd klua.CrdState
---@param version string
---@param obj klua.Object
---@return klua.Object
function pruning.as_kept(crd, version, obj)
  local metadata, api_version = obj.metadata, obj.apiVersion
  local is_converted = values.dig(crd.manifest.spec, "conversion", "strategy") == "Webhook"
  for _, name in ipairs(values.distinct { is_converted and version or crd.storage, version }) do
    obj = crd.versions[name] and methods.schema_of(crd, name):normalize(obj, "verbatim") or obj
  end
  obj.metadata, obj.apiVersion = metadata, api_version
  return obj
end

---The version that shows all that is stored, if it is served.
---@param crd klua.Object
---@return string?
local function fullest_version(crd)
  for _, version in ipairs(crd.spec.versions) do
    if version.storage and version.served then
      return version.name
    end
  end
end

---@param R klua.Resource
---@param crd klua.CrdState
---@param found klua.Pruning
local function add_losses(R, crd, found)
  for before in R:each { all_namespaces = true, managed_fields = true } do
    local kept, after = pruning.as_kept(crd, R.version, before), nil
    for _, former in ipairs((reversal.between(before, kept))) do
      if former.value ~= nil then
        after = after or values.copy(before)
        fields.set(after, former.path, fields.get(kept, former.path))
        table.insert(found.fields, fields.describe(former.path))
      end
    end
    found.objects[#found.objects + 1] = after and { before = before, after = after }
  end
end

---Nil unless the two are versions of a CRD, and there is something to tell.
---@param client klua.Client
---@param before klua.Object As it is in force.
---@param after klua.Object
---@return klua.Pruning?
function pruning.between(client, before, after)
  if identity.group_kind(before) ~= identity.CRD or values.equal(before.spec, after.spec) then
    return nil
  end
  local crd, found = define.try(after), { objects = {}, fields = {} }
  local type = {
    group = before.spec.group,
    version = fullest_version(before),
    plural = before.spec.names.plural,
  }
  local R = crd and discovery.find(client, type)
  if crd and R then
    local _, err = errors.catch("Forbidden", add_losses, R, native_crd.state(crd), found)
    found.problem = err and "its objects cannot be listed, to see which fields they lose"
  end
  found.fields = values.distinct(found.fields)
  return (found.objects[1] or found.problem) and found or nil
end

---".spec.size of 30 objects"
---@param found klua.Pruning
---@return string
function pruning.describe(found)
  return ("%s of %s"):format(text.abridge(found.fields), text.count(#found.objects, "object"))
end

return pruning
