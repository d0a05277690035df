-- R:new, R:create, R:replace and R:apply: the writes that send a whole object.
local address = require "klua.resource.address"
local clean = require "klua.object.clean"
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local native_resource = require "klua.native.resource"
local options = require "klua.base.options"
local reserved = require "klua.object.reserved"
local secrets = require "klua.object.secrets"
local send = require "klua.resource.send"
local values = require "klua.base.values"

local write = {}

write.APPLY_OPTIONS = options.merge(address.OPTIONS, { force = "boolean" })
write.FINALIZERS_ADVICE =
  'the server ignores spec.finalizers here; use update with subresource = "finalize"'

---Refuses a body that says it is of another type than the request writes.
---@param target klua.Address
---@param body table
---@return string api_version
---@return string kind
function write.check_type(target, body)
  local api_version, kind = send.body_type(target)
  local own_version, own_kind = body.apiVersion or api_version, body.kind or kind
  if own_version ~= api_version or own_kind ~= kind then
    local format = "the object is a %s/%s, not a %s/%s"
    address.refuse(target, format, own_version, own_kind, api_version, kind)
  end
  return api_version, kind
end

---What to send for `obj`, which is left alone: only the top level and metadata are copies.
---@param target klua.Address
---@param obj table
---@return table
local function body_of(target, obj)
  if identity.is_partial(obj) then
    address.refuse(target, "%s", identity.partial_problem(obj))
  elseif obj[1] ~= nil then
    address.refuse(target, "expected one object, got an array")
  end
  local body = values.shallow_copy(obj)
  body.apiVersion, body.kind = write.check_type(target, obj)
  body.metadata = values.shallow_copy(obj.metadata or {})
  return body
end

---@param target klua.Address
local function check_named(target)
  if not target.name then
    address.refuse(target, "metadata.name is missing")
  end
end

---@param metadata table
local function drop_server_fields(metadata)
  for _, field in ipairs(clean.SET_BY_SERVER) do
    metadata[field] = nil
  end
end

---@param R klua.Resource
---@param fields? table
---@return klua.Object
function write.new(R, fields)
  local target = address.of_object(R, "make", fields == nil and {} or fields, {})
  local obj = values.copy(fields or {})
  obj.apiVersion, obj.kind = write.check_type(target, obj)
  obj.metadata = obj.metadata or {}
  return obj
end

---A subresource with a kind of its own, such as eviction, can be given its object's ref.
---@param R klua.Resource
---@param given any
---@param opts table Checked options.
---@return klua.Object
local function create_subresource(R, given, opts)
  local is_ref = type(given) ~= "table" or given.kind == R.kind
  local target = (is_ref and address.of_ref or address.of_object)(R, "create", given, opts)
  check_named(target)
  local body = body_of(target, is_ref and { metadata = { name = target.name } } or given)
  if body.kind == "Eviction" and target.uid then
    body.deleteOptions = { preconditions = { uid = target.uid } }
  end
  return (send.write(target, { method = "POST", reply = "either" }, body))
end

---@param R klua.Resource
---@param obj table
---@param opts? klua.WriteOpts
---@return klua.Object
function write.create(R, obj, opts)
  native_resource.check(R)
  local checked = options.check(opts, address.OPTIONS)
  if checked.subresource then
    return create_subresource(R, obj, checked)
  end
  local target = address.of_object(R, "create", obj, checked)
  local body = body_of(target, obj)
  drop_server_fields(body.metadata)
  body.metadata.uid, body.metadata.resourceVersion = nil, nil
  return (send.write(address.with(target, { name = false }), { method = "POST" }, body))
end

---Whether `stored` has all that `sent` says. The server leaves out what is empty or zero.
---@param stored any
---@param sent any
---@return boolean
local function holds(stored, sent)
  if type(sent) ~= "table" then
    return sent == stored or (stored == nil and (not sent or sent == 0 or sent == ""))
  end
  for key in pairs(sent) do
    if not holds(values.dig(stored, key), values.dig(sent, key)) then
      return false
    end
  end
  return true
end

---@param R klua.Resource
---@param obj table
---@param opts? klua.WriteOpts
---@return klua.Object
function write.replace(R, obj, opts)
  local checked = options.check(opts, address.OPTIONS)
  local target = address.of_object(R, "replace", obj, checked)
  check_named(target)
  local stored = send.write(target, { method = "PUT" }, body_of(target, obj))
  if target.subresource then
    return stored
  end
  if
    obj.status
    and send.has_status(target)
    and not holds(stored.status, values.dig(obj, "status"))
  then
    address.warn(target, 'the server has dropped the status; pass subresource = "status"')
  end
  if reserved.ignored_finalizers(R, obj, stored) then
    address.warn(target, write.FINALIZERS_ADVICE)
  end
  return stored
