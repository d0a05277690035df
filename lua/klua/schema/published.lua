-- A type as a server publishes it, compiled with what klua knows of built-in kinds besides.
local builtin = require "klua.object.builtin"
local native = require "klua.native.schema"
local values = require "klua.base.values"

local published = {}

---@class klua.PublishedType
---@field api_version string
---@field kind string
---@field namespaced? boolean
---@field has_status? boolean
---@field go_type? string The name of its component, unless it is a CRD's.
---@field schema? table Absent when the server publishes none.
---@field components? table<string, table> What `schema` may refer to.

---Makes each schema require just what the server does.
---@param components table<string, table>
function published.relax(components)
  for name, schema in pairs(components) do
    local optional = builtin.optional_fields(name)
    if optional and values.is_array(values.dig(schema, "required")) then
      schema.required = values.array(values.filter(schema.required, function(field)
        return not values.position(optional, field)
      end))
    elseif builtin.needs_spec(name) and values.is_map(schema) then
      schema.required = schema.required or values.array { "spec" }
    end
  end
end

---@param described klua.PublishedType
---@return klua.SchemaTraits
function published.traits(described)
  return {
    api_version = described.api_version,
    kind = described.kind,
    namespaced = described.namespaced,
    has_status = described.has_status,
    builtin = described.go_type ~= nil,
    names = builtin.name_rule(described.api_version, described.kind),
  }
end

---@param described klua.PublishedType One with a schema, which this relaxes in place.
---@return klua.Schema
function published.compile(described)
  if described.go_type then
    published.relax { [described.go_type] = described.schema }
    published.relax(described.components)
  end
  return native.new(described.schema, published.traits(described), described.components)
end

return published
