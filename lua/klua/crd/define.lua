-- Makes a Crd from a manifest or from the short form.
local check = require "klua.crd.check"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local json = require "klua.native.json"
local native = require "klua.native.crd"
local values = require "klua.base.values"
local verdict = require "klua.schema.verdict"

local define = {}

local API_VERSION, KIND = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
local MOST_VALUES = 4000000 -- as in any document

---@param api_version any
---@param kind any
---@return boolean
function define.is_crd(api_version, kind)
  return kind == KIND and tostring(api_version):find "^apiextensions%.k8s%.io/" ~= nil
end

---Gives the new empty tables in a default the shape that its schema asks for.
---@param value any
---@param schema any
local function shape_value(value, schema)
  if type(value) ~= "table" or type(schema) ~= "table" then
    return
  elseif next(value) == nil and schema.type == "array" and not values.shape(value) then
    values.array(value)
  end
  for key, member in pairs(value) do
    local declared = values.dig(schema, "properties", key) or schema.additionalProperties
    shape_value(member, schema.items or declared)
  end
end

---@param schema any
local function shape_defaults(schema)
  if type(schema) ~= "table" then
    return
  end
  shape_value(schema.default, schema)
  shape_defaults(schema.items)
  shape_defaults(schema.additionalProperties)
  for _, property in pairs(type(schema.properties) == "table" and schema.properties or {}) do
    shape_defaults(property)
  end
end

---A table that is used twice at each of many levels is small until it is copied.
---@param value any
---@param counts table<table, integer>
---@return integer
local function check_size(value, counts)
  if type(value) ~= "table" then
    return 1
  elseif not counts[value] then
    counts[value] = 1
    local count = 1
    for _, member in next, value do
      count = count + check_size(member, counts)
    end
    if count > MOST_VALUES then
      errors.invalid "the CRD is over the limit of 4,000,000 values in one document"
    end
    counts[value] = count
  end
  return counts[value]
end

---@param manifest table
---@return klua.CrdState
local function state_of(manifest)
  local spec = manifest.spec
  local state = {
    name = manifest.metadata.name,
    group = spec.group,
    kind = spec.names.kind,
    plural = spec.names.plural,
    namespaced = spec.scope == "Namespaced",
    manifest = manifest,
    versions = {},
    schemas = {},
    warned = {},
  }
  for _, version in ipairs(spec.versions) do
    state.versions[version.name] = version
    state.storage = version.storage and version.name or state.storage
    if version.served and (version.storage or not state.version) then
      state.version = version.name
    end
  end
  state.version = state.version or state.storage
  state.api_version = state.group .. "/" .. state.version
  return state
end

---@param manifest table The Crd keeps it.
---@param as_sent? table The manifest as the server would read it, if that differs.
---@return klua.Crd?
---@return klua.Problem[] problems What the server would refuse, when there is no Crd.
---@return klua.Problem[] gaps The rules that klua cannot judge.
function define.try(manifest, as_sent)
  if manifest.apiVersion ~= API_VERSION or manifest.kind ~= KIND then
    local format = "expected a %s of %s, got %s of %s"
    local message = format:format(KIND, API_VERSION, manifest.kind, manifest.apiVersion)
    local field = manifest.kind == KIND and "apiVersion" or "kind"
    return nil, { { field = field, reason = "FieldValueInvalid", message = message } }, {}
  end
  local problems, gaps = verdict.split(check.manifest(as_sent or manifest))
  return #problems == 0 and native.new(state_of(manifest)) or nil, problems, gaps
end

---@param manifest table The Crd keeps it.
---@param place? string Where it was read from.
---@param as_sent? table
---@return klua.Crd
function define.from_manifest(manifest, place, as_sent)
  local crd, problems = define.try(manifest, as_sent)
  if crd then
    return crd
  end
  local name = values.dig(manifest, "metadata", "name") or "without a name"
  local prefix = place and place .. ": " or ""
  local err = core.failure("Invalid", ("%sthe CRD %s is not valid"):format(prefix, name))
  err.causes = problems
  error(err)
end

---@param definition klua.CrdSource
---@return klua.Crd
function define.crd(definition)
  if native.is(definition) then
    return definition --[[@as klua.Crd]]
  elseif type(definition) ~= "table" then
    local hint = type(definition) == "string" and "; klua.load_crds reads files" or ""
    errors.invalid("expected a CRD's manifest or definition, got %s%s", type(definition), hint)
  end
  local is_manifest = definition.apiVersion ~= nil or definition.kind == KIND
  local manifest = is_manifest and definition or require("klua.crd.short").manifest(definition)
  check_size(manifest, {})
  manifest = values.copy(manifest)
  local versions = values.dig(manifest, "spec", "versions")
  for _, version in ipairs(type(versions) == "table" and versions or {}) do
    shape_defaults(values.dig(version, "schema", "openAPIV3Schema"))
  end
  return define.from_manifest(manifest, nil, json.decode(json.encode(manifest)))
end

return define
