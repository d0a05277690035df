-- Follows one run of one container to its end, over as many requests as that takes.
--
-- A stream that closes says nothing: the container may have ended, or a proxy may have had enough.
-- The pod's status tells which. Each request is one of these steps:
--   tail      the last lines so far, which give a place to go on from
--   follow    from that place on
--   rest      what is left, once the run has ended
--   previous  the same, once the next run has taken its place
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local new_cursor = require "klua.workload.log_cursor"
local options = require "klua.base.options"
local send = require "klua.resource.send"
local stream = require "klua.workload.log_stream"
local task = require "klua.native.task"

local follower = {}

local FIRST_PAUSE, LONGEST_PAUSE = 0.05, 2
-- Where the pod may not be read, a run has ended once this many streams in a row have closed soon,
-- with nothing new. The node closes the stream of an ended run at once.
local EMPTY_STREAMS, SOON = 2, 5

---@class klua.FollowedSource: klua.LogSource
---@field uid? string Of the pod.
---@field run? integer Default: the one that the first stream is of.
---@field cursor? klua.LogCursor Of the run before.

---@class klua.LogFollower: klua.LogReader
---@field cursor klua.LogCursor
---@field private _source klua.FollowedSource
---@field private _step? "tail"|"follow"|"rest"|"previous" Nil at the end.
---@field private _lines? klua.Lines
---@field private _started number
---@field private _opened? number When the last stream was.
---@field private _failing_since? number
---@field private _fruitless integer Requests since the last new line.
---@field private _empty integer See EMPTY_STREAMS.
---@field private _cut? klua.Error What broke the last stream that followed, if it broke.
---@field private _unfinished? string A last line without a newline. More of it may come.
---@field private _is_blind? boolean The pod may not be read.
---@field private _if_rotated? string The step to go back to if the previous run lacks the place.
local Follower = {}
Follower.__index = Follower

---@param err klua.Error
---@return boolean
function follower.is_transient(err)
  local code = err.code or 0
  return err.reason == "Unreachable" or err.reason == "Timeout" or code == 429 or code >= 500
end

---@param err klua.Error
---@return boolean
local function is_log_missing(err)
  return err.reason == "NotFound" or err.reason == "BadRequest"
end

---@private
function Follower:_hang_up()
  if self._lines then
    self._lines:close()
    self._lines = nil
  end
end

function Follower:close()
  self._step, self._unfinished = nil, nil
  self:_hang_up()
end

Follower.__close = Follower.close

---Goes on with another step, unless it was closed while it waited.
---@private
---@param step? string
function Follower:_go(step)
  self:_hang_up()
  self._step = self._step and step
end

---Ends a log whose rest cannot be read. After a stream that closed in order, there is none.
---@private
function Follower:_give_up()
  self:_go(nil)
  local cut = self._cut
  if cut then
    local format = "the end of the log may be missing: %s, and then the container went"
    cut.message = format:format(cut.message)
    error(cut, 0)
  end
end

---What has become of the run. Nil if the pod may not be read.
---@private
---@return "running"|"ended"|"restarted"|"deleted"|"replaced"|nil
function Follower:_look()
  local source = self._source
  if self._is_blind then
    return nil
  end
  local pod, err = errors.catch(function(err)
    return err.reason == "Forbidden" or err.reason == "NotFound"
  end, send.request, stream.address(source))
  if err then
    self._is_blind = err.reason == "Forbidden"
    return not self._is_blind and "deleted" or nil
  elseif source.uid and pod.metadata.uid ~= source.uid then
    return "replaced"
  end
  local run, is_running = stream.run_of(pod, source.container)
  source.uid, source.run = pod.metadata.uid, source.run or run
  if run and run > source.run then
    return "restarted"
  end
  -- The node may serve a log before the status says that there is one.
  return (is_running or not run) and "running" or "ended"
end

---@private
---@return klua.LogSource
function Follower:_request()
  local source, step = self._source, self._step
  local request = options.merge(source, { timestamps = true })
  request.follow, request.previous, request.tail = step == "follow", step == "previous", nil
  local time = self.cursor:rewind()
  if time then
    request.since_time, request.since_seconds = time, nil
    return request
  elseif step == "tail" then
    request.tail = math.max(source.tail, 1)
  elseif source.tail and (self.cursor.has_lines or self._unfinished) then
    -- The tail gave no place: it had no timestamps, or no whole line.
    request.tail = self._unfinished and 1 or 0
  end
  if source.since_seconds and self._opened then
    request.since_seconds = source.since_seconds + core.now() - self._started
  end
  return request
end

---The stream does not have the place: it is of the next run, or the log has been rotated. Only the
---log of the previous run can tell which.
---@private
---@param has_later_lines? boolean
function Follower:_lose_place(has_later_lines)
  if self._step ~= "previous" then
    self._if_rotated = has_later_lines and self._step or nil
    return self:_go "previous"
  elseif not self._if_rotated then
    return self:_give_up()
  end
  local format = "%s: lines may be missing, as the log was rotated while the stream was broken"
  core.warn(format:format(self._source.place.object))
  self.cursor:drop_anchor()
  self:_go(self._if_rotated)
  self._if_rotated = nil
