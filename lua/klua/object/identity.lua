-- Which object a table is: its type, its name and its owner.
local values = require "klua.base.values"

local identity = {}

identity.NAMESPACE = "Namespace"
identity.CRD = "CustomResourceDefinition.apiextensions.k8s.io"
---The labels of a bundle's record, and of its members.
identity.APPLYSET_ID = "applyset.kubernetes.io/id"
identity.APPLYSET_PART_OF = "applyset.kubernetes.io/part-of"

---@param api_version string
---@return string group
---@return string version
function identity.split_api_version(api_version)
  local group, version = api_version:match "^(.*)/(.*)$"
  return group or "", version or api_version
end

---"Kind.group", or "Kind" in the core group.
---@param obj table
---@return string
function identity.group_kind(obj)
  local group = identity.split_api_version(obj.apiVersion)
  return group == "" and obj.kind or obj.kind .. "." .. group
end

---What tells the objects of one type apart: "namespace/name", or "/name".
---@param obj table
---@return string
function identity.key(obj)
  return (obj.metadata.namespace or "") .. "/" .. obj.metadata.name
end

---What makes two objects the same one, at any version.
---@param obj table
---@return string
function identity.of(obj)
  return identity.group_kind(obj) .. "/" .. identity.key(obj)
end

---@param obj? table
---@return table? reference
function identity.controller_of(obj)
  for _, reference in ipairs(values.dig(obj, "metadata", "ownerReferences") or {}) do
    if reference.controller then
      return reference
    end
  end
end

---Whether a table points at an object, as an owner reference does, rather than being one.
---@param ref any
---@return boolean
function identity.is_reference(ref)
  return type(ref) == "table" and ref.metadata == nil and ref.kind ~= nil and ref.name ~= nil
end

---The option that left something out of the object when it was read, if one did.
---@param obj table
---@return "metadata_only"|"only"|nil
function identity.is_partial(obj)
  return values.dig(getmetatable(obj), "__partial")
end

---Why the object cannot be written back, if a part of it was not read.
---@param obj table
---@return string?
function identity.partial_problem(obj)
  local option = identity.is_partial(obj)
  return option and ("the object was read with `%s`, so the rest would be lost"):format(option)
end

---@param obj klua.Object
---@param uid string
---@return boolean
function identity.is_owned_by(obj, uid)
  for _, owner in ipairs(obj.metadata.ownerReferences or {}) do
    if owner.uid == uid then
      return true
    end
  end
  return false
end

return identity
