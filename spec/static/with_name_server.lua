-- with_name_server.lua COMMAND...: runs the command beside a DNS server on 127.0.0.1, for which
-- every name has that address. It is meant for a private network namespace.
local uv = require "luv"

local HEADER_SIZE, TYPE_A, AUTHORITATIVE_REPLY = 12, 1, 0x8580
-- The question's name, type A, class IN, a minute to live, and four bytes.
local ANSWER = string.pack(">I2I2I2I4s2", 0xC00C, TYPE_A, 1, 60, "\127\0\0\1")

local function reply_to(query)
  local _, record_type, _, after = string.unpack(">zI2I2", query, HEADER_SIZE + 1)
  local answers = record_type == TYPE_A and 1 or 0
  return query:sub(1, 2)
    .. string.pack(">I2I2I2I2I2", AUTHORITATIVE_REPLY, 1, answers, 0, 0)
    .. query:sub(HEADER_SIZE + 1, after - 1)
    .. ANSWER:rep(answers)
end

local socket = uv.new_udp()
assert(socket:bind("127.0.0.1", 53))
socket:recv_start(function(_, query, sender)
  if query then
    socket:try_send(reply_to(query), sender.ip, sender.port)
  end
end)
local how = { args = { table.unpack(arg, 2) }, stdio = { 0, 1, 2 } }
assert(uv.spawn(arg[1], how, function(code, signal)
  os.exit(signal > 0 and 128 + signal or code)
end))
uv.run()