end

---Picks the step after a stream that followed, from what has become of the run.
---@private
function Follower:_decide()
  local state = self:_look()
  if state == "deleted" or state == "replaced" then
    self:_give_up()
  elseif
    state == "restarted"
    or state == "ended"
    or (not state and self._empty >= EMPTY_STREAMS)
  then
    self:_go(state == "restarted" and "previous" or "rest")
  end
end

---@private
function Follower:_open()
  if self._fruitless > 0 then
    task.sleep(math.min(FIRST_PAUSE * 2 ^ (self._fruitless - 1), LONGEST_PAUSE))
  end
  self._fruitless = self._fruitless + 1
  if self._opened and self._step == "follow" then
    self:_decide()
  end
  if not self._step then
    return
  end
  local lines = stream.start(self:_request())
  self._lines = lines
  local _, missing = errors.catch(function(err)
    return (self._opened or self._source.run) and is_log_missing(err)
  end, lines.open, lines)
  if missing and self._step == "previous" then
    return self:_lose_place()
  elseif missing then
    if not self._opened then
      core.warn(("%s: %s"):format(self._source.place.object, missing.message))
    end
    return self:_give_up()
  end
  self._opened = core.now()
  -- Only now is it known which run the stream is of.
  local state = self._step ~= "previous" and self:_look()
  if state == "replaced" then
    self:_give_up()
  elseif state == "restarted" then
    self:_go "previous"
  end
end

---Opens the next stream. Once there has been one, it keeps trying for as long as the timeout says.
---@private
function Follower:_connect()
  local _, err = errors.catch(follower.is_transient, self._open, self)
  if not err then
    self._failing_since = nil
    return
  end
  self:_hang_up()
  self._failing_since = self._failing_since or core.now()
  local may_retry = self._opened and core.now() < self._failing_since + self._source.patience
  -- With no step left, it has given up.
  if not (may_retry and self._step) then
    error(err, 0)
  end
end

---@private
---@param cut? klua.Error
function Follower:_after_stream(cut)
  local step, cursor = self._step, self.cursor
  self:_hang_up()
  if not step then
    return
  elseif cursor.has_lines and not cursor.latest and (cut or step ~= "tail") then
    -- This node gives no timestamps, so there is no place to go on from.
    self:_go(nil)
    if cut then
      error(cut, 0)
    end
  elseif step == "follow" then
    local has_lasted = core.now() - self._opened >= SOON
    self._cut, self._fruitless = cut, has_lasted and 0 or self._fruitless
    self._empty = (cut or has_lasted or self._fruitless == 0) and 0 or self._empty + 1
  elseif step == "tail" then
    self:_go((cut and not cursor.latest) and "tail" or "follow")
    self._fruitless = cut and self._fruitless or 0
  elseif not cut and cursor.anchor and not (cursor.has_overlap or self._fruitless == 0) then
    self:_lose_place()
  elseif not cut then
    self:_go(nil)
  end
end

---Reads one line of the stream, and returns it if it is new.
---@private
---@return string?
function Follower:_read()
  local source, cursor, lines = self._source, self.cursor, self._lines --[[@as klua.Lines]]
  -- A log that is followed may be silent for any length of time.
  local deadline = self._step ~= "follow" and core.now() + source.patience or nil
  local ok, line, is_unfinished = pcall(lines.next, lines, deadline)
  if not ok then
    local err = line --[[@as klua.Error]]
    if not (errors.reason(err) and follower.is_transient(err)) then
      error(err, 0)
    end
    return self:_after_stream(err)
  elseif not line then
    return self:_after_stream()
  end
  local stamp, start = cursor:stamp_of(line)
  if is_unfinished and not stamp and cursor.latest then
    -- Half a timestamp, or the node's own words for a log that it cannot read.
    return nil
  end
  local verdict = cursor:judge(line, stamp)
  if verdict == "stranger" then
    self:_lose_place(true)
  elseif verdict == "new" and is_unfinished then
    self._unfinished = line
  elseif verdict == "new" then
    cursor:advance(line, stamp)
    self._fruitless, self._unfinished = 0, nil
    if not (self._step == "tail" and source.tail == 0) then
      return stream.text_of(line, source.timestamps and 1 or start)
    end
  end
end

---Waits for the next line. Nil once the run has ended. After a transient failure it may be
---called again.
---@return string?
function Follower:next()
  while self._step do
    if self._lines then
      local line = self:_read()
      if line then
        return line
      end
    else
      self:_connect()
    end
  end
  local last = self._unfinished
  if last then
    local stamp, start = self.cursor:stamp_of(last)
    self.cursor:advance(last, stamp)
    self._unfinished = nil
    return stream.text_of(last, self._source.timestamps and 1 or start)
  end
end

---@param source klua.FollowedSource It becomes the follower's.
---@return klua.LogFollower
function follower.start(source)
  local cursor = source.cursor or new_cursor()
  cursor:drop_anchor()
  return setmetatable({
    cursor = cursor,
    _source = source,
    _step = source.tail and "tail" or "follow",
    _started = core.now(),
    _fruitless = 0,
    _empty = 0,
  }, Follower)
end

return follower
