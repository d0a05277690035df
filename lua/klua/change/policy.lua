-- A host's review of each write. A dry run shows what the server would store. The write is tied to
-- the version that the host has seen, so that nothing else can be stored.
local address = require "klua.resource.address"
local call = require "klua.native.call"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local facts_of = require "klua.change.facts"
local fields = require "klua.object.fields"
local gate = require "klua.resource.gate"
local identity = require "klua.object.identity"
local intents = require "klua.change.intent"
local json = require "klua.native.json"
local read = require "klua.resource.read"
local send = require "klua.resource.send"
local simulate = require "klua.change.simulate"
local values = require "klua.base.values"

local policy = {}

---Takes the object as JSON, and returns nil or why not.
---@alias klua.Review fun(action: klua.Action, before: string?, after: string?): string?

---A request that the host has allowed, and what its dry run answered.
---@class klua.Approval
---@field target klua.Address
---@field message klua.Message
---@field reply any
---@field code integer

---@type klua.Review?
local review

---@param target klua.Address
---@param why string
---@param code? integer
local function refuse_unseen(target, why, code)
  error(address.failure(target, "Forbidden", "refused: the host cannot review it: " .. why, code))
end

---@return boolean
function policy.is_set()
  return review ~= nil
end

---@param intent klua.Intent With the verb "other".
function policy.refuse_other(intent)
  refuse_unseen(intent.target, "klua cannot tell what it changes")
end

---Raises unless the field that a write to `scale` changes is known.
---@param intent klua.Intent
---@param facts klua.TypeFacts
function policy.check_scale(intent, facts)
  if facts.replicas_path() and facts.doubt then
    refuse_unseen(intent.target, "its CRD, which says what scale writes, cannot be read")
  end
end

---Raises Forbidden if the review refuses the change.
---@param intent klua.Intent About one object.
---@param before? klua.Object
---@param after? klua.Object
---@param is_dry_run boolean
function policy.check(intent, before, after, is_dry_run)
  local action = call.action(intents.request(intent))
  action.name, action.dry_run = intent.target.name, is_dry_run
  -- The host may have unset it while the write waited.
  local objection = review
    and review(action, before and json.encode(before), after and json.encode(after))
  if objection then
    error(address.failure(intent.target, "Forbidden", "refused by the host: " .. objection))
  end
end

---@param intent klua.Intent
---@return boolean
local function is_dry_run(intent)
  return intent.dry_run or intent.target.client.dry_run
end

---@param target klua.Address
---@param message klua.Message
---@return any reply Nil if there is no such object.
local function read_first(target, message)
  local reply, err = errors.catch(function(err)
    return err.reason == "Forbidden" or send.is_absent(err)
  end, call.send, target, message)
  if err and err.reason == "Forbidden" then
    refuse_unseen(target, "it has to be read first: " .. err.message, err.code)
  end
  return reply
end

---@param intent klua.Intent
---@return klua.Object?
local function read_before(intent)
  return intent.verb ~= "create" and read_first(intents.object_address(intent), {}) or nil
end

---@param target klua.Address
---@param message klua.Message
---@return any reply
---@return integer code
local function rehearse(target, message)
  return call.send(address.with(target, { dry_run = true }), message)
end

---A field that a patch names both plainly and in a directive. The server takes the two in a random
---order, so the write could store something else than its dry run, or lose its version.
---@param patch any
---@return string?
local function field_named_twice(patch)
  for key, value in pairs(type(patch) == "table" and patch or {}) do
    -- `pairs` leaves out nulls, so either of the two may be the only one that it gives.
    local field = tostring(key):match "^%$deleteFromPrimitiveList/(.*)"
    local twin = field or ("$deleteFromPrimitiveList/" .. key)
    local has_twin = patch[twin] ~= nil or values.is_null(patch, twin)
    local found = has_twin and (field or key) or field_named_twice(value)
    if found then
      return found
    end
  end
end

---A body that the server refuses unless the object is still `before`.
---@param intent klua.Intent
---@param before? klua.Object
---@return any
local function tied_body(intent, before)
  if intent.verb == "create" then
    return intent.body
  end
  local asked = intents.version_of(intent)
  if intents.is_malformed(intent) or (asked and asked ~= intents.version_for(before)) then
    -- For the server's own words.
    rehearse(intents.request(intent))
    error(address.failure(intent.target, "Conflict", "the object has been modified", 409))
  end
  local body = intents.pinned(intent, intents.version_for(before))
  local field = intent.verb == "strategic" and field_named_twice(body)
  if field then
    refuse_unseen(intent.target, ("it both sets %s and deletes from it"):format(field))
  end
  local may_create = intent.verb == "apply" or intent.verb == "replace"
  if before and may_create and (body.metadata.uid or "") == "" then
    -- Where the object has gone, these ignore the version and make a new one.
    body.metadata.uid = before.metadata.uid
  end
  return body
end

---Whether the server deletes the object in place of storing it: its last finalizer has gone.
---@param obj klua.Object
---@return boolean
local function is_released(obj)
  local metadata = obj.metadata
  return metadata.deletionTimestamp ~= nil
    and (metadata.deletionGracePeriodSeconds or 0) == 0
    and not values.dig(metadata, "finalizers", 1)
    and not (
      identity.group_kind(obj) == identity.NAMESPACE and values.dig(obj, "spec", "finalizers", 1)
    )
end

