-- Sends a Resource's requests, and follows its type when that changes on the server.
local address = require "klua.resource.address"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local lookup = require "klua.native.lookup"
local native_resource = require "klua.native.resource"
local options = require "klua.base.options"
local task = require "klua.native.task"
local values = require "klua.base.values"

local send = {}

---Asks the server for the type again. Raises UnknownResource when it has gone.
---@param target klua.Address
---@return klua.Resource
function send.refresh(target)
  local R, plan = target.resource, gate.plan_of(target.client)
  return plan and plan:refresh(R)
    or lookup.refresh(R, {
      group = R.group,
      version = R.version,
      name = R.kind,
      deadline = target.deadline,
      verb = target.verb,
      object = target.object,
    })
end

---The apiVersion and kind that the request reads or writes. The server would answer an unknown
---subresource as if the object were missing, so that raises here.
---@param target klua.Address
---@return string api_version
---@return string kind
function send.body_type(target)
  local R, name = target.resource, target.subresource
  if not name then
    return R.api_version, R.kind
  end
  if not native_resource.subresource(R, name) then
    send.refresh(target)
  end
  local api_version, kind = native_resource.subresource(R, name)
  if not api_version then
    local known = table.concat(R.subresources, ", ")
    local format = "%s has no subresource '%s'; it has %s"
    address.refuse(target, format, R, name, known == "" and "none" or known)
  end
  return assert(api_version), assert(kind)
end

---Whether the server keeps the type's status apart, behind a subresource.
---@param target klua.Address
---@return boolean
function send.has_status(target)
  return native_resource.subresource(target.resource, "status") ~= nil
end

---Calls `attempt`; once more if the type turns out to have another URL now.
---@generic T
---@param attempt fun(target: klua.Address, how: any): T, integer?
---@param target klua.Address
---@param how table
---@return T
---@return integer?
function send.following_type(attempt, target, how)
  local ok, result, code = pcall(attempt, target, how)
  if ok then
    return result, code
  elseif errors.reason(result) and result.unrouted then
    local R = target.resource
    local namespaced, plural = R.namespaced, R.plural
    send.refresh(target)
    if R.namespaced ~= namespaced or R.plural ~= plural then
      return attempt(target, how)
    end
  end
  error(result, 0)
end

---@param target klua.Address
---@param message? klua.Message Default: a GET.
---@return any reply
---@return integer? code
function send.request(target, message)
  send.body_type(target)
  return send.following_type(gate.send, target, message or {})
end

---Reads the object itself, also when the address is of a subresource.
---@param target klua.Address
---@return klua.Object
function send.current(target)
  return (send.request(address.with(target, { subresource = false })))
end

send.CONTENT_TYPES = {
  merge = "application/merge-patch+json",
  json = "application/json-patch+json",
  strategic = "application/strategic-merge-patch+json",
  apply = "application/apply-patch+yaml",
}

---@param target klua.Address
---@return string
function send.manager(target)
  return target.field_manager or target.client.field_manager
end

---Sends a write whose body is `value`.
---@param target klua.Address
---@param message klua.Message Without the body.
---@param value table
---@return any reply
---@return integer? code
function send.write(target, message, value)
  local R, whole = target.resource, options.merge(message)
  local _, kind = send.body_type(target)
  local rules = options.merge(target, {
    json_patch = message.content_type == send.CONTENT_TYPES.json,
    apply = message.content_type == send.CONTENT_TYPES.apply,
  })
  local plan = gate.plan_of(target.client)
  local shape = plan and plan:schema_source_of(R) or R
  whole.body = lookup.encode(value, rules, kind == R.kind and shape or nil)
  whole.query = { "fieldManager", send.manager(target), "fieldValidation", "Strict" }
  values.append(whole.query, message.query or {})
  return send.following_type(gate.send, target, whole)
end

---For `errors.on_error`: has the error say that the call had written before it failed.
---@param scope { client: klua.Client, dry_run?: boolean }
---@param what string Such as "the delete was made".
---@return fun(err: any)
function send.after_write(scope, what)
  return function(err)
    if errors.reason(err) and not gate.is_dry_run(scope) then
      err.written, err.message = true, ("%s, but then: %s"):format(what, err.message)
    end
  end
end

---For `errors.catch`: whether the object itself is absent, rather than its type.
---@param err klua.Error
---@return boolean
function send.is_absent(err)
  return err.reason == "NotFound" and not err.unrouted
end

---@param err klua.Error
---@return boolean
local function is_stale(err)
  return err.reason == "Conflict" and #err.causes == 0
end

---Raises Conflict unless `obj` is the very object that the target's ref was.
---@param target klua.Address
---@param obj table
function send.check_uid(target, obj)
  if target.uid and obj.metadata.uid ~= target.uid then
    local format = "the object was deleted and made again: its uid is %s, not %s"
    error(address.failure(target, "Conflict", format:format(obj.metadata.uid, target.uid), 409))
  end
end

---Runs `attempt` until it stops meeting conflicts. It gets a function through which to send the
---write that may meet one, and which then returns nil.
---@param target klua.Address
---@param attempt fun(unless_stale: fun(write: function, ...: any): any): any
---@return any
function send.until_fresh(target, attempt)
  local deadline = target.deadline or core.now() + target.client.timeout
  local conflict
  local function unless_stale(write, ...)
    local result
    result, conflict = errors.catch(is_stale, write, ...)
    return result
  end
  for tries = 1, math.huge do
    local result = attempt(unless_stale)
    if result then
      return result
    end
    -- The clock scatters competitors, and leaves the script's math.random sequence alone.
    local pause = math.min(0.5, 0.005 * 2 ^ tries) * (core.now() * 1e6 % 97 / 97)
    if core.now() + pause >= deadline then
      error(conflict, 0)
    end
    task.sleep(pause)
  end
end

return send
