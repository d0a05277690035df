-- kube:forward
local address = require "klua.resource.address"
local call = require "klua.native.call"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local native_client = require "klua.native.client"
local options = require "klua.base.options"
local private = require "klua.base.private"
local relay = require "klua.workload.relay"
local send = require "klua.resource.send"
local sys = require "klua.native.sys"
local targets = require "klua.workload.targets"
local task = require "klua.native.task"
local tunnel = require "klua.workload.tunnel"
local values = require "klua.base.values"

local M = {}

local OPTIONS = { namespace = "name", local_port = "whole", timeout = "seconds" }

local VERB = "forward to"
local HIGHEST_PORT = 65535
local MOST_CONNECTIONS = 256 -- Each takes two descriptors, and the usual limit is 1,024.
local POD_POLL_INTERVAL = 0.25

---@class klua.Forwarding
---@field client klua.Client
---@field target klua.Target
---@field place klua.Address Of the target.
---@field namespace? string
---@field timeout number
---@field port integer|string Of the pod.
---@field listener klua.Port
---@field acceptor? klua.Task
---@field carriers table<klua.Connection, klua.Task>
---@field count integer Of those.
---@field room klua.Signal

---@param port any
---@return integer|string
local function checked_port(port)
  local number = (type(port) == "number" or type(port) == "string" and port:find "^%d+$")
    and math.tointeger(tonumber(port))
  if number and number >= 1 and number <= HIGHEST_PORT then
    return number
  elseif type(port) ~= "string" or not port:find "^[%w-]*%a[%w-]*$" then
    local format = "kube:forward needs a port's name, or its number from 1 to %d, got %s"
    errors.invalid(format, HIGHEST_PORT, port)
  end
  return port
end

---@param place klua.Address
---@param ports table[] Of a Service or a pod.
---@param number_field "port"|"containerPort"
---@param wanted integer|string
---@return table
local function find_port(place, ports, number_field, wanted)
  local known = {}
  for _, port in ipairs(ports) do
    if (port.protocol or "TCP") == "TCP" then
      if port.name == wanted or port[number_field] == wanted then
        return port
      end
      table.insert(known, port[number_field] .. (port.name and (" (%s)"):format(port.name) or ""))
    end
  end
  local others = known[1] and table.concat(known, ", ") or "none"
  error(
    address.failure(place, "Invalid", ("it has no TCP port %s; it has %s"):format(wanted, others))
  )
end

---@param place klua.Address
---@param pod klua.Object
---@param port integer|string
---@return integer
local function number_in(place, pod, port)
  if type(port) == "number" then
    return port
  end
  local ports = {}
  for _, field in ipairs { "containers", "initContainers" } do
    for _, container in ipairs(pod.spec[field] or {}) do
      values.append(ports, container.ports or {})
    end
  end
  return find_port(place, ports, "containerPort", port).containerPort
end

---A Service's port stands for its target port.
---@param place klua.Address
---@param port integer|string
---@return integer|string
local function port_of_pods(place, port)
  if place.resource.kind ~= "Service" or place.resource.group ~= "" then
    return port
  end
  local found = find_port(place, send.request(place, {}).spec.ports or {}, "port", port)
  return found.targetPort or found.port
end

---Waits for a ready pod of a workload or Service. A pod that was named need not be ready.
---@param forwarding klua.Forwarding
---@return klua.Object pod
---@return klua.Address place
local function ready_pod(forwarding)
  local client, target = forwarding.client, forwarding.target
  local deadline = core.now() + forwarding.timeout
  local pod, place
  local function pick()
    local opts = { namespace = forwarding.namespace, timeout = options.time_left(deadline) }
    pod, place = targets.pod(client, VERB, target, opts)
    return targets.is_ready(pod) and not pod.metadata.deletionTimestamp
  end
  if targets.is_pod(target) then
    pick()
    return pod, place
  end
  while not errors.catch("NotFound", pick) do
    if core.now() + POD_POLL_INTERVAL >= deadline then
      errors.raise("Timeout", "none of its pods is ready")
    end
    task.sleep(POD_POLL_INTERVAL)
  end
  return pod, place
