-- The annotations of one kind: its four forms, its Resource, and how `kube:resource` finds that.
local options = require "klua.base.options"
local text = require "klua.command.types.text"

local kind = {}

---@class klua.KindSchema
---@field group string
---@field version string
---@field kind string
---@field list_kind? string
---@field other_names? string[] What else `kube:resource` finds it by.
---@field schema table
---@field components? table<string, table>

local STANDARD_FIELDS = { apiVersion = true, kind = true, metadata = true }
local FORMS = { "Input", "Patch", "List", "Resource", "Watch", "Cache" }

-- The calls of lua/meta that take or give objects. `apply` and `new` may be given part of one.
local RESOURCE = [[
---@class $Watch: klua.Watch
---@field next fun(self: $Watch): "ADDED"|"MODIFIED"|"DELETED"|nil, $Read
---@overload fun(): "ADDED"|"MODIFIED"|"DELETED"|nil, $Read

---@class $Cache: klua.Cache
---@field get fun(self: $Cache, ref: klua.Ref, opts?: { namespace?: string }): $Read?
---@field list fun(self: $Cache, opts?: klua.CacheListOpts): $Read[]

---@class $R: klua.Resource
---The object. Raises `NotFound` when it is absent.
---@field get fun(self: $R, ref: klua.Ref, opts?: klua.GetOpts): $Read
---The object, or nil when it is absent.
---@field find fun(self: $R, ref: klua.Ref, opts?: klua.GetOpts): $Read?
---All the objects that match.
---@field list fun(self: $R, opts?: klua.ListOpts): $Read[]
---Iterates over the objects that match.
---@field each fun(self: $R, opts?: klua.ListOpts): fun(): $Read?
---A copy of `fields` with apiVersion, kind and metadata filled in.
---@field new fun(self: $R, fields?: $Patch): $Read
---Creates the object and returns it as stored.
---@field create fun(self: $R, obj: $Input|string, opts?: klua.WriteOpts): $Read
---Replaces the whole object and returns it as stored.
---@field replace fun(self: $R, obj: $Input, opts?: klua.WriteOpts): $Read
---Creates or changes the object by server-side apply.
---@field apply fun(self: $R, obj: $Patch, opts?: klua.ApplyOpts): $Read
---Patches the object. In a merge patch, `klua.null` removes a field.
---@field patch fun(self: $R, ref: klua.Ref, patch: $Patch|table[], opts?: klua.PatchOpts): $Read
---Reads the object, lets `edit` change it in place, and writes it.
---@field update fun(self: $R, ref: klua.Ref, edit: fun(obj: $Read), opts?: klua.WriteOpts): $Read
---Waits until the object is healthy, or as the options say.
---@field wait fun(self: $R, ref: klua.Ref, opts?: klua.WaitOpts): $Read
---`for event, obj in R:watch() do`
---@field watch fun(self: $R, opts?: klua.WatchOpts): $Watch
---A local copy that a watch keeps current.
---@field cache fun(self: $R, opts?: klua.CacheOpts): $Cache

do
  ---@class klua.Client
  local Client = {}

  ---@param name $name
  ---@param opts? klua.TimeoutOpts
  ---@return $R
  function Client:resource(name, opts) end
end]]

---@param described klua.KindSchema
---@return string
local function api_version_of(described)
  return described.group == "" and described.version or described.group .. "/" .. described.version
end

---What the classes and files of a group and version are named after.
---@param described klua.KindSchema
---@return string
function kind.prefix(described)
  return (described.group == "" and "core" or described.group) .. "." .. described.version
end

---@param described klua.KindSchema
---@param kind_name string
---@param metadata string
---@param required boolean
---@return klua.ClassField[]
local function standard_fields(described, kind_name, metadata, required)
  return {
    { name = "apiVersion", type = text.quoted(api_version_of(described)), required = required },
    { name = "kind", type = text.quoted(kind_name), required = required },
    { name = "metadata", type = metadata, required = required },
  }
end

---@param classes klua.Classes
---@param described klua.KindSchema
function kind.write(classes, described)
  local schema = described.schema
  classes.components = described.components or {}
  local names = { Read = classes:claim(kind.prefix(described) .. "." .. described.kind) }
  for _, form in ipairs(FORMS) do
    names[form] = classes:claim(names.Read .. "." .. form)
  end

  local read = standard_fields(described, described.kind, "klua.Metadata", true)
  local input = standard_fields(described, described.kind, "klua.MetadataInput", false)
  for _, field in ipairs(classes:fields(schema, names.Read, names.Patch, STANDARD_FIELDS)) do
    input[#input + 1] = field
    -- Few schemas require a spec, but objects have one, and a nil check at each use would be noise.
    read[#read + 1] = field.name == "spec" and options.merge(field, { required = true }) or field
  end
  local opts = { description = schema.description, open = classes.is_open(schema) }
  classes:write(names.Read, read, opts)
  classes:write(names.Input, input, opts)
  classes:write(names.Patch, input, options.merge(opts, { patch = true }))

  local list_kind = described.list_kind or described.kind .. "List"
  local list = standard_fields(described, list_kind, "table<string, any>", true)
  list[#list + 1] = { name = "items", type = names.Read .. "[]", required = true }
  classes:write(names.List, list, {})

  local literals = { text.quoted(api_version_of(described) .. "/" .. described.kind) }
  for i, name in ipairs(described.other_names or {}) do
    literals[i + 1] = text.quoted(name)
  end
  names.R, names.name = names.Resource, table.concat(literals, "|")
  table.insert(classes.blocks, (RESOURCE:gsub("%$(%a+)", names)))
end

return kind
