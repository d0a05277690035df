-- The server's rules for a CRD's schema: above all that it is structural, and its defaults valid.
local native = require "klua.native.schema"
local values = require "klua.base.values"
local verdict = require "klua.schema.verdict"

local structural = {}

local INT_OR_STRING = "x-kubernetes-int-or-string"
local PRESERVE = "x-kubernetes-preserve-unknown-fields"
local EMBEDDED = "x-kubernetes-embedded-resource"
local LIST_TYPE = "x-kubernetes-list-type"
local LIST_KEYS = "x-kubernetes-list-map-keys"
local MAP_TYPE = "x-kubernetes-map-type"
local RULES = "x-kubernetes-validations"

local TYPES = { "array", "boolean", "integer", "number", "object", "string" }
local META_TYPES = { apiVersion = "string", kind = "string", metadata = "object" }
local RULE_REASONS =
  { "FieldValueDuplicate", "FieldValueForbidden", "FieldValueInvalid", "FieldValueRequired" }
local JUNCTORS = { "allOf", "anyOf", "oneOf" }

---@param words string
---@return table<string, true>
local function set_of(words)
  return values.set(values.matches(words))
end

local KEYWORDS_BY_KIND = {
  string = set_of "description title format pattern",
  number = set_of [[
    minimum maximum multipleOf minLength maxLength minItems maxItems minProperties maxProperties]],
  boolean = set_of(
    "nullable exclusiveMinimum exclusiveMaximum uniqueItems " .. INT_OR_STRING .. " " .. EMBEDDED
  ),
  array = set_of "enum required",
}
local UNSUPPORTED =
  set_of "$ref $schema id definitions dependencies patternProperties additionalItems uniqueItems"
local NOT_IN_JUNCTORS = set_of "type description title default nullable additionalProperties"
local NOT_AT_ROOT_WITH_STATUS =
  set_of "allOf anyOf oneOf not default nullable additionalProperties minProperties maxProperties"

---@param schema klua.Place
local function check_keywords(schema)
  for _, key in ipairs(schema:keys()) do
    for kind, keywords in pairs(KEYWORDS_BY_KIND) do
      if keywords[key] then
        schema:at(key):is(kind)
      end
    end
    if UNSUPPORTED[key] and schema.value[key] then
      schema:at(key):report("Forbidden", "%s is not supported", key)
    end
  end
  local pattern = schema.value.pattern
  local problem = type(pattern) == "string" and native.pattern_problem(pattern)
  if problem then
    schema:at("pattern"):report("Invalid", "must be a valid regular expression, but %s", problem)
  end
  local required = type(schema.value.required) == "table" and schema:at("required"):items() or {}
  for _, name in ipairs(required) do
    name:needs "string"
  end
  for _, rule in ipairs(schema:at(RULES):items()) do
    rule:at("rule"):needs "string"
    rule:at("reason"):one_of(RULE_REASONS)
  end
end

---@param schema klua.Place
---@return klua.Place[]
local function branches_of(schema)
  local branches = { schema.value["not"] and schema:at "not" or nil }
  for _, junctor in ipairs(JUNCTORS) do
    values.append(branches, schema:at(junctor):items())
  end
  return branches
end

---The one way to name types in a junctor.
---@param schema table
---@return boolean
local function spells_int_or_string(schema)
  return values.dig(schema, "anyOf", 1, "type") == "integer"
    and values.dig(schema, "anyOf", 2, "type") == "string"
    and #schema.anyOf == 2
end

---A branch may only restrict values.
---@param branch klua.Place
---@param may_have_type boolean
local function check_branch(branch, may_have_type)
  if not branch:needs "object" then
    return
  end
  check_keywords(branch)
  for _, key in ipairs(branch:keys()) do
    local is_structure = NOT_IN_JUNCTORS[key] or key:find "^x%-kubernetes%-"
    if is_structure and branch.value[key] and not (key == "type" and may_have_type) then
      branch:at(key):report("Forbidden", "must not be set inside allOf, anyOf, oneOf or not")
    end
  end
  for _, name in ipairs(branch:at("properties"):keys()) do
    check_branch(branch:at("properties"):at(name, true), false)
  end
  if branch.value.items then
    check_branch(branch:at "items", false)
  end
  for _, inner in ipairs(branches_of(branch)) do
    check_branch(inner, spells_int_or_string(branch.value))
  end
end

---What a branch of the root restricts must be declared outside it too.
---@param branch klua.Place
---@param declared klua.Place
local function check_declared(branch, declared)
  if declared.value == nil then
    declared:report("Required", "Required value: because it is defined in %s", branch.path)
    return
  end
  for _, name in ipairs(branch:at("properties"):keys()) do
    check_declared(branch:at("properties"):at(name, true), declared:at("properties"):at(name, true))
  end
  for _, inner in ipairs(branches_of(branch)) do
    check_declared(inner, declared)
  end
end

---@param schema klua.Place
local function check_type(schema)
  local value, kind = schema.value, schema:at "type"
  if value[EMBEDDED] and value.type ~= "object" then
    kind:report("Invalid", "must be object if %s is true", EMBEDDED)
  elseif value[EMBEDDED] and not (value[PRESERVE] or value.properties) then
    schema:at("properties"):report("Required", "must not be empty without %s", PRESERVE)
  elseif value.type == nil and not (value[INT_OR_STRING] or value[PRESERVE]) then
    kind:report("Required", "Required value: must not be empty for specified fields")
  else
    kind:one_of(TYPES)
  end
  if value[PRESERVE] ~= nil and value[PRESERVE] ~= true then
    schema:at(PRESERVE):report("Invalid", "must be true or undefined")
  elseif value[PRESERVE] and value[INT_OR_STRING] then
    schema:at(PRESERVE):report("Invalid", "must be false if %s is true", INT_OR_STRING)
  end
  if value.type == "array" and not value.items then
    schema:at("items"):report("Required", "Required value: must be specified")
  end
  if schema:at(MAP_TYPE):one_of { "atomic", "granular" } and value.type ~= "object" then
    kind:report("Invalid", "must be object if %s is specified", MAP_TYPE)
  end
