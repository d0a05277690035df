-- Where `klua types` gets its schemas: CRD files, or the cluster's OpenAPI.
local core = require "klua.native.core"
local discovery = require "klua.client.discovery"
local load_crds = require("klua.crd.load").load_crds
local published = require "klua.schema.published"
local served = require "klua.command.served"
local settling = require "klua.resource.settling"
local values = require "klua.base.values"

local sources = {}

---Every served version of the CRDs in these files and folders.
---@param paths string[]
---@return klua.KindSchema[]
function sources.files(paths)
  local kinds = {}
  for _, crd in ipairs(load_crds(paths)) do
    local spec = crd:manifest().spec
    for _, version in ipairs(spec.versions) do
      if version.served then
        kinds[#kinds + 1] = {
          group = spec.group,
          version = version.name,
          kind = spec.names.kind,
          list_kind = spec.names.listKind,
          schema = version.schema and version.schema.openAPIV3Schema
            or { ["x-kubernetes-preserve-unknown-fields"] = true },
        }
      end
    end
  end
  return kinds
end

---@param components table<string, table>
---@param wanted klua.KindSchema
---@return table?
local function find_schema(components, wanted)
  for _, schema in pairs(components) do
    for _, of in ipairs(schema["x-kubernetes-group-version-kind"] or {}) do
      if of.group == wanted.group and of.version == wanted.version and of.kind == wanted.kind then
        return schema
      end
    end
  end
end

---The plural, Kind and short names, where they lead to this version and no other type has them.
---@param client klua.Client
---@param api_version string
---@param resource table From discovery.
---@return string[]
local function own_names(client, api_version, resource)
  local names = {}
  for _, name in ipairs { resource.name, resource.kind, table.unpack(resource.shortNames or {}) } do
    local R = discovery.find(client, name)
    if R and R.api_version == api_version and R.kind == resource.kind then
      names[#names + 1] = name
    end
  end
  return names
end

---@param client klua.Client
---@param at klua.ServedVersion
---@return klua.KindSchema[] kinds
---@return string[] missing Those without a schema.
local function served_kinds(client, at)
  local api_version, resources = at.api_version, served.resources(client, at)
  if not resources then
    return {}, { api_version }
  end
  local document = served.fetch(client, "/openapi/v3" .. at.path) or {}
  local components = document.components and document.components.schemas or {}
  published.relax(components)
  local kinds, missing = {}, {}
  for _, resource in ipairs(resources) do
    local found = { group = at.group, version = at.version, kind = resource.kind }
    found.schema, found.components = find_schema(components, found), components
    if found.schema then
      found.other_names = own_names(client, api_version, resource)
      kinds[#kinds + 1] = found
    else
      missing[#missing + 1] = api_version .. "/" .. resource.kind
    end
  end
  return kinds, missing
end

---Every kind that the cluster serves, built-in ones too. Warns of those that it has no schema for.
---@param client klua.Client
---@return klua.KindSchema[]
function sources.cluster(client)
  local all, deadline = {}, nil
  for _, at in ipairs(served.versions(client)) do
    local kinds, missing
    local function is_complete()
      kinds, missing = served_kinds(client, at)
      return #missing == 0
    end
    if not is_complete() then
      deadline = deadline or core.now() + settling.PATIENCE
      settling.retry(deadline, is_complete)
    end
    if missing[1] then
      core.warn("left out, as the server gives no schema: " .. table.concat(missing, ", "))
    end
    values.append(all, kinds)
  end
  return all
end

return sources
