-- The file that `klua schemas` writes and `klua validate --schemas` reads. It is one file, so that
-- it is replaced in one step, and the same cluster always gives the same bytes.
local errors = require "klua.base.errors"
local json = require "klua.native.json"
local sys = require "klua.native.sys"
local values = require "klua.base.values"

local saved = {}

local FILE, FORMAT, VERSION = "schemas.json", "klua schemas", 1
saved.FORMAT = FORMAT

---@class klua.SavedSchemas
---@field format string
---@field version integer
---@field kubernetes string The version of the server.
---@field types klua.PublishedType[] Without their components, in the server's order.
---@field components table<string, table> Those of all types.
---@field unavailable string[] The group versions whose types are not known.

---@param folder string
---@return string
local function file_in(folder)
  return folder:gsub("/+$", "") .. "/" .. FILE
end

---Descriptions are most of a schema's size.
---@param schema any
local function drop_descriptions(schema)
  if type(schema) ~= "table" then
    return
  end
  schema.description = nil
  drop_descriptions(schema.items)
  drop_descriptions(schema.additionalProperties)
  for _, property in pairs(schema.properties or {}) do
    drop_descriptions(property)
  end
end

---@param folder string
---@param kubernetes string
---@param types klua.PublishedType[] They are changed.
---@param unavailable string[]
function saved.write(folder, kubernetes, types, unavailable)
  local path, components = file_in(folder), values.object()
  -- As text, so that a file with a merge conflict can be replaced.
  if sys.stat(path) and not sys.read(path):find('"' .. FORMAT .. '"', 1, true) then
    errors.raise("Failed", "%s is in the way: klua schemas did not write it", path)
  end
  for _, described in ipairs(types) do
    drop_descriptions(described.schema)
    for name, component in pairs(described.components or {}) do
      if not components[name] then
        drop_descriptions(component)
        components[name] = component
      end
    end
    described.components = nil
  end
  ---@type klua.SavedSchemas
  local content = {
    format = FORMAT,
    version = VERSION,
    kubernetes = kubernetes,
    types = types,
    components = components,
    unavailable = values.array(unavailable),
  }
  sys.mkdir(folder)
  sys.write(path, json.encode(content, 1) .. "\n")
end

---@param described any
---@return boolean
local function is_type(described)
  return values.is_map(described)
    and type(described.api_version) == "string"
    and type(described.kind) == "string"
    and type(described.go_type or "") == "string"
    and values.is_map(described.schema or {})
end

---@param content table
---@return boolean
local function is_whole(content)
  return content.version == VERSION
    and type(content.kubernetes) == "string"
    and values.is_map(content.components)
    and values.is_array(content.unavailable)
    and values.is_array(content.types)
    and #values.filter(content.types, is_type) == #content.types
end

---@param folder string
---@return klua.SavedSchemas
local function load(folder)
  local path = file_in(folder)
  local advice = ("`klua schemas -o %s` writes it"):format(folder)
  local info, cause = sys.stat(path)
  if values.dig(sys.stat(folder), "type") == "file" then
    errors.invalid("%s is a file; --schemas takes the folder that holds %s", folder, FILE)
  elseif not info then
    errors.invalid("cannot read %s: %s; %s", path, cause, advice)
  end
  local content, err = errors.catch("Invalid", json.decode, sys.read(path), path)
  if err then
    errors.invalid("%s; %s again", err.message, advice)
  elseif values.dig(content, "format") ~= FORMAT then
    errors.invalid("%s was not written by klua schemas", path)
  elseif math.type(content.version) == "integer" and content.version ~= VERSION then
    local format = "%s has format version %d, and this klua reads %d; %s again"
    errors.invalid(format, path, content.version, VERSION, advice)
  elseif not is_whole(content) then
    errors.invalid("%s is damaged; %s again", path, advice)
  end
  return content
end

---@param folder string
---@return klua.ClusterTypes
function saved.read(folder)
  local content = load(folder)
  return {
    name = "Kubernetes " .. content.kubernetes,
    types = function()
      return content.types
    end,
    find = function(api_version, kind)
      if values.position(content.unavailable, api_version) then
        return { api_version = api_version, kind = kind }
      end
      for _, described in ipairs(content.types) do
        if described.api_version == api_version and described.kind == kind then
          described.components = content.components
          return described
        end
      end
    end,
  }
end

return saved
