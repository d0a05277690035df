-- What a pod's status says is wrong with its containers.
local signals = require "klua.object.health.signals"
local text = require "klua.base.text"
local values = require "klua.base.values"

local containers = {}

local part = signals.part

local LONGEST_MESSAGE = 400

---"invalid" never mends. "pull" and "crash" are tried again. "other" is for what another object
---may soon provide, such as a Secret.
---@alias klua.FaultKind "invalid"|"pull"|"crash"|"other"

---@type table<string, klua.FaultKind>
local KINDS = {
  InvalidImageName = "invalid",
  ErrImagePull = "pull",
  ErrImageNeverPull = "pull",
  ImagePullBackOff = "pull",
  CrashLoopBackOff = "crash",
  RunContainerError = "crash",
}
local STARTING = { ContainerCreating = true, PodInitializing = true }

---@class klua.ContainerFault
---@field container string
---@field kind klua.FaultKind
---@field reason string
---@field restarts number
---@field text string

---@param state table
---@return string
local function message_of(state)
  local message = type(state.message) == "string" and state.message:gsub("%s+", " ") or ""
  return message ~= "" and ": " .. text.cut(message:gsub(" $", ""), LONGEST_MESSAGE) or ""
end

---@param ended table A terminated state.
---@return string
local function describe_end(ended)
  local reason = ended.reason and ended.reason ~= "Error" and (" (%s)"):format(ended.reason) or ""
  return ("exited with status %s%s%s"):format(ended.exitCode, reason, message_of(ended))
end

---@param status table Of one container.
---@return klua.ContainerFault?
local function fault_of(status)
  local state = part(status, "state")
  local waiting, ended = part(state, "waiting"), part(state, "terminated")
  local last_end = part(part(status, "lastState"), "terminated")
  local kind, detail
  if waiting.reason and not STARTING[waiting.reason] then
    kind = KINDS[waiting.reason] or "other"
    -- The message of a back-off says only how long it lasts.
    local cause = kind == "crash" and last_end.exitCode and ": it " .. describe_end(last_end)
    detail = tostring(waiting.reason) .. (cause or message_of(waiting))
  elseif ended.exitCode and ended.exitCode ~= 0 then
    kind, detail = "crash", "it " .. describe_end(ended)
  else
    return nil
  end
  local restarts = math.tointeger(status.restartCount or 0) or 0
  local history = restarts > 0 and (", after %s"):format(text.count(restarts, "restart")) or ""
  return {
    container = status.name,
    kind = kind,
    reason = waiting.reason or ended.reason,
    restarts = restarts,
    text = ("container %s%s: %s"):format(status.name, history, detail),
  }
end

---Those of the init containers come first.
---@param pod table
---@return table[]
local function statuses(pod)
  local status = signals.status(pod)
  local all = values.append({}, part(status, "initContainerStatuses"))
  return values.append(all, part(status, "containerStatuses"))
end

---@param pod table
---@return klua.ContainerFault[]
function containers.faults(pod)
  local faults = {}
  for _, status in ipairs(statuses(pod)) do
    faults[#faults + 1] = fault_of(status)
  end
  return faults
end

---What the first container that has yet to start is waiting for.
---@param pod table
---@return string?
function containers.starting(pod)
  for _, status in ipairs(statuses(pod)) do
    local reason = part(part(status, "state"), "waiting").reason
    if reason then
      return ("container %s: %s"):format(status.name, reason)
    end
  end
end

return containers