end

---For `errors.catch`: a conflict between managers, and not between versions.
---@param err klua.Error
---@return boolean
function write.is_field_conflict(err)
  return err.reason == "Conflict" and #err.causes > 0
end

---For `errors.catch`: a conflict with nobody but the manager's own other writes.
---@param target klua.Address
---@return fun(err: klua.Error): boolean
local function own_conflict(target)
  return function(err)
    local own = ('conflict with "%s"'):format((send.manager(target):gsub('["\\]', "\\%0")))
    for _, cause in ipairs(err.causes) do
      if cause.reason ~= "FieldManagerConflict" or cause.message:sub(1, #own) ~= own then
        return false
      end
    end
    return write.is_field_conflict(err)
  end
end

---@param target klua.Address
---@param body table
---@param force? boolean
---@return klua.Object
local function send_apply(target, body, force)
  local message = {
    method = "PATCH",
    content_type = send.CONTENT_TYPES.apply,
    query = force and { "force", "true" } or nil,
    repeatable = body.metadata.resourceVersion == nil,
  }
  return (send.write(target, message, body))
end

---The server keeps a manager's applies apart from its other writes, so they can conflict. Both the
---check and the forced apply are tied to one resourceVersion: nobody else's field is ever taken.
---@param target klua.Address
---@param body table
---@return klua.Object
local function take_own_fields(target, body)
  if body.metadata.resourceVersion then
    return send_apply(target, body, true)
  end
  body = body_of(target, body)
  return send.until_fresh(target, function(unless_stale)
    body.metadata.resourceVersion = send.current(target).metadata.resourceVersion
    return unless_stale(function()
      return errors.catch(own_conflict(target), send_apply, target, body)
        or send_apply(target, body, true)
    end)
  end)
end

---@param target klua.Address
---@param body table
---@param force? boolean
---@return klua.Object
local function apply_over_own(target, body, force)
  return errors.catch(own_conflict(target), send_apply, target, body, force)
    or take_own_fields(target, body)
end

---@param target klua.Address
---@param body table
---@param force? boolean
---@return klua.Object
local function apply_secret(target, body, force)
  local with_owners = address.with(target, { managed_fields = true })
  local stored
  -- The server words its own refusal of a value of the wrong type.
  if body.stringData and not secrets.problem(body) then
    local folded = values.shallow_copy(body)
    secrets.fold_string_data(folded)
    stored = errors.catch(write.is_field_conflict, apply_over_own, with_owners, folded, force)
  end
  -- Sent as it is, stringData overwrites another manager's key, as a rotation needs.
  stored = stored or apply_over_own(with_owners, body, force)
  if secrets.unowned_keys(stored)[1] then
    local remove = require("klua.resource.lost_keys").remove
    stored =
      errors.on_error(send.after_write(target, "it was applied"), remove, with_owners, stored)
  end
  if not target.managed_fields then
    stored.metadata.managedFields = nil
  end
  return stored
end

---@param target klua.Address
---@param body table
---@param force? boolean
---@return klua.Object
local function apply_object(target, body, force)
  reserved.drop_placeholders(body)
  local stored, refusal = errors.catch("Invalid", apply_over_own, target, body, force)
  if refusal then
    return require("klua.resource.unblock").apply(target, body, force, refusal, apply_over_own)
  elseif reserved.ignored_finalizers(target.resource, body, stored) then
    address.warn(target, write.FINALIZERS_ADVICE)
  end
  return stored
end

---@param R klua.Resource
---@param obj table
---@param opts? klua.ApplyOpts
---@return klua.Object
function write.apply(R, obj, opts)
  local checked = options.check(opts, write.APPLY_OPTIONS)
  local target = address.of_object(R, "apply", obj, checked)
  check_named(target)
  local body = body_of(target, obj)
  drop_server_fields(body.metadata)
  if target.subresource then
    return apply_over_own(target, body, checked.force)
  end
  local apply = secrets.is_secret(body) and apply_secret or apply_object
  local stored = apply(target, body, checked.force)
  -- The trials that come before an adoption or an overlay would repeat the warning.
  if stored.metadata.deletionTimestamp and not checked.dry_run then
    address.warn(target, "it is being deleted, and what was applied goes with it")
  end
  return stored
end

return write
