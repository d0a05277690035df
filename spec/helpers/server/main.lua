-- The scripted server's process: HTTP/1.1 on loopback, a coroutine for each connection.
package.path = "./?.lua;" .. package.path
local Reply = require "spec.helpers.server.reply"
local serialize = require "spec.helpers.server.serialize"
local socket = require "socket"
local unescape = require("socket.url").unescape

local OWN_VERSION_REQUEST = "/version?timeout=32s"

local folder = arg[1]
local settings = dofile(folder .. "/settings.lua")
local log = assert(io.open(folder .. "/requests", "ab"))
local request_count, state = 0, {}

-- For each coroutine, what it last yielded.
local waiting = {}

local function spawn(fn)
  waiting[coroutine.create(fn)] = { nil, 0 }
end

local function read_request(reply)
  local method, target = reply:receive("*l"):match "^(%S+) (%S+) HTTP/"
  if not method then
    reply:close()
  end
  local request = { method = method, target = target, path = target:match "[^?]*" }
  request.query, request.headers = {}, {}
  for name, value in (target:match "%?(.*)" or ""):gmatch "([^&=]+)=?([^&]*)" do
    request.query[unescape(name)] = unescape((value:gsub("+", " ")))
  end
  while true do
    local name, value = reply:receive("*l"):match "^([^:]+):%s*(.*)"
    if not name then
      break
    end
    local earlier = request.headers[name:lower()]
    request.headers[name:lower()] = earlier and earlier .. ", " .. value or value
  end
  local size = tonumber(request.headers["content-length"]) or 0
  request.body = size > 0 and reply:receive(size) or ""
  return request
end

local function client_name(tls)
  local certificate = tls:getpeercertificate()
  for _, part in ipairs(certificate and certificate:subject() or {}) do
    if part.name == "commonName" then
      return part.value
    end
  end
end

local function handle(request, reply, connection)
  request_count = request_count + 1
  request.number, request.connection = request_count, connection
  if settings.tls then
    request.client, request.server_name = client_name(reply.socket), reply.socket:getsniname()
  end
  log:write(string.pack("s4", serialize(request, "request"))):flush()
  local status, body, headers = settings.handler(request, reply, state)
  if status or not reply.answered then
    reply:send(status or 404, body, headers)
  end
end

local function converse(reply, connection)
  if settings.tls then
    reply:handshake(settings.tls)
  end
  while true do
    local request = read_request(reply)
    reply.request, reply.answered = request, false
    if settings.version and request.target == OWN_VERSION_REQUEST then
      reply:send(200, { gitVersion = settings.version })
    else
      handle(request, reply, connection)
    end
    reply:finish()
  end
end

local function accept_all(listener)
  for connection = 1, math.maxinteger do
    local tcp = listener:accept()
    while not tcp do
      coroutine.yield(listener, "read")
      tcp = listener:accept()
    end
    spawn(function()
      local reply = Reply.new(tcp)
      reply.spawn, reply.gates = spawn, folder .. "/gate-"
      local _, problem = pcall(converse, reply, connection)
      if problem ~= Reply.ENDED then
        io.stderr:write(tostring(problem), "\n")
      end
      reply.socket:close()
    end)
  end
end

local function run_once()
  local sockets, wake_at = { read = {}, write = {} }, socket.gettime() + 1
  for _, wait in pairs(waiting) do
    if wait[1] then
      table.insert(sockets[wait[2]], wait[1])
    else
      wake_at = math.min(wake_at, wait[2])
    end
  end
  local readable, writable =
    socket.select(sockets.read, sockets.write, math.max(0, wake_at - socket.gettime()))
  local ready, due = { read = readable, write = writable }, {}
  for thread, wait in pairs(waiting) do
    if wait[1] and ready[wait[2]][wait[1]] or not wait[1] and wait[2] <= socket.gettime() then
      due[#due + 1] = thread
    end
  end
  for _, thread in ipairs(due) do
    local _, subject, condition = assert(coroutine.resume(thread))
    waiting[thread] = condition and { subject, condition }
  end
end

local listener = assert(socket.bind(settings.host, settings.port, 512))
listener:settimeout(0)
spawn(function()
  accept_all(listener)
end)
io.stdout:write("listening on ", (select(2, listener:getsockname())), "\n"):flush()
while true do
  run_once()
end
