-- Carries one local connection over the WebSocket of a forward.
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local task = require "klua.native.task"

local DATA, PROBLEM = 0, 1
local GREETING_SIZE = 2 -- Each channel starts with the number of the port.
local QUOTED_PROBLEM = 1000

-- How long a pod that has answered may be silent, once the caller has ended its input. A node
-- takes a second to pass on that the pod has closed.
local SECONDS_AFTER_REPLY = 3
local SILENCE_POLL_INTERVAL = 0.1
-- Closing a socket that still gets input would reset it, and drop the end of the pod's reply.
local SECONDS_FOR_CALLER_TO_END = 5

---@class klua.Relay
---@field connection klua.Connection
---@field channels klua.Channels
---@field seconds_for_reply number
---@field owes_reply? boolean The pod has said nothing since the caller's last bytes.
---@field silent_since number `math.huge` while a piece from the pod is being passed on.
---@field was_cut? boolean By klua, for silence.
---@field caller_has_ended? boolean
---@field caller_has_gone? boolean
---@field changed klua.Signal

---The protocol cannot end one direction alone, and a caller that has only ended its input looks
---like one that has left. So the pod's silence has to end the connection.
---@param relay klua.Relay
local function cut_when_silent(relay)
  local ended_at = core.now()
  repeat
    task.sleep(SILENCE_POLL_INTERVAL)
    local silence = core.now() - math.max(ended_at, relay.silent_since)
    local limit = relay.owes_reply and relay.seconds_for_reply or SECONDS_AFTER_REPLY
  until silence >= limit and relay.connection:is_delivered()
  relay.was_cut = true
  relay.channels:finish()
end

---@param relay klua.Relay
local function upload(relay)
  local piece, was_reset = relay.connection:read()
  while piece do
    relay.owes_reply = true
    relay.channels:send(DATA, piece)
    piece, was_reset = relay.connection:read()
  end
  relay.caller_has_ended, relay.caller_has_gone = true, was_reset
  relay.changed:notify()
  if was_reset then
    relay.channels:close()
  else
    cut_when_silent(relay)
  end
end

---@param relay klua.Relay
---@return string? problem
local function download(relay)
  local to_skip, problem = { [DATA] = GREETING_SIZE, [PROBLEM] = GREETING_SIZE }, ""
  for piece, channel in
    function()
      return relay.channels:read()
    end
  do
    local skipped = math.min(to_skip[channel] or 0, #piece)
    local bytes = skipped > 0 and piece:sub(skipped + 1) or piece
    to_skip[channel] = (to_skip[channel] or 0) - skipped
    if channel == PROBLEM then
      problem = (problem .. bytes):sub(1, QUOTED_PROBLEM)
    elseif channel == DATA and bytes ~= "" then
      relay.owes_reply, relay.silent_since = false, math.huge
      if not relay.connection:write(bytes) then
        relay.caller_has_gone = true
        return nil
      end
      relay.silent_since = core.now()
    end
  end
  if problem ~= "" then
    return problem
  end
  local _, breakage = relay.channels:state()
  return breakage
end

---Returns when either side has ended. The caller's connection is finished only if the pod ended
---its own; otherwise closing it resets it.
---@param connection klua.Connection
---@param channels klua.Channels
---@param seconds_for_reply number How long a caller that has ended its input waits for one.
---@return string? problem
return function(connection, channels, seconds_for_reply)
  ---@type klua.Relay
  local relay = {
    connection = connection,
    channels = channels,
    seconds_for_reply = seconds_for_reply,
    silent_since = 0,
    changed = task.signal(),
  }
  local _ <close> = task.spawn_background(errors.catch, errors.any, upload, relay)
  local problem, err = errors.catch(errors.any, download, relay)
  problem = err and err.message or problem
  if relay.caller_has_gone or relay.was_cut then
    return nil
  elseif problem then
    return problem
  end
  connection:finish()
  local deadline = core.now() + SECONDS_FOR_CALLER_TO_END
  while not relay.caller_has_ended and core.now() < deadline do
    relay.changed:wait(deadline)
  end
end
