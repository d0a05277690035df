-- Turns OpenAPI schemas into LuaCATS classes.
--
-- Every class extends `table`. The language server compares classes by name, and would otherwise
-- refuse a value that is copied between two places of the same shape.
local reference = require "klua.schema.reference"
local text = require "klua.command.types.text"
local values = require "klua.base.values"

local SCALARS = { boolean = "boolean", integer = "integer", number = "number", string = "string" }

---The classes of one run.
---@class klua.Classes
---@field blocks string[] Where finished classes go.
---@field components table<string, table> What `$ref` points into.
---@field private _taken table<string, true>
---@field private _shared table<string, string[]> Both types of each component written so far.
local Classes = {}
Classes.__index = Classes

---@param value any
---@return table
local function table_or_empty(value)
  return type(value) == "table" and value or {}
end

---The properties that a script has to give: required, and without a default.
---@param schema table
---@return table<string, true>
local function needed(schema)
  local names = {}
  for _, name in ipairs(table_or_empty(schema.required)) do
    local property = table_or_empty(schema.properties)[name]
    if type(property) == "table" and property.default == nil and not property.nullable then
      names[name] = true
    end
  end
  return names
end

---@param schema table
---@return string?
local function enum_type(schema)
  local literals = {}
  for _, value in ipairs(table_or_empty(schema.enum)) do
    local literal = text.literal(value)
    if literal then
      literals[#literals + 1] = literal
    elseif not (schema.nullable and type(value) == "userdata") then
      return nil
    end
  end
  return literals[1] and table.concat(literals, "|")
end

---@param schema table
---@return string
local function scalar_type(schema)
  if schema["x-kubernetes-int-or-string"] or schema.format == "int-or-string" then
    return "integer|string"
  elseif schema.type then
    return SCALARS[schema.type] or "any"
  end
  local choices = {}
  for i, choice in ipairs(table_or_empty(schema.oneOf)) do
    choices[i] = SCALARS[table_or_empty(choice).type] or "any"
  end
  return choices[1] and table.concat(choices, "|") or "any"
end

---A class name like `wanted` that nothing else has.
---@param wanted string
---@return string
function Classes:claim(wanted)
  local name = text.name(wanted)
  while self._taken[name] do
    name = name .. "_"
  end
  self._taken[name] = true
  return name
end

---Whether anything in or below a schema is needed. If not, its class serves patches too.
---@param schema any
---@param seen table<table, true>
---@return boolean
function Classes:has_needs(schema, seen)
  if type(schema) ~= "table" or seen[schema] then
    return false
  end
  seen[schema] = true
  for _, property in pairs(table_or_empty(schema.properties)) do
    if self:has_needs(property, seen) then
      return true
    end
  end
  return next(needed(schema)) ~= nil
    or self:has_needs(schema.items, seen)
    or self:has_needs(schema.additionalProperties, seen)
    or self:has_needs(self.components[reference(schema)], seen)
end

---@class klua.ClassField
---@field name string
---@field type string
---@field patch_type? string Its type in a patch.
---@field required? boolean
---@field description? string

---The fields of an object, with a class for each object below them.
---@param schema table
---@param name string
---@param patch_name string
---@param skipped? table<string, true>
---@return klua.ClassField[]
function Classes:fields(schema, name, patch_name, skipped)
  local fields, required, properties = {}, needed(schema), table_or_empty(schema.properties)
  for _, key in ipairs(values.sorted_keys(properties)) do
    if not (skipped and skipped[key]) then
      local property = table_or_empty(properties[key])
      local field = { name = key, required = required[key], description = property.description }
      field.type, field.patch_type =
        self:type(property, name .. "." .. key, patch_name .. "." .. key)
      fields[#fields + 1] = field
    end
  end
  return fields
end

---@class klua.ClassOpts
---@field description? string
---@field patch? boolean Every field is optional, and has its type in a patch.
---@field open? boolean Other fields are allowed.

---@param name string
---@param fields klua.ClassField[]
---@param opts klua.ClassOpts
function Classes:write(name, fields, opts)
  local lines = {}
  text.describe(lines, opts.description)
  lines[#lines + 1] = ("---@class %s: table"):format(name)
  for _, field in ipairs(fields) do
    text.describe(lines, field.description)
    local key = text.field_name(field.name) .. (field.required and not opts.patch and "" or "?")
    table.insert(
      lines,
      ("---@field %s %s"):format(key, opts.patch and field.patch_type or field.type)
    )
  end
  if opts.open then
    table.insert(lines, "---@field [string] any")
  end
  self.blocks[#self.blocks + 1] = table.concat(lines, "\n")
end

---Whether an object keeps fields that its schema does not name.
---@param schema table
---@return boolean
function Classes.is_open(schema)
  return schema["x-kubernetes-preserve-unknown-fields"] == true
    or schema["x-kubernetes-embedded-resource"] == true
    or schema.additionalProperties == true
end

---@private
---@param schema table
---@param name string
---@param patch_name string
---@param component? string
---@return string, string
function Classes:_object(schema, name, patch_name, component)
  name = self:claim(name)
  patch_name = self:has_needs(schema, {}) and self:claim(patch_name) or name
  if component then
    -- Before its fields, which may lead back to it.
    self._shared[component] = { name, patch_name }
  end
  local fields, open = self:fields(schema, name, patch_name), Classes.is_open(schema)
  self:write(name, fields, { open = open })
  if patch_name ~= name then
    self:write(patch_name, fields, { open = open, patch = true })
  end
  return name, patch_name
end

---@param element string
---@return string
local function array_of(element)
  return (element:find '[|"]' and "(%s)[]" or "%s[]"):format(element)
end

---The type of a value, and its type in a patch. New classes get names like the given ones.
---@param schema table
---@param name string
---@param patch_name string
---@return string whole
---@return string patch
function Classes:type(schema, name, patch_name)
  local component = reference(schema)
  if component then
    local written = self._shared[component]
    if written then
      return written[1], written[2]
    end
    -- A map or an array that contains itself ends in `any`.
    self._shared[component] = { "any", "any" }
    schema, name = table_or_empty(self.components[component]), component
    patch_name = component .. ".Patch"
  end
  local whole, patch
  if next(table_or_empty(schema.properties)) then
    whole, patch = self:_object(schema, name, patch_name, component)
  elseif schema.type == "array" then
    whole, patch = self:type(table_or_empty(schema.items), name, patch_name)
    whole, patch = array_of(whole), array_of(patch)
  elseif schema.type == "object" then
    whole, patch = self:type(table_or_empty(schema.additionalProperties), name, patch_name)
    whole, patch = ("table<string, %s>"):format(whole), ("table<string, %s>"):format(patch)
  else
    whole = enum_type(schema) or scalar_type(schema)
    patch = whole
  end
  if component then
    self._shared[component] = { whole, patch }
  end
  return whole, patch
end

---@return klua.Classes
function Classes.new()
  return setmetatable({ blocks = {}, components = {}, _taken = {}, _shared = {} }, Classes)
end

return Classes
