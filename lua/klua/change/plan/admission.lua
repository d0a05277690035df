-- Where a dry run judges by rules of admission that would be others in the real run.
local errors = require "klua.base.errors"
local intents = require "klua.change.intent"
local lifecycle = require "klua.object.lifecycle"
local values = require "klua.base.values"

---@class klua.Admission
---@field private _changed table<string, string> The planned rules, by server and namespace.
---@field private _quotas table<string, string|boolean> Likewise; true after the first create.
local Admission = {}
Admission.__index = Admission

---@param client klua.Client
---@param namespace? string
---@return string
local function key_of(client, namespace)
  return client.server .. " " .. (namespace or "")
end

---@param client klua.Client
---@param before? klua.Object
---@param after? klua.Object
function Admission:note(client, before, after)
  local namespace = (before or after) and lifecycle.governed_by(before, after)
  if namespace then
    self._changed[key_of(client, namespace)] = intents.name_of(assert(after or before))
  end
end

---A quota does not count the objects that were only planned.
---@private
---@param client klua.Client
---@param namespace string
---@return string?
function Admission:_quota(client, namespace)
  local key = key_of(client, namespace)
  local known = self._quotas[key]
  if known == true then
    local path = ("/api/v1/namespaces/%s/resourcequotas"):format(namespace)
    local quota =
      values.dig(errors.catch(errors.any, client.request, client, "GET", path), "items", 1)
    known = quota and "ResourceQuota " .. quota.metadata.name or false
  end
  self._quotas[key] = known == nil or known
  return type(known) == "string" and known or nil
end

---Waits.
---@param client klua.Client
---@param outcome klua.Outcome
---@return string?
function Admission:doubt(client, outcome)
  local namespace = values.dig(outcome.now, "metadata", "namespace")
  local rule = self._changed[key_of(client)] or self._changed[key_of(client, namespace)]
  if outcome.now and rule then
    return ("the change to %s may have a say in it"):format(rule)
  end
  local quota = outcome.is_new and namespace and self:_quota(client, namespace)
  return quota and quota .. " has not counted the plan's earlier objects" or nil
end

---@return klua.Admission
return function()
  return setmetatable({ _changed = {}, _quotas = {} }, Admission)
end
