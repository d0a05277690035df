-- What a write made of an object, where the journal has no reply that shows it.
local address = require "klua.resource.address"
local errors = require "klua.base.errors"
local fields = require "klua.object.fields"
local owners = require "klua.object.owners"
local reversal = require "klua.change.reversal"
local secrets = require "klua.object.secrets"
local simulate = require "klua.change.simulate"
local time = require "klua.base.time"
local values = require "klua.base.values"

local infer = {}

-- From sending a create to its timestamp, by two clocks.
local LONGEST_DELAY = 120

---Whether `stored` is `sent` but for the defaults that the server has added.
---@param stored any
---@param sent any
---@return boolean
local function covers(stored, sent)
  if type(stored) ~= "table" or type(sent) ~= "table" then
    return stored == sent
  end
  for key, value in pairs(sent) do
    local is_dropped = stored[key] == nil and type(value) == "table" and next(value) == nil
    if not (is_dropped or covers(stored[key], value)) then
      return false
    end
  end
  return #stored == #sent
end

---The result without the server's defaults. Nil if the server would have refused the write.
---@param write klua.PastWrite With `before`.
---@param target klua.Address
---@param facts klua.TypeFacts
---@return klua.Object?
function infer.result(write, target, facts)
  local intent = {
    verb = write.verb,
    target = address.with(target, { subresource = write.subresource or false }),
    message = {},
    body = write.body,
    manager = write.manager,
    force = true,
  }
  local before = write.before --[[@as klua.Object]]
  local result = errors.catch(function(err)
    return err.code == 400 or err.code == 422
  end, simulate.write, before, intent, facts)
  if result then
    result.metadata.uid = before.metadata.uid
    if facts.has_status and write.subresource ~= "status" then
      result.status = before.status
    end
    simulate.take_ownership(before, result, intent)
  end
  return result
end

---What the server makes of the result, as a dry run on the present object shows.
---@param write klua.PastWrite
---@param target klua.Address
---@param result klua.Object
---@param now klua.Object
---@return klua.Object
local function as_stored(write, target, result, now)
  local subresource = write.subresource ~= "scale" and write.subresource or false
  local trial = address.with(target, { subresource = subresource, dry_run = true })
  local stored = errors.catch("Invalid", reversal.write_values, trial, now, result)
  if not stored then
    return result
  end
  stored = values.copy(stored)
  stored.metadata.managedFields = result.metadata.managedFields
  -- A dry run leaves the other part as it is now.
  if subresource == "status" then
    result.status = stored.status
    return result
  end
  stored.status = result.status
  return stored
end

---`result` as the server would have stored it, with the order and the claims that `now` shows.
---@param write klua.PastWrite
---@param target klua.Address
---@param facts klua.TypeFacts
---@param now klua.Object
---@return klua.Object?
function infer.after(write, target, facts, now)
  local before, result = assert(write.before), infer.result(write, target, facts)
  if not result then
    return nil
  end
  local after, claims = as_stored(write, target, result, now), owners.claims(now)
  for _, order in ipairs((select(2, reversal.between(before, now)))) do
    local is_merged = write.verb == "apply" or write.verb == "strategic"
    if is_merged and fields.get(write.body, order.path) then
      reversal.restore_order(after, { path = order.path, before = order.after, after = {} })
    end
  end
  for _, claim in ipairs(claims) do
    if owners.has(before, claim) then
      owners.add(after, claim)
    end
  end
  for _, former in ipairs((reversal.between(before, after, now))) do
    for _, claim in ipairs(claims) do
      if claim.manager == write.manager and fields.overlap(claim.path, former.path) then
        owners.add(after, claim)
      end
    end
  end
  return after
end

---Whether an object is the one that a create of unknown outcome has made.
---@param write klua.PastWrite
---@param now klua.Object
---@return "yes"|"no"|"perhaps"
function infer.has_created(write, now)
  local managers = {}
  for _, entry in ipairs(now.metadata.managedFields or {}) do
    managers[entry.manager] = true
  end
  -- An object without fields has no manager.
  if next(managers) and not managers[write.manager] then
    return "no"
  end
  local sent = values.copy(write.body)
  sent.apiVersion, sent.kind, sent.status = now.apiVersion, now.kind, nil
  if not secrets.problem(sent) then
    secrets.fold_string_data(sent)
  end
  local delay = math.abs(time.parse(now.metadata.creationTimestamp) - (write.time or 0))
  return covers(now, sent) and delay < LONGEST_DELAY and "yes" or "perhaps"
end

return infer
