-- Events about an object, as `kubectl describe` shows them.
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local time = require "klua.base.time"

local events = {}

-- client-go's numbers. An object gets a burst of writes of each type, and then one now and then.
local BURST, SECONDS_PER_WRITE = 25, 300
-- The tenth message for a reason, and later ones, are merged until that reason has been quiet.
local MOST_MESSAGES, QUIET_SECONDS = 9, 600
local MERGED = "(combined from similar events): "

---@class klua.RecordedEvent
---@field ref? string Once it is stored.
---@field count integer

---The Events of one type and reason.
---@class klua.SimilarEvents
---@field by_message table<string, klua.RecordedEvent?>
---@field messages integer
---@field merged klua.RecordedEvent
---@field last_at number

---What has been said about one object.
---@class klua.EventHistory
---@field similar table<string, klua.SimilarEvents?>
---@field rested_at table<string, number?> By type: when a whole burst is allowed again.

---Why each controller's last Event was lost. A role without `events` would fill the log.
---@type table<klua.ControllerSettings, string?>
local last_trouble = setmetatable({}, { __mode = "k" })

---Counts one more occurrence.
---@param history klua.EventHistory
---@param key string
---@param message string
---@return klua.RecordedEvent
---@return string message
local function correlate(history, key, message)
  local now = core.now()
  for other, similar in pairs(history.similar) do
    if now - similar.last_at > QUIET_SECONDS then
      history.similar[other] = nil
    end
  end
  local similar = history.similar[key] or { by_message = {}, messages = 0, merged = { count = 0 } }
  history.similar[key], similar.last_at = similar, now
  if not similar.by_message[message] and similar.messages < MOST_MESSAGES then
    similar.by_message[message], similar.messages = { count = 0 }, similar.messages + 1
  end
  local recorded = similar.by_message[message] or similar.merged
  recorded.count = recorded.count + 1
  return recorded, recorded == similar.merged and MERGED .. message or message
end

---@param history klua.EventHistory
---@param event_type string
---@return boolean
local function take_turn(history, event_type)
  local now = core.now()
  local rested_at = math.max(history.rested_at[event_type] or now, now)
  if rested_at - now > (BURST - 1) * SECONDS_PER_WRITE then
    return false
  end
  history.rested_at[event_type] = rested_at + SECONDS_PER_WRITE
  return true
end

---@param subject klua.Subject
---@param event_type string
---@param reason string
---@param message string
---@return boolean is_sent
local function send(subject, event_type, reason, message)
  local obj, entry, own = subject.object, subject.entry, subject.settings
  entry.events = entry.events or { similar = {}, rested_at = {} }
  local recorded
  recorded, message = correlate(entry.events, event_type .. reason, message)
  if not take_turn(entry.events, event_type) then
    return false
  end
  local as_controller = { field_manager = own.field_manager }
  local Event =
    gate.derive(own.resource.client, as_controller, { asker = "klua" }):resource "v1/Event"
  local now = time.format(time.now())
  local patch = { count = recorded.count, lastTimestamp = now, message = message }
  -- The server drops an Event after an hour.
  if recorded.ref and errors.catch("NotFound", Event.patch, Event, recorded.ref, patch) then
    return true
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
    count = recorded.count,
  }
  recorded.ref = stored.metadata.namespace .. "/" .. stored.metadata.name
  return true
end

---An Event is only a remark, so losing one does not fail the run.
---@param subject klua.Subject
---@param event_type string
---@param reason string
---@param message string
function events.record(subject, event_type, reason, message)
  local own = subject.settings
  local ok, result = errors.pcall(send, subject, event_type, reason, message)
  if not ok then
    local trouble = errors.reason(result) or tostring(result)
    if trouble ~= last_trouble[own] then
      local format = "the Event %s was not recorded: %s; more such losses are not logged"
      core.warn(format:format(reason, result))
    end
    last_trouble[own] = trouble
  elseif result then
    last_trouble[own] = nil
  end
end

return events