end

---@param schema klua.Place
local function check_list_keys(schema)
  local items, required, seen = schema:at "items", {}, {}
  for _, name in ipairs(items:at("required"):items()) do
    required[name.value or false] = true
  end
  if #schema:at(LIST_KEYS):items() == 0 then
    schema:at(LIST_KEYS):report("Required", "must not be empty if %s is map", LIST_TYPE)
  end
  for _, key in ipairs(schema:at(LIST_KEYS):items()) do
    local property = items:at("properties"):at(tostring(key.value), true)
    local kind = property:at("type").value
    if property.value == nil or kind == "array" or kind == "object" then
      key:report("Invalid", "must be the name of a scalar property of the items")
    elseif seen[property.path] then
      key:report("Duplicate", 'Duplicate value: "%s"', key.value)
    elseif not required[key.value] and property:at("default").value == nil then
      property:report("Required", "is in %s, so it must have a default or be required", LIST_KEYS)
    elseif property:at("nullable").value then
      property:at("nullable"):report("Forbidden", "is in %s, so it cannot be nullable", LIST_KEYS)
    end
    seen[property.path] = true
  end
end

---@param schema klua.Place
local function check_list(schema)
  local list_type, items = schema.value[LIST_TYPE], schema:at "items"
  if schema:at(LIST_TYPE):one_of { "atomic", "set", "map" } and schema.value.type ~= "array" then
    schema:at("type"):report("Invalid", "must be array if %s is specified", LIST_TYPE)
  elseif list_type == "map" then
    check_list_keys(schema)
  elseif values.dig(schema.value, LIST_KEYS, 1) then
    schema:at(LIST_TYPE):report("Invalid", "must be map if %s is not empty", LIST_KEYS)
  elseif list_type == "set" and items:at("type").value == "object" then
    if items.value[MAP_TYPE] ~= "atomic" then
      items:at(MAP_TYPE):report("Invalid", "must be atomic in a list whose type is set")
    end
  end
  if (list_type == "set" or list_type == "map") and items:at("nullable").value then
    local nullable = items:at "nullable"
    nullable:report("Forbidden", "cannot be nullable when %s is %s", LIST_TYPE, list_type)
  end
end

---@param schema klua.Place
local function check_resource(schema)
  for _, name in ipairs { "apiVersion", "kind", "metadata" } do
    local property = schema:at("properties"):at(name, true)
    if property.value and property:at("type").value ~= META_TYPES[name] then
      property:at("type"):report("Invalid", "must be %s", META_TYPES[name])
    end
  end
  if schema.value.additionalProperties ~= nil then
    schema:at("additionalProperties"):report("Forbidden", "must not be used for a whole resource")
  end
end

---@param schema klua.Place
local function check_default(schema)
  local default = schema:at "default"
  local compiled <close> = native.new(schema.value, {})
  for _, problem in ipairs((verdict.split((compiled:validate(default.value, "verbatim"))))) do
    problem.field = default.path .. problem.field:gsub("^[^[]", ".%0")
    table.insert(schema.problems, problem)
  end
end

---@param schema klua.Place
---@param in_map? boolean The server does not check the defaults inside a map.
local function check_node(schema, in_map)
  if not schema:needs "object" then
    return
  end
  local value, problems_before = schema.value, #schema.problems
  check_keywords(schema)
  check_type(schema)
  check_list(schema)
  if value[EMBEDDED] then
    check_resource(schema)
  end
  local names = schema:at("properties"):keys()
  for _, name in ipairs(names) do
    check_node(schema:at("properties"):at(name, true), in_map)
  end
  local additional = schema:at "additionalProperties"
  if names[1] and additional.value ~= nil and additional.value ~= true then
    additional:report("Forbidden", "additionalProperties and properties are mutually exclusive")
  elseif additional.value ~= nil and type(additional.value) ~= "boolean" then
    check_node(additional, true)
  end
  if value.items then
    check_node(schema:at "items", in_map)
  end
  for _, branch in ipairs(branches_of(schema)) do
    check_branch(branch, spells_int_or_string(value))
  end
  if value.default ~= nil and not in_map and #schema.problems == problems_before then
    check_default(schema)
  end
end

---@param root klua.Place
local function check_rules(root)
  local compiled <close> = native.new(root.value, { kind = "Any" })
  for _, problem in ipairs(compiled:check_rules()) do
    problem.field = root.path .. "." .. problem.field
    table.insert(root.problems, problem)
  end
end

---@param root klua.Place
---@param has_status boolean
function structural.check(root, has_status)
  local problems_before = #root.problems
  check_node(root)
  if #root.problems > problems_before then
    return
  elseif root.value.type ~= "object" and (root.value.type or not root.value[PRESERVE]) then
    root:at("type"):report("Invalid", "must be object at the root")
  end
  check_resource(root)
  check_declared(root, root)
  check_rules(root)
  local metadata = root:at("properties"):at("metadata", true)
  for _, name in ipairs(metadata:at("properties"):keys()) do
    if name ~= "name" and name ~= "generateName" then
      metadata:report("Forbidden", "must not specify %s, only name and generateName", name)
    end
  end
  for _, key in ipairs(has_status and root:keys() or {}) do
    if NOT_AT_ROOT_WITH_STATUS[key] and root.value[key] then
      root:at(key):report("Forbidden", "is not allowed at the root with a status subresource")
    end
  end
end

return structural
