-- Events about an object, as `kubectl describe` shows them.
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local time = require "klua.base.time"

local events = {}

---The last Event of one type and reason.
---@class klua.RecordedEvent
---@field ref string
---@field message string
---@field count integer

---@param Event klua.Resource
---@param last klua.RecordedEvent
---@param now string
---@return boolean counted False once the server has dropped the Event, as it does after an hour.
local function count_again(Event, last, now)
  last.count = last.count + 1
  local patch = { count = last.count, lastTimestamp = now }
  return errors.catch("NotFound", Event.patch, Event, last.ref, patch) ~= nil
end

---@param subject klua.Subject
---@param event_type string
---@param reason string
---@param message string
local function send(subject, event_type, reason, message)
  local obj, entry, own = subject.object, subject.entry, subject.settings
  local Event = gate.derive(own.resource.client, {}, { asker = "klua" }):resource "v1/Event"
  local now = time.format(time.now())
  entry.events = entry.events or {}
  local last = entry.events[event_type .. reason]
  if last and last.message == message and count_again(Event, last, now) then
    return
  end
  local metadata = obj.metadata
  local stored = Event:create {
    metadata = {
      -- Some types take names that an Event may not have.
      generateName = (metadata.name:match "^[a-z0-9][a-z0-9-]*" or "event"):sub(1, 57) .. "-",
      -- The server takes Events about a cluster-scoped object only there.
      namespace = metadata.namespace or "default",
    },
    involvedObject = {
      apiVersion = obj.apiVersion,
      kind = obj.kind,
      namespace = metadata.namespace,
      name = metadata.name,
      uid = metadata.uid,
      resourceVersion = metadata.resourceVersion,
    },
    type = event_type,
    reason = reason,
    message = message,
    source = { component = own.name },
    reportingComponent = own.name,
    firstTimestamp = now,
    lastTimestamp = now,
    count = 1,
  }
  local ref = stored.metadata.namespace .. "/" .. stored.metadata.name
  entry.events[event_type .. reason] = { ref = ref, message = message, count = 1 }
end

---An Event is only a remark, so losing one does not fail the run.
---@param subject klua.Subject
---@param event_type string
---@param reason string
---@param message string
function events.record(subject, event_type, reason, message)
  local ok, err = errors.pcall(send, subject, event_type, reason, message)
  if not ok then
    core.warn(("the Event %s was not recorded: %s"):format(reason, err))
  end
end

return events
