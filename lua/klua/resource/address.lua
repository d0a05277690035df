-- Which object or collection a call is about. It sends nothing.
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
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

---What one call is about, and its bounds. It does not change once it is made.
---@class klua.Address
---@field client klua.Client
---@field resource klua.Resource With the next three, gives the path.
---@field namespace? string
---@field name? string
---@field subresource? string
---@field path? string In place of `resource`.
---@field uid? string Of the object that was given as the ref.
---@field names_namespace? boolean In its options, or in a ref that is a string.
---@field labels? string A selector.
---@field fields? string A selector.
---@field verb string For errors.
---@field object? string For errors.
---@field deadline? number On the clock of `core.now`. Default: the client's timeout from now.
---@field dry_run? boolean
---@field field_manager? string
---@field managed_fields? boolean

---Raises Invalid for a request that is not sent.
---@param target klua.Address
---@param format string
---@param ... any
function address.refuse(target, format, ...)
  error(address.failure(target, "Invalid", format:format(...)))
end

---Warns of a part of a write that has no effect.
---@param target klua.Address
---@param advice string
function address.warn(target, advice)
  local position = core.position()
  core.warn(
    ("%s%s %s: %s"):format(position and position .. ": " or "", target.verb, target.object, advice)
  )
end

---@param target klua.Address
---@param reason string
---@param message string
---@param code? integer
---@return klua.Error
function address.failure(target, reason, message, code)
  local err = core.failure(reason, message)
  err.verb, err.object, err.code = target.verb, target.object, code
  err.context = target.client.context
  return err
end

---@param R klua.Resource
---@param verb string
---@param opts table
---@return klua.Address
local function new_address(R, verb, opts)
  native_resource.check(R)
  return {
    client = R.client,
    resource = R,
    verb = verb,
    object = R.kind,
    subresource = opts.subresource,
    names_namespace = opts.namespace ~= nil,
    dry_run = opts.dry_run,
    field_manager = opts.field_manager,
    managed_fields = opts.managed_fields,
    deadline = options.deadline(opts),
  }
end

---The namespaces that a call has used because it named none, each with the kinds of those calls.
---@type table<string, table<string, true?>?>
local used_by_default = {}

---Whether a call has been about a namespace, for those that somebody has entered as false.
---@type table<string, boolean?>
address.visited = {}

---@param target klua.Address
local function note_visit(target)
  if target.resource.namespaced and address.visited[target.namespace] == false then
    address.visited[target.namespace] = true
  end
end

---The client's namespace, for a call that names none.
---@param client klua.Client
---@param kind? string
---@return string
function address.default_namespace(client, kind)
  local kinds = used_by_default[client.namespace] or {}
  used_by_default[client.namespace], kinds[kind or ""] = kinds, true
  return client.namespace
end

---Whether the call may be in its client's namespace for want of another. Even a namespace that it
---names may have come from an object that was read, or placed, by a call that named none.
---@param target klua.Address
---@return boolean
---@return boolean of_same_kind Whether such a call was about the same kind.
function address.is_by_default(target)
  local R = target.resource
  local is_clients = R and R.namespaced and target.namespace == R.client.namespace
  local kinds = is_clients and used_by_default[target.namespace] or nil
  return kinds ~= nil, kinds ~= nil and kinds[R.kind] == true
end

---The namespace stays in the address of a cluster-scoped type; the path leaves it out.
---@param target klua.Address
---@param name? string
---@param own_namespace? string
---@param opts table
---@param home? string
local function locate(target, name, own_namespace, opts, home)
  local R = target.resource
  own_namespace = own_namespace ~= "" and own_namespace or nil
  target.name = name
  target.namespace = own_namespace
    or opts.namespace
    or home
    or (R.namespaced and address.default_namespace(R.client, R.kind) or R.client.namespace)
  note_visit(target)
  local prefix = R.namespaced and target.namespace .. "/" or ""
  local suffix = opts.subresource and " (" .. opts.subresource .. ")" or ""
  target.object = R.kind .. " " .. prefix .. (name or "") .. suffix
  if R.namespaced and opts.namespace and opts.namespace ~= target.namespace then
    local format = "two namespaces disagree: '%s', and '%s' in the options"
    address.refuse(target, format, own_namespace, opts.namespace)
  end
