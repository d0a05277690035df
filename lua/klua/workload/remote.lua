-- A command in a container, with the methods of a local klua.Child.
local address = require "klua.resource.address"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local json = require "klua.native.json"
local new_lag = require "klua.workload.lag"
local output = require "klua.system.output"
local values = require "klua.base.values"

local STDIN, STATUS, RESIZE, CLOSE = 0, 3, 4, 255
local STREAMS = { "stdout", "stderr" }
local MESSAGE_SIZE = 32 << 10
local STATUS_MAX_SIZE = 1 << 20

local TOO_SLOW = "the outcome is unknown, as the output was taken so slowly that its end may be "
  .. "lost: with stdin, keep the output or write it to a file, and work on it afterwards"

---@class klua.Remote: klua.Child
---@field private _place klua.Address
---@field private _channels klua.Channels
---@field private _report klua.Sink The text of the Status.
---@field private _status? integer
---@field private _input string
---@field private _sent integer
---@field private _input_ends? boolean
---@field private _lag klua.Lag
---@field private _read_at number
local Remote = {}
Remote.__index = Remote

---@param bytes string
function Remote:send(bytes)
  self._input, self._sent = bytes, 0
end

---Input that the command no longer takes is dropped, as by a pipe.
function Remote:flush()
  local takes_more = true
  while takes_more and self._sent < #self._input do
    local piece = self._input:sub(self._sent + 1, self._sent + MESSAGE_SIZE)
    self._sent = self._sent + #piece
    takes_more = self._channels:send(STDIN, piece)
  end
end

function Remote:end_input()
  if self._input_ends then
    self._channels:send(CLOSE, string.char(STDIN))
  end
end

---@param columns integer
---@param rows integer
function Remote:resize(columns, rows)
  self._channels:send(RESIZE, json.encode { Width = columns, Height = rows })
end

---@param deadline? number
---@return string? piece
---@return string? stream
function Remote:read(deadline)
  local asked_at = core.now()
  local piece, channel = self._channels:read(deadline)
  local now = core.now()
  self._lag:note(#(piece or ""), asked_at - self._read_at, now - asked_at)
  self._read_at = now
  if channel == STATUS then
    self._report.take(piece --[[@as string]])
  elseif STREAMS[channel] then
    return piece, STREAMS[channel]
  end
end

---@param status table
---@return integer?
local function exit_code_of(status)
  if status.status == "Success" then
    return 0
  end
  local causes = values.dig(status, "details", "causes")
  for _, cause in ipairs(type(causes) == "table" and causes or {}) do
    local code = values.dig(cause, "reason") == "ExitCode"
      and math.tointeger(tonumber(cause.message))
    if code and code ~= 0 then
      return code
    end
  end
end

---Raises if the command could not be run, or the stream has ended without saying how it went.
---@return integer?
function Remote:status()
  local state, problem = self._channels:state()
  if self._status or state == "open" then
    return self._status
  end
  local status = errors.catch("Invalid", json.decode, self._report.finish())
  if not (values.is_map(status) and status.status) then
    local message = "the outcome is unknown, as the stream ended before the exit status came: "
      .. (problem or "the server closed it")
    error(address.failure(self._place, "OutcomeUnknown", message))
  end
  if status.status == "Success" and self._input_ends and self._lag:holds_up_node() then
    error(address.failure(self._place, "OutcomeUnknown", TOO_SLOW))
  end
  self._status = exit_code_of(status)
  return self._status
    or error(address.failure(self._place, "Failed", tostring(status.message or status.reason)))
end

function Remote:close()
  self._channels:close()
end

---@param place klua.Address For errors.
---@param channels klua.Channels
---@param input_ends boolean Whether the server is to be told of the input's end, which takes v5.
---@return klua.Remote
return function(place, channels, input_ends)
  return setmetatable({
    _place = place,
    _channels = channels,
    _report = output.kept("the status of the command", STATUS_MAX_SIZE),
    _input = "",
    _sent = 0,
    _input_ends = input_ends,
    _lag = new_lag(),
    _read_at = core.now(),
  }, Remote)
end
