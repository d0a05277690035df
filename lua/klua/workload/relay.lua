-- Carries one local connection over the WebSocket of a forward.
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local task = require "klua.native.task"

local DATA, PROBLEM = 0, 1
local GREETING_SIZE = 2 -- Each channel starts with the number of the port.
local QUOTED_PROBLEM = 1000

-- The protocol cannot end one direction alone. After the caller has ended its own, the pod may be
-- silent for this long before both are closed.
local SECONDS_FOR_LAST_REPLY = 1
-- Closing a socket that still gets input would reset it, and drop the end of the pod's reply.
local SECONDS_FOR_CALLER_TO_END = 5

---@class klua.Relay
---@field connection klua.Connection
---@field channels klua.Channels
---@field silent_since number `math.huge` while a piece from the pod is being passed on.
---@field caller_has_ended? boolean
---@field caller_has_gone? boolean
---@field changed klua.Signal

---@param relay klua.Relay
local function upload(relay)
  local piece, was_reset = relay.connection:read()
  while piece do
    relay.channels:send(DATA, piece)
    piece, was_reset = relay.connection:read()
  end
  relay.caller_has_ended, relay.caller_has_gone = true, was_reset
  relay.changed:notify()
  if was_reset then
    relay.channels:close()
    return
  end
  local pause = SECONDS_FOR_LAST_REPLY
  while pause > 0 do
    task.sleep(math.min(pause, SECONDS_FOR_LAST_REPLY))
    pause = relay.silent_since + SECONDS_FOR_LAST_REPLY - core.now()
  end
  relay.channels:finish()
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
    elseif channel == DATA then
      relay.silent_since = math.huge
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

---Returns when either side has ended. The caller's connection is finished only if the pod's was.
---@param connection klua.Connection
---@param channels klua.Channels
---@return string? problem
return function(connection, channels)
  ---@type klua.Relay
  local relay =
    { connection = connection, channels = channels, silent_since = 0, changed = task.signal() }
  local _ <close> = task.spawn_background(errors.catch, errors.any, upload, relay)
  local problem, err = errors.catch(errors.any, download, relay)
  problem = err and err.message or problem
  if relay.caller_has_gone then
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
