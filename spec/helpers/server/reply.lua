-- One connection of the scripted server: what a handler can do with it. Every wait yields
-- (socket, "read" or "write") or (nil, the time to wake at) to the loop in main.lua.
local json = require "dkjson"
local socket = require "socket"

local Reply = {}
Reply.__index = Reply

-- Raised to leave the handler when the connection is over.
Reply.ENDED = {}
local DRIBBLE_PAUSE = 0.002

---@private
function Reply:_await(problem, usual)
  local direction = ({ timeout = usual, wantread = "read", wantwrite = "write" })[problem]
  if not direction then
    error(Reply.ENDED)
  end
  coroutine.yield(self.socket, direction)
end

function Reply:handshake(settings)
  self.socket = assert(require("ssl").wrap(self.tcp, settings))
  self.socket:settimeout(0)
  while true do
    local done, problem = self.socket:dohandshake()
    if done then
      return
    end
    self:_await(problem, "read")
  end
end

---@param pattern "*l"|integer
function Reply:receive(pattern)
  local received = ""
  while true do
    local wanted = pattern == "*l" and pattern or pattern - #received
    local data, problem, partial = self.socket:receive(wanted)
    received = received .. (data or partial)
    if data then
      return received
    end
    self:_await(problem, "read")
  end
end

---Whatever has arrived, once something has.
function Reply:receive_some()
  while true do
    local data, problem, partial = self.socket:receive(65536)
    if data or partial ~= "" then
      return data or partial
    end
    self:_await(problem, "read")
  end
end

function Reply:raw(bytes)
  self.answered = true
  local sent = 0
  while sent < #bytes do
    local last, problem, partial = self.socket:send(bytes, sent + 1)
    sent = math.tointeger(last or partial)
    if not last then
      self:_await(problem, "write")
    end
  end
end

local function head(status, headers, framing)
  local lines, typed = { ("HTTP/1.1 %d Scripted"):format(status), framing }, false
  for name, values in pairs(headers or {}) do
    typed = typed or name:lower() == "content-type"
    for _, value in ipairs(type(values) == "table" and values or { values }) do
      lines[#lines + 1] = name .. ": " .. value
    end
  end
  lines[#lines + 1] = not typed and "Content-Type: application/json" or nil
  return table.concat(lines, "\r\n") .. "\r\n\r\n"
end

function Reply:send(status, body, headers)
  body = type(body) == "table" and json.encode(body) or body or ""
  self:raw(head(status, headers, "Content-Length: " .. #body) .. body)
end

function Reply:start(status, headers)
  self.streaming = true
  self:raw(head(status or 200, headers, "Transfer-Encoding: chunked"))
end

---A table is sent as one line of JSON. With `size`, in pieces of that many bytes.
function Reply:chunk(bytes, size)
  bytes = type(bytes) == "table" and json.encode(bytes) .. "\n" or bytes
  local step = size or math.max(#bytes, 1)
  for first = 1, #bytes, step do
    local piece = bytes:sub(first, first + step - 1)
    self:raw(("%x\r\n%s\r\n"):format(#piece, piece))
    if size then
      self:sleep(DRIBBLE_PAUSE)
    end
  end
end

function Reply:finish()
  if self.streaming then
    self.streaming = false
    self:raw "0\r\n\r\n"
  end
end

function Reply.sleep(_, seconds)
  coroutine.yield(nil, socket.gettime() + seconds)
end

function Reply:wait_for(gate)
  while not os.rename(self.gates .. gate, self.gates .. gate) do
    self:sleep(0.01)
  end
end

---Says nothing more until the client hangs up.
function Reply:stall()
  while true do
    self:receive(1)
  end
end

function Reply.close()
  error(Reply.ENDED)
end

-- A TLS object whose descriptor was closed under it must never be collected.
local abandoned = {}

function Reply:reset()
  if self.socket ~= self.tcp then
    self.tcp:setfd(self.socket:getfd())
    abandoned[#abandoned + 1], self.socket = self.socket, self.tcp
  end
  self.tcp:setoption("linger", { on = true, timeout = 0 })
  self:close()
end

---@private
function Reply:_copy_to(other)
  pcall(function()
    while true do
      other:raw(self:receive_some())
    end
  end)
  pcall(other.tcp.shutdown, other.tcp, "send")
end

---Answers a CONNECT, and relays to the port that it names, always on loopback.
function Reply:tunnel(port)
  local host = self.request.target:find "^%[::1%]" and "::1" or "127.0.0.1"
  local tcp = socket.connect(host, port or self.request.target:match "%d+$")
  if not tcp then
    return self:send(502)
  end
  local far = Reply.new(tcp)
  self:raw "HTTP/1.1 200 Connected\r\n\r\n"
  self.spawn(function()
    far:_copy_to(self)
  end)
  self:_copy_to(far)
  self:close()
end

function Reply.new(tcp)
  tcp:settimeout(0)
  tcp:setoption("tcp-nodelay", true)
  return setmetatable({ tcp = tcp, socket = tcp }, Reply)
end

return Reply
