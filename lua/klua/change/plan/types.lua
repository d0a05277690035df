-- The types of CRDs that a plan has created or changed.
local crd_type = require "klua.client.crd_type"
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local lookup = require "klua.native.lookup"
local native_crd = require "klua.native.crd"
local values = require "klua.base.values"

local types = {}

---The version by which a name that kube:resource takes means this CRD, if it does.
---@param state klua.CrdState
---@param wanted klua.TypeName
---@return string? version
---@return boolean? is_qualified It names the group too.
local function version_named(state, wanted)
  local names = state.manifest.spec.names
  local known = values.set {
    names.plural,
    names.singular or "",
    names.kind:lower(),
    table.unpack(names.shortNames or {}),
  }
  local name, version, group = wanted.name, wanted.version, wanted.group
  if wanted.text and wanted.text:find "/" then
    local api_version
    api_version, name = wanted.text:match "^(.*)/(.*)$"
    group, version = identity.split_api_version(api_version)
  elseif wanted.text then
    name, group = wanted.text:match "^([^.]*)%.(.*)$"
    name = name or wanted.text
    if group and group ~= state.group then
      version, group = group:match "^([^.]*)%.?(.*)$"
    end
  end
  version = version or state.version
  local is_served = values.dig(state.versions, version, "served")
  if known[tostring(name):lower()] and (group or state.group) == state.group and is_served then
    return version, group ~= nil
  end
end

---@param world klua.World
---@param client klua.Client
---@param wanted klua.TypeName
---@return klua.Resource?
function types.resolve(world, client, wanted)
  for _, entry in pairs(world:crd_entries(client)) do
    local crd = world:planned_crd(entry)
    if crd then
      local version, is_qualified = version_named(crd, wanted)
      if version then
        -- A type of the server's keeps a bare name that it has already.
        local served = not is_qualified
          and errors.catch("UnknownResource", lookup.resolve, client, wanted)
        if served and served.group ~= crd.group then
          return served
        end
        return native_crd.unserved_resource(client, crd_type.describe(crd, version))
      end
    end
  end
end

return types
