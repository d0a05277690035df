-- What an apply changes of a member.
local native_resource = require "klua.native.resource"
local review = require "klua.change.review"
local values = require "klua.base.values"

local changes = {}

---A status counts where an apply can set it.
---@param step klua.BundleStep
---@return boolean
local function counts_status(step)
  return step.resource and not native_resource.subresource(step.resource, "status") or false
end

---@param step klua.BundleStep
---@param after klua.Object
---@return "created"|"changed"|"unchanged"
function changes.action(step, after)
  local before, with_status = step.live, counts_status(step)
  if not before or before.metadata.uid ~= after.metadata.uid then
    return "created"
  end
  local is_same =
    values.equal(review.essence(before, with_status), review.essence(after, with_status))
  return is_same and "unchanged" or "changed"
end

---@param step klua.BundleStep
---@param after? klua.Object Nil for a deletion.
---@return string
function changes.unified(step, after)
  local style = { name = step.name, after = "bundle", with_status = counts_status(step) }
  return review.unified(step.live or nil, after, style)
end

return changes
