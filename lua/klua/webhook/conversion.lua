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

---Removes the annotation. One that has been damaged by hand must not make the object unreadable.
---@param obj table
---@return table<string, klua.Remainder?> by_version
local function take_remainders(obj)
  local annotations = values.dig(obj, "metadata", "annotations") or {}
  local text = annotations[ANNOTATION]
  if not text then
    return {}
  end
  annotations[ANNOTATION] = nil
  obj.metadata.annotations = next(annotations) and annotations or nil
  local stored = errors.catch("Invalid", json.decode, text)
  local format, by_version = values.dig(stored, "format"), values.dig(stored, "versions")
  if math.type(format) and format > FORMAT then
    errors.raise("Failed", "the annotation %s was written by a newer klua", ANNOTATION)
  end
  return values.is_map(by_version) and by_version or {}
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
  local remainders = take_remainders(obj)
  local converted, kept = self:_call(obj, api_version), remainders[api_version]
  if values.is_map(values.dig(kept, "original")) and values.is_map(values.dig(kept, "back")) then
    local identity = { converted.apiVersion, converted.kind, converted.metadata }
    remainder.restore(converted, assert(kept))
    converted.apiVersion, converted.kind, converted.metadata = table.unpack(identity)
  end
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
