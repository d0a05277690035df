-- The helpers of the short form. Each returns a field: a schema, marked as one by its metatable.
local errors = require "klua.base.errors"
local options = require "klua.base.options"
local values = require "klua.base.values"

local fields = {}
local helpers = {}
fields.helpers = helpers

local OPTIONAL = { __jsontype = "object" }
local REQUIRED = { __jsontype = "object" }

local DEEPEST = 256 -- each takes two of the 512 levels that a manifest may have

local ANY_VALUE = "string|number|boolean|table"
local COMMON = {
  required = "boolean",
  default = ANY_VALUE,
  description = "string",
  example = ANY_VALUE,
  nullable = "boolean",
  enum = "table",
  rules = "table",
}
local STRING = { minLength = "whole", maxLength = "whole", pattern = "string", format = "name" }
local NUMBER = {
  minimum = "number",
  maximum = "number",
  exclusiveMinimum = "boolean",
  exclusiveMaximum = "boolean",
  multipleOf = "number",
  format = "name",
}
local ARRAY = {
  minItems = "whole",
  maxItems = "whole",
  listType = { "atomic", "set", "map" },
  listMapKeys = "table",
}
local MAP = { minProperties = "whole", maxProperties = "whole", mapType = { "atomic", "granular" } }
local OBJECT = options.merge(MAP, { preserveUnknownFields = "boolean", embedded = "boolean" })

local DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
local DOMAIN = ("%s(\\.%s)*"):format(DNS_LABEL, DNS_LABEL)
local CONDITION_TYPE = ("^(%s/)?([A-Za-z0-9][-\\w.]*)?[A-Za-z0-9]$"):format(DOMAIN)
local REASON = "^[A-Za-z]([\\w,:]*\\w)?$"

local RULE = {
  rule = "string",
  message = "string",
  messageExpression = "string",
  reason = "string",
  fieldPath = "string",
  optionalOldSelf = "boolean",
}

local KEYWORDS = {
  rules = "x-kubernetes-validations",
  listType = "x-kubernetes-list-type",
  listMapKeys = "x-kubernetes-list-map-keys",
  mapType = "x-kubernetes-map-type",
  preserveUnknownFields = "x-kubernetes-preserve-unknown-fields",
  embedded = "x-kubernetes-embedded-resource",
}

---@param value any
---@return boolean
local function is_field(value)
  return getmetatable(value) == OPTIONAL or getmetatable(value) == REQUIRED
end

---@param schema table
---@param opts any
---@param known klua.OptionSpec
---@return klua.Field
local function new_field(schema, opts, known)
  local checked = options.check(opts, options.merge(COMMON, known))
  local mark = checked.required and REQUIRED or OPTIONAL
  checked.required = nil
  for name, value in pairs(checked) do
    schema[KEYWORDS[name] or name] = values.copy(value)
  end
  for position, rule in ipairs(checked.rules or {}) do
    if type(rule) == "string" then
      schema[KEYWORDS.rules][position] = { rule = rule }
    elseif type(rule) == "table" then
      options.check(rule, RULE)
    end
  end
  return setmetatable(schema, mark)
end

---@param members any
---@param path string
---@param opts? table
---@param made table<table, klua.Field|false> By its table of fields; false while it is being made.
---@param depth integer
---@return klua.Field
local function new_object(members, path, opts, made, depth)
  if type(members) ~= "table" or is_field(members) then
    local got = is_field(members) and "a single field" or type(members)
    errors.invalid("%s: expected a helper's result or a table of fields, got %s", path, got)
  elseif made[members] == false then
    errors.invalid("%s: a schema cannot contain itself; klua.crd.any() takes any value", path)
  elseif depth > DEEPEST then
    errors.invalid("%.80s...: nesting is over the limit of %d levels", path, DEEPEST)
  end
  made[members] = false
  local properties, required = {}, {}
  for name, member in pairs(members) do
    if type(name) ~= "string" then
      errors.invalid("%s: each field needs a name; klua.crd.array makes an array", path)
    end
    properties[name] = is_field(member) and member
      or made[member]
      or new_object(member, path .. "." .. name, nil, made, depth + 1)
    if fields.is_required(properties[name]) then
      table.insert(required, name)
    end
  end
  table.sort(required)
  made[members] = new_field({
    type = "object",
    properties = next(properties) and properties or nil,
    required = required[1] and required or nil,
  }, opts, OBJECT)
  return made[members] --[[@as klua.Field]]
end

---A field as it is, or an object for a plain table of fields.
---@param value any
---@param path string For errors.
---@return klua.Field
function fields.of(value, path)
  return is_field(value) and value or new_object(value, path, nil, {}, 1)
end

---@param field klua.Field
---@return boolean
function fields.is_required(field)
  return getmetatable(field) == REQUIRED
end

for name, known in pairs { string = STRING, integer = NUMBER, number = NUMBER, boolean = {} } do
  helpers[name] = function(opts)
    return new_field({ type = name }, opts, known)
  end
end

function helpers.enum(choices, opts)
  if not values.is_sequence(choices) or #choices == 0 then
    errors.invalid "klua.crd.enum takes an array of values, and then its options"
  end
  local kind = type(choices[1]) --[[@as string]]
  if kind == "number" then
    kind = "integer"
    for _, choice in ipairs(choices) do
      kind = math.tointeger(choice) and kind or "number"
    end
  end
  return new_field({ type = kind, enum = values.copy(choices) }, opts, {})
end

function helpers.array(item, opts)
  local field = new_field({ type = "array", items = fields.of(item, "items") }, opts, ARRAY)
  if field[KEYWORDS.listMapKeys] and not field[KEYWORDS.listType] then
    field[KEYWORDS.listType] = "map"
  end
  return field
end

function helpers.map(value, opts)
  local schema = { type = "object", additionalProperties = fields.of(value, "values") }
  return new_field(schema, opts, MAP)
end

function helpers.object(members, opts)
  return new_object(members == nil and {} or members, "object", opts, {}, 1)
end

function helpers.any(opts)
  return new_field({ [KEYWORDS.preserveUnknownFields] = true }, opts, {})
end

function helpers.int_or_string(opts)
  return new_field({ ["x-kubernetes-int-or-string"] = true }, opts, options.merge(NUMBER, STRING))
end

function helpers.required(field)
  return setmetatable(options.merge(fields.of(field, "required")), REQUIRED)
end

function helpers.default(field, value)
  if value == nil then
    errors.invalid "klua.crd.default takes a field and then its default value"
  end
  field = fields.of(field, "default")
  return setmetatable(options.merge(field, { default = values.copy(value) }), getmetatable(field))
end

function helpers.conditions()
  return helpers.array({
    type = helpers.string { required = true, maxLength = 316, pattern = CONDITION_TYPE },
    status = helpers.enum({ "True", "False", "Unknown" }, { required = true }),
    reason = helpers.string { required = true, minLength = 1, maxLength = 1024, pattern = REASON },
    message = helpers.string { required = true, maxLength = 32768 },
    lastTransitionTime = helpers.string { required = true, format = "date-time" },
    observedGeneration = helpers.integer { format = "int64", minimum = 0 },
  }, { listMapKeys = { "type" }, description = "What is known of the object's state." })
end

return fields
