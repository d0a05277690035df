-- Following `$ref` in tables, by the rules of schema_reference in runtime/data/schema/compile.c.
local values = require "klua.base.values"

---The name of the component that an OpenAPI schema stands for.
---@param schema table
---@return string?
return function(schema)
  local reference = schema["$ref"]
  if not reference and not schema.type then
    reference = values.dig(schema, "allOf", 1, "$ref")
  end
  return type(reference) == "string" and reference:match "/([^/]*)$" or nil
end
