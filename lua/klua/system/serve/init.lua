-- klua.serve
local connections = require "klua.system.serve.connections"
local errors = require "klua.base.errors"
local identity = require "klua.system.serve.identity"
local native = require "klua.native.serve"
local options = require "klua.base.options"
local private = require "klua.base.private"
local routes = require "klua.system.serve.routes"
local task = require "klua.native.task"

local M = {}

local OPTIONS = {
  address = "string|number",
  routes = "table",
  tls = "table|function",
  timeout = "seconds",
  read_timeout = "seconds",
  idle_timeout = "seconds",
  max_size = "count",
  max_connections = "count",
}
local DEFAULTS = {
  address = 0,
  timeout = 30,
  read_timeout = 10,
  idle_timeout = 120, -- Go's clients give up a connection after 90 s, so they close first
  max_size = 8 << 20,
  max_connections = 256,
}
local LOOPBACK = "127.0.0.1"
local REACHABLE = { [""] = LOOPBACK, ["0.0.0.0"] = LOOPBACK, ["::"] = "::1" }

---@param address string|number
---@return string host Empty when it names none.
---@return integer port
function M.split_address(address)
  local spelled = tostring(address):gsub("^%d+$", ":%0")
  local host, port = spelled:match "^%[([%x:.]+)%]:(%d+)$"
  if not host then
    host, port = spelled:match "^([%w.-]*):(%d+)$"
  end
  if not host or tonumber(port) > 65535 then
    local format = "the address '%s' is not like ':8080', '0.0.0.0:8080' or '[::]:8080'"
    errors.invalid(format, address)
  end
  return host == "localhost" and LOOPBACK or host, tonumber(port) --[[@as integer]]
end

---@param host string
---@param port integer
---@return string
function M.join_address(host, port)
  return (host:find ":" and "[%s]:%d" or "%s:%d"):format(host, port)
end

---The address at which this machine reaches a server that listens on `host`.
---@param host string
---@return string
function M.reachable_host(host)
  return REACHABLE[host] or host
end

local Server = {}
local new, state_of

local function describe(self)
  return ("%s at %s"):format(state_of(self).is_closed and "closed server" or "server", self.url)
end

new, state_of = private.class("klua.Server", Server, function(self)
  Server.close(self)
end, describe)

function Server:close()
  connections.close(state_of(self))
end

function Server:wait()
  local acceptor = state_of(self).acceptor
  local _, err = errors.catch(errors.is_interrupt, acceptor.join, acceptor)
  if err then
    Server.close(self)
    errors.catch("Cancelled", acceptor.join, acceptor)
  end
end

---From now on each answer ends its connection. One that is kept until `close` could lose a request.
---@param server klua.Server
function M.prepare_to_close(server)
  state_of(server).is_leaving = true
end

---@param opts klua.ServeOpts
---@return klua.Server
function M.serve(opts)
  local checked = options.merge(DEFAULTS, options.check(opts, OPTIONS))
  if not checked.routes then
    errors.invalid "klua.serve needs the option 'routes', such as { ['/'] = handler }"
  end
  local host, port = M.split_address(checked.address)
  host = host == "" and LOOPBACK or host
  local state = {
    routes = routes.check(checked.routes),
    identity = checked.tls and identity.follow(checked.tls),
    limits = checked,
    open = {},
    count = 0,
    changed = task.signal(),
  }
  state.listener, port = native.listen(host, port, checked.max_size)
  state.acceptor = task.spawn_background(connections.accept, state)
  local origin = M.join_address(M.reachable_host(host), port)
  return new(state, { port = port, url = (checked.tls and "https://" or "http://") .. origin })
end

return M
