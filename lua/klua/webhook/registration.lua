-- Writes a site's hooks into the configurations and the CRDs, and takes them out again.
local certificates = require "klua.webhook.certificates"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local manifests = require "klua.webhook.manifests"
local send = require "klua.resource.send"
local sites = require "klua.webhook.site"
local upsert = require("klua.webhook.upsert").upsert
local values = require "klua.base.values"

local registration = {}

local CRDS = "apiextensions.k8s.io/v1/CustomResourceDefinition"
local ADMISSION_VERBS = { "mutate", "validate" }

---Whether a clientConfig leads to this site.
---@param site klua.Site
---@param config? table
---@return boolean
local function is_own(site, config)
  if not (config and site.service) then
    return config ~= nil and (config.url or ""):match "^(.*)/" == site.url
  end
  local service = config.service or {}
  return service.name == site.service.name and service.namespace == site.service.namespace
end

---@param config table
---@param bundle? string What was trusted before.
---@param trust? string
local function set_trust(config, bundle, trust)
  config.caBundle = trust and certificates.add_to_bundle(bundle, trust) or bundle
end

---@param crd table
---@return table?
local function conversion_config(crd)
  return values.dig(crd, "spec", "conversion", "webhook", "clientConfig")
end

---@param configuration table
---@return table?
local function first_config(configuration)
  return values.dig(configuration, "webhooks", 1, "clientConfig")
end

---klua calls each of its hooks at a path that ends in the hook's name.
---@param configuration table
local function check_written_by_klua(configuration)
  for _, entry in ipairs(configuration.webhooks or {}) do
    local target = entry.clientConfig.url or entry.clientConfig.service.path or ""
    if target:match "[^/]*$" ~= entry.name then
      local format = "the %s %s has hooks that klua did not write; give the webhook another "
        .. "'name', or register = false"
      errors.raise("Conflict", format, configuration.kind, configuration.metadata.name)
    end
  end
end

---@param site klua.Site
---@param verb "mutate"|"validate"
---@param client klua.Client
---@return table? configuration Nil also when it may not be read.
local function find_configuration(site, verb, client)
  local empty = manifests.configuration(site, verb)
  local R = client:resource(empty)
  return (errors.catch("Forbidden", R.find, R, empty))
end

---@param site klua.Site
---@param verb "mutate"|"validate"
---@param entries table[]
---@param client klua.Client
---@param trust? string
local function write_configuration(site, verb, entries, client, trust)
  local was_in_use
  upsert(client, manifests.configuration(site, verb), function(configuration)
    check_written_by_klua(configuration)
    local before = first_config(configuration) or {}
    was_in_use = before.url ~= nil and not site.is_kept
    for _, entry in ipairs(entries) do
      set_trust(entry.clientConfig, not was_in_use and before.caBundle or nil, trust)
    end
    configuration.webhooks = entries
  end)
  if was_in_use then
    local format = "replaced the %s %s, which another run had registered"
    core.warn(format:format(manifests.KINDS[verb], site.configuration))
  end
end

---An earlier version of the script may have had hooks of this kind. They would now block writes.
---@param site klua.Site
---@param verb "mutate"|"validate"
---@param client klua.Client
local function empty_configuration(site, verb, client)
  local found = find_configuration(site, verb, client)
  if found and is_own(site, first_config(found)) then
    client:resource(found):update(found, function(configuration)
      configuration.webhooks = nil
    end)
  end
end

