-- The health checks that scripts have registered or loaded.
local builtin = require "klua.object.health.builtin"

local registry = {}

---@type table<string, klua.HealthCheck>
local exact = {}
---Of each folder that was loaded, newest first: what finds its check for a wildcard.
---@type (fun(group_kind: string): klua.HealthCheck?)[]
local wildcards = {}

---@param group_kind string
---@param check? klua.HealthCheck
function registry.set(group_kind, check)
  exact[group_kind] = check
end

---@param find fun(group_kind: string): klua.HealthCheck?
function registry.add_wildcards(find)
  table.insert(wildcards, 1, find)
end

---@param obj table
---@return klua.HealthCheck?
function registry.check_for(obj)
  local group_kind = builtin.group_kind(obj)
  local check = exact[group_kind]
  for _, find in ipairs(wildcards) do
    check = check or find(group_kind)
  end
  return check
end

return registry
