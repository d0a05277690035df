-- Carries connections from a loopback port of the machine to the node's API server. A socket
-- stays in the network where it was made, so one process can accept outside and connect inside.
--   relay.lua listen COMMAND...   outside: runs the command with the socket as descriptor 3
--   relay.lua serve               inside
local uv = require "luv"

local SOCKET = 3
local API_PORT = 443
local MAX_QUEUED = 1 << 20

local function listen(program, ...)
  local socket = uv.new_tcp()
  assert(socket:bind("127.0.0.1", 0))
  local file = assert(io.open("/run/shared/port", "w"))
  file:write(socket:getsockname().port):close()
  assert(uv.spawn(program, { args = { ... }, stdio = { 0, 1, 2, socket:fileno() } }, os.exit))
end

---Reads no faster than `to` takes it. Calls `done` at the end, or with an error.
local function copy(from, to, done)
  local is_paused, on_read = false, nil
  local function on_written(problem)
    if problem then
      done(problem)
    elseif is_paused and to:get_write_queue_size() == 0 and not from:is_closing() then
      is_paused = false
      from:read_start(on_read)
    end
  end
  function on_read(problem, bytes)
    if problem then
      done(problem)
    elseif not bytes then
      to:shutdown(done)
    elseif to:write(bytes, on_written) and to:get_write_queue_size() > MAX_QUEUED then
      is_paused = true
      from:read_stop()
    end
  end
  from:nodelay(true)
  from:read_start(on_read)
end

local function relay(client)
  local server, open_directions = uv.new_tcp(), 2
  local function done(problem)
    open_directions = open_directions - 1
    if (problem or open_directions == 0) and not client:is_closing() then
      client:close()
      server:close()
    end
  end
  server:connect("127.0.0.1", API_PORT, function(problem)
    if problem then
      return done(problem)
    end
    copy(client, server, done)
    copy(server, client, done)
  end)
end

local function serve()
  uv.new_signal():start("sigpipe", function() end)
  local socket = uv.new_tcp()
  assert(socket:open(SOCKET))
  assert(socket:listen(1024, function()
    local client = uv.new_tcp()
    socket:accept(client)
    relay(client)
  end))
end

if arg[1] == "listen" then
  listen(table.unpack(arg, 2))
else
  serve()
end
uv.run()
