-- Answers a ConversionReview with a script's `convert`. What the other version has no room for
-- travels in an annotation, so that a write through that version loses nothing.
local errors = require "klua.base.errors"
local json = require "klua.native.json"
local manifests = require "klua.webhook.manifests"
local native_schema = require "klua.native.schema"
local remainder = require "klua.webhook.remainder"
local review = require "klua.webhook.review"
local values = require "klua.base.values"

local conversion = {}

local CRDS = "apiextensions.k8s.io/v1/CustomResourceDefinition"
local ANNOTATION, FORMAT = "klua/unconverted", 1

---@class klua.Converter
---@field private _hook klua.Hook
---@field private _schemas table<string, klua.Schema> By apiVersion.
---@field private _storage_version string An apiVersion.
---@field private _generation? string
local Converter = {}
Converter.__index = Converter

---Reads the CRD's schemas again.
function Converter:refresh()
  local R = self._hook.own.resource
  local crd = R.client:resource(CRDS):get(manifests.crd_name(R))
  local generation = crd.metadata.uid .. "/" .. tostring(crd.metadata.generation)
  if generation == self._generation then
    return
  end
  local schemas = {}
  for _, version in ipairs(crd.spec.versions) do
    local api_version = R.group .. "/" .. version.name
    local traits = { api_version = api_version, kind = R.kind, namespaced = R.namespaced }
    schemas[api_version] = native_schema.new(version.schema.openAPIV3Schema, traits)
    if version.storage then
      self._storage_version = api_version
    end
  end
  self._schemas, self._generation = schemas, generation
end

---Pruned and defaulted as the server will do it. The metadata stays as it is.
---@private
---@param obj table
---@return table
function Converter:_normalize(obj)
  if not self._schemas[obj.apiVersion] then
    self:refresh()
  end
  local schema = self._schemas[obj.apiVersion]
    or errors.invalid("the CRD has no version %s", obj.apiVersion)
  local normal = schema:normalize(obj)
  normal.metadata = obj.metadata
  return normal
end

---@private
---@param obj table It is left alone.
---@param api_version string
---@return table
function Converter:_call(obj, api_version)
  local given = values.copy(obj)
  local result, message = self._hook.own.convert(given, api_version)
  if result == false or (result == nil and message ~= nil) then
    error(message or "convert gave no reason", 0)
  elseif result ~= nil and not values.is_map(result) then
    errors.invalid("convert must edit its argument or return an object, got %s", type(result))
  end
  result = values.shallow_copy(result or given)
  result.apiVersion, result.kind = api_version, obj.kind
  result.metadata = result.metadata or given.metadata
  return self:_normalize(result)
end

---Removes the annotation. One that has been damaged by hand counts as none.
---@param obj table
---@return table<string, klua.Remainder?>? by_version Nil if its format is newer, and then it stays.
local function take_remainders(obj)
  local annotations = values.dig(obj, "metadata", "annotations") or {}
  local text = annotations[ANNOTATION]
  if not text then
    return {}
  end
  local stored = errors.catch("Invalid", json.decode, text)
  local format, by_version = values.dig(stored, "format"), values.dig(stored, "versions")
  if math.type(format) and format > FORMAT then
    return nil
  end
  annotations[ANNOTATION] = nil
  obj.metadata.annotations = next(annotations) and annotations or nil
  return values.is_map(by_version) and by_version or {}
end

---Anyone who may write an object can edit its annotation. A bad one must not fail a read, which
---would fail every list of the type. So it fails only a write, which ends in the storage version.
---@private
---@param api_version string That the object is converted to.
---@param fault string
function Converter:_refuse_write(api_version, fault)
  if api_version == self._storage_version then
    errors.raise("Failed", "the annotation %s %s", ANNOTATION, fault)
  end
end

---@private
---@param obj table
---@return table<string, true> fields
function Converter:_mistyped(obj)
  local fields = {}
  for _, problem in ipairs((self._schemas[obj.apiVersion]:validate(obj))) do
    if problem.reason == "FieldValueTypeInvalid" then
      fields[problem.field] = true
    end
  end
  return fields
end

---The server does not validate what a conversion gives, and one value of the wrong type would stop
---typed clients from reading any list that holds it.
---@private
---@param obj table It is left alone.
---@param kept any
---@return table
function Converter:_restore(obj, kept)
  if not (values.is_map(values.dig(kept, "original")) and values.is_map(kept.back)) then
    return obj
  end
  local restored = values.copy(obj)
  remainder.restore(restored, kept)
  restored.apiVersion, restored.kind, restored.metadata = obj.apiVersion, obj.kind, obj.metadata
  local mistyped = self:_mistyped(restored)
  local mistyped_before = next(mistyped) and self:_mistyped(obj) or {}
  for field in pairs(mistyped) do
    if not mistyped_before[field] then
      self:_refuse_write(obj.apiVersion, ("gives %s a value of the wrong type"):format(field))
      return obj
    end
  end
  return restored
end

---@param obj table
---@return table
local function content_of(obj)
  local content = values.shallow_copy(obj)
  content.metadata = nil
  return content
end

---@private
---@param obj table
---@param api_version string
---@return table
function Converter:_convert(obj, api_version)
  if obj.apiVersion == api_version then
    return obj
  end
  -- The server has pruned it. If klua would prune more, the CRD has gained a field.
  if api_version == self._storage_version and not values.equal(self:_normalize(obj), obj) then
    self:refresh()
  end
  local remainders = take_remainders(obj)
  if not remainders then
    self:_refuse_write(api_version, "was written by a newer klua")
    return self:_call(obj, api_version)
  end
  local converted = self:_restore(self:_call(obj, api_version), remainders[api_version])
  local back = self:_call(converted, obj.apiVersion)
  remainders[api_version] = nil
  remainders[obj.apiVersion] = remainder.of(content_of(obj), content_of(back))
  if next(remainders) then
    local metadata = converted.metadata
    metadata.annotations = metadata.annotations or {}
    metadata.annotations[ANNOTATION] = json.encode { format = FORMAT, versions = remainders }
  end
  return converted
end

---@return klua.ServeHandler
function Converter:handler()
  local function answer(request)
    local converted = values.array()
    for i, obj in ipairs(request.objects) do
      converted[i] = self:_convert(obj, request.desiredAPIVersion)
    end
    return { result = { status = "Success" }, convertedObjects = converted }
  end
  return review.handler(self._hook, "ConversionReview", answer, function(message)
    return { result = { status = "Failure", message = message } }
  end)
end

---@param hook klua.Hook
---@return klua.Converter
function conversion.new(hook)
  return setmetatable({ _hook = hook, _schemas = {} }, Converter)
end

return conversion
