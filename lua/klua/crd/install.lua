-- kube:install
local address = require "klua.resource.address"
local conditions = require "klua.object.conditions"
local core = require "klua.native.core"
local define = require "klua.crd.define"
local discovery = require "klua.client.discovery"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local native = require "klua.native.crd"
local native_client = require "klua.native.client"
local native_resource = require "klua.native.resource"
local options = require "klua.base.options"
local send = require "klua.resource.send"
local settling = require "klua.resource.settling"
local task = require "klua.native.task"
local values = require "klua.base.values"
local versions = require "klua.crd.versions"

local M = {}

local CRDS = "apiextensions.k8s.io/v1/CustomResourceDefinition"
local OPTIONS = {
  version = "name",
  force = "boolean",
  expect_webhook = "boolean",
  dry_run = "boolean",
  field_manager = "name",
  timeout = "seconds",
}

---Asks the server anew.
---@param client klua.Client
---@param type table
---@param deadline number
---@return klua.Resource?
local function served_resource(client, type, deadline)
  local name = { group = type.group, version = type.version, plural = type.plural }
  local R = discovery.find(client, name, deadline)
  local target = R
    and address.of_collection(R, "install", { timeout = options.time_left(deadline) })
  return R and errors.catch("UnknownResource", send.refresh, target)
end

---@param crd table
---@return boolean
local function is_established(crd)
  local name, names = crd.metadata.name, conditions.condition(crd, "NamesAccepted")
  if crd.metadata.deletionTimestamp then
    errors.raise("Conflict", "the CRD %s is being deleted; install it once it has gone", name)
  elseif names and names.status == "False" then
    errors.raise("Conflict", "the names of the CRD %s are not accepted: %s", name, names.message)
  end
  return values.dig(conditions.condition(crd, "Established"), "status") == "True"
end

---Discovery follows a changed CRD a moment later, so it may still describe the old one.
---@param R? klua.Resource|false
---@param version table
---@return boolean
local function is_up_to_date(R, version)
  for _, name in ipairs { "status", "scale" } do
    local is_defined = values.dig(version, "subresources", name) ~= nil
    if not R or is_defined ~= (native_resource.subresource(R, name) ~= nil) then
      return false
    end
  end
  return true
end

---@param client klua.Client
---@param source klua.CrdSource
---@param opts? klua.InstallOpts
---@return klua.Resource
function M.install(client, source, opts)
  native_client.check(client)
  local checked = options.check(opts, OPTIONS)
  local state = native.state(define.crd(source))
  local type = options.merge(state, { version = checked.version })
  local version = state.versions[type.version]
  if not (version and version.served) then
    errors.invalid("the CRD %s serves no version %s", state.name, type.version)
  end

  local deadline = options.deadline(checked) or core.now() + client.timeout
  local Crds = discovery.resolve(client, CRDS, deadline)
  local manifest = options.merge(state.manifest)
  manifest.metadata, manifest.status = options.merge(manifest.metadata), nil
  manifest.metadata.uid, manifest.metadata.resourceVersion = nil, nil
  local before = Crds:find(state.name, { timeout = options.time_left(deadline) })
  local expects_webhook = checked.expect_webhook
  checked.version, checked.expect_webhook, checked.timeout = nil, nil, options.time_left(deadline)
  local stored = Crds:apply(manifest, checked)
  if not expects_webhook and values.dig(stored, "spec", "conversion", "strategy") ~= "Webhook" then
    versions.warn_of_loss(state)
  end

  if
    gate.skips(
      { client = client, dry_run = checked.dry_run },
      "not waiting for CustomResourceDefinition " .. state.name
    )
  then
    client = client:with { dry_run = true }
    return served_resource(client, type, deadline) or native.unserved_resource(client, type)
  elseif gate.plan_of(client) then
    local name = { group = type.group, version = type.version, plural = type.plural }
    return discovery.resolve(client, name, deadline)
  end
  local function await_served()
    if before and before.metadata.generation ~= stored.metadata.generation then
      task.sleep(math.min(settling.TAKE_UP, options.time_left(deadline) --[[@as number]] / 2))
    end
    return settling.retry(deadline, function()
      local R = is_established(Crds:get(state.name, { timeout = options.time_left(deadline) }))
        and served_resource(client, type, deadline)
      return is_up_to_date(R, version) and R
    end) or errors.raise("Timeout", "%s is not served yet", state.name)
  end
  return errors.on_error(send.after_write({ client = client }, "the CRD was applied"), await_served)
end

return M
