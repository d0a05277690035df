-- Turns the short form into a CustomResourceDefinition manifest.
local errors = require "klua.base.errors"
local fields = require "klua.crd.fields"
local options = require "klua.base.options"
local values = require "klua.base.values"

local short = {}

---What a version takes from the definition unless it has its own.
local CONTENT = {
  description = "string",
  spec = "table",
  status = "table",
  schema = "table",
  columns = "table",
  scale = "table",
}
local VERSION = options.merge(
  CONTENT,
  { name = "name", served = "boolean", storage = "boolean", deprecated = "boolean|string" }
)
local DEFINITION = options.merge(CONTENT, {
  group = "name",
  kind = "name",
  version = "name",
  versions = "table",
  scope = { "Namespaced", "Cluster" },
  plural = "name",
  singular = "name",
  list_kind = "name",
  short_names = "table",
  categories = "table",
  conversion = "table",
})
local COLUMN = {
  name = "name",
  path = "name",
  type = "name",
  format = "name",
  description = "string",
  priority = "whole",
}
local SCALE = { spec = "name", status = "name", selector = "name" }

local SCALARS = { integer = true, number = true, boolean = true }

---@param singular string
---@return string
local function plural_of(singular)
  if singular:find "[^aeiou]y$" then
    return singular:sub(1, -2) .. "ies"
  end
  return singular .. ((singular:find "[sxz]$" or singular:find "[cs]h$") and "es" or "s")
end

---Without a `spec`, the server would neither ask for its required fields nor fill in its defaults.
---@param given table
---@return klua.Field
local function spec_field(given)
  local spec = fields.of(given, "spec")
  local has_defaults, default = false, values.object()
  for name, member in pairs(spec.properties or {}) do
    if fields.is_required(member) and member.default == nil then
      return fields.helpers.required(spec)
    elseif fields.is_required(member) then
      default[name] = member.default
    end
    has_defaults = has_defaults or member.default ~= nil
  end
  local is_open = has_defaults and spec.default == nil and not fields.is_required(spec)
  return is_open and fields.helpers.default(spec, default) or spec
end

---@param version table
---@return table
local function root_schema(version)
  if version.schema then
    if version.spec or version.status then
      errors.invalid "give either `schema`, or `spec` and `status`"
    end
    return version.schema
  elseif not (version.spec or version.status) then
    errors.invalid "the definition needs a `spec`, a `status` or a `schema`"
  end
  return fields.helpers.object({
    spec = version.spec and spec_field(version.spec),
    status = version.status and fields.of(version.status, "status"),
  }, { description = version.description })
end

---@param path string
---@param root table
---@return string
local function column_type(path, root)
  local schema = root
  for name in path:gmatch "[^.]+" do
    schema = values.dig(schema, "properties", name)
  end
  if values.dig(schema, "format") == "date-time" or path == ".metadata.creationTimestamp" then
    return "date"
  end
  return SCALARS[values.dig(schema, "type")] and schema.type or "string"
end

---@param given table
---@param root table
---@return table[]
local function printer_columns(given, root)
  if not values.is_sequence(given) then
    errors.invalid '`columns` is an array, such as { { name = "Size", path = ".spec.size" } }'
  end
  local columns = values.array()
  for position, entry in ipairs(given) do
    local column = options.check(entry, COLUMN)
    if column.path then
      column.jsonPath, column.path = column.path:gsub("^%.?", "."), nil
      column.type = column.type or column_type(column.jsonPath, root)
    end
    columns[position] = column
  end
  return columns
end

---@param version table
---@param root table
---@return table?
local function subresources(version, root)
  local scale = version.scale and options.check(version.scale, SCALE)
  local all = {
    status = values.dig(root, "properties", "status") and values.object(),
    scale = scale and {
      specReplicasPath = scale.spec or ".spec.replicas",
      statusReplicasPath = scale.status or ".status.replicas",
      labelSelectorPath = scale.selector,
    },
  }
  return next(all) and all or nil
end

---@param definition table
---@return table[]
local function versions_of(definition)
  local given = definition.versions or { { name = definition.version or "v1" } }
  if definition.versions and definition.version then
    errors.invalid "give either `version` or `versions`"
  elseif not values.is_sequence(given) then
    errors.invalid '`versions` is an array, such as { { name = "v1", storage = true } }'
  end
  local versions = values.array()
  for position, entry in ipairs(given) do
    local version = options.merge(definition, options.check(entry, VERSION))
    local root = root_schema(version)
    versions[position] = {
      name = version.name,
      served = version.served ~= false,
      storage = version.storage or (version.storage == nil and #given == 1),
      deprecated = version.deprecated and true or nil,
      deprecationWarning = type(version.deprecated) == "string" and version.deprecated or nil,
      schema = { openAPIV3Schema = root },
      subresources = subresources(version, root),
      additionalPrinterColumns = version.columns and printer_columns(version.columns, root),
    }
  end
  return versions
end

---@param given any
---@return table
function short.manifest(given)
  local definition = options.check(given, DEFINITION)
  for _, name in ipairs { "group", "kind" } do
    if not definition[name] then
      errors.invalid("the definition needs a `%s`", name)
    end
  end
  local singular = definition.singular or definition.kind:lower()
  local plural = definition.plural or plural_of(singular)
  return {
    apiVersion = "apiextensions.k8s.io/v1",
    kind = "CustomResourceDefinition",
    metadata = { name = plural .. "." .. definition.group },
    spec = {
      group = definition.group,
      scope = definition.scope or "Namespaced",
      names = {
        kind = definition.kind,
        listKind = definition.list_kind or definition.kind .. "List",
        plural = plural,
        singular = singular,
        shortNames = definition.short_names,
        categories = definition.categories,
      },
      versions = versions_of(definition),
      conversion = definition.conversion,
    },
  }
end

return short
