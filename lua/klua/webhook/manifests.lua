-- The objects that tell the API server of webhooks, and those that they need in a cluster.
local native_resource = require "klua.native.resource"
local options = require "klua.base.options"
local sites = require "klua.webhook.site"
local values = require "klua.base.values"

local manifests = {}

local ADMISSION = "admissionregistration.k8s.io"
local NAMESPACE_NAME = "kubernetes.io/metadata.name"
local TIME_TO_DENY = 2

manifests.KINDS =
  { mutate = "MutatingWebhookConfiguration", validate = "ValidatingWebhookConfiguration" }

---@param site klua.Site
---@param verb "mutate"|"validate"
---@return table configuration With no webhooks.
function manifests.configuration(site, verb)
  local metadata = { name = site.configuration }
  return { apiVersion = ADMISSION .. "/v1", kind = manifests.KINDS[verb], metadata = metadata }
end

---@param site klua.Site
---@return table secret With no data.
function manifests.secret(site)
  local metadata = { name = site.name, namespace = site.namespace }
  return { apiVersion = "v1", kind = "Secret", metadata = metadata }
end

---@param R klua.Resource
---@return string
function manifests.crd_name(R)
  return R.plural .. "." .. R.group
end

---@param site klua.Site
---@param name string Of a hook.
---@return table config Without its caBundle.
function manifests.client_config(site, name)
  if not site.service then
    return { url = site.url .. "/" .. name }
  end
  return { service = options.merge(site.service, { path = "/" .. name }) }
end

---@param config table A clientConfig.
---@return table conversion For a CRD's spec.
function manifests.conversion(config)
  local webhook = { clientConfig = config, conversionReviewVersions = { "v1" } }
  return { strategy = "Webhook", webhook = webhook }
end

---@param site klua.Site
---@param own klua.WebhookSettings
---@return table?
local function namespace_selector(site, own)
  local R = own.resource
  local term
  if own.namespace then
    term = { key = NAMESPACE_NAME, operator = "In", values = { own.namespace } }
  elseif site.service and R.namespaced and native_resource.is_builtin_group(R.group) then
    -- With every replica down, it would refuse the very pods that could answer.
    local spared = values.distinct { site.namespace, "kube-system" }
    term = { key = NAMESPACE_NAME, operator = "NotIn", values = spared }
  else
    return own.namespace_labels
  end
  local selector = values.copy(own.namespace_labels or {})
  selector.matchExpressions = values.append(selector.matchExpressions or {}, { term })
  return selector
end

---@param site klua.Site
---@param hook klua.Hook
---@return table entry One of a configuration's `webhooks`.
function manifests.entry(site, hook)
  local own, R = hook.own, hook.own.resource
  local resources = { R.plural }
  for _, name in ipairs(own.subresources) do
    table.insert(resources, R.plural .. "/" .. name)
  end
  return {
    name = hook.name,
    clientConfig = manifests.client_config(site, hook.name),
    rules = {
      {
        apiGroups = { R.group },
        apiVersions = { R.version },
        resources = resources,
        operations = own.operations,
      },
    },
    namespaceSelector = namespace_selector(site, own),
    objectSelector = own.labels,
    -- A script that is killed cannot remove its registration, which must then block nothing.
    failurePolicy = own.failure_policy or site.is_kept and "Fail" or "Ignore",
    timeoutSeconds = math.ceil(own.timeout) + TIME_TO_DENY,
    sideEffects = "NoneOnDryRun",
    admissionReviewVersions = { "v1" },
  }
end

---@param group string
---@param plural string
---@param name string
---@param verbs string[]
---@return table
local function rule(group, plural, name, verbs)
  return { apiGroups = { group }, resources = { plural }, resourceNames = { name }, verbs = verbs }
end

---The objects that klua fills in are listed empty. So they go when the rest is deleted, and the pod
---needs no right to create, which RBAC could not limit to a name.
---@param site klua.Site
---@param selector table<string, string> The labels of the pods.
---@return klua.WebhookNeeds
function manifests.needs(site, selector)
  local objects, rules, cluster_rules = values.array(), values.array(), values.array()
  local service = site.service
  if service then
    table.insert(objects, {
      apiVersion = "v1",
      kind = "Service",
      metadata = { name = service.name, namespace = service.namespace },
      spec = {
        selector = selector,
        ports = { { name = "webhook", port = service.port, targetPort = site.port } },
      },
    })
  end
  if service and site.registers then
    table.insert(rules, rule("", "services", service.name, { "get" }))
  end
  if not site.tls then
    table.insert(objects, manifests.secret(site))
    table.insert(rules, rule("", "secrets", site.name, { "get", "update" }))
  end
  for _, verb in ipairs { "mutate", "validate" } do
    if site.registers and sites.hooks(site, verb)[1] then
      local plural = manifests.KINDS[verb]:lower() .. "s"
      table.insert(objects, manifests.configuration(site, verb))
      table.insert(cluster_rules, rule(ADMISSION, plural, site.configuration, { "get", "update" }))
    end
  end
  local conversions = {}
  for _, hook in ipairs(sites.hooks(site, "convert")) do
    local name = manifests.crd_name(hook.own.resource)
    conversions[name] = manifests.conversion(manifests.client_config(site, hook.name))
    local verbs = { "get", site.registers and "update" or nil }
    table.insert(
      cluster_rules,
      rule("apiextensions.k8s.io", "customresourcedefinitions", name, verbs)
    )
  end
  return {
    port = site.port,
    namespace = site.namespace,
    objects = objects,
    rules = rules,
    cluster_rules = cluster_rules,
    conversions = conversions,
  }
end

return manifests
