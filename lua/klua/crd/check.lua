-- Finds what the server would refuse in a CustomResourceDefinition, with the server's paths.
local Place = require "klua.crd.place"
local structural = require "klua.crd.structural"
local values = require "klua.base.values"

local check = {}

local LONGEST_LABEL, LONGEST_DOMAIN, LONGEST_WARNING = 63, 253, 256
local COLUMN_TYPES = { "boolean", "date", "integer", "number", "string" }
local COLUMN_FORMATS =
  { "byte", "date", "date-time", "double", "float", "int32", "int64", "password" }

---@param place klua.Place
---@param any_case? boolean
local function check_label(place, any_case)
  if not place:needs "string" then
    return
  end
  local name = any_case and place.value:lower() or place.value
  if #name > LONGEST_LABEL or not name:find "^[a-z][a-z0-9-]*$" or name:find "%-$" then
    local format = '"%s" must be at most 63 %sletters, digits or "-", start with a letter, '
      .. 'and not end with "-"'
    place:report("Invalid", format, place.value, any_case and "" or "lower-case ")
  end
end

---@param group klua.Place
local function check_group(group)
  if not group:needs "string" then
    return
  end
  local is_domain = #group.value <= LONGEST_DOMAIN and group.value:find "%."
  for part in (group.value .. "."):gmatch "(.-)%." do
    is_domain = is_domain and part:find "^[a-z0-9][a-z0-9-]*$" and not part:find "%-$"
  end
  if not is_domain then
    group:report("Invalid", '"%s" must be a lower-case domain with at least one dot', group.value)
  end
end

---@param names klua.Place
local function check_names(names)
  check_label(names:at "plural")
  check_label(names:at "kind", true)
  for _, key in ipairs { "singular", "listKind" } do
    if (names:at(key).value or "") ~= "" then
      check_label(names:at(key), key == "listKind")
    end
  end
  if names.value.kind and names.value.kind == names.value.listKind then
    names:at("listKind"):report("Invalid", "kind and listKind may not be the same")
  end
  for _, key in ipairs { "shortNames", "categories" } do
    for _, name in ipairs(names:at(key):items()) do
      check_label(name)
    end
  end
end

---@param place klua.Place
---@param ... string The parts of the object that it may point into.
local function check_path(place, ...)
  if not place:needs "string" then
    return
  end
  for _, start in ipairs { ... } do
    if place.value:sub(1, #start) == start then
      return
    end
  end
  place:report("Invalid", '"%s" must start with %s', place.value, table.concat({ ... }, " or "))
end

---@param subresources klua.Place
local function check_subresources(subresources)
  subresources:at("status"):is "object"
  local scale = subresources:at "scale"
  if scale:is "object" then
    check_path(scale:at "specReplicasPath", ".spec.")
    check_path(scale:at "statusReplicasPath", ".status.")
    if (scale.value.labelSelectorPath or "") ~= "" then
      check_path(scale:at "labelSelectorPath", ".spec.", ".status.")
    end
  end
end

---@param column klua.Place
local function check_column(column)
  column:at("name"):needs "string"
  if column:at("type"):needs "string" then
    column:at("type"):one_of(COLUMN_TYPES)
  end
  if column:at("format").value ~= "" then
    column:at("format"):one_of(COLUMN_FORMATS)
  end
  check_path(column:at "jsonPath", ".")
end

---@param version klua.Place
local function check_version(version)
  check_label(version:at "name")
  for _, key in ipairs { "served", "storage", "deprecated" } do
    version:at(key):is "boolean"
  end
  local warning = version:at "deprecationWarning"
  if warning:is "string" and not version.value.deprecated then
    warning:report("Invalid", "can only be set for deprecated versions")
  elseif type(warning.value) == "string" and #warning.value > LONGEST_WARNING then
    warning:report("TooLong", "must be at most %d characters long", LONGEST_WARNING)
  end
  if version:at("subresources"):is "object" then
    check_subresources(version:at "subresources")
  end
  for _, column in ipairs(version:at("additionalPrinterColumns"):items()) do
    check_column(column)
  end
  local root = version:at("schema"):at "openAPIV3Schema"
  if root:needs "object" then
    structural.check(root, values.dig(version.value, "subresources", "status") ~= nil)
  end
end

---@param versions klua.Place
local function check_versions(versions)
  local stored, seen = 0, {}
  for _, version in ipairs(versions:items()) do
    if version:needs "object" then
      check_version(version)
      local name = tostring(version.value.name)
      if seen[name] then
        version:at("name"):report("Duplicate", 'Duplicate value: "%s"', name)
      end
      seen[name], stored = true, stored + (version.value.storage == true and 1 or 0)
    end
  end
  if stored ~= 1 then
    versions:report("Invalid", "must have exactly one version marked as storage version")
  end
end

---@param webhook klua.Place
local function check_webhook(webhook)
  local config, reviews = webhook:at "clientConfig", webhook:at "conversionReviewVersions"
  if config:needs "object" and (config.value.url == nil) == (config.value.service == nil) then
    config:report("Required", "exactly one of url or service is required")
  elseif config:at("url"):is "string" and not config.value.url:find "^https://[^/]" then
    config:at("url"):report("Invalid", "must start with https:// and a host")
  elseif config:at("service"):is "object" then
    config:at("service"):at("name"):needs "string"
    config:at("service"):at("namespace"):needs "string"
  end
  for _, review in ipairs(reviews:items()) do
    if review.value == "v1" or review.value == "v1beta1" then
      return
    end
  end
  reviews:report("Required", "must include at least one of v1, v1beta1")
end

---@param conversion klua.Place
local function check_conversion(conversion)
  local strategy, webhook = conversion:at "strategy", conversion:at "webhook"
  if strategy:needs "string" then
    strategy:one_of { "None", "Webhook" }
  end
  if strategy.value == "Webhook" and webhook:needs "object" then
    check_webhook(webhook)
  elseif strategy.value == "None" and webhook:at("clientConfig").value then
    webhook:report("Forbidden", "should not be set when strategy is not set to Webhook")
  end
end

---@param manifest table
---@return klua.Problem[] found For `verdict.split`.
function check.manifest(manifest)
  local root = Place.root(manifest)
  local spec, name = root:at "spec", root:at("metadata"):at "name"
  if not spec:needs "object" then
    return root.problems
  end
  check_group(spec:at "group")
  if spec:at("names"):needs "object" then
    check_names(spec:at "names")
  end
  local full_name = #root.problems == 0 and spec.value.names.plural .. "." .. spec.value.group
  if name:needs "string" and full_name and name.value ~= full_name then
    name:report("Invalid", 'must be "%s": the plural, a dot and the group', full_name)
  end
  if spec:at("scope"):needs "string" then
    spec:at("scope"):one_of { "Cluster", "Namespaced" }
  end
  spec:at("preserveUnknownFields"):is "boolean"
  if spec:at("versions"):needs "array" then
    check_versions(spec:at "versions")
  end
  if spec:at("conversion"):is "object" then
    check_conversion(spec:at "conversion")
  end
  return root.problems
end

return check
