-- One request for a container's log, and which run of the container it would be about.
local address = require "klua.resource.address"
local call = require "klua.native.call"
local core = require "klua.native.core"
local values = require "klua.base.values"

local stream = {}

local STATUS_FIELDS = { "containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses" }

---Which log, and which part of it.
---@class klua.LogSource
---@field place klua.Address Of the pod.
---@field patience number Seconds to wait for a reply.
---@field container? string
---@field follow? boolean
---@field previous? boolean
---@field timestamps? boolean
---@field tail? integer
---@field since_time? string
---@field since_seconds? number

---@param source klua.LogSource
---@param subresource? string
---@return klua.Address
function stream.address(source, subresource)
  return address.with(source.place, {
    subresource = subresource,
    object = subresource and ("%s (%s)"):format(source.place.object, subresource),
    deadline = core.now() + source.patience,
  })
end

---@param source klua.LogSource
---@return klua.Lines
function stream.start(source)
  local query = {}
  local function add(name, value)
    if value then
      values.append(query, { name, tostring(value) })
    end
  end
  add("container", source.container)
  add("tailLines", source.tail and math.tointeger(source.tail))
  add("follow", source.follow)
  add("previous", source.previous)
  add("timestamps", source.timestamps)
  add("sinceTime", source.since_time)
  add("sinceSeconds", source.since_seconds and math.ceil(source.since_seconds))
  return call.lines(stream.address(source, "log"), { query = query })
end

---@param line string
---@param start? integer
---@return string
function stream.text_of(line, start)
  return line:sub(start or 1, line:byte(-1) == 13 and -2 or -1)
end

---@param pod klua.Object
---@param container string
---@return table status Empty if the pod has none for it.
local function status_of(pod, container)
  for _, field in ipairs(STATUS_FIELDS) do
    for _, status in ipairs(values.dig(pod, "status", field) or {}) do
      if status.name == container then
        return status
      end
    end
  end
  return {}
end

---The run whose log the server gives. Runs count from 0, as restarts do.
---@param pod klua.Object
---@param container string
---@return integer? run Nil before the first.
---@return boolean is_running
function stream.run_of(pod, container)
  local status = status_of(pod, container)
  local state, run = status.state or {}, status.restartCount or 0
  local last = values.dig(status, "lastState", "terminated")
  if state.running or state.terminated then
    return run, state.running ~= nil
  end
  -- The count rises when the next run is created, which is before it has a log.
  return last and (last.containerID == status.containerID and run or math.max(run - 1, 0)), false
end

---A run that has ended has a log only while the node knows its container. In a pod that was evicted
---or timed out, it does not.
---@param source klua.LogSource With a container.
---@param pod klua.Object
---@return boolean
function stream.has_log(source, pod)
  local status = status_of(pod, assert(source.container))
  local has_last = values.dig(status, "lastState", "terminated", "containerID") ~= nil
  if has_last or source.previous then
    return has_last
  end
  return values.dig(status, "state", "running") ~= nil
    or values.dig(status, "state", "terminated", "containerID") ~= nil
end

return stream
