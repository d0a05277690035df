-- The entries behind klua.catalog, and klua.api_version.
local definition = require "klua.object.catalog.definition"
local errors = require "klua.base.errors"
local native_resource = require "klua.native.resource"
local rows = require "klua.object.catalog.rows"

local names = {}

---@type table<string, klua.CatalogEntry>
names.entries = {}

---@param name string
---@param group string
---@param version? string
---@param type_name string
---@param kind? string
local function add(name, group, version, type_name, kind)
  local entry = { group = group, version = version, type = type_name }
  entry.kind = kind or type_name:match "^%u[^/]*$"
  definition.in_catalog[entry] = true
  names.entries[name] = entry
end

for group, version, section in rows:gmatch "%[([^/%]]*)/?(%w*)%]\n([^[]*)" do
  for name, type_name, kind in section:gmatch "(%S+) (%S+) ?(%S*)\n" do
    add(name, group, version ~= "" and version or nil, type_name, kind ~= "" and kind or nil)
  end
end

---Raises UnknownResource for a name that the catalog lacks.
---@param name string
---@return klua.CatalogEntry
function names.get(name)
  local entry = names.entries[name]
  if not entry then
    local hint = errors.suggestion(name:upper(), names.entries)
    errors.raise("UnknownResource", "klua.catalog has no entry '%s'%s", name, hint)
  end
  return entry
end

---@param name any
---@param given any Nil removes the name.
function names.set(name, given)
  if type(name) ~= "string" or name == "" or name == "workloads" then
    errors.invalid("'%s' cannot be the name of a catalog entry", name)
  elseif given == nil then
    names.entries[name] = nil
  elseif native_resource.is(given) then
    add(name, given.group, given.version, given.plural, given.kind)
  elseif type(given) == "table" then
    local parts = definition.parts(given)
    add(name, parts.group, parts.version, given.type or given.plural or given.kind, given.kind)
  else
    errors.invalid("a catalog entry is a definition {group, version, type}, got %s", type(given))
  end
end

---@param given any
---@return string
function names.api_version(given)
  if type(given) == "string" then
    given = names.get(given)
  elseif native_resource.is(given) then
    return given.api_version
  elseif type(given) ~= "table" then
    errors.invalid("klua.api_version needs a definition or a catalog name, got %s", type(given))
  end
  local checked = definition.check(given)
  local group, version = checked.group or "", checked.version or "v1"
  return group == "" and version or group .. "/" .. version
end

return names
