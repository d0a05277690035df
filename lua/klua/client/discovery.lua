-- What the server serves, and what the user may do there.
local address = require "klua.resource.address"
local core = require "klua.native.core"
local definition = require "klua.object.catalog.definition"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local identity = require "klua.object.identity"
local json = require "klua.native.json"
local lookup = require "klua.native.lookup"
local native_client = require "klua.native.client"
local native_resource = require "klua.native.resource"
local options = require "klua.base.options"
local values = require "klua.base.values"

local M = {}

local TIMEOUT = { timeout = "seconds" }
local CAN = {
  namespace = "name",
  all_namespaces = "boolean",
  name = "name",
  subresource = "name",
  timeout = "seconds",
}

---@param name table
---@return boolean
local function is_object(name)
  return name.apiVersion ~= nil or name.metadata ~= nil
end

---@param name any
---@return klua.TypeName
local function type_name(name)
  if type(name) == "string" then
    return { text = name }
  elseif native_resource.is(name) then
    return { group = name.group, version = name.version, name = name.plural }
  elseif type(name) ~= "table" then
    errors.invalid("a resource type is a name, a definition or an object, got %s", type(name))
  end
  if is_object(name) then
    if type(name.apiVersion) ~= "string" or type(name.kind) ~= "string" then
      local missing = type(name.apiVersion) == "string" and "kind" or "apiVersion"
      errors.invalid("the object has no %s", missing)
    end
    local group, version = identity.split_api_version(name.apiVersion)
    return { group = group, version = version, name = name.kind }
  end
  local parts = definition.parts(name)
  if parts.name == "*" then
    errors.invalid('the type "*" stands for a whole group, so only kube:can takes it')
  end
  return { group = parts.group, version = parts.version, name = parts.name }
end

---@type table<string, true>
local warned = {}

---A catalog name outlives the version that it pins.
---@param client klua.Client
---@param wanted klua.TypeName
---@return klua.Resource
local function resolve_preferred(client, wanted)
  local pinned = wanted.version
  wanted.version = nil
  local R = lookup.resolve(client, wanted)
  local format = "the catalog's version %s of %s is not served; using %s"
  local warning = format:format(pinned, R.kind, R)
  if not warned[warning] then
    warned[warning] = true
    core.warn(warning)
  end
  return R
end

---`resource` for the library's own callers, which have a deadline.
---@param client klua.Client
---@param name any
---@param deadline? number
---@return klua.Resource
function M.resolve(client, name, deadline)
  local native_crd = type(name) == "userdata" and require "klua.native.crd"
  if native_crd and native_crd.is(name) then
    local state = native_crd.state(name)
    local described = require("klua.client.crd_type").describe(state, state.version)
    return native_crd.unserved_resource(client, described)
  end
  local wanted = type_name(name)
  wanted.deadline = deadline
  local plan = gate.plan_of(client)
  local planned = plan and plan:resolve(client, wanted)
  if planned then
    return planned
  elseif wanted.version and definition.in_catalog[name] then
    return errors.catch("UnknownResource", lookup.resolve, client, wanted)
      or resolve_preferred(client, wanted)
  end
  return lookup.resolve(client, wanted)
end

---`resolve`, which gives nil and the error when the server has no such type, or several.
---@param client klua.Client
---@param name any
---@param deadline? number
---@return klua.Resource?
---@return klua.Error?
function M.find(client, name, deadline)
  return errors.catch("UnknownResource", M.resolve, client, name, deadline)
end

---@param client klua.Client
---@param name klua.ResourceName
---@param opts? klua.TimeoutOpts
---@return klua.Resource
function M.resource(client, name, opts)
  native_client.check(client)
  return M.resolve(client, name, options.deadline(options.check(opts, TIMEOUT)))
end

---@param list string[]
---@param wanted? string
---@return boolean
local function has_wanted(list, wanted)
  return wanted == nil or values.position(list, wanted) ~= nil
end

