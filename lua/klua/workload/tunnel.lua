-- Opens the WebSocket of an exec or a forward, past the guards.
local address = require "klua.resource.address"
local base64 = require "klua.base.base64"
local gate = require "klua.resource.gate"
local sys = require "klua.native.sys"
local targets = require "klua.workload.targets"
local values = require "klua.base.values"

local tunnel = {}

tunnel.V4, tunnel.V5 = "v4.channel.k8s.io", "v5.channel.k8s.io"

local ACCEPT_SUFFIX = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11" -- RFC 6455
local KEY_SIZE = 16

---@class klua.TunnelRequest
---@field subresource "exec"|"portforward"
---@field query? string[]
---@field protocol string
---@field repeatable? boolean
---@field send? fun(target: klua.Address, message: klua.Message): any Default: through the gate.

---@param key string
---@return string
local function answer_to(key)
  local digest = sys.hash("sha1", key .. ACCEPT_SUFFIX):gsub("%x%x", function(digits)
    return string.char(tonumber(digits, 16))
  end)
  return base64.encode(digest)
end

---@param place klua.Address Of a pod.
---@param request klua.TunnelRequest
---@return klua.Channels
function tunnel.open(place, request)
  local key = base64.encode(sys.random(KEY_SIZE))
  local headers = { "Connection", "Upgrade", "Upgrade", "websocket" }
  values.append(headers, { "Sec-WebSocket-Version", "13", "Sec-WebSocket-Key", key })
  values.append(headers, { "Sec-WebSocket-Protocol", request.protocol })
  ---@type klua.Upgraded
  local reply = (request.send or gate.send)(
    address.with(place, { subresource = request.subresource }),
    { upgrade = true, query = request.query, headers = headers, repeatable = request.repeatable }
  )
  if reply.accept == answer_to(key) and reply.protocol == request.protocol then
    return reply.channels
  end
  reply.channels:close()
  local problem = "the server did not answer with a WebSocket that speaks " .. request.protocol
  error(address.failure(place, request.repeatable and "Failed" or "OutcomeUnknown", problem))
end

---Lets the guards that refuse every tunnel do so first. Under a plan, the pod may not even exist.
---@param client klua.Client
---@param verb string
---@param target any
---@param opts table Checked options.
---@param subresource "exec"|"portforward"
function tunnel.check_guards(client, verb, target, opts, subresource)
  if client.dry_run or client.read_only then
    local place = targets.address(client, verb, target, opts)
    gate.send(address.with(place, { subresource = subresource }), { upgrade = true })
  end
  sys.guards() -- The sandbox refuses it.
end

---@param place klua.Address
---@param pod klua.Object
function tunnel.check_running(place, pod)
  local phase = values.dig(pod, "status", "phase")
  if phase == "Succeeded" or phase == "Failed" then
    error(address.failure(place, "Failed", ("the pod has ended: it is %s"):format(phase)))
  elseif not values.dig(pod, "spec", "nodeName") then
    error(address.failure(place, "Failed", "the pod is not running: it has no node yet"))
  end
end

return tunnel
