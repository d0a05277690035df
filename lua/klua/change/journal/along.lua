-- The records of what a write does to other objects than its own.
local address = require "klua.resource.address"
local cascade = require "klua.change.cascade"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local identity = require "klua.object.identity"
local intents = require "klua.change.intent"
local lifecycle = require "klua.object.lifecycle"
local pruning = require "klua.change.pruning"
local text = require "klua.base.text"
local values = require "klua.base.values"

local along = {}

---@class klua.Along
---@field records table[] In the order in which an undo takes them.
---@field note? string What of it is not recorded.
---@field is_blind? boolean So much is not recorded that the write is better refused.

---@param client klua.Client
---@param objects klua.Object[]
---@param are_whole boolean
---@return klua.Object[]
local function worth_recording(client, objects, are_whole)
  local chosen = {}
  for _, obj in ipairs(objects) do
    if not (lifecycle.is_derived(obj) or obj.metadata.deletionTimestamp) then
      chosen[#chosen + 1] = are_whole and obj
        or client:resource(obj):find(obj, { managed_fields = true })
    end
  end
  return chosen
end

---@param dependents klua.Cascade
---@param intent klua.Intent
---@param obj klua.Object
---@return klua.Along
function along.with_delete(dependents, intent, obj)
  local client, is_holder, records = intent.target.client, lifecycle.is_holder(obj), {}
  local found = dependents:of(intent, obj, cascade.WHOLE)
  local going = lifecycle.in_order_of_creation(worth_recording(client, found.going, is_holder))
  for position, other in ipairs(going) do
    records[position] = { verb = "delete", before = other }
  end
  for _, other in ipairs(worth_recording(client, found.shared, false)) do
    table.insert(records, { verb = "delete", before = other, stays = true })
  end
  local note = found.unlisted[1]
    and ("what goes with it of %s cannot be listed, and is not recorded"):format(
      text.abridge(found.unlisted)
    )
  return { records = records, note = note, is_blind = is_holder and note ~= nil }
end

---@param intent klua.Intent
---@param obj klua.Object
---@return klua.Along
function along.with_change(intent, obj)
  local records = {}
  if identity.group_kind(obj) ~= identity.CRD or intent.target.subresource then
    return { records = records }
  end
  local target, message = intents.request(intent)
  -- If this is refused, so will the write be.
  local changed = errors.catch(function(err)
    return (err.code or 500) < 500
  end, gate.send, address.with(target, { dry_run = true }), message)
  local found = changed and pruning.between(target.client, obj, changed)
  for position, loss in ipairs(found and found.objects or {}) do
    values.remove(loss.after.metadata, "resourceVersion")
    records[position] = { verb = "replace", before = loss.before, after = loss.after }
  end
  return { records = records, note = found and found.problem }
end

return along
