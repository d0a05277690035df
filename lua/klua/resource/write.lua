-- R:new, R:create, R:replace and R:apply: the writes that send a whole object.
local address = require "klua.resource.address"
local errors = require "klua.base.errors"
local native_resource = require "klua.native.resource"
local options = require "klua.base.options"
local send = require "klua.resource.send"
local values = require "klua.base.values"

local write = {}

write.OPTIONS = address.OPTIONS
write.APPLY_OPTIONS = options.merge(address.OPTIONS, { force = "boolean" })

local SET_BY_SERVER = {
  "creationTimestamp",
  "deletionGracePeriodSeconds",
  "deletionTimestamp",
  "generation",
  "managedFields",
  "selfLink",
}

---Refuses a body that says it is of another type than the request writes.
---@param request klua.ResourceRequest
---@param body table
---@return string api_version
---@return string kind
function write.check_type(request, body)
  local api_version, kind = send.body_type(request)
  local own_version, own_kind = body.apiVersion or api_version, body.kind or kind
  if own_version ~= api_version or own_kind ~= kind then
    address.refuse(
      request,
      "the object is a %s/%s, not a %s/%s",
      own_version,
      own_kind,
      api_version,
      kind
    )
  end
  return api_version, kind
end

---What to send for `obj`, which is left alone: only the top level and metadata are copies.
---@param request klua.ResourceRequest
---@param obj table
---@return table
local function body_of(request, obj)
  if (getmetatable(obj) or {}).__partial then
    address.refuse(request, "the object was read with metadata_only, so the rest would be lost")
  elseif obj[1] ~= nil then
    address.refuse(request, "expected one object, got an array")
  end
  local body = values.shallow_copy(obj)
  body.apiVersion, body.kind = write.check_type(request, obj)
  body.metadata = values.shallow_copy(obj.metadata or {})
  return body
end

---@param request klua.ResourceRequest
---@param method string
local function address_by_name(request, method)
  request.method = method
  if not request.name then
    address.refuse(request, "metadata.name is missing")
  end
end

---@param metadata table
local function drop_server_fields(metadata)
  for _, field in ipairs(SET_BY_SERVER) do
    metadata[field] = nil
  end
end

---@param R klua.Resource
---@param fields? table
---@return klua.Object
function write.new(R, fields)
  local request = address.of_object(R, "make", fields == nil and {} or fields, {})
  local obj = values.copy(fields or {})
  obj.apiVersion, obj.kind = write.check_type(request, obj)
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
  local request = (is_ref and address.of_ref or address.of_object)(R, "create", given, opts)
  address_by_name(request, "POST")
  local body = body_of(request, is_ref and { metadata = { name = request.name } } or given)
  if body.kind == "Eviction" and request.uid then
    body.deleteOptions = { preconditions = { uid = request.uid } }
  end
  request.reply = "either"
  return (send.write(request, body, opts))
end

---@param R klua.Resource
---@param obj table
---@param opts? klua.WriteOpts
---@return klua.Object
function write.create(R, obj, opts)
  native_resource.check(R)
  local checked = options.check(opts, write.OPTIONS)
  if checked.subresource then
    return create_subresource(R, obj, checked)
  end
  local request = address.of_object(R, "create", obj, checked)
  request.method, request.name = "POST", nil
  local body = body_of(request, obj)
  drop_server_fields(body.metadata)
  body.metadata.uid, body.metadata.resourceVersion = nil, nil
  return (send.write(request, body, checked))
end

---@param R klua.Resource
---@param obj table
---@param opts? klua.WriteOpts
---@return klua.Object
function write.replace(R, obj, opts)
  local checked = options.check(opts, write.OPTIONS)
  local request = address.of_object(R, "replace", obj, checked)
  address_by_name(request, "PUT")
  return (send.write(request, body_of(request, obj), checked))
end

---@param err any
---@param manager string
---@return boolean
local function conflicts_only_with(err, manager)
  if errors.reason(err) ~= "Conflict" or #err.causes == 0 then
    return false
  end
  local own = ('conflict with "%s"'):format((manager:gsub('["\\]', "\\%0")))
  for _, cause in ipairs(err.causes) do
    if cause.reason ~= "FieldManagerConflict" or cause.message:sub(1, #own) ~= own then
      return false
    end
  end
  return true
end

---The server keeps a manager's applies apart from its other writes, so they can conflict. Both the
---check and the forced apply are tied to one resourceVersion: nobody else's field is ever taken.
---@param request klua.ResourceRequest
---@param body table
---@param send_apply fun(force: boolean): klua.Object
---@param manager string
---@return klua.Object
local function take_own_fields(request, body, send_apply, manager)
  local function apply_at_version()
    local ok, result = pcall(send_apply, false)
    if not ok and not conflicts_only_with(result, manager) then
      error(result, 0)
    end
    return ok and result or send_apply(true)
  end
  if body.metadata.resourceVersion then
    return send_apply(true)
  end
  return send.until_fresh(request, function(unless_stale)
    body.metadata.resourceVersion = send.request(address.to_read(request)).metadata.resourceVersion
    return unless_stale(apply_at_version)
  end)
end

---`apply`, which also tells the library's own callers whether it created the object.
---@param R klua.Resource
---@param obj table
---@param opts? klua.ApplyOpts
---@return klua.Object
---@return boolean created
function write.apply_and_tell(R, obj, opts)
  local checked = options.check(opts, write.APPLY_OPTIONS)
  local request = address.of_object(R, "apply", obj, checked)
  address_by_name(request, "PATCH")
  request.content_type = "application/apply-patch+yaml"
  local body = body_of(request, obj)
  drop_server_fields(body.metadata)

  local function send_apply(force)
    request.query = force and { "force", "true" } or {}
    request.repeatable = body.metadata.resourceVersion == nil
    return send.write(request, body, checked, { apply = true })
  end
  local ok, result, code = pcall(send_apply, checked.force)
  if ok then
    return result, code == 201
  end
  local manager = checked.field_manager or R.client.field_manager
  if not conflicts_only_with(result, manager) then
    error(result, 0)
  end
  return take_own_fields(request, body, send_apply, manager), false
end

---@param R klua.Resource
---@param obj table
---@param opts? klua.ApplyOpts
---@return klua.Object
function write.apply(R, obj, opts)
  return (write.apply_and_tell(R, obj, opts))
end

return write
