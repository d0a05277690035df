-- klua.health
local builtin = require "klua.object.health.builtin"
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local registry = require "klua.object.health.registry"
local signals = require "klua.object.health.signals"

local health = {}

local STATUSES = {
  Healthy = true,
  Progressing = true,
  Degraded = true,
  Suspended = true,
  Missing = true,
  Unknown = true,
}

---@alias klua.HealthCheck fun(obj: klua.Object): klua.HealthStatus, string?

---@param obj? table
---@return klua.HealthStatus status
---@return string message
function health.of(obj)
  if obj == nil then
    return "Missing", "it does not exist"
  elseif type(obj) ~= "table" or type(obj.apiVersion) ~= "string" or type(obj.kind) ~= "string" then
    errors.invalid "klua.health.of needs an object with apiVersion and kind"
  elseif identity.is_partial(obj) == "only" then
    return "Unknown", "it was read with `only`"
  elseif signals.part(obj, "metadata").deletionTimestamp then
    -- Argo CD decides this before it runs a script, so the scripts do not look.
    return builtin.check(obj)
  end
  local status, message = (registry.check_for(obj) or builtin.check)(obj)
  local text = (type(message) == "string" or type(message) == "number") and tostring(message) or ""
  return STATUSES[status] and status or "Unknown", text
end

---@param group_kind string
---@param check? klua.HealthCheck
function health.register(group_kind, check)
  if type(group_kind) ~= "string" or not group_kind:find "^[%l%d.-]*/?%a[%w-]*$" then
    errors.invalid(
      'a kind is named as "group/Kind", such as "velero.io/Backup"; got %s',
      group_kind
    )
  elseif check ~= nil and type(check) ~= "function" then
    errors.invalid("the check must be a function, got %s", type(check))
  end
  registry.set(group_kind:gsub("^/", ""), check)
end

---@param folder string
---@return integer count
function health.load(folder)
  local checks, find, count = require("klua.object.health.argo").load(folder)
  for group_kind, check in pairs(checks) do
    registry.set(group_kind, check)
  end
  registry.add_wildcards(find)
  return count
end

return health