end

---@param target klua.Address
---@param obj table
---@return table
local function checked_metadata(target, obj)
  local metadata = obj.metadata or {}
  if type(metadata) ~= "table" then
    address.refuse(target, "metadata must be a table, got %s", type(metadata))
  end
  for _, field in ipairs { "name", "generateName", "namespace", "uid" } do
    if metadata[field] ~= nil and type(metadata[field]) ~= "string" then
      address.refuse(target, "metadata.%s must be a string, got %s", field, type(metadata[field]))
    end
  end
  return metadata
end

---The object that `ref` names.
---@param R klua.Resource
---@param verb string
---@param ref any
---@param opts table Checked options.
---@param home? string The namespace if nothing names one. Default: the client's.
---@return klua.Address
function address.of_ref(R, verb, ref, opts, home)
  local target = new_address(R, verb, opts)
  local name, namespace
  if type(ref) == "string" then
    name = ref
    if R.namespaced and ref:find "^[^/]+/" then
      namespace, name = ref:match "^([^/]+)/(.*)$"
      target.names_namespace = true
    end
  elseif type(ref) == "table" then
    local metadata =
      checked_metadata(target, identity.is_reference(ref) and { metadata = ref } or ref)
    name, namespace = metadata.name, metadata.namespace
    target.uid = metadata.uid ~= "" and metadata.uid or nil
    local group = type(ref.apiVersion) == "string" and identity.split_api_version(ref.apiVersion)
    if (ref.kind or R.kind) ~= R.kind or (group or R.group) ~= R.group then
      address.refuse(target, "the object is a %s/%s, not a %s", ref.apiVersion, ref.kind, R)
    end
  else
    address.refuse(target, 'expected "name", "namespace/name" or an object, got %s', type(ref))
  end
  if not name or name == "" then
    local problem = type(ref) == "table" and "metadata.name is missing" or "the name is empty"
    address.refuse(target, problem)
  end
  locate(target, name, namespace, opts, home)
  return target
end

---Where `obj` goes. The address has no name when the object has none.
---@param R klua.Resource
---@param verb string
---@param obj any
---@param opts table Checked options.
---@return klua.Address
function address.of_object(R, verb, obj, opts)
  local target = new_address(R, verb, opts)
  if type(obj) ~= "table" then
    address.refuse(target, "expected an object, got %s", type(obj))
  end
  local metadata = checked_metadata(target, obj)
  locate(target, metadata.name or metadata.generateName, metadata.namespace, opts)
  target.name = metadata.name ~= "" and metadata.name or nil
  return target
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

---The objects that the options select.
---@param R klua.Resource
---@param verb string
---@param opts table Checked options.
---@return klua.Address
function address.of_collection(R, verb, opts)
  local target = new_address(R, verb, opts)
  target.namespace = address.list_namespace(R.client, opts)
  if R.namespaced and target.namespace then
    target.namespace = opts.namespace or address.default_namespace(R.client, R.kind)
    note_visit(target)
    target.object = ("%s in %s"):format(R.kind, target.namespace)
  end
  if opts.labels or opts.fields then
    local selector = require "klua.object.selector"
    target.labels = opts.labels and selector.labels(opts.labels)
    target.fields = opts.fields and selector.fields(opts.fields)
  end
  return target
end

---The `identity.key` of the object that it names.
---@param target klua.Address
---@return string
function address.key(target)
  return (target.resource.namespaced and target.namespace or "") .. "/" .. target.name
end

---A copy with other values. `false` removes one.
---@param target klua.Address
---@param changes table
---@return klua.Address
function address.with(target, changes)
  local copy = options.merge(target)
  for name, value in pairs(changes) do
    copy[name] = value or nil
  end
  return copy
end

---A path of the server's that is no Resource's.
---@param client klua.Client
---@param verb string
---@param path string
---@param opts table Checked options.
---@return table target An address without `resource`.
function address.of_path(client, verb, path, opts)
  return {
    client = client,
    path = path,
    verb = verb,
    object = path:match "^/[^/?][^?]*",
    dry_run = opts.dry_run,
    managed_fields = opts.managed_fields,
    deadline = options.deadline(opts),
  }
end

return address