---@param client klua.Client
---@param opts? klua.ResourcesOpts
---@return klua.Resource[]
function M.resources(client, opts)
  native_client.check(client)
  local checked =
    options.check(opts, { group = "string", category = "name", verb = "name", timeout = "seconds" })
  local all, unavailable = lookup.discover(client, options.deadline(checked))
  if unavailable then
    core.warn("left out, being unavailable: " .. unavailable)
  end
  return values.array(values.filter(all, function(R)
    return (checked.group or R.group) == R.group
      and has_wanted(R.categories, checked.category)
      and has_wanted(R.verbs, checked.verb)
  end))
end

---@param client klua.Client
---@param opts? klua.TimeoutOpts
---@return klua.ServerVersion
function M.version(client, opts)
  native_client.check(client)
  return (gate.send(address.of_path(client, "get", "/version", options.check(opts, TIMEOUT)), {}))
end

---Access rules know no versions, and may name a plural that the server does not serve.
---@param client klua.Client
---@param given table
---@param deadline? number
---@return table attributes
---@return boolean namespaced
local function reviewed_definition(client, given, deadline)
  local parts = definition.parts(given)
  local R
  if definition.in_catalog[given] and parts.name ~= "*" then
    local any_version = { group = parts.group, type = parts.name }
    R = (parts.name:find "^%u" and M.resolve or M.find)(client, any_version, deadline)
  elseif parts.name ~= "*" then
    R = M.resolve(client, given, deadline)
  end
  local plural = R and R.plural or parts.name
  return { group = parts.group, resource = plural, subresource = parts.subresource },
    not R or R.namespaced
end

---What an access review says of the resource, and whether it has namespaces.
---@param client klua.Client
---@param name any
---@param deadline? number
---@return table attributes
---@return boolean namespaced
local function reviewed_resource(client, name, deadline)
  if name == "*" then
    return { group = "*", resource = "*" }, true
  elseif type(name) == "table" and not is_object(name) then
    return reviewed_definition(client, name, deadline)
  elseif name == "users" or name == "groups" then
    -- What can be impersonated; no server lists these.
    return { group = "", resource = name }, false
  end
  -- "pods/log"; a version or a Kind after the slash makes it a full name instead.
  local owner, subresource
  if type(name) == "string" and not name:find "^v%d" then
    owner, subresource = name:match "^([^/]+)/(%l[%l%-]*)$"
  end
  local R = M.resolve(client, owner or name, deadline)
  return { group = R.group, resource = R.plural, subresource = subresource }, R.namespaced
end

---@param client klua.Client
---@param verb string
---@param name klua.ResourceName
---@param opts? klua.CanOpts
---@return boolean
function M.can(client, verb, name, opts)
  native_client.check(client)
  if type(verb) ~= "string" or verb == "" then
    errors.invalid('kube:can needs a verb, such as "get"')
  end
  local checked = options.check(opts, CAN)
  local deadline = options.deadline(checked)
  local spec
  if type(name) == "string" and name:find "^/" then
    spec = { nonResourceAttributes = { verb = verb, path = name } }
  else
    local attributes, namespaced = reviewed_resource(client, name, deadline)
    attributes.verb, attributes.name = verb, checked.name
    attributes.subresource = checked.subresource or attributes.subresource
    attributes.namespace = namespaced and address.list_namespace(client, checked) or nil
    if attributes.group == "" and attributes.resource == "namespaces" then
      -- The server takes a Namespace to be in itself, so a Role there can grant rights to it.
      attributes.namespace = checked.name
    end
    spec = { resourceAttributes = attributes }
  end
  local path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
  local target = address.of_path(client, "review access", path, {})
  local review = gate.send(address.with(target, { object = false, deadline = deadline }), {
    method = "POST",
    body = json.encode {
      apiVersion = "authorization.k8s.io/v1",
      kind = "SelfSubjectAccessReview",
      spec = spec,
    },
  })
  return review.status.allowed == true
end

return M
