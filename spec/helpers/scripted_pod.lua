-- A scripted server with one running pod, "p", whose exec and port forwarding are WebSockets.
local helpers = require "spec.helpers"
local klua = require "klua"

local scripted = {}

local CORE = { resources = { { name = "pods", kind = "Pod", namespaced = true } } }
local POD = {
  metadata = { name = "p", namespace = "default" },
  spec = { nodeName = "n", containers = { { name = "main" } } },
  status = { phase = "Running" },
}
local ACCEPT = "printf '%s258EAFA5-E914-47DA-95CA-C5AB0DC85B11' | openssl sha1 -binary | base64"

scripted.CORE, scripted.POD = CORE, POD
scripted.SUCCESS = '{"status":"Success"}'

---@param first integer The first byte: 0x80 for a last frame, and the opcode.
local function frame(first, payload)
  local size = #payload < 126 and string.char(#payload)
    or #payload < 65536 and (">BI2"):pack(126, #payload)
    or (">BI8"):pack(127, #payload)
  return string.char(first) .. size .. payload
end
scripted.frame = frame

local function receive(reply)
  local first, size = ("BB"):unpack(reply:receive(2))
  assert(size & 0x80 ~= 0, "a client must mask its frames")
  size = size & 0x7F
  size = size == 126 and (">I2"):unpack(reply:receive(2)) or size
  local mask, at = { reply:receive(4):byte(1, 4) }, -1
  local payload = (size > 0 and reply:receive(size) or ""):gsub(".", function(byte)
    at = at + 1
    return string.char(byte:byte() ~ mask[at % 4 + 1])
  end)
  return first & 0x0F, payload
end

local function socket_of(request, reply)
  local ws = {}
  function ws.accept(protocol)
    local answer <close> = assert(io.popen(ACCEPT:format(request.headers["sec-websocket-key"])))
    local head = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
      .. "Sec-WebSocket-Accept: %s\r\nSec-WebSocket-Protocol: %s\r\n\r\n"
    protocol = protocol or request.headers["sec-websocket-protocol"]:match "[^,]*"
    reply:raw(head:format(answer:read "l", protocol))
  end
  function ws.send(channel, bytes)
    reply:raw(frame(0x82, string.char(channel) .. bytes))
  end
  function ws.receive()
    return receive(reply)
  end
  function ws.close()
    reply:raw(frame(0x88, "\3\232"))
    reply:stall()
  end
  return ws
end

---`handler(ws, request, reply, state)` gets each request for a WebSocket, but a forward's first,
---which names no port. `ws` has `accept([protocol])`, `send(channel, bytes)`, `close()`, and
---`receive()` for an opcode and a payload. Returns a client, a function that gives those requests,
---and the server.
---@param opts? table For the client.
---@param server_opts? table
function scripted.pod(handler, opts, server_opts)
  local server = helpers.server(function(request, reply, state)
    if request.path == "/api/v1" then
      return 200, CORE
    elseif not request.headers.upgrade then
      return 200, POD
    elseif request.target:find "/portforward$" then
      return 400, "a port is required"
    end
    return handler(socket_of(request, reply), request, reply, state)
  end, server_opts)
  local function requests()
    return helpers.private("klua.base.values").filter(server:requests(), function(request)
      return request.headers.upgrade
    end)
  end
  return klua.connect({ kubeconfig = server:kubeconfig() }):with(opts), requests, server
end

return scripted
