-- What differs between two versions of an object, as a person would review it.
local clean = require("klua.object.clean").clean
local diff = require "klua.base.diff"
local json = require "klua.native.json"
local native_resource = require "klua.native.resource"
local secrets = require "klua.object.secrets"
local values = require "klua.base.values"
local yaml = require "klua.native.yaml"

local changes = {}

local MASK = "***"

---A copy without the server's noise. A status counts where an apply can set it.
---@param obj klua.Object
---@param R? klua.Resource
---@return table
local function essence(obj, R)
  local cleaned = clean(obj)
  cleaned.metadata.ownerReferences = obj.metadata.ownerReferences
  if R and not native_resource.subresource(R, "status") then
    cleaned.status = obj.status
  end
  return cleaned
end

---@param step klua.BundleStep
---@param after klua.Object
---@return "created"|"changed"|"unchanged"
function changes.action(step, after)
  local before = step.live
  if not before or before.metadata.uid ~= after.metadata.uid then
    return "created"
  end
  local R = step.resource
  return json.encode(essence(before, R)) == json.encode(essence(after, R)) and "unchanged"
    or "changed"
end

---A Secret with masks for values, which still show which of them differ from `other`.
---@param obj? klua.Object Anything else is returned as it is.
---@param other? klua.Object
---@param side? string
---@return klua.Object?
function changes.masked(obj, other, side)
  if not (obj and secrets.is_secret(obj)) then
    return obj
  end
  local copy = values.copy(obj)
  for key, value in pairs(obj.data or {}) do
    local differs = (values.dig(other, "data", key) or value) ~= value
    copy.data[key] = differs and ("%s (%s)"):format(MASK, side) or MASK
  end
  for key in pairs(copy.metadata.annotations or {}) do
    if secrets.may_quote_data(key) then
      copy.metadata.annotations[key] = MASK
    end
  end
  return copy
end

---@param step klua.BundleStep
---@param after? klua.Object Nil for a deletion.
---@return string
function changes.unified(step, after)
  local before = step.live or nil
  local function text(obj, other, side)
    return obj and yaml.encode(essence(changes.masked(obj, other, side) or obj, step.resource))
      or ""
  end
  return diff.unified(
    text(before, after, "before"),
    text(after, before, "after"),
    step.name .. (before and " (live)" or " (absent)"),
    step.name .. (after and " (bundle)" or " (deleted)")
  )
end

return changes
