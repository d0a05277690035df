-- The type that a CRD defines, without asking the server.
local options = require "klua.base.options"

local crd_type = {}

local VERBS = "create delete deletecollection get list patch update watch"

---What discovery would say of one version.
---@param state klua.CrdState
---@param version string
---@return klua.TypeDescription
function crd_type.describe(state, version)
  local subresources = {}
  local defined, names = state.versions[version].subresources or {}, state.manifest.spec.names
  if defined.scale then
    table.insert(subresources, "scale,autoscaling/v1,Scale")
  end
  if defined.status then
    table.insert(subresources, ("status,%s/%s,%s"):format(state.group, version, state.kind))
  end
  return options.merge(state, {
    version = version,
    verbs = VERBS,
    short_names = table.concat(names.shortNames or {}, " "),
    categories = table.concat(names.categories or {}, " "),
    subresources = table.concat(subresources, " "),
  })
end

return crd_type
