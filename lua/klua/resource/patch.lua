-- R:patch and R:scale.
local address = require "klua.resource.address"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local lookup = require "klua.native.lookup"
local options = require "klua.base.options"
local send = require "klua.resource.send"
local values = require "klua.base.values"
local write = require "klua.resource.write"

local M = {}

local CONTENT_TYPES = {
  merge = "application/merge-patch+json",
  json = "application/json-patch+json",
  strategic = "application/strategic-merge-patch+json",
}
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

---@param request klua.ResourceRequest
---@param advice string
local function warn(request, advice)
  local position = core.position()
  core.warn(("%spatch %s: %s"):format(position and position .. ": " or "", request.object, advice))
end

---@param request klua.ResourceRequest
---@param patch table
local function check_merge_patch(request, patch)
  if patch[1] ~= nil then
    address.refuse(request, 'the patch is an array; for a list of operations pass type = "json"')
  end
  write.check_type(request, patch)
  local R, metadata = request.resource, type(patch.metadata) == "table" and patch.metadata or {}
  if R.namespaced and (metadata.namespace or request.namespace) ~= request.namespace then
    local format = "two namespaces disagree: '%s', and '%s' in the patch"
    address.refuse(request, format, request.namespace, metadata.namespace)
  end
  -- By the schema, an empty table may be an array, which does clear the field.
  if is_hollow(patch, 0) and not lookup.encode(patch, request, R):find(":[]", 1, true) then
    warn(request, "the patch holds no value; nil leaves a field alone, klua.null removes it")
  elseif
    patch.status
    and not (request.subresource or metadata.uid)
    and send.has_status(request)
  then
    warn(request, 'the server ignores status here; pass subresource = "status"')
  elseif patch.spec and request.subresource == "status" and not metadata.uid then
    warn(request, "the server ignores spec in a patch of the status")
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
---@param request klua.ResourceRequest
---@param patch table
---@param opts table Checked options.
---@return klua.Object
local function merge_into_same_subresource(request, patch, opts)
  return send.until_fresh(request, function(unless_stale)
    local current = send.request(address.to_read(request))
    send.check_uid(request, current)
    if type(patch.metadata) == "table" and patch.metadata.resourceVersion then
      return send.write(request, patch, opts)
    end
    local body = with_metadata(patch, "resourceVersion", current.metadata.resourceVersion)
    return unless_stale(send.write, request, body, opts)
  end)
end

---@param request klua.ResourceRequest
---@param patch table
---@param opts table Checked options.
---@return klua.Object
local function send_patch(request, patch, opts)
  if opts.type == "json" then
    local test = request.uid and { { op = "test", path = "/metadata/uid", value = request.uid } }
    local body = test and table.move(patch, 1, #patch, 2, test) or patch
    return send.write(request, body, opts, { json_patch = true })
  elseif request.uid and request.subresource then
    return merge_into_same_subresource(request, patch, opts)
  end
  return send.write(
    request,
    request.uid and with_metadata(patch, "uid", request.uid) or patch,
    opts
  )
end

---@param R klua.Resource
---@param verb string
---@param ref klua.Ref
---@param patch any
---@param opts table Checked options.
---@return klua.Object
local function patch_ref(R, verb, ref, patch, opts)
  local request = address.of_ref(R, verb, ref, opts)
  request.method, request.content_type = "PATCH", CONTENT_TYPES[opts.type or "merge"]
  if type(patch) ~= "table" then
    address.refuse(request, "the patch must be a table, got %s", type(patch))
  elseif opts.type ~= "json" then
    check_merge_patch(request, patch)
  elseif patch[1] == nil and next(patch) ~= nil then
    address.refuse(request, "a JSON patch is an array of operations")
  end

  local ok, result = pcall(send_patch, request, patch, opts)
  if ok then
    return result
  end
  local reason = errors.reason(result)
  if reason == "UnsupportedMediaType" and opts.type == "strategic" then
    result.message =
      'a custom resource takes no strategic patch; use type "merge" or "json", or apply'
  elseif request.uid and (reason == "Invalid" or reason == "Conflict") then
    -- The server's words for another uid do not say so.
    local found, current = pcall(send.request, address.to_read(request))
    if found then
      send.check_uid(request, current)
    end
  end
  error(result, 0)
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
