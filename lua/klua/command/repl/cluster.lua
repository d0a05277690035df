-- The names that completion asks the server for. Each call raises once its deadline has passed.
local errors = require "klua.base.errors"
local lookup = require "klua.native.lookup"
local options = require "klua.base.options"
local values = require "klua.base.values"

local cluster = {}

---Lists of names of types. A later list is for when nothing in the earlier ones matches.
---@param client klua.Client
---@param deadline number
---@return string[] ...
function cluster.type_names(client, deadline)
  local types, counts = lookup.discover(client, deadline), {}
  for _, R in ipairs(types) do
    counts[R.plural] = (counts[R.plural] or 0) + 1
  end
  local plurals, kinds, qualified, short = {}, {}, {}, {}
  for _, R in ipairs(types) do
    local with_group = R.group == "" and R.plural or R.plural .. "." .. R.group
    local is_unique = counts[R.plural] == 1
    table.insert(plurals, is_unique and R.plural or with_group)
    table.insert(kinds, (is_unique or R.group == "") and R.kind or R.kind .. "." .. R.group)
    table.insert(qualified, with_group)
    table.insert(qualified, tostring(R))
    values.append(short, R.short_names)
  end
  return plurals, kinds, qualified, short
end

---@param R klua.Resource
---@param typed string With a slash, it names the namespace.
---@param deadline number
---@return string[]
function cluster.object_names(R, typed, deadline)
  local namespace = R.namespaced and typed:match "^([^/]+)/" or nil
  local names = {}
  local opts = {
    namespace = namespace,
    metadata_only = true,
    cached = true,
    timeout = options.time_left(deadline),
  }
  for i, obj in ipairs(R:list(opts)) do
    names[i] = (namespace and namespace .. "/" or "") .. obj.metadata.name
  end
  return names
end

---The names of the fields that the type's schema has under a path.
---@param R klua.Resource
---@param path string[]
---@param deadline number
---@return string[]
function cluster.field_names(R, path, deadline)
  local opts = { timeout = options.time_left(deadline) }
  local field = errors.catch("Invalid", R.explain, R, table.concat(path, "."), opts)
  return field and field.fields or {}
end

return cluster