---@param site klua.Site
---@param client klua.Client
---@param trust? string PEM certificates. Without them, the caBundles stay as they are.
---@param probe? klua.Probe
function registration.add_admission(site, client, trust, probe)
  -- Both are checked first: a kept one that is left by a failed start would block writes.
  for _, verb in ipairs(ADMISSION_VERBS) do
    if sites.hooks(site, verb)[1] then
      check_written_by_klua(find_configuration(site, verb, client) or {})
    end
  end
  for _, verb in ipairs(ADMISSION_VERBS) do
    local entries = {}
    for i, hook in ipairs(sites.hooks(site, verb)) do
      entries[i] = manifests.entry(site, hook)
    end
    values.append(entries, { probe and probe.entries[verb] })
    if entries[1] then
      write_configuration(site, verb, entries, client, trust)
    elseif site.is_kept then
      empty_configuration(site, verb, client)
    end
  end
end

---A script that will take its conversion away again must not replace one that others rely on.
---@param site klua.Site
---@param hook klua.Hook
---@param config table
local function check_replaceable(site, hook, config)
  local origin, name = (config.url or ""):match "^https://(.*):%d+/(.*)"
  local is_of_another_run = name == hook.name and origin == site.url:match "^https://(.*):%d+$"
  if not (is_of_another_run or is_own(site, config)) then
    local format = "the CRD %s has a conversion webhook already, which would be lost"
    errors.raise("Conflict", format, manifests.crd_name(hook.own.resource))
  end
end

---@param site klua.Site
---@param client klua.Client
---@param trust? string
---@return boolean has_changed
function registration.add_conversions(site, client, trust)
  local has_changed = false
  for _, hook in ipairs(sites.hooks(site, "convert")) do
    local name, was_in_use = manifests.crd_name(hook.own.resource), false
    client:resource(CRDS):update(name, function(crd)
      local before, config = conversion_config(crd), manifests.client_config(site, hook.name)
      if before and not site.is_kept then
        check_replaceable(site, hook, before)
      end
      was_in_use = before ~= nil and not is_own(site, before)
      set_trust(config, not was_in_use and values.dig(before, "caBundle") or nil, trust)
      has_changed = has_changed or not values.equal(before, config)
      crd.spec.conversion = manifests.conversion(config)
    end)
    if was_in_use and not client.dry_run then
      core.warn(("replaced the conversion webhook that the CRD %s had"):format(name))
    end
  end
  return has_changed
end

---Edits each CRD that this site converts.
---@param site klua.Site
---@param client klua.Client
---@param edit fun(crd: table, config: table)
local function update_crds(site, client, edit)
  for _, hook in ipairs(sites.hooks(site, "convert")) do
    local R = client:resource(CRDS)
    errors.catch(send.is_absent, R.update, R, manifests.crd_name(hook.own.resource), function(crd)
      if is_own(site, conversion_config(crd)) then
        edit(crd, assert(conversion_config(crd)))
      end
    end)
  end
end

---Changes nothing else, so replicas of two versions do not fight, and what an administrator has
---removed stays so.
---@param site klua.Site
---@param client klua.Client
---@param trust string
function registration.add_trust(site, client, trust)
  for _, verb in ipairs(ADMISSION_VERBS) do
    if sites.hooks(site, verb)[1] then
      local empty = manifests.configuration(site, verb)
      local R = client:resource(empty)
      errors.catch(send.is_absent, R.update, R, empty, function(configuration)
        for _, entry in ipairs(configuration.webhooks or {}) do
          if is_own(site, entry.clientConfig) then
            set_trust(entry.clientConfig, entry.clientConfig.caBundle, trust)
          end
        end
      end)
    end
  end
  update_crds(site, client, function(_, config)
    set_trust(config, config.caBundle, trust)
  end)
end

---Removes what still leads to this site.
---@param site klua.Site
---@param client klua.Client
---@return boolean had_conversions
function registration.remove(site, client)
  local had_conversions = false
  update_crds(site, client, function(crd)
    crd.spec.conversion, had_conversions = { strategy = "None" }, true
  end)
  for _, verb in ipairs(ADMISSION_VERBS) do
    local found = find_configuration(site, verb, client)
    if found and is_own(site, first_config(found)) then
      client:resource(found):delete(found)
    end
  end
  return had_conversions
end

return registration
