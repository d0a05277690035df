-- The option `only`: which fields of an object to read. The scanner steps over the others; `reduce`
-- does the same for an object that was needed whole first. Both mark each table that they have
-- chosen from, and no write takes such a table.
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local jsonpath = require "klua.base.jsonpath"
local values = require "klua.base.values"

local only = {}

---The members to keep: true for all of one, or else the fields to keep of it or of its items.
---@alias klua.KeptFields table<string, true|klua.KeptFields>

local JSONPATH = "^[.[{$]"
local IDENTITY = { "name", "namespace", "uid", "resourceVersion" }
local SHAPE = { __jsontype = "object", __partial = "only" }

---@param path any
---@return string[]
local function names_in(path)
  if type(path) ~= "string" then
    errors.invalid("option 'only' must be an array of paths, and holds a %s", type(path))
  end
  local names = {}
  for _, step in ipairs(jsonpath.parse(path:find(JSONPATH) and path or "." .. path)) do
    if step.kind ~= "name" then
      local advice = "it passes through arrays by itself, as in 'spec.containers.image'"
      errors.invalid("option 'only': the path '%s' may only name fields; %s", path, advice)
    end
    table.insert(names, step.name)
  end
  if not names[1] then
    errors.invalid("option 'only': the path '%s' names no field", path)
  end
  return names
end

---@param fields klua.KeptFields
---@param names string[] The way to one more field.
function only.add(fields, names)
  for position = 1, #names - 1 do
    local inner = fields[names[position]] or {}
    if inner == true then
      return
    end
    fields[names[position]] = inner
    fields = inner --[[@as klua.KeptFields]]
  end
  fields[names[#names]] = true
end

---The last key of a plain path may hold dots, as those of labels and annotations do.
---@param fields klua.KeptFields
---@param names string[]
local function add_dotted_keys(fields, names)
  for first = 2, #names - 1 do
    local joined = table.move(names, 1, first - 1, 1, {})
    joined[first] = table.concat(names, ".", first)
    only.add(fields, joined)
  end
end

---Turns the paths of `checked.only` into klua.KeptFields, which include the object's identity.
---@param checked table Checked options.
function only.resolve(checked)
  if not values.is_sequence(checked.only) then
    errors.invalid "option 'only' must be an array of paths, such as { \"spec.replicas\" }"
  end
  if checked.metadata_only then
    errors.invalid "the options 'only' and 'metadata_only' exclude each other"
  end
  local metadata = values.set(IDENTITY)
  metadata.managedFields = checked.managed_fields or nil
  local fields = { apiVersion = true, kind = true, metadata = metadata }
  for _, path in
    ipairs(checked.only --[[@as string[] ]])
  do
    local names = names_in(path)
    only.add(fields, names)
    if not path:find(JSONPATH) then
      add_dotted_keys(fields, names)
    end
    if names[1] == "metadata" and names[2] == "managedFields" then
      checked.managed_fields = true
    end
  end
  checked.only = fields
end

---@param value any
---@param fields true|klua.KeptFields
---@return any
function only.reduce(value, fields)
  if fields == true or type(value) ~= "table" then
    return value
  elseif values.is_array(value) then
    local items = values.array()
    for position, item in ipairs(value) do
      items[position] = only.reduce(item, fields)
    end
    return items
  end
  local kept = {}
  for name, inner in pairs(fields) do
    kept[name] = only.reduce(value[name], inner)
  end
  return setmetatable(kept, SHAPE)
end

---The JSONPaths of the fields that reduced objects have beside their identity, by a short name.
---@param objects klua.Object[]
---@return table<string, string>
function only.paths_in(objects)
  local paths = {}
  local function collect(value, name, path)
    local first = values.is_array(value) and value[1] or value
    if type(first) ~= "table" or not identity.is_partial(first) then
      paths[name:sub(2)] = path
    elseif first ~= value then
      for _, item in ipairs(value) do
        collect(item, name, path .. "[*]")
      end
    else
      for key, member in pairs(value) do
        collect(member, name .. "." .. key, path .. "." .. key:gsub("[^%w_-]", "\\%0"))
      end
    end
  end
  for _, obj in ipairs(objects) do
    collect(obj, "", "")
  end
  paths.apiVersion, paths.kind = nil, nil
  for _, key in ipairs(IDENTITY) do
    paths["metadata." .. key] = nil
  end
  return paths
end

return only