end

---@param place klua.Address
---@param query? string[]
---@param sender? function
---@return klua.Channels
local function open(place, query, sender)
  return tunnel.open(place, {
    subresource = "portforward",
    query = query,
    protocol = tunnel.V4,
    repeatable = true,
    send = sender,
  })
end

---A request that names no port passes every check, klua's and the server's, and is then turned away
---by the node. So a refusal raises now, --ask asks once, and the pod sees no connection.
---@param place klua.Address
local function ask_permission(place)
  local _ <close> = errors.catch(function(err)
    return err.code == 400
  end, open, place)
end

---@param forwarding klua.Forwarding
---@param connection klua.Connection
---@return string? problem
local function connect(forwarding, connection)
  local pod, place = ready_pod(forwarding)
  local query = { "ports", tostring(number_in(place, pod, forwarding.port)) }
  local channels <close> = open(place, query, call.send)
  return relay(connection, channels, forwarding.timeout)
end

---@param forwarding klua.Forwarding
---@param connection klua.Connection
local function carry(forwarding, connection)
  local _ <close> = connection
  local problem, err = errors.catch(errors.any, connect, forwarding, connection)
  task.sleep(0) -- A forward that was closed meanwhile has nothing to report.
  problem = err and err.message or problem
  if problem then
    core.warn(("%s %s: a connection failed: %s"):format(VERB, forwarding.place.object, problem))
  end
  forwarding.carriers[connection], forwarding.count = nil, forwarding.count - 1
  forwarding.room:notify()
end

---@param forwarding klua.Forwarding
local function accept_all(forwarding)
  local listener <close> = forwarding.listener
  for connection in listener.accept, listener do
    forwarding.carriers[connection] = task.spawn_background(carry, forwarding, connection)
    forwarding.count = forwarding.count + 1
    while forwarding.count >= MOST_CONNECTIONS do
      forwarding.room:wait()
    end
  end
end

local Forward = {}
local new_forward, state_of

function Forward:close()
  local forwarding = state_of(self) --[[@as klua.Forwarding]]
  forwarding.listener:close()
  forwarding.acceptor:cancel()
  for connection, carrier in pairs(forwarding.carriers) do
    carrier:cancel()
    connection:close()
  end
  forwarding.carriers = {}
end

local function describe(self)
  return ("%s -> %s"):format(self.url, state_of(self).place.object)
end

new_forward, state_of = private.class("klua.Forward", Forward, Forward.close, describe)

---@param client klua.Client
---@param target klua.Target
---@param port integer|string
---@param opts? klua.ForwardOpts
---@return klua.Forward
function M.forward(client, target, port, opts)
  native_client.check(client)
  local wanted, checked = checked_port(port), options.check(opts, OPTIONS)
  if (checked.local_port or 0) > HIGHEST_PORT then
    errors.invalid("option 'local_port' must be at most %d", HIGHEST_PORT)
  end
  tunnel.check_guards(client, VERB, target, checked, "portforward")
  local place = targets.address(client, VERB, target, checked)
  local pod_port = port_of_pods(place, wanted)
  local left = { namespace = checked.namespace, timeout = options.time_left(place.deadline) }
  local pod, pod_place = targets.pod(client, VERB, target, left)
  tunnel.check_running(pod_place, pod)
  number_in(pod_place, pod, pod_port)
  ask_permission(pod_place)
  local listener, local_port = sys.listen(checked.local_port or 0)
  ---@type klua.Forwarding
  local forwarding = {
    client = client,
    target = values.copy(target),
    place = place,
    namespace = checked.namespace,
    timeout = checked.timeout or client.timeout,
    port = pod_port,
    listener = listener,
    carriers = {},
    count = 0,
    room = task.signal(),
  }
  forwarding.acceptor = task.spawn_background(accept_all, forwarding)
  return new_forward(forwarding, { port = local_port, url = "http://127.0.0.1:" .. local_port })
end

return M
