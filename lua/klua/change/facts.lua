-- What a simulated write has to know of a type, from the server or from a CRD that is only planned.
local address = require "klua.resource.address"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local json = require "klua.native.json"
local native_resource = require "klua.native.resource"
local schemas = require "klua.resource.schema"
local send = require "klua.resource.send"
local values = require "klua.base.values"

local CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/"
local REPLICAS = { "f:spec", "f:replicas" }

---Each is asked for only when it is needed.
---@class klua.TypeFacts
---@field has_status boolean The status is a subresource.
---@field schema fun(): klua.Schema?
---@field source fun(): klua.SchemaSource
---@field has_transition_rules fun(): boolean
---@field replicas_path fun(): klua.FieldPath Where the scale subresource writes.
---@field doubt? string Set once something has had to be assumed.

---@param target klua.Address
---@return klua.FieldPath?
local function defined_replicas_path(target)
  local R = target.resource
  local where = address.of_path(target.client, target.verb, CRDS .. R.plural .. "." .. R.group, {})
  local crd = errors.catch(function(err)
    return err.reason == "Forbidden" or err.reason == "NotFound"
  end, gate.send, where, {})
  for _, version in ipairs(values.dig(crd, "spec", "versions") or {}) do
    local path = values.dig(version, "subresources", "scale", "specReplicasPath")
    if version.name == R.version and path then
      return values.matches((path:gsub("%.", " f:")))
    end
  end
end

---Keeps what it has learnt, so one serves many objects of the type.
---@param target klua.Address
---@return klua.TypeFacts
return function(target)
  local facts, R = { has_status = send.has_status(target) }, target.resource
  local schema, source, replicas_path, has_rules

  function facts.schema()
    if schema == nil then
      schema = schemas.fetch(R, target.verb) or false
    end
    return schema or nil
  end

  function facts.source()
    source = source or (facts.schema() and schema:source()) or { root = {}, components = {} }
    return source
  end

  function facts.has_transition_rules()
    if has_rules == nil then
      local is_custom = not native_resource.is_builtin_group(R.group)
      has_rules = is_custom and json.encode(facts.source().root):find "oldSelf" ~= nil
    end
    return has_rules
  end

  function facts.replicas_path()
    if not replicas_path then
      local is_builtin = native_resource.is_builtin_group(R.group)
      replicas_path = is_builtin and REPLICAS or defined_replicas_path(target)
    end
    if not replicas_path then
      replicas_path, facts.doubt =
        REPLICAS, "its CRD cannot be read, so scale is taken to write spec.replicas"
    end
    return replicas_path
  end

  return facts
end
