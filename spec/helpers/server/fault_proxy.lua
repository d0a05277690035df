-- Handlers that make the scripted server a faulty proxy for the real one. They run in its process.
local Reply = require "spec.helpers.server.reply"
local socket = require "socket"

local proxy = {}

local BYTES_BETWEEN_FAULTS = 400000

local function chance(probability)
  return math.random() < probability
end

local function dial(cluster)
  return Reply.new(assert(socket.connect("127.0.0.1", cluster.port)))
end

local function dial_tls(cluster)
  local far = dial(cluster)
  far:handshake { mode = "client", protocol = "any", verify = "peer", cafile = cluster.ca_file }
  return far
end

local function break_off(reply)
  local ways = { reply.reset, reply.reset, reply.close, reply.close, reply.stall }
  ways[math.random(#ways)](reply)
end

local function send_part(reply, bytes)
  reply:raw(bytes:sub(1, math.random(#bytes) - 1))
end

---Returns the status and the headers of the real server's answer.
local function forward(far, cluster, request)
  local lines = { ("%s %s HTTP/1.1"):format(request.method, request.target) }
  request.headers.authorization = "Bearer " .. cluster.token
  for name, value in pairs(request.headers) do
    lines[#lines + 1] = name .. ": " .. value
  end
  far:raw(table.concat(lines, "\r\n") .. "\r\n\r\n" .. request.body)
  local status, headers = tonumber(far:receive("*l"):match " (%d+)"), {}
  while true do
    local name, value = far:receive("*l"):match "^([^:]+): (.*)"
    if not name then
      return status, headers
    end
    headers[name:lower()] = value
  end
end

local function chunks_of(far)
  return function()
    local size = tonumber(far:receive "*l", 16)
    local chunk = far:receive(size + 2):sub(1, size)
    return size > 0 and chunk or nil
  end
end

local function read_body(far, headers)
  if headers["content-length"] then
    return far:receive(tonumber(headers["content-length"]))
  end
  local chunks = {}
  for chunk in chunks_of(far) do
    chunks[#chunks + 1] = chunk
  end
  return table.concat(chunks)
end

local function relay_stream(far, reply)
  reply:start()
  for chunk in chunks_of(far) do
    if chance(0.005) then
      reply:chunk(chunk:sub(1, math.random(#chunk)))
      return chance(0.3) or break_off(reply)
    end
    reply:chunk(chunk)
  end
end

local function fail_before(reply)
  if chance(0.3) then
    break_off(reply)
  end
  reply:send(chance(0.5) and 429 or 503, "busy", { ["Retry-After"] = chance(0.7) and "0" or nil })
end

---With no Content-Length, the end of the connection passes for the end of the body.
local function fail_after(reply, status, body)
  if chance(0.2) then
    return reply:send(chance(0.5) and 502 or 504, "no answer")
  elseif chance(0.7) then
    local length = chance(0.7) and "Content-Length: " .. #body or "Connection: close"
    local head = "HTTP/1.1 %d Cut\r\nContent-Type: application/json\r\n%s\r\n\r\n"
    send_part(reply, head:format(status, length) .. body)
  end
  break_off(reply)
end

---Passes on one request. One in ten fails, before or after the real server has seen it.
local function relay_request(cluster, request, reply, idle)
  if chance(0.05) then
    return fail_before(reply)
  end
  local far = table.remove(idle) or dial_tls(cluster)
  request.headers["accept-encoding"] = nil
  local status, headers = forward(far, cluster, request)
  if status == 200 and request.query.watch then
    return relay_stream(far, reply)
  end
  local body = read_body(far, headers)
  idle[#idle + 1] = far
  if chance(0.05) then
    return fail_after(reply, status, body)
  end
  reply:send(status, body, { ["Retry-After"] = headers["retry-after"] })
end

local function copy_until_fault(from, to)
  local bytes = from:receive_some()
  while not chance(#bytes / BYTES_BETWEEN_FAULTS) do
    to:raw(bytes)
    bytes = from:receive_some()
  end
  send_part(to, bytes)
end

---Answers a CONNECT, and cuts the encrypted bytes off, which hits every call on the connection.
local function relay_bytes(cluster, reply)
  local far = dial(cluster)
  reply:raw "HTTP/1.1 200 Connected\r\n\r\n"
  reply.spawn(function()
    pcall(copy_until_fault, reply, far)
    pcall(far.tcp.shutdown, far.tcp, "send")
  end)
  copy_until_fault(far, reply)
  break_off(reply)
end

function proxy.handle(cluster, seed, request, reply, state)
  if not state.idle then
    state.idle = {}
    math.randomseed(seed)
  end
  if request.method == "CONNECT" then
    relay_bytes(cluster, reply)
  end
  relay_request(cluster, request, reply, state.idle)
end

---Rounds the timestamps down to tenths of a second, so that many lines share one. It ends the
---stream within the line of the number `last`, if there is one, in order or not.
local function relay_log(far, reply, last)
  local rest, count = "", 0
  for chunk in chunks_of(far) do
    rest = rest .. chunk
    for line in rest:gmatch "[^\n]*\n" do
      line = line:gsub("^(%S+%.%d)%d+", "%100000000")
      count = count + 1
      if count == last then
        reply:chunk(line:sub(1, math.random(#line)))
        return chance(0.5) or reply:close()
      end
      reply:chunk(line)
    end
    rest = rest:match "[^\n]*$"
  end
  reply:chunk(rest)
end

---Passes every request on, and cuts only the logs that are followed. Each request may get up to
---`lines` further than the one before, since a resumed stream starts with lines that are not new.
function proxy.cut_logs(cluster, seed, lines, request, reply)
  math.randomseed(seed, request.number)
  local far = dial_tls(cluster)
  request.headers["accept-encoding"] = nil
  local status, headers = forward(far, cluster, request)
  if status ~= 200 or headers["content-length"] then
    return reply:send(status, read_body(far, headers))
  end
  reply:start()
  if request.path:find "/log$" then
    return relay_log(far, reply, request.query.follow and math.random(lines * request.number))
  end
  for chunk in chunks_of(far) do
    reply:chunk(chunk)
  end
end

return proxy
