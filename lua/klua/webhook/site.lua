-- Where webhooks that run together listen, and how the API server finds them. It sends nothing.
local errors = require "klua.base.errors"
local options = require "klua.base.options"
local serve = require "klua.system.serve"
local settings = require "klua.webhook.settings"
local sys = require "klua.native.sys"
local values = require "klua.base.values"

local site = {}

local POD_PORT, SERVICE_PORT = 9443, 443
local DEFAULT_LIFETIME = 365 * 24 * 3600

---One function of a webhook, as the API server calls it.
---@class klua.Hook
---@field verb "validate"|"mutate"|"convert"
---@field name string Its path is a slash and this.
---@field own klua.WebhookSettings

---@class klua.Site
---@field client klua.Client
---@field hooks klua.Hook[]
---@field name string Also the Secret's.
---@field namespace string Of the Secret and the Service.
---@field configuration string The name of both configurations.
---@field host string
---@field port integer
---@field service? { name: string, namespace: string, port: integer }
---@field url? string With no slash at its end. Without it or a Service, the server's own is used.
---@field is_in_pod boolean
---@field is_kept boolean The registration outlasts the script.
---@field registers boolean
---@field tls? klua.WebhookTls
---@field lifetime integer

---@param url string
---@return string? host
local function host_of(url)
  local authority = url:match "^https://([^/?#@]+)" or ""
  return authority:match "^%[([%x:.]+)%]" or authority:match "^([%w.-]+):?%d*$"
end

---@param client klua.Client
---@return boolean
local function is_on_loopback(client)
  local host = host_of(client.server) or ""
  return host == "localhost" or host == "::1" or host:find "^127%.[%d.]+$" ~= nil
end

---@param all klua.WebhookSettings[]
---@return klua.Hook[]
local function hooks_of(all)
  local hooks, counts = {}, {}
  for _, own in ipairs(all) do
    local R = own.resource
    local type_name = R.plural .. "." .. (R.group == "" and "core" or R.group)
    for _, verb in ipairs { "mutate", "validate", "convert" } do
      if own[verb] then
        local count = (counts[verb .. type_name] or 0) + 1
        if verb == "convert" and count > 1 then
          errors.invalid("only one webhook can convert %s", type_name)
        end
        counts[verb .. type_name] = count
        local name = ("%s%s.%s"):format(verb, count > 1 and "-" .. count or "", type_name)
        table.insert(hooks, { verb = verb, name = name, own = own })
      end
    end
  end
  return hooks
end

---@param all klua.WebhookSettings[]
local function check_together(all)
  for i = 2, #all do
    if all[i].resource.client.server ~= all[1].resource.client.server then
      errors.invalid "webhooks that run together must be for one cluster"
    end
    for name in pairs(settings.SHARED) do
      if all[i][name] ~= nil and not values.equal(all[i][name], all[1][name]) then
        errors.invalid("webhooks that run together share the first one's option '%s'", name)
      end
    end
  end
end

---@param self klua.Site
---@param first klua.WebhookSettings
local function choose_route(self, first)
  if first.url then
    if not host_of(first.url) or first.url:find "[?#%s]" then
      errors.invalid "option 'url' must be like https://host:port, with no user or query"
    end
    self.url = first.url:gsub("/+$", "")
  elseif self.is_kept then
    local defaults = { name = self.name, namespace = self.namespace, port = SERVICE_PORT }
    self.service = options.merge(defaults, first.service)
    self.namespace = self.service.namespace
  elseif self.registers and not is_on_loopback(self.client) then
    local format = "the API server at %s cannot reach this machine's loopback; run the webhook in "
      .. "a pod, or give the options 'address' and 'url'"
    errors.raise("Config", format, self.client.server)
  end
end

---@param all klua.WebhookSettings[] The first one's shared options are for all.
---@param pod_namespace? string Describes them as they will be in a pod there.
---@return klua.Site
function site.of(all, pod_namespace)
  check_together(all)
  local first = all[1]
  local client = first.resource.client
  local is_in_pod = pod_namespace ~= nil or client.context == "in-cluster"
  local self = {
    client = client,
    hooks = hooks_of(all),
    name = first.name or first.resource.kind:lower():sub(1, 55) .. "-webhook",
    namespace = pod_namespace or client.namespace,
    is_in_pod = is_in_pod,
    is_kept = first.keep or (first.keep == nil and is_in_pod),
    registers = first.register ~= false,
    tls = first.tls,
    lifetime = first.certificate_lifetime or DEFAULT_LIFETIME,
  }
  choose_route(self, first)
  -- Installations in two namespaces, and a script on a laptop, must not replace one another.
  self.configuration = self.name
    .. (self.service and "." .. self.namespace or self.is_kept and "" or "-local")
  local has_fixed_port = self.is_kept or self.url or not self.registers
  self.host, self.port = serve.split_address(first.address or has_fixed_port and POD_PORT or 0)
  if self.host == "" and is_in_pod then
    self.host = not pod_namespace and sys.getenv "KLUA_POD_IP" or "0.0.0.0"
  end
  return self
end

---@param self klua.Site
---@param verb string
---@return klua.Hook[]
function site.hooks(self, verb)
  return values.filter(self.hooks, function(hook)
    return hook.verb == verb
  end)
end

---The name that the API server expects in the certificate.
---@param self klua.Site
---@return string
function site.server_name(self)
  local service = self.service
  return service and ("%s.%s.svc"):format(service.name, service.namespace)
    or assert(host_of(self.url))
end

return site
