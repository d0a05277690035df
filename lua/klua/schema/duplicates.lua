-- Repeated keys in the keyed lists of Go types, such as two `env` entries of one name. A create
-- takes many of them, so a built-in kind's schema lets them pass; server-side apply refuses all.
-- They are found with a second schema, which has nothing but those lists and the ways to them.
local builtin = require "klua.object.builtin"
local native = require "klua.native.schema"
local reference = require "klua.schema.reference"
local values = require "klua.base.values"

local duplicates = {}

local LIST_TYPE, LIST_KEYS = "x-kubernetes-list-type", "x-kubernetes-list-map-keys"
local TRAITS = { keeps_unknown = true }
local METADATA = { properties = { metadata = { properties = builtin.METADATA_LISTS } } }

---Where a list has no list type, the server goes by how a patch merges it.
---@param list table
---@return string? list_type
---@return string[]? keys
local function keying_of(list)
  if list[LIST_TYPE] then
    return list[LIST_TYPE], list[LIST_KEYS]
  elseif tostring(list["x-kubernetes-patch-strategy"]):find "merge" then
    local key = list["x-kubernetes-patch-merge-key"]
    return key and "map" or "set", { key }
  end
end

---Items that give only the defaults of their keys, as a port's protocol has one.
---@param item any
---@param keys string[]
---@param items? table The outline of `item`.
---@return table
local function with_key_defaults(item, keys, items)
  local properties = values.object(values.shallow_copy(values.dig(items, "properties") or {}))
  for _, key in ipairs(keys) do
    local default = values.dig(item, "properties", key, "default")
    if default ~= nil then
      properties[key] = { default = default }
    end
  end
  return { properties = properties }
end

---What leads to keyed lists in a schema; nil if nothing does.
---@param schema any
---@param components table<string, table>
---@param outlines table<string, table|false> Of the components so far. A type may hold itself.
---@return table?
local function outline_of(schema, components, outlines)
  if type(schema) ~= "table" then
    return nil
  end
  local name = reference(schema)
  if name then
    if outlines[name] == nil then
      outlines[name] = false
      outlines[name] = outline_of(components[name], components, outlines) or false
    end
    return outlines[name] or nil
  end

  local properties = {}
  for key, property in pairs(values.is_map(schema.properties) and schema.properties or {}) do
    properties[key] = outline_of(property, components, outlines)
  end
  ---@type table<string, any>
  local outline = {
    properties = next(properties) and properties or nil,
    items = outline_of(schema.items, components, outlines),
    additionalProperties = outline_of(schema.additionalProperties, components, outlines),
  }
  local list_type, keys = keying_of(schema)
  if list_type == "set" then
    outline[LIST_TYPE] = "set"
  elseif list_type == "map" and keys and values.is_map(schema.items) then
    local item = components[reference(schema.items)] or schema.items
    outline[LIST_TYPE], outline[LIST_KEYS] = "map", keys
    outline.items = with_key_defaults(item, keys, outline.items)
  end
  return next(outline) and outline or nil
end

---For `find`. The object's own metadata is left to `in_metadata`.
---@param described klua.PublishedType
---@return klua.Schema
function duplicates.compile(described)
  local outline = outline_of(described.schema, described.components, {}) or {}
  if outline.properties then
    outline.properties.metadata = nil
  end
  return native.new(outline, TRAITS)
end

---It fills in the defaults of keys, so look for missing fields first.
---@param keyed_lists klua.Schema
---@param document klua.Document
---@return klua.LocatedProblem[]
function duplicates.find(keyed_lists, document)
  local problems = keyed_lists:validate(document)
  for _, problem in ipairs(problems) do
    problem.message = problem.message .. "; server-side apply refuses it"
  end
  return problems
end

---@type klua.Schema?
local metadata_lists

---Metadata is a Go type in a custom resource too.
---@param document klua.Document
---@return klua.LocatedProblem[]
function duplicates.in_metadata(document)
  for list in pairs(builtin.METADATA_LISTS) do
    if document:type("metadata", list) == "array" then
      metadata_lists = metadata_lists or native.new(METADATA, TRAITS)
      return duplicates.find(metadata_lists, document)
    end
  end
  return {}
end

return duplicates
