-- Which object or collection a call is about. Builds requests; sends nothing.
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local native_resource = require "klua.native.resource"
local options = require "klua.base.options"

local address = {}

---The options of every call on one object.
address.OPTIONS = {
  namespace = "name",
  subresource = "name",
  dry_run = "boolean",
  field_manager = "name",
  managed_fields = "boolean",
  timeout = "seconds",
}

---A request, with what is needed to send it again after its type has changed scope.
---@class klua.ResourceRequest: klua.Request
---@field resource klua.Resource
---@field query string[]
---@field uid? string Of the object that was given as the ref.

---@param api_version string
---@return string group
---@return string version
function address.split_api_version(api_version)
  local group, version = api_version:match "^(.*)/(.*)$"
  return group or "", version or api_version
end

---Raises Invalid for a request that is not sent.
---@param request klua.ResourceRequest
---@param format string
---@param ... any
function address.refuse(request, format, ...)
  address.raise(request, "Invalid", format:format(...))
end

---@param request klua.ResourceRequest
---@param reason string
---@param message string
---@param code? integer
function address.raise(request, reason, message, code)
  local err = core.failure(reason, message)
  err.verb, err.object, err.code = request.verb, request.object, code
  err.context = request.resource.client.context
  error(err)
end

---@param request klua.ResourceRequest
---@param name string
---@param value? string|false Nothing is added without one.
function address.add_query(request, name, value)
  if value then
    local query = request.query
    query[#query + 1] = name
    query[#query + 1] = value
  end
end

---@param R klua.Resource
---@param verb string
---@param opts table
---@return klua.ResourceRequest
local function new_request(R, verb, opts)
  native_resource.check(R)
  return {
    resource = R,
    verb = verb,
    object = R.kind,
    query = {},
    subresource = opts.subresource,
    dry_run = opts.dry_run,
    managed_fields = opts.managed_fields,
    deadline = options.deadline(opts),
  }
end

---The namespace stays in the request of a cluster-scoped type; the path leaves it out.
---@param request klua.ResourceRequest
---@param name? string
---@param own_namespace? string
---@param opts table
local function locate(request, name, own_namespace, opts)
  local R = request.resource
  own_namespace = own_namespace ~= "" and own_namespace or nil
  request.name = name
  request.namespace = own_namespace or opts.namespace or R.client.namespace
  request.object = ("%s %s%s%s"):format(
    R.kind,
    R.namespaced and request.namespace .. "/" or "",
    name or "",
    opts.subresource and " (" .. opts.subresource .. ")" or ""
  )
  if R.namespaced and opts.namespace and opts.namespace ~= request.namespace then
    local format = "two namespaces disagree: '%s', and '%s' in the options"
    address.refuse(request, format, own_namespace, opts.namespace)
  end
end

---@param request klua.ResourceRequest
---@param obj table
---@return table
local function checked_metadata(request, obj)
  local metadata = obj.metadata or {}
  if type(metadata) ~= "table" then
    address.refuse(request, "metadata must be a table, got %s", type(metadata))
  end
  for _, field in ipairs { "name", "generateName", "namespace", "uid" } do
    if metadata[field] ~= nil and type(metadata[field]) ~= "string" then
      address.refuse(request, "metadata.%s must be a string, got %s", field, type(metadata[field]))
    end
  end
  return metadata
end

---A request for the object that `ref` names.
---@param R klua.Resource
---@param verb string
---@param ref any
---@param opts table Checked options.
---@return klua.ResourceRequest
function address.of_ref(R, verb, ref, opts)
  local request = new_request(R, verb, opts)
  local name, namespace
  if type(ref) == "string" then
    name = ref
    if R.namespaced and ref:find "^[^/]+/" then
      namespace, name = ref:match "^([^/]+)/(.*)$"
    end
  elseif type(ref) == "table" then
    local metadata = checked_metadata(request, ref)
    name, namespace = metadata.name, metadata.namespace
    request.uid = metadata.uid ~= "" and metadata.uid or nil
    local group = type(ref.apiVersion) == "string" and address.split_api_version(ref.apiVersion)
    if (ref.kind or R.kind) ~= R.kind or (group or R.group) ~= R.group then
      address.refuse(request, "the object is a %s/%s, not a %s", ref.apiVersion, ref.kind, R)
    end
  else
    address.refuse(request, 'expected "name", "namespace/name" or an object, got %s', type(ref))
  end
  if not name or name == "" then
    address.refuse(
      request,
      type(ref) == "table" and "metadata.name is missing" or "the name is empty"
    )
  end
  locate(request, name, namespace, opts)
  return request
end

---A request that sends `obj`. It has no name when the object has none.
---@param R klua.Resource
---@param verb string
---@param obj any
---@param opts table Checked options.
---@return klua.ResourceRequest
function address.of_object(R, verb, obj, opts)
  local request = new_request(R, verb, opts)
  if type(obj) ~= "table" then
    address.refuse(request, "expected an object, got %s", type(obj))
  end
  local metadata = checked_metadata(request, obj)
  locate(request, metadata.name or metadata.generateName, metadata.namespace, opts)
  request.name = metadata.name ~= "" and metadata.name or nil
  return request
end

---The namespace that a list looks in; nil for all.
---@param client klua.Client
---@param opts table
---@return string?
function address.list_namespace(client, opts)
  if opts.all_namespaces and opts.namespace then
    errors.invalid "the options namespace and all_namespaces contradict each other"
  end
  return not opts.all_namespaces and (opts.namespace or client.namespace) or nil
end

---A request for the objects that the options select.
---@param R klua.Resource
---@param verb string
---@param opts table Checked options.
---@return klua.ResourceRequest
function address.of_collection(R, verb, opts)
  local request = new_request(R, verb, opts)
  request.namespace = address.list_namespace(R.client, opts)
  if R.namespaced and request.namespace then
    request.object = ("%s in %s"):format(R.kind, request.namespace)
  end
  if opts.labels or opts.fields then
    local selector = require "klua.object.selector"
    address.add_query(request, "labelSelector", opts.labels and selector.labels(opts.labels))
    address.add_query(request, "fieldSelector", opts.fields and selector.fields(opts.fields))
  end
  return request
end

---A plain read of the object that `request` is about.
---@param request klua.ResourceRequest
---@return klua.ResourceRequest
function address.to_read(request)
  return {
    resource = request.resource,
    namespace = request.namespace,
    name = request.name,
    verb = request.verb,
    object = request.object,
    deadline = request.deadline,
    query = {},
  }
end

return address
