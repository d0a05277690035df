-- Controllers of klua 0.1.0 wrote as "klua", like every script. This keeps their objects working
-- for a controller that writes under its own name.
local address = require "klua.resource.address"
local adopt = require "klua.resource.adopt"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local options = require "klua.base.options"
local owners = require "klua.object.owners"
local send = require "klua.resource.send"
local succession = require "klua.object.succession"
local values = require "klua.base.values"
local write = require "klua.resource.write"

local takeover = {}

takeover.FORMER_MANAGER = "klua"

---Whether this writer has set the child's reference to its owner.
---@param child klua.Object With its managedFields.
---@param owner klua.Object
---@param manager string
---@param operation "Apply"|"Update"
---@return boolean
function takeover.has_linked(child, owner, manager, operation)
  local path = { "f:metadata", "f:ownerReferences", ('k:{"uid":"%s"}'):format(owner.metadata.uid) }
  for _, claim in ipairs(owners.claims(child, path)) do
    if claim.manager == manager and claim.operation == operation then
      return true
    end
  end
  return false
end

---@param obj klua.Object With its managedFields.
---@param manager string
---@return table? entry Of its managedFields.
local function last_apply(obj, manager)
  return values.filter(obj.metadata.managedFields or {}, function(entry)
    return entry.manager == manager and entry.operation == "Apply" and not entry.subresource
  end)[1]
end

---Whether the apply sets every field that the former manager has applied. A dry run tells.
---@param applying klua.Write
---@param proceed klua.Proceed
---@return boolean
local function repeats_former(applying, proceed)
  local former, heir = takeover.FORMER_MANAGER, send.manager(applying.target)
  local trial = options.merge(applying, {
    target = address.with(applying.target, { dry_run = true, managed_fields = true }),
    action = options.merge(applying.action, { dry_run = true }),
  })
  local tried = errors.catch(errors.any, takeover.send, trial, proceed)
  if not tried or not last_apply(tried, former) then
    return false
  end
  tried.metadata.managedFields = { last_apply(tried, former), last_apply(tried, heir) }
  return #succession.abandoned(tried, { former }, heir) == 0
end

---Hands the former manager's last apply to the present one, if that apply was the controller's: if
---it named the owner, or set nothing that the controller's first apply does not.
---An apply replaces all of its manager's earlier one, so another script's has no owner in it.
---@param applying klua.Write An apply that is about to be sent.
---@param proceed klua.Proceed
---@param owner klua.Object
function takeover.inherit(applying, proceed, owner)
  local target = applying.target
  local R, former, heir = target.resource, takeover.FORMER_MANAGER, send.manager(target)
  if heir == former or gate.is_dry_run(target) then
    return
  end
  local function is_due(live)
    if takeover.has_linked(live, owner, former, "Apply") then
      return not takeover.has_linked(live, owner, heir, "Apply")
    end
    return last_apply(live, former)
      and not last_apply(live, heir)
      and repeats_former(applying, proceed)
  end
  local how = { namespace = R.namespaced and target.namespace or nil }
  how.metadata_only, how.managed_fields = true, true
  send.until_fresh(target, function(unless_stale)
    -- A role may allow applying and not reading.
    local live = errors.catch("Forbidden", R.find, R, target.name, how)
    if not (live and is_due(live)) then
      return true
    end
    local patching = address.with(target, { verb = "take over" })
    return unless_stale(adopt.take_applied, patching, live, former, heir)
  end)
end

---Sends an apply. What the former manager holds never stood in its way, and does not now.
---@param applying klua.Write
---@param proceed klua.Proceed
---@return any reply
---@return integer code
function takeover.send(applying, proceed)
  local ok, reply, code = pcall(proceed, applying)
  if ok then
    return reply, code
  end
  local is_conflict = errors.reason(reply) and write.is_field_conflict(reply)
  local former, heir = takeover.FORMER_MANAGER, send.manager(applying.target)
  local is_with_former = false
  for _, cause in ipairs(is_conflict and reply.causes or {}) do
    local opponent = adopt.opponent(cause)
    if opponent ~= former and opponent ~= heir then
      error(reply, 0)
    end
    is_with_former = is_with_former or opponent ~= heir
  end
  if not is_with_former then
    error(reply, 0)
  end
  local query = values.append(values.shallow_copy(applying.message.query), { "force", "true" })
  local forced = options.merge(applying.message, { query = query })
  return proceed(options.merge(applying, { message = forced }))
end

return takeover
