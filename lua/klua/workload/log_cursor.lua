-- A place in a container's log, and how to find it again in a stream that starts a little earlier.
--
-- The server starts a stream only at a whole second. Many lines may share a timestamp, and those of
-- stdout and stderr may be out of order. So the place is the first line that had the latest
-- timestamp, its anchor, and the number of lines since.
local errors = require "klua.base.errors"
local time = require "klua.base.time"

local NANOSECONDS = 1000000000
local STAMP = "^(%d%d%d%d%-%d%d%-%d%dT%d%d:%d%d:%d%d)%.?(%d*)([Z+-][%d:]*) ()"

---@class klua.LogCursor
---@field latest? integer The latest timestamp so far, in nanoseconds.
---@field anchor? string
---@field has_lines? boolean
---@field has_overlap? boolean This stream has had a line that is not new, so it is of the same log.
---@field private _count integer Of the lines from the anchor on.
---@field private _earliest integer The earliest timestamp among those.
---@field private _is_seeking? boolean
---@field private _to_skip integer
---@field private _clock? string What `_second` was parsed from, with `_zone`.
---@field private _zone? string
---@field private _second? integer
local Cursor = {}
Cursor.__index = Cursor

---@param line string
---@return integer? nanoseconds Nil for a line without a timestamp.
---@return integer start Of the text.
function Cursor:stamp_of(line)
  local clock, fraction, zone, start = line:match(STAMP)
  if clock and (clock ~= self._clock or zone ~= self._zone) then
    self._clock, self._zone, self._second =
      clock, zone, errors.catch("Invalid", time.parse, clock .. zone)
  end
  if not (clock and self._second) then
    return nil, 1
  elseif #fraction ~= 9 then
    fraction = (fraction .. "000000000"):sub(1, 9)
  end
  return self._second * NANOSECONDS + tonumber(fraction), start
end

---Prepares for a new stream.
---@return string? time From which to ask for it; nil before the first timestamp.
function Cursor:rewind()
  self._is_seeking, self._to_skip, self.has_overlap = self.latest ~= nil, 0, false
  -- A second more, for a line that was stamped earlier than the last one but written later.
  return self.latest and time.format(self._earliest // NANOSECONDS - 1)
end

---Gives up the anchor, which the log no longer has. Any later line is new.
function Cursor:drop_anchor()
  self.anchor, self._earliest = nil, self.latest
end

---Judges the stream's next line. "stranger" is a later line in a stream that lacks the place.
---@param line string
---@param stamp? integer
---@return "old"|"new"|"stranger"
function Cursor:judge(line, stamp)
  if self._to_skip > 0 then
    self._to_skip = self._to_skip - 1
    return "old"
  elseif not self._is_seeking then
    return "new"
  elseif stamp and stamp > self.latest then
    self._is_seeking = false
    return (self.has_overlap or not self.anchor) and "new" or "stranger"
  elseif line == self.anchor then
    self._is_seeking, self._to_skip = false, self._count - 1
  end
  self.has_overlap = true
  return "old"
end

---Moves past a new line.
---@param line string
---@param stamp? integer
function Cursor:advance(line, stamp)
  self.has_lines = true
  if stamp and (not self.latest or stamp > self.latest) then
    self.latest, self._earliest, self.anchor, self._count = stamp, stamp, line, 1
  elseif self.latest then
    self._count, self._earliest = self._count + 1, math.min(self._earliest, stamp or self.latest)
  end
end

---@return klua.LogCursor
return function()
  return setmetatable({ _count = 0, _to_skip = 0 }, Cursor)
end
