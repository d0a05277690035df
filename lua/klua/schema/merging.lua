-- Merging a partial object by its type's schema, as a strategic patch or an apply does.
local builtin = require "klua.object.builtin"
local fields = require "klua.object.fields"
local json = require "klua.native.json"
local options = require "klua.base.options"
local reference = require "klua.schema.reference"
local values = require "klua.base.values"

local merging = {}

---@alias klua.SchemaSource { root: table, components: table<string, table> }

local MERGED = "x-kubernetes-patch-strategy"
local MERGE_KEY = "x-kubernetes-patch-merge-key"

---One place in an object, as a merge sees it.
---@class klua.MergePlace
---@field schema table
---@field source klua.SchemaSource
---@field is_strategic boolean
local Place = {}
Place.__index = Place

---@param schema any
---@return klua.MergePlace
function Place:with(schema)
  schema = type(schema) == "table" and schema or {}
  local target = self.source.components[reference(schema) or ""] or {}
  return setmetatable(options.merge(self, { schema = options.merge(target, schema) }), Place)
end

---@param name string
---@return klua.MergePlace
function Place:member(name)
  if name == "metadata" then
    return self:with { properties = builtin.METADATA_LISTS }
  end
  return self:with(values.dig(self.schema, "properties", name) or self.schema.additionalProperties)
end

---The step to an item, as managedFields spells it. Nil if the list is replaced as a whole.
---@param item any
---@return string?
function Place:step_to(item)
  local schema, keys = self.schema, {}
  local names = schema["x-kubernetes-list-map-keys"]
  local is_merged
  if self.is_strategic then
    names = schema[MERGE_KEY] and { schema[MERGE_KEY] }
    is_merged = (schema[MERGED] or ""):find "merge" ~= nil
  else
    is_merged = names ~= nil or schema["x-kubernetes-list-type"] == "set"
  end
  for _, name in ipairs(names or {}) do
    keys[name] = values.dig(item, name) or self:with(schema.items):member(name).schema.default
  end
  return is_merged and (names and "k:" .. json.encode(keys) or "v:" .. json.encode(item)) or nil
end

---Whether a value is replaced as a whole, rather than merged.
---@param value any
---@return boolean
function Place:is_atomic(value)
  if values.is_array(value) then
    return not self:step_to(value[1] or {})
  end
  local is_atomic_map = not self.is_strategic and self.schema["x-kubernetes-map-type"] == "atomic"
  return type(value) ~= "table" or is_atomic_map or value["$patch"] == "replace"
end

---@param list any[]
---@param patch any[]
---@return any[]
function Place:merge_items(list, patch)
  local merged, positions = values.array(values.append({}, list)), {}
  for position, item in ipairs(list) do
    positions[self:step_to(item)] = position
  end
  for _, item in ipairs(patch) do
    local position = positions[self:step_to(item)] or #merged + 1
    merged[position] = self:with(self.schema.items):merge(merged[position], item)
  end
  return values.array(values.filter(merged, function(item)
    return item ~= json.null
  end))
end

---@param value any
---@param patch any
---@return any merged `klua.null` for what a strategic patch removes.
function Place:merge(value, patch)
  if values.dig(patch, "$patch") == "delete" then
    return json.null
  elseif self:is_atomic(patch) then
    value = nil
  end
  if values.is_array(patch) and not self:is_atomic(patch) then
    return self:merge_items(values.is_array(value) and value or {}, patch)
  elseif not values.is_map(patch) then
    return values.copy(patch)
  end
  local merged = values.is_map(value) and values.shallow_copy(value) or values.object()
  for name in pairs(values.names(patch)) do
    local is_directive = self.is_strategic and name:find "^%$"
    merged[name] = self:member(name):merge(merged[name], values.member(patch, name))
    if is_directive or (self.is_strategic and merged[name] == json.null) then
      values.remove(merged, name)
    end
  end
  return merged
end

---@param value any
---@param path klua.FieldPath
---@param paths klua.FieldPath[]
function Place:add_paths(value, path, paths)
  local is_whole = self:is_atomic(value) or next(values.names(value)) == nil
  if is_whole or (path[#path] or ""):find "^k:" then
    table.insert(paths, path)
  end
  if is_whole then
    return
  elseif values.is_array(value) then
    for _, item in ipairs(value) do
      self:with(self.schema.items):add_paths(item, fields.below(path, self:step_to(item)), paths)
    end
    return
  end
  for name in pairs(values.names(value)) do
    self:member(name):add_paths(values.member(value, name), fields.below(path, "f:" .. name), paths)
  end
end

---@param source klua.SchemaSource
---@param is_strategic boolean
---@return klua.MergePlace
local function root_of(source, is_strategic)
  return setmetatable({ schema = source.root, source = source, is_strategic = is_strategic }, Place)
end

---New items go last, where the server may put them elsewhere. Of a strategic patch's directives,
---only `$patch` counts.
---@param obj table It is left alone.
---@param patch table
---@param source klua.SchemaSource
---@param is_strategic boolean
---@return table
function merging.merge(obj, patch, source, is_strategic)
  return values.copy(root_of(source, is_strategic):merge(obj, patch))
end

---The fields that an apply of `content` claims.
---@param content table
---@param source klua.SchemaSource
---@return klua.FieldPath[]
function merging.paths(content, source)
  local paths = {}
  root_of(source, false):add_paths(content, {}, paths)
  return paths
end

return merging
