-- What crd:explain and R:explain share: finding a field in an OpenAPI schema, and describing it.
local errors = require "klua.base.errors"
local json = require "klua.native.json"
local options = require "klua.base.options"
local reference = require "klua.schema.reference"
local text = require "klua.base.text"
local values = require "klua.base.values"

local explain = {}

local ANY = {}

---A reference's own keywords, such as its description, win over those of its target.
---@param schema any
---@param components table<string, table>
---@return table
local function resolve(schema, components)
  if type(schema) ~= "table" then
    return ANY
  end
  local target = components[reference(schema)]
  return target and options.merge(target, schema) or schema
end

---@param schema table
---@return string
local function type_of(schema)
  local is_either = schema["x-kubernetes-int-or-string"] or (not schema.type and schema.oneOf)
  return is_either and "int-or-string" or schema.type or "any"
end

---@param schema table
---@param components table<string, table>
---@return table
local function through_arrays(schema, components)
  local seen = {}
  while schema.items and not seen[schema.items] do
    seen[schema.items], schema = true, resolve(schema.items, components)
  end
  return schema
end

---@param schema table
---@param components table<string, table>
---@return string
local function type_label(schema, components)
  local inner = schema.items
    or (type(schema.additionalProperties) == "table" and schema.additionalProperties)
  local label = inner and type_of(resolve(inner, components))
  return label and (schema.items and "array of " or "map of ") .. label or type_of(schema)
end

---@param holder table
---@param name string
---@return boolean
local function is_required(holder, name)
  return values.position(holder.required or ANY, name) ~= nil
end

---@param found klua.Explanation
---@param title string
---@param schema table
---@param components table<string, table>
---@return string
local function render(found, title, schema, components)
  local required = found.required and ", required" or ""
  local lines = { ("%s <%s>%s"):format(title, type_label(schema, components), required) }
  lines[#lines + 1] = found.description
  for _, key in ipairs { "format", "enum", "default" } do
    if found[key] ~= nil then
      table.insert(lines, key .. ": " .. json.encode(found[key]))
    end
  end
  local holder = through_arrays(schema, components)
  lines[#lines + 1] = found.fields[1] and "fields:"
  for _, name in ipairs(found.fields) do
    local label = type_label(resolve(holder.properties[name], components), components)
    local mark = is_required(holder, name) and ", required" or ""
    table.insert(lines, ("  %s <%s>%s"):format(name, label, mark))
  end
  return text.printable(table.concat(lines, "\n"))
end

---The next step of a path. A declared name may hold dots, and a map's key takes them all unless its
---values have fields.
---@param holder table
---@param rest string
---@param components table<string, table>
---@return string name
---@return table? schema
local function next_step(holder, rest, components)
  for stop in (rest .. "."):gmatch "()%." do
    local name = rest:sub(1, stop - 1)
    if values.dig(holder, "properties", name) then
      return name, resolve(holder.properties[name], components)
    end
  end
  local name = rest:match "^[^.]*"
  if holder.additionalProperties then
    local schema = resolve(holder.additionalProperties, components)
    return through_arrays(schema, components).properties and name or rest, schema
  end
  return name, holder["x-kubernetes-preserve-unknown-fields"] and ANY or nil
end

---@param source { root: table, components: table<string, table> }
---@param kind string
---@param path? string
---@return klua.Explanation
function explain.field(source, kind, path)
  if path ~= nil and type(path) ~= "string" then
    errors.invalid('expected a path such as "spec.replicas", got %s', type(path))
  end
  local components, schema, title, required = source.components, source.root, kind, false
  local rest = (path or ""):gsub("%[%d*%]", ""):gsub("^%.", "")
  while rest ~= "" and schema ~= ANY do
    local holder = through_arrays(schema, components)
    local name, inner = next_step(holder, rest, components)
    if not inner then
      local hint = errors.suggestion(name, holder.properties or ANY)
      errors.invalid("%s has no field '%s'%s", title, name, hint)
    end
    schema, required = assert(inner), is_required(holder, name)
    title, rest = title .. "." .. name, rest:sub(#name + 2)
  end

  local content = schema.items or schema.additionalProperties
  local found = values.copy {
    path = path or "",
    type = type_of(schema),
    items = content and type_of(resolve(content, components)) or nil,
    description = schema.description,
    required = required,
    default = schema.default,
    enum = schema.enum,
    format = schema.format,
    fields = values.sorted_keys(through_arrays(schema, components).properties or ANY),
  }
  local page = render(found, title, schema, components)
  return setmetatable(found, {
    __jsontype = "object",
    __tostring = function()
      return page
    end,
  })
end

return explain
