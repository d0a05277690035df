-- What is lost between a CRD's versions when nothing converts them.
local core = require "klua.native.core"
local values = require "klua.base.values"

local versions = {}

---The path of a field that `from` has, and that `to` would drop or reads as another type.
---@param from table
---@param to? table
---@param path string
---@return string?
local function first_misfit(from, to, path)
  if not to or (from.type and to.type and from.type ~= to.type) then
    return path
  end
  local keeps_unknown = to["x-kubernetes-preserve-unknown-fields"]
  local function misfit_in(part, counterpart, step)
    if type(part) == "table" and counterpart ~= true and (counterpart or not keeps_unknown) then
      return first_misfit(part, counterpart, path .. step)
    end
  end
  for _, name in ipairs(values.sorted_keys(from.properties or {})) do
    local is_implied = path == "" and (name == "apiVersion" or name == "kind" or name == "metadata")
    local counterpart = values.dig(to, "properties", name) or to.additionalProperties
    local misfit = not is_implied and misfit_in(from.properties[name], counterpart, "." .. name)
    if misfit then
      return misfit
    end
  end
  return misfit_in(from.items, to.items, "[]")
    or misfit_in(from.additionalProperties, to.additionalProperties, ".*")
end

---Every write passes through the schema of its own version, and that of the stored one.
---@param state klua.CrdState
function versions.warn_of_loss(state)
  local used = values.filter(state.manifest.spec.versions, function(version)
    return version.served or version.storage
  end)
  for _, from in ipairs(used) do
    for _, to in ipairs(used) do
      local path = from ~= to
        and first_misfit(from.schema.openAPIV3Schema, to.schema.openAPIV3Schema, "")
      if path then
        local format = "the versions of the CRD %s differ, and nothing converts them: %s of %s "
          .. "does not fit %s, so a write can lose it; see klua.webhook's option 'convert'"
        return core.warn(format:format(state.name, path:sub(2), from.name, to.name))
      end
    end
  end
end

return versions
