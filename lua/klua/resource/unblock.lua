-- An apply that the server refused for a default that it had stored itself.
local address = require "klua.resource.address"
local defaults = require "klua.object.defaults"
local errors = require "klua.base.errors"
local fields = require "klua.object.fields"
local gate = require "klua.resource.gate"
local owners = require "klua.object.owners"
local send = require "klua.resource.send"
local values = require "klua.base.values"

local unblock = {}

---@alias klua.Apply fun(target: klua.Address, body: table, force?: boolean): klua.Object

---@param default klua.BlockingDefault
---@return klua.FieldPath
local function path_of(default)
  return fields.below(default.holder, "f:" .. default.member)
end

---Whether `live` has the default, with nothing in it that somebody else chose. A create owns the
---defaults that it was given, so only its values can tell.
---@param live klua.Object
---@param default klua.BlockingDefault
---@param applier klua.FieldOwner
---@return boolean
local function is_left_over(live, default, applier)
  local path = path_of(default)
  local stored = fields.get(live, path)
  for _, claim in ipairs(owners.claims(live, path)) do
    if claim.operation == "Apply" and not owners.is_same(claim, applier) then
      return false
    end
  end
  for member, value in pairs(stored or {}) do
    local own_claim = owners.claim(applier, fields.below(path, "f:" .. member))
    local is_own = owners.has(live, own_claim) and #owners.claims(live, own_claim.path) == 1
    if value ~= default.value[member] and not is_own then
      return false
    end
  end
  return stored ~= nil
end

---What the apply will give. No single dry run can tell: one applies all but the choices, and a
---second has the server judge that result with them.
---@param target klua.Address
---@param body table
---@param live klua.Object
---@param blocking klua.BlockingDefault[]
---@param apply klua.Apply
---@return klua.Object
local function foresee(target, body, live, blocking, apply)
  target = address.with(target, { dry_run = true })
  local unchanged = values.copy(body)
  for _, default in ipairs(blocking) do
    fields.set(unchanged, default.holder, fields.get(live, default.holder))
  end
  local result = apply(target, unchanged, true)
  for _, default in ipairs(blocking) do
    fields.set(result, default.holder, fields.get(body, default.holder))
  end
  local operations = { { op = "replace", path = "/spec", value = result.spec } }
  local message = { method = "PATCH", content_type = send.CONTENT_TYPES.json }
  local judged = send.write(target, message, operations)
  result.spec, result.metadata.generation = judged.spec, judged.metadata.generation
  return result
end

---Makes the applier the only owner of the defaults, so that its next apply removes them. The object
---itself stays as it is until then, and so changes in one step.
---@param target klua.Address
---@param live klua.Object
---@param blocking klua.BlockingDefault[]
---@param applier klua.FieldOwner
---@return klua.Object
local function take_over(target, live, blocking, applier)
  for _, default in ipairs(blocking) do
    for _, claim in ipairs(owners.claims(live, path_of(default))) do
      owners.remove(live, claim)
    end
    owners.add(live, owners.claim(applier, path_of(default)))
  end
  local metadata =
    { resourceVersion = live.metadata.resourceVersion, managedFields = live.metadata.managedFields }
  local message = { method = "PATCH", content_type = send.CONTENT_TYPES.merge }
  return (send.write(target, message, { metadata = metadata }))
end

---Applies `body` without the defaults that block it. Raises `refusal` if there are none.
---@param target klua.Address
---@param body table
---@param force? boolean
---@param refusal klua.Error
---@param apply klua.Apply
---@return klua.Object
function unblock.apply(target, body, force, refusal, apply)
  -- Only a refusal with causes comes after the checks of types and of conflicts.
  local ruled_out = refusal.causes[1] and defaults.ruled_out_by(body) or {}
  local applier =
    { manager = send.manager(target), operation = "Apply", apiVersion = body.apiVersion }
  return send.until_fresh(target, function(unless_stale)
    local with_owners = address.with(target, { managed_fields = true })
    local live = ruled_out[1] and errors.catch(errors.any, send.current, with_owners)
    local blocking = values.filter(ruled_out, function(default)
      return live and is_left_over(live, default, applier)
    end)
    if #blocking == 0 then
      error(refusal, 0)
    end
    -- Also before a real apply, which must claim nothing if it is wrong in another way too.
    local foreseen = foresee(target, body, live, blocking, apply)
    if gate.is_dry_run(target) then
      return foreseen
    end
    local claimed = unless_stale(take_over, target, live, blocking, applier)
    if claimed and body.metadata.resourceVersion then
      body.metadata.resourceVersion = claimed.metadata.resourceVersion
    end
    return claimed and apply(target, body, force)
  end)
end

return unblock
