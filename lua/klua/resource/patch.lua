-- R:patch and R:scale.
local address = require "klua.resource.address"
local errors = require "klua.base.errors"
local lookup = require "klua.native.lookup"
local options = require "klua.base.options"
local reserved = require "klua.object.reserved"
local send = require "klua.resource.send"
local values = require "klua.base.values"
local write = require "klua.resource.write"

local M = {}

local OPTIONS = options.merge(address.OPTIONS, { type = { "merge", "json", "strategic" } })

---Whether the patch is nothing but new, empty tables, as when its only value was nil.
---@param patch table
---@param depth integer
---@return boolean
local function is_hollow(patch, depth)
  if getmetatable(patch) and next(patch) == nil or depth > 32 then
    return false
  end
  for key, value in pairs(patch) do
    if type(key) ~= "string" or type(value) ~= "table" or not is_hollow(value, depth + 1) then
      return false
    end
  end
  return true
end

---@param target klua.Address
---@param patch table
local function check_merge_patch(target, patch)
  if patch[1] ~= nil then
    address.refuse(target, 'the patch is an array; for a list of operations pass type = "json"')
  end
  write.check_type(target, patch)
  local R, metadata = target.resource, type(patch.metadata) == "table" and patch.metadata or {}
  if R.namespaced and (metadata.namespace or target.namespace) ~= target.namespace then
    local format = "two namespaces disagree: '%s', and '%s' in the patch"
    address.refuse(target, format, target.namespace, metadata.namespace)
  end
  -- By the schema, an empty table may be an array, which does clear the field.
  if is_hollow(patch, 0) and not lookup.encode(patch, target, R):find(":[]", 1, true) then
    address.warn(target, "the patch holds no value; nil leaves a field alone, klua.null removes it")
  elseif patch.status and not (target.subresource or metadata.uid) and send.has_status(target) then
    address.warn(target, 'the server ignores status here; pass subresource = "status"')
  elseif patch.spec and target.subresource == "status" and not metadata.uid then
    address.warn(target, "the server ignores spec in a patch of the status")
  elseif reserved.finalizers(R, patch) and not (target.subresource or metadata.uid) then
    address.warn(target, write.FINALIZERS_ADVICE)
  end
end

---@param patch table
---@param field string
---@param value string
---@return table
local function with_metadata(patch, field, value)
  local body = values.shallow_copy(patch)
  body.metadata = values.shallow_copy(type(patch.metadata) == "table" and patch.metadata or {})
  body.metadata[field] = value
  return body
end

---A subresource may ignore a uid in the patch. So the uid is checked here, and the patch is tied to
---the version that was checked.
---@param target klua.Address
---@param patch table
---@param message klua.Message
---@return klua.Object
local function merge_into_same_subresource(target, patch, message)
  return send.until_fresh(target, function(unless_stale)
    local current = send.current(target)
    send.check_uid(target, current)
    if type(patch.metadata) == "table" and patch.metadata.resourceVersion then
      return send.write(target, message, patch)
    end
    local body = with_metadata(patch, "resourceVersion", current.metadata.resourceVersion)
    return unless_stale(send.write, target, message, body)
  end)
end

---@param target klua.Address
---@param patch table
---@param patch_type string
---@return klua.Object
local function send_patch(target, patch, patch_type)
  local message = { method = "PATCH", content_type = send.CONTENT_TYPES[patch_type] }
  if target.uid and patch_type == "json" then
    patch = values.append({ { op = "test", path = "/metadata/uid", value = target.uid } }, patch)
  elseif target.uid and target.subresource then
    return merge_into_same_subresource(target, patch, message)
  elseif target.uid then
    patch = with_metadata(patch, "uid", target.uid)
  end
  return (send.write(target, message, patch))
end

---@param R klua.Resource
---@param verb string
---@param ref klua.Ref
---@param patch any
---@param opts table Checked options.
---@return klua.Object
local function patch_ref(R, verb, ref, patch, opts)
  local target = address.of_ref(R, verb, ref, opts)
  if type(patch) ~= "table" then
    address.refuse(target, "the patch must be a table, got %s", type(patch))
  elseif opts.type ~= "json" then
    check_merge_patch(target, patch)
  elseif patch[1] == nil and next(patch) ~= nil then
    address.refuse(target, "a JSON patch is an array of operations")
  end

  local function explain(err)
    local reason = errors.reason(err)
    if reason == "UnsupportedMediaType" and opts.type == "strategic" then
      err.message =
        'a custom resource takes no strategic patch; use type "merge" or "json", or apply'
    elseif target.uid and (reason == "Invalid" or reason == "Conflict") then
      -- The server's words for another uid do not say so.
      local current = errors.catch(errors.any, send.current, target)
      if current then
        send.check_uid(target, current)
      end
    end
  end
  return errors.on_error(explain, send_patch, target, patch, opts.type or "merge")
end

---@param R klua.Resource
---@param ref klua.Ref
---@param patch table
---@param opts? klua.PatchOpts
---@return klua.Object
function M.patch(R, ref, patch, opts)
  return patch_ref(R, "patch", ref, patch, options.check(opts, OPTIONS))
end

---@param R klua.Resource
---@param ref klua.Ref
---@param replicas integer
---@param opts? klua.WriteOpts
---@return klua.Object
function M.scale(R, ref, replicas, opts)
  local checked = options.check(opts, address.OPTIONS)
  if not (math.type(replicas) and math.tointeger(replicas) and replicas >= 0) then
    local shown = math.type(replicas) and replicas or type(replicas)
    errors.invalid("the number of replicas must be a whole number, 0 or more, got %s", shown)
  end
  checked.subresource = "scale"
  local scale = patch_ref(R, "scale", ref, { spec = { replicas = replicas } }, checked)
  -- The server leaves a zero out.
  scale.spec = scale.spec or {}
  scale.spec.replicas = scale.spec.replicas or 0
  return scale
end

return M