---The whole object after a write to its scale, whose reply has only the number.
---@param intent klua.Intent
---@param before klua.Object
---@param scale table
---@return klua.Object
local function scaled(intent, before, scale)
  local facts, after = facts_of(intent.target), values.copy(before)
  local path, replicas = facts.replicas_path(), values.dig(scale, "spec", "replicas") or 0
  policy.check_scale(intent, facts)
  if fields.get(before, path) ~= replicas then
    fields.set(after, path, replicas)
    after.metadata.generation = before.metadata.generation and before.metadata.generation + 1
    simulate.take_ownership(before, after, intent)
  end
  return after
end

---@param intent klua.Intent
---@param before? klua.Object
---@param reply any Of the dry run.
---@return klua.Object?
local function stored_after(intent, before, reply)
  if intents.is_deletion(intent) then
    return nil
  elseif before and intent.target.subresource == "scale" then
    return scaled(intent, before, reply)
  elseif values.dig(reply, "kind") ~= intent.target.resource.kind then
    refuse_unseen(intent.target, "the server does not say what it would store")
  end
  return not is_released(reply) and reply or nil
end

---Raises what the server would answer, or the host's refusal.
---@param intent klua.Intent
---@param before? klua.Object
---@return klua.Approval
local function approve(intent, before)
  local target, message = intents.request(intent, tied_body(intent, before))
  local reply, code = rehearse(target, message)
  local after, is_real = stored_after(intent, before, reply), not is_dry_run(intent)
  policy.check(intent, before, after, not is_real)
  message.reviewed = is_real
  return { target = target, message = message, reply = reply, code = code }
end

---@param intent klua.Intent
---@param before? klua.Object
---@return any reply
---@return integer code
local function approve_and_send(intent, before)
  local approval = approve(intent, before)
  if approval.message.reviewed then
    return call.send(approval.target, approval.message)
  end
  return approval.reply, approval.code
end

---Calls `attempt` with the present object, and again whenever somebody else has come between.
---@param attempt fun(intent: klua.Intent, before: klua.Object?): any, integer?
---@param intent klua.Intent
---@return any result
---@return integer? code
local function on_present_object(attempt, intent)
  local deadline = intent.target.deadline or core.now() + intent.target.client.timeout
  local before = read_before(intent)
  while true do
    local ok, result, code = pcall(attempt, intent, before)
    if ok then
      return result, code
    end
    local reason, tried = errors.reason(result), intents.version_for(before)
    local may_be_overtaken = reason == "Conflict"
      or (reason == "OutcomeUnknown" and intent.message.repeatable)
    if not may_be_overtaken or intents.version_of(intent) or core.now() >= deadline then
      error(result, 0)
    end
    before = read_before(intent)
    if intents.version_for(before) == tried then
      error(result, 0)
    end
  end
end

---@param err klua.Error
---@return boolean
local function is_changed_or_gone(err)
  return err.reason == "Conflict" or send.is_absent(err)
end

---One at a time, since one request would also delete what was made after the list. The host sees
---them all first, so that a refusal does not leave half of them deleted.
---@param intent klua.Intent
---@return table list
local function delete_all(intent)
  -- For the right to do it, which is another than that to delete one.
  rehearse(intent.target, intent.message)
  local list = read_first(intent.target, { accept = read.METADATA_LIST })
  local approvals = {}
  local selected = values.filter(values.dig(list, "items") or {}, function(obj)
    local delete = intents.delete_of(intent, obj)
    approvals[obj] = errors.catch(is_changed_or_gone, on_present_object, approve, delete)
    if approvals[obj] then
      -- It may be the whole object, and there may be many.
      approvals[obj].reply = nil
    end
    return approvals[obj]
  end)
  if is_dry_run(intent) then
    return intents.list_of(intent, selected)
  end
  local deleted = values.filter(selected, function(obj)
    local approval, delete = approvals[obj], intents.delete_of(intent, obj)
    return errors.catch(is_changed_or_gone, call.send, approval.target, approval.message)
      or errors.catch(is_changed_or_gone, on_present_object, approve_and_send, delete)
  end)
  return intents.list_of(intent, deleted)
end

---@param intent klua.Intent About one object.
local function check_form(intent)
  local is_well_formed = intent.verb == "json" and values.is_array or values.is_map
  if not (intents.is_deletion(intent) or is_well_formed(intent.body)) then
    refuse_unseen(intent.target, "its body is not an object or a patch")
  elseif not intent.target.name and intent.verb ~= "create" then
    refuse_unseen(intent.target, "it names no object")
  end
end

---@type klua.Proceed
local function send_reviewed(write)
  local intent = intents.of(write.target, write.message, write.action)
  if write.target.client.read_only and not is_dry_run(intent) then
    -- The guard refuses it.
    return call.send(write.target, write.message)
  elseif intent.verb == "other" then
    policy.refuse_other(intent)
  elseif intent.verb == "delete_all" then
    return intents.as_asked(intent, delete_all(intent)), 200
  end
  check_form(intent)
  if not intent.target.name then
    -- The server would give the dry run another name than the write.
    intent = intents.with_generated_name(intent) or intent
  end
  local reply, code = on_present_object(approve_and_send, intent)
  return intents.as_asked(intent, reply), code --[[@as integer]]
end

---Binds every client.
---@param wanted? klua.Review
function policy.set_review(wanted)
  review = wanted
  gate.send_all_by(review and send_reviewed)
end

return policy
