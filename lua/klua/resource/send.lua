-- Sends a Resource's requests, and follows its type when that changes on the server.
local address = require "klua.resource.address"
local call = require "klua.native.call"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local lookup = require "klua.native.lookup"
local native_resource = require "klua.native.resource"
local task = require "klua.native.task"
local values = require "klua.base.values"

local send = {}

---Raises UnknownResource when the type has gone.
---@param request klua.ResourceRequest
local function refresh(request)
  local R = request.resource
  lookup.refresh(R, {
    group = R.group,
    version = R.version,
    name = R.kind,
    deadline = request.deadline,
    verb = request.verb,
    object = request.object,
  })
end

---The apiVersion and kind that the request reads or writes. The server would answer an unknown
---subresource as if the object were missing, so that raises here.
---@param request klua.ResourceRequest
---@return string api_version
---@return string kind
function send.body_type(request)
  local R, name = request.resource, request.subresource
  if not name then
    return R.api_version, R.kind
  end
  if not native_resource.subresource(R, name) then
    refresh(request)
  end
  local api_version, kind = native_resource.subresource(R, name)
  if not api_version then
    local known = table.concat(R.subresources, ", ")
    address.refuse(
      request,
      "%s has no subresource '%s'; it has %s",
      R,
      name,
      known == "" and "none" or known
    )
  end
  return assert(api_version), assert(kind)
end

---Whether the server keeps the type's status apart, behind a subresource.
---@param request klua.ResourceRequest
---@return boolean
function send.has_status(request)
  return native_resource.subresource(request.resource, "status") ~= nil
end

---Runs `attempt(request)`; once more if the type turns out to have another URL now.
---@generic T
---@param request klua.ResourceRequest
---@param attempt fun(request: klua.ResourceRequest): T, integer?
---@return T
---@return integer?
function send.following_type(request, attempt)
  request.unrouted = nil
  local ok, result, code = pcall(attempt, request)
  if ok then
    return result, code
  end
  local R = request.resource
  if request.unrouted then
    local namespaced, plural = R.namespaced, R.plural
    refresh(request)
    if R.namespaced ~= namespaced or R.plural ~= plural then
      request.unrouted = nil
      return attempt(request)
    end
  end
  error(result, 0)
end

---@param request klua.ResourceRequest
---@return any reply
---@return integer code
local function send_once(request)
  return call.send(request.resource.client, request)
end

---@param request klua.ResourceRequest
---@return any reply
---@return integer? code
function send.request(request)
  send.body_type(request)
  return send.following_type(request, send_once)
end

---Sends a write whose body is `value`.
---@param request klua.ResourceRequest
---@param value table
---@param opts table Checked options.
---@param how? { json_patch?: boolean, apply?: boolean }
---@return any reply
---@return integer? code
function send.write(request, value, opts, how)
  local R = request.resource
  local _, kind = send.body_type(request)
  local write = values.shallow_copy(request)
  write.json_patch, write.apply = how and how.json_patch, how and how.apply
  write.body = lookup.encode(value, write, kind == R.kind and R or nil)
  write.query = {
    "fieldManager",
    opts.field_manager or R.client.field_manager,
    "fieldValidation",
    "Strict",
    table.unpack(request.query),
  }
  return send.following_type(write, send_once)
end

---Whether `err`, raised by `request`, says that the object itself is absent.
---@param request klua.ResourceRequest
---@param err any
---@return boolean
function send.is_absent(request, err)
  return errors.reason(err) == "NotFound" and not request.unrouted
end

---Raises Conflict unless `obj` is the very object that the request's ref was.
---@param request klua.ResourceRequest
---@param obj table
function send.check_uid(request, obj)
  if request.uid and obj.metadata.uid ~= request.uid then
    local format = "the object was deleted and made again: its uid is %s, not %s"
    address.raise(request, "Conflict", format:format(obj.metadata.uid, request.uid), 409)
  end
end

---Runs `attempt` until it stops meeting conflicts. It gets a function through which to send the
---write that may meet one, and which then returns nil.
---@param request klua.ResourceRequest
---@param attempt fun(unless_stale: fun(write: function, ...: any): any): any
---@return any
function send.until_fresh(request, attempt)
  local deadline = request.deadline or core.now() + request.resource.client.timeout
  local conflict
  local function unless_stale(write, ...)
    local ok, result = pcall(write, ...)
    if not ok and (errors.reason(result) ~= "Conflict" or #result.causes > 0) then
      error(result, 0)
    end
    conflict = not ok and result
    return ok and result or nil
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
