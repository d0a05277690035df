-- Accepts connections, and answers the requests of each in turn.
local attempt = require("klua.system.serve.attempt").attempt
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local messages = require "klua.system.serve.messages"
local routes = require "klua.system.serve.routes"
local task = require "klua.native.task"
local text = require "klua.base.text"

local connections = {}

local TIME_TO_LINGER = 1
-- Less than the 5 s that a cancelled task has left.
local TIME_TO_FINISH = 3
-- A connection that has been idle for less is probably about to be used.
local IDLE_ENOUGH_TO_DROP = 1
local LONGEST_SHOWN_PATH = 100

---@class klua.ServerState
---@field listener klua.ServingListener
---@field routes klua.Routes
---@field identity? fun(): klua.TlsIdentity
---@field limits table<string, number> The options of klua.serve, with their defaults.
---@field open table<klua.ServerPeer, true?>
---@field count integer Of `open`.
---@field changed klua.Signal
---@field is_crowded? boolean A new connection waits for room.
---@field is_leaving? boolean Clients are to take their next request elsewhere.
---@field is_closed? boolean
---@field acceptor klua.Task

---@class klua.ServerPeer
---@field task klua.Task
---@field idle_since? number Set between requests.

---@param handler klua.ServeHandler
---@param request klua.ServeRequest
---@return klua.WireReply
local function call(handler, request)
  return messages.reply(handler(request))
end

---@param server klua.ServerState
---@param raw klua.WireRequest
---@return klua.WireReply
local function answer(server, raw)
  local request = messages.request(raw)
  local path = request.path
  local handler, allowed = routes.find(server.routes, request)
  if allowed then
    return messages.refusal(405, { Allow = table.concat(allowed, ", ") })
  elseif not handler then
    return messages.refusal(404)
  end
  local outcome, result = attempt(core.now() + server.limits.timeout, call, handler, request)
  if outcome == "returned" then
    return result
  end
  local cause = outcome == "raised" and tostring(result)
    or ("no answer in %g s"):format(server.limits.timeout)
  local shown = text.cut(text.one_line(path), LONGEST_SHOWN_PATH)
  core.warn(("%s %s failed: %s"):format(raw.method, shown, cause))
  return messages.refusal(outcome == "raised" and 500 or 503)
end

---@param server klua.ServerState
---@param peer klua.ServerPeer
---@param connection klua.ServedConnection
local function converse(server, peer, connection)
  local limits = server.limits
  local patience = limits.read_timeout
  if server.identity then
    connection:secure(server.identity())
  end
  repeat
    peer.idle_since = core.now()
    if not connection:await(peer.idle_since + patience) then
      return
    end
    peer.idle_since, patience = nil, limits.idle_timeout
    local raw, refusal = connection:read(core.now() + limits.read_timeout)
    local reply = raw and answer(server, raw) or refusal and messages.refusal(refusal)
    if not reply then
      return
    end
    local keeps_none = server.is_closed or server.is_crowded or server.is_leaving
    local is_last = keeps_none or not (raw and raw.keeps_alive)
    local bytes = messages.bytes(reply, raw and raw.method, is_last)
    if not connection:send(core.now() + limits.timeout, bytes) then
      return
    end
  until is_last or server.is_closed
  connection:linger(core.now() + TIME_TO_LINGER)
end

---@param server klua.ServerState
---@param connection klua.ServedConnection
local function admit(server, connection)
  local peer = {}
  peer.task = task.spawn_background(function()
    local _ <close> = errors.finally(function()
      connection:close()
      server.open[peer], server.count = nil, server.count - 1
      server.changed:notify()
    end)
    local ok, err = errors.pcall(converse, server, peer, connection)
    if not ok then
      core.warn("a connection failed: " .. tostring(err))
    end
  end)
  server.open[peer], server.count = true, server.count + 1
  -- It begins now, so that nothing can cancel it before it is able to clean up.
  task.sleep(0)
end

---@param server klua.ServerState
local function drop_longest_idle(server)
  local longest, since = nil, core.now() - IDLE_ENOUGH_TO_DROP
  for peer in pairs(server.open) do
    if peer.idle_since and peer.idle_since <= since then
      longest, since = peer, peer.idle_since
    end
  end
  if longest then
    longest.task:cancel()
  end
end

---@param server klua.ServerState
local function make_room(server)
  while server.count >= server.limits.max_connections and not server.is_closed do
    server.is_crowded = true
    drop_longest_idle(server)
    server.changed:wait(core.now() + IDLE_ENOUGH_TO_DROP / 4)
  end
  server.is_crowded = false
end

---Lets the requests that have begun be answered, for a short while.
---@param server klua.ServerState
local function drain(server)
  connections.close(server)
  for peer in pairs(server.open) do
    if peer.idle_since then
      peer.task:cancel()
    end
  end
  local _ <close> = errors.finally(function()
    for peer in pairs(server.open) do
      peer.task:cancel()
    end
  end)
  local deadline = core.now() + TIME_TO_FINISH
  while server.count > 0 and core.now() < deadline do
    server.changed:wait(deadline)
  end
end

---Frees the port at once. The rest is up to `connections.accept`.
---@param server klua.ServerState
function connections.close(server)
  server.is_closed = true
  server.listener:close()
  server.changed:notify()
end

---Runs until the server is closed and its connections have ended.
---@param server klua.ServerState
function connections.accept(server)
  local waiting
  local _ <close> = errors.finally(function()
    if waiting then
      waiting:close()
    end
    drain(server)
  end)
  for connection in server.listener.accept, server.listener do
    waiting = connection
    make_room(server)
    if server.is_closed then
      break
    end
    waiting = nil
    admit(server, connection)
  end
end

return connections
