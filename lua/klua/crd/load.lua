-- klua.load_crds
local core = require "klua.native.core"
local define = require "klua.crd.define"
local errors = require "klua.base.errors"
local json = require "klua.native.json"
local manifest = require "klua.manifest"
local values = require "klua.base.values"

local M = {}

---@param earlier? klua.Crd
---@param crd klua.Crd
---@param place string
function M.warn_if_redefined(earlier, crd, place)
  if earlier and json.encode(earlier:manifest()) ~= json.encode(crd:manifest()) then
    core.warn(("%s: %s is defined again; the last definition wins"):format(place, crd.name))
  end
end

---@param paths string|string[]
---@return klua.Crd[]
function M.load_crds(paths)
  local crds, seen = values.array(), {}
  manifest.each(paths, function(entry, document)
    if not define.is_crd(entry.api_version, entry.kind) then
      return
    end
    local place = ("%s:%d"):format(entry.file, entry.line)
    local crd = define.from_manifest(manifest.object_of(entry, document), place)
    local position = seen[crd.name] or #crds + 1
    M.warn_if_redefined(crds[position], crd, place)
    crds[position], seen[crd.name] = crd, position
  end)
  if #crds == 0 then
    local shown = type(paths) == "table" and table.concat(paths, ", ") or paths
    errors.invalid("found no CustomResourceDefinition in %s", shown ~= "" and shown or "no paths")
  end
  return crds
end

return M
