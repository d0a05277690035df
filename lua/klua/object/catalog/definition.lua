-- A resource type given by its parts, as a script or the catalog writes it.
local errors = require "klua.base.errors"
local options = require "klua.base.options"

local definition = {}

local FIELDS =
  { group = "string", version = "string", kind = "name", plural = "name", type = "name" }

---The catalog's entries. Being one is not a field, so that a copy is an ordinary definition.
---@type table<table, true>
definition.in_catalog = setmetatable({}, { __mode = "k" })

---A copy whose fields have the right types. An empty version is none.
---@param given table
---@return klua.ResourceDefinition
function definition.check(given)
  local checked = options.check(given, FIELDS)
  checked.version = checked.version ~= "" and checked.version or nil
  return checked
end

---@class klua.DefinitionParts
---@field group string
---@field version? string
---@field name string A plural, a Kind or `*`.
---@field subresource? string

---Raises Invalid for a table that names no type.
---@param given table
---@return klua.DefinitionParts
function definition.parts(given)
  local checked = definition.check(given)
  local name = checked.type or checked.plural or checked.kind
  if not name then
    errors.invalid "a resource definition needs a kind or a plural"
  end
  ---@cast name string
  local owner, subresource = name:match "^([^/]+)/([^/]+)$"
  if not owner and name:find "/" then
    errors.invalid('a type is a plural, a Kind, "plural/subresource" or "*"; got "%s"', name)
  end
  return {
    group = checked.group or "",
    version = checked.version,
    name = owner or name,
    subresource = subresource,
  }
end

return definition
