-- The methods of a Crd.
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local native = require "klua.native.crd"
local native_schema = require "klua.native.schema"
local options = require "klua.base.options"
local values = require "klua.base.values"
local verdict = require "klua.schema.verdict"

local methods = {}

---The caller may close it.
---@param state klua.CrdState
---@param name string Of a version.
---@return klua.Schema
function methods.new_schema(state, name)
  local version = state.versions[name]
  local scale = values.dig(version, "subresources", "scale")
  return native_schema.new(version.schema.openAPIV3Schema, {
    api_version = state.group .. "/" .. name,
    kind = state.kind,
    namespaced = state.namespaced,
    has_status = values.dig(version, "subresources", "status") ~= nil,
    keeps_unknown = state.manifest.spec.preserveUnknownFields,
    spec_replicas = scale and scale.specReplicasPath,
    status_replicas = scale and scale.statusReplicasPath,
  })
end

---@param state klua.CrdState
---@param name string
---@return klua.Schema
local function schema_of(state, name)
  state.schemas[name] = state.schemas[name] or methods.new_schema(state, name)
  return state.schemas[name]
end

methods.schema_of = schema_of

---@param state klua.CrdState
---@return string
local function served_versions(state)
  local served = {}
  for _, version in ipairs(state.manifest.spec.versions) do
    if version.served then
      table.insert(served, ('"%s/%s"'):format(state.group, version.name))
    end
  end
  return served[1] and table.concat(served, ", ") or "none"
end

---The version that an object's type names. Without a type, that is the Crd's own.
---@param state klua.CrdState
---@param api_version any
---@param kind any
---@return string? name
---@return klua.Problem? problem
local function version_of(state, api_version, kind)
  local group, name = identity.split_api_version(tostring(api_version or state.api_version))
  local version = group == state.group and state.versions[name]
  if (kind or state.kind) ~= state.kind then
    local message = ('Invalid value: "%s": must be %s'):format(kind, state.kind)
    return nil, { field = "kind", reason = "FieldValueInvalid", message = message }
  elseif not (version and version.served) then
    local format = 'Unsupported value: "%s": supported values: %s'
    local message = format:format(api_version or state.api_version, served_versions(state))
    return nil, { field = "apiVersion", reason = "FieldValueNotSupported", message = message }
  end
  if version.deprecated and not state.warned[name] then
    state.warned[name] = true
    core.warn(
      version.deprecationWarning or ("%s/%s %s is deprecated"):format(group, name, state.kind)
    )
  end
  return name
end

---`validate` for the library's own callers, which may hold a document.
---@param crd klua.Crd
---@param subject table|klua.Document
---@param how { api_version: any, kind: any, partial?: boolean, old?: table }
---@return boolean ok
---@return klua.LocatedProblem[] problems
---@return integer unchecked
---@return klua.LocatedProblem[]? gaps
function methods.judge(crd, subject, how)
  local state = native.state(crd)
  local name, problem = version_of(state, how.api_version, how.kind)
  if not name then
    return false, values.array { problem }, 0
  end
  return verdict.of(schema_of(state, name), subject, how.partial, how.old)
end

---@param crd klua.Crd
---@param obj table
---@param opts? klua.ValidateOpts
---@return boolean ok
---@return klua.Problem[] problems
---@return integer unchecked
function methods.validate(crd, obj, opts)
  native.state(crd)
  verdict.check_object(obj)
  local checked = options.check(opts, { old = "table", partial = "boolean" })
  verdict.check_options(checked, obj, crd)
  local how = options.merge(checked, { api_version = obj.apiVersion, kind = obj.kind })
  local ok, problems, unchecked = methods.judge(crd, obj, how)
  return ok, problems, unchecked
end

---@param crd klua.Crd
---@param obj table
---@return klua.Object
function methods.normalize(crd, obj)
  local state = native.state(crd)
  verdict.check_object(obj)
  local name, problem = version_of(state, obj.apiVersion, obj.kind)
  if problem then
    errors.invalid("%s: %s", problem.field, problem.message)
  end
  local own = schema_of(state, name --[[@as string]])
  local normal = own:normalize(obj)
  -- Without a webhook, the object passes through the storage version's schema as it is.
  local strategy = values.dig(state.manifest.spec, "conversion", "strategy")
  if name ~= state.storage and strategy ~= "Webhook" then
    normal = own:normalize(schema_of(state, state.storage):normalize(normal), "verbatim")
  end
  return normal
end

---@param crd klua.Crd
---@param path? string
---@param opts? { version?: string }
---@return klua.Explanation
function methods.explain(crd, path, opts)
  local state = native.state(crd)
  local name = options.check(opts, { version = "name" }).version or state.version
  if not state.versions[name] then
    errors.invalid("the CRD %s has no version %s", state.name, name)
  end
  local source = { root = state.versions[name].schema.openAPIV3Schema, components = {} }
  return require("klua.schema.explain").field(source, state.kind, path)
end

---@param crd klua.Crd
---@return klua.Object
function methods.manifest(crd)
  return values.copy(native.state(crd).manifest)
end

return methods
