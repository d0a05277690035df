-- Defaults that the server stored for one choice, and that it refuses beside another. Server-side
-- apply removes only what a manager has set, so these would stay and block the change.
local identity = require "klua.object.identity"
local json = require "klua.native.json"
local values = require "klua.base.values"

local defaults = {}

---@class klua.BlockingDefault
---@field holder klua.FieldPath The table in which the choice is made, within `spec`.
---@field member string The member of it that has to go.
---@field value table<string, any> What the server gives that member.

local STRATEGIES = {
  ["Deployment.apps"] = {
    field = "strategy",
    value = { maxSurge = "25%", maxUnavailable = "25%" },
  },
  ["StatefulSet.apps"] = {
    field = "updateStrategy",
    value = { partition = 0, maxUnavailable = 1 },
  },
}

local TEMPLATE = { "spec", "template", "spec" }
-- Where workloads whose pods can be changed have them.
local POD_SPECS = {
  ["CronJob.batch"] = { "spec", "jobTemplate", "spec", "template", "spec" },
  ["DaemonSet.apps"] = TEMPLATE,
  ["Deployment.apps"] = TEMPLATE,
  ["ReplicaSet.apps"] = TEMPLATE,
  ["StatefulSet.apps"] = TEMPLATE,
  ReplicationController = TEMPLATE,
}

---@param obj table
---@return klua.BlockingDefault[]
local function of_strategy(obj)
  local known = STRATEGIES[identity.group_kind(obj)]
  local strategy = known and values.dig(obj, "spec", known.field)
  local choice = values.dig(strategy, "type") or "RollingUpdate"
  if choice == "RollingUpdate" or values.dig(strategy, "rollingUpdate") then
    return {}
  end
  return {
    { holder = { "f:spec", "f:" .. known.field }, member = "rollingUpdate", value = known.value },
  }
end

---A volume that names no source becomes an emptyDir.
---@param obj table
---@return klua.BlockingDefault[]
local function of_volumes(obj)
  local found, place = {}, POD_SPECS[identity.group_kind(obj)]
  local volumes = place and values.dig(values.dig(obj, table.unpack(place)), "volumes")
  for _, volume in ipairs(type(volumes) == "table" and volumes or {}) do
    if values.dig(volume, "name") and not volume.emptyDir and #values.sorted_keys(volume) > 1 then
      local holder = {}
      for depth, key in ipairs(place) do
        holder[depth] = "f:" .. key
      end
      values.append(holder, { "f:volumes", "k:" .. json.encode { name = volume.name } })
      table.insert(found, { holder = holder, member = "emptyDir", value = {} })
    end
  end
  return found
end

---The defaults that `obj` rules out, should the stored object have them.
---@param obj table
---@return klua.BlockingDefault[]
function defaults.ruled_out_by(obj)
  return values.append(of_strategy(obj), of_volumes(obj))
end

return defaults
