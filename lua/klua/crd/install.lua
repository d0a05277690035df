-- kube:install
local conditions = require "klua.object.conditions"
local core = require "klua.native.core"
local define = require "klua.crd.define"
local discovery = require "klua.client.discovery"
local errors = require "klua.base.errors"
local lookup = require "klua.native.lookup"
local native = require "klua.native.crd"
local native_client = require "klua.native.client"
local options = require "klua.base.options"
local task = require "klua.native.task"
local values = require "klua.base.values"

local M = {}

local CRDS = "apiextensions.k8s.io/v1/CustomResourceDefinition"
local OPTIONS = {
  version = "name",
  force = "boolean",
  dry_run = "boolean",
  field_manager = "name",
  timeout = "seconds",
}
local FIRST_PAUSE, LONGEST_PAUSE = 0.01, 0.5
---The server takes up a changed schema some milliseconds after the write, and gives no sign of it.
local TAKE_UP_TIME = 0.5

---@param client klua.Client
---@param type table
---@param deadline number
---@return klua.Resource?
local function served_resource(client, type, deadline)
  local name =
    { group = type.group, version = type.version, name = type.plural, deadline = deadline }
  local ok, result = pcall(function()
    local R = lookup.resolve(client, name)
    lookup.refresh(R, name)
    return R
  end)
  if not ok and errors.reason(result) ~= "UnknownResource" then
    error(result, 0)
  end
  return ok and result or nil
end

---@param stored table
---@return boolean
local function is_established(stored)
  local name = stored.metadata.name
  local names = conditions.condition(stored, "NamesAccepted")
  if stored.metadata.deletionTimestamp then
    errors.raise("Conflict", "the CRD %s is being deleted; install it once it has gone", name)
  elseif names and names.status == "False" then
    errors.raise("Conflict", "the names of the CRD %s are not accepted: %s", name, names.message)
  end
  return values.dig(conditions.condition(stored, "Established"), "status") == "True"
end

---Discovery follows a changed CRD a moment later, so it may still describe the old one.
---@param R? klua.Resource
---@param version table
---@return boolean
local function is_up_to_date(R, version)
  if not R then
    return false
  end
  local served = {}
  for _, name in ipairs(R.subresources) do
    served[name] = true
  end
  return (values.dig(version, "subresources", "status") and true) == served.status
    and (values.dig(version, "subresources", "scale") and true) == served.scale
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
  checked.version, checked.timeout = nil, options.time_left(deadline)
  local stored = Crds:apply(manifest, checked)

  if checked.dry_run or client.dry_run then
    core.notice("dry run: not waiting for CustomResourceDefinition " .. state.name)
    client = client:with { dry_run = true }
    return served_resource(client, type, deadline) or native.unserved_resource(client, type)
  end
  if before and before.metadata.generation ~= stored.metadata.generation then
    task.sleep(math.min(TAKE_UP_TIME, options.time_left(deadline) --[[@as number]] / 2))
  end
  local pause = FIRST_PAUSE
  while true do
    local R = is_established(stored) and served_resource(client, type, deadline) or nil
    if is_up_to_date(R, version) then
      return R --[[@as klua.Resource]]
    elseif core.now() + pause >= deadline then
      errors.raise("Timeout", "the CRD %s was applied, but is not served yet", state.name)
    end
    task.sleep(pause)
    pause = math.min(pause * 2, LONGEST_PAUSE)
    stored = Crds:get(state.name, { timeout = options.time_left(deadline) })
  end
end

return M
