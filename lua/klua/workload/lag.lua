-- Tells whether the reader of a stream has fallen so far behind that the node is held up.
--
-- The API server pings the node during an exec that speaks v5. A node that has written all and
-- closed answers with a reset, which drops what it has yet to deliver. The API server then reports
-- a status of 0, and nothing in the stream shows the loss.
local BUFFERED_AT_MOST = 16 << 20 -- between the node and klua
local BUFFERED_AT_LEAST = 256 << 10
local HARMLESS_SECONDS = 1

---@class klua.Lag
---@field private _seconds number By which the reader was slower than the stream, of late.
---@field private _backlog integer Bytes that have come since that was harmless.
local Lag = {}
Lag.__index = Lag

---@param size integer Of a piece.
---@param busy number Seconds that the reader spent on the piece before.
---@param idle number Seconds that it then waited for this one.
function Lag:note(size, busy, idle)
  local still_counts = self._seconds * (1 - size / BUFFERED_AT_MOST)
  self._seconds = math.max(0, still_counts + busy - idle)
  self._backlog = self._seconds > HARMLESS_SECONDS and self._backlog + size or 0
end

---@return boolean
function Lag:holds_up_node()
  return self._backlog >= BUFFERED_AT_LEAST
end

---@return klua.Lag
return function()
  return setmetatable({ _seconds = 0, _backlog = 0 }, Lag)
end
