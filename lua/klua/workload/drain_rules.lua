-- Which pods a drain takes from a node, by kubectl's rules.
local discovery = require "klua.client.discovery"
local identity = require "klua.object.identity"
local options = require "klua.base.options"
local read = require "klua.resource.read"
local time = require "klua.base.time"
local values = require "klua.base.values"

local rules = {}

rules.OVERDUE = "its deletion is overdue"

local MIRROR = "kubernetes.io/config.mirror"

---@class klua.DrainVerdict
---@field stays? boolean
---@field why? string Why it stays, or what is lost with it.
---@field needs string[] The options without which the drain is refused.

---@param pod klua.Object
---@return boolean
local function has_local_data(pod)
  for _, volume in ipairs(pod.spec.volumes or {}) do
    if volume.emptyDir then
      return true
    end
  end
  return false
end

---@param pod klua.Object Its metadata is enough.
---@param seconds? number
---@return boolean
function rules.is_overdue(pod, seconds)
  local due = seconds and pod.metadata.deletionTimestamp
  return due and time.now() - time.parse(due) > seconds or false
end

---@param pod klua.Object
---@param opts table Checked options.
---@param daemon_set_exists fun(namespace: string, name: string): boolean
---@return klua.DrainVerdict
local function judge(pod, opts, daemon_set_exists)
  local phase, owner = values.dig(pod, "status", "phase"), identity.controller_of(pod)
  local needs, reasons = {}, {}
  local function note(option, why)
    table.insert(reasons, why)
    if not opts[option] then
      table.insert(needs, option)
    end
  end

  if rules.is_overdue(pod, opts.skip_deleted_after) then
    return { stays = true, why = rules.OVERDUE, needs = needs }
  elseif values.dig(pod, "metadata", "annotations", MIRROR) then
    return { stays = true, why = "it mirrors a static pod", needs = needs }
  elseif phase == "Succeeded" or phase == "Failed" then
    return { needs = needs }
  elseif not owner then
    note("force", "no controller will replace it")
  elseif owner.kind == "DaemonSet" and daemon_set_exists(pod.metadata.namespace, owner.name) then
    note("ignore_daemonsets", "a DaemonSet runs it")
    return { stays = true, why = reasons[1], needs = needs }
  elseif owner.kind == "DaemonSet" then
    note("force", "its DaemonSet has gone")
  end
  if has_local_data(pod) then
    note("delete_emptydir_data", "its emptyDir data goes with it")
  end
  return { why = reasons[1] and table.concat(reasons, ", and "), needs = needs }
end

---Returns the judge of one drain. It reads each DaemonSet once.
---@param client klua.Client
---@param opts table Checked options.
---@param deadline number
---@return fun(pod: klua.Object): klua.DrainVerdict
function rules.new_judge(client, opts, deadline)
  local known = {}
  local function daemon_set_exists(namespace, name)
    local ref = namespace .. "/" .. name
    if known[ref] == nil then
      local DaemonSet = discovery.resolve(client, "apps/v1/DaemonSet", deadline)
      local how = { metadata_only = true, timeout = options.time_left(deadline) }
      known[ref] = read.find(DaemonSet, ref, how) ~= nil
    end
    return known[ref]
  end
  return function(pod)
    return judge(pod, opts, daemon_set_exists)
  end
end

return rules
