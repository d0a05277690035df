-- Checks the options of klua.webhook. It sends nothing, unless the type is given by name.
local errors = require "klua.base.errors"
local global = require "klua.client.global"
local native_resource = require "klua.native.resource"
local options = require "klua.base.options"
local selector = require "klua.object.selector"
local serve = require "klua.system.serve"
local values = require "klua.base.values"

local settings = {}

local DEFAULT_TIMEOUT = 8
-- The server waits 30 s at most, and the denial has to reach it before then.
local LONGEST_TIMEOUT = 28
local OPERATIONS = values.set { "CREATE", "UPDATE", "DELETE", "CONNECT" }

---The options of the port, the certificate and the registration, which webhooks can share.
settings.SHARED = {
  name = "name",
  address = "string|number",
  url = "name",
  service = "string|table",
  keep = "boolean",
  register = "boolean",
  tls = "table",
  certificate_lifetime = "count",
}
local OPTIONS = options.merge(settings.SHARED, {
  resource = "userdata|string|table",
  client = "userdata",
  validate = "function",
  mutate = "function",
  convert = "function",
  operations = "table",
  subresources = "table",
  namespace = "name",
  namespace_labels = "table",
  labels = "table",
  failure_policy = { "Fail", "Ignore" },
  timeout = "seconds",
})
local SERVICE = { name = "name", namespace = "name", port = "count" }
local TLS = { cert_file = "name", key_file = "name", ca_file = "name" }

---@param given? table Labels to match, or a LabelSelector.
---@return table?
local function label_selector(given)
  if not given then
    return nil
  end
  selector.labels(given)
  if type(given.matchLabels) == "table" or type(given.matchExpressions) == "table" then
    return values.copy(given)
  end
  local expressions = {}
  for i, key in ipairs(values.sorted_keys(given)) do
    local allowed = {}
    for n, value in ipairs(type(given[key]) == "table" and given[key] or { given[key] }) do
      allowed[n] = tostring(math.type(value) and math.tointeger(value) or value)
    end
    expressions[i] = { key = key, operator = "In", values = allowed }
  end
  return { matchExpressions = expressions }
end

---@param own klua.WebhookSettings
local function check_requests(own)
  if not (own.operations[1] and values.is_sequence(own.operations)) then
    errors.invalid "option 'operations' must be an array, such as { 'CREATE', 'DELETE' }"
  elseif not values.is_sequence(own.subresources) then
    errors.invalid "option 'subresources' must be an array, such as { 'status' }"
  end
  for _, operation in ipairs(own.operations) do
    if not OPERATIONS[operation] then
      errors.invalid("an operation is CREATE, UPDATE, DELETE or CONNECT, got '%s'", operation)
    end
  end
  local R = own.resource
  for _, name in ipairs(own.subresources) do
    if not values.position(R.subresources, name) then
      errors.invalid("%s has no subresource '%s'", R.kind, name)
    end
  end
  if (own.namespace or own.namespace_labels) and not R.namespaced then
    errors.invalid("a %s has no namespace to select it by", R.kind)
  end
end

---@param own klua.WebhookSettings
local function check_shared(own)
  if own.address then
    serve.split_address(own.address)
  end
  if own.tls and not (own.tls.cert_file and own.tls.key_file) then
    errors.invalid "option 'tls' needs 'cert_file' and 'key_file'"
  elseif own.register == false and not own.tls then
    errors.invalid "with register = false, nothing would trust klua's certificate; give 'tls'"
  elseif own.url and own.service then
    errors.invalid "give option 'url' or 'service', not both"
  end
  for _, name in pairs { own.name, own.service and own.service.name } do
    if #name > 63 or not (name:find "^%l[%l%d-]*$" and name:find "[^-]$") then
      errors.invalid("the name '%s' must be up to 63 lower-case letters, digits and dashes", name)
    end
  end
end

---With the defaults of all but the shared options.
---@class klua.WebhookSettings: klua.WebhookOpts
---@field resource klua.Resource

---@param opts any
---@return klua.WebhookSettings
function settings.check(opts)
  local defaults =
    { operations = { "CREATE", "UPDATE" }, subresources = {}, timeout = DEFAULT_TIMEOUT }
  local own = options.merge(defaults, options.check(opts, OPTIONS))
  if not own.resource then
    errors.invalid "a webhook needs the option 'resource', the type that it is for"
  end
  own.resource = global.resource(own.resource, own.client)
  if not (own.validate or own.mutate or own.convert) then
    errors.invalid "a webhook needs a function as 'validate', 'mutate' or 'convert'"
  elseif own.convert and native_resource.is_builtin_group(own.resource.group) then
    errors.invalid("only a custom resource can have 'convert', and %s is none", own.resource.kind)
  elseif own.timeout > LONGEST_TIMEOUT then
    errors.invalid("option 'timeout' must be at most %d seconds", LONGEST_TIMEOUT)
  end
  own.labels = label_selector(own.labels)
  own.namespace_labels = label_selector(own.namespace_labels)
  own.tls = own.tls and options.check(own.tls, TLS)
  local service = type(own.service) == "string" and { name = own.service } or own.service
  own.service = service and options.check(service, SERVICE)
  check_requests(own)
  check_shared(own)
  return own
end

return settings
