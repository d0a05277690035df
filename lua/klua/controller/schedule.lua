-- When each object is reconciled next. It sends nothing and starts no task.
local core = require "klua.native.core"
local queue = require "klua.controller.queue"
local values = require "klua.base.values"

local schedule = {}

local FIRST_BACKOFF, LONGEST_BACKOFF = 0.25, 300
-- A change during a reconcile, or this soon after it, may be the echo of its own writes.
local ECHO_WINDOW = 0.25
local FREE_ECHOES, FIRST_ECHO_PAUSE, LONGEST_ECHO_PAUSE = 10, 0.05, 10
local VERSIONS_KEPT = 8
-- One run in this many is for the backlog, so that a stream of changes cannot starve it.
local BACKLOG_SHARE = 4

---What is known of one object, from its creation to its deletion.
---@class klua.ScheduleEntry
---@field key string
---@field object klua.Object The cache's own table.
---@field handled string[] The latest resourceVersions that a reconcile was given, or wrote.
---@field failures integer In a row.
---@field echoes integer Runs in a row that a change followed at once.
---@field echoed? boolean Whether one followed the last run.
---@field finished_at? number
---@field last_error? string
---@field events? klua.EventHistory
---@field settled? table<string, true?> What the last run applied, and had nothing left to inherit.

---Whether each change is urgent, by its resourceVersion; by `true` for another object's change.
---@alias klua.HeldChanges table<string|true, boolean>

---@class klua.Schedule
---@field entries table<string, klua.ScheduleEntry?>
---@field dropped integer Objects that went while they were due.
---@field private _queue klua.Queue
---@field private _backlog klua.Queue What was there at the start, and has not changed since.
---@field private _taken integer
---@field private _running table<string, klua.HeldChanges?>
---@field private _signal klua.Signal
---@field private _kind string
local Schedule = {}
Schedule.__index = Schedule

---Keeps the event for this version of the object from causing another run.
---@param entry klua.ScheduleEntry
---@param obj klua.Object
function schedule.mark_handled(entry, obj)
  if not values.position(entry.handled, obj.metadata.resourceVersion) then
    table.insert(entry.handled, 1, obj.metadata.resourceVersion)
    entry.handled[VERSIONS_KEPT + 1] = nil
  end
end

---@param echoes integer
---@return number
local function echo_pause(echoes)
  return echoes < FREE_ECHOES and 0
    or math.min(FIRST_ECHO_PAUSE * 2 ^ (echoes - FREE_ECHOES), LONGEST_ECHO_PAUSE)
end

---@param failures integer In a row.
---@return number seconds Until the next try.
function schedule.backoff(failures)
  return math.min(FIRST_BACKOFF * 2 ^ (failures - 1), LONGEST_BACKOFF)
end

---Whether the entry's object still exists.
---@param entry klua.ScheduleEntry
---@return boolean
function Schedule:has(entry)
  return self.entries[entry.key] == entry
end

---Whether no later generation than that of `obj` has been seen, nor its deletion.
---@param entry klua.ScheduleEntry
---@param obj klua.Object
---@return boolean
function Schedule:is_current(entry, obj)
  local latest = entry.object.metadata
  return self:has(entry)
    and not latest.deletionTimestamp
    and (latest.generation or 0) <= (obj.metadata.generation or 0)
end

---@return integer
function Schedule:count_due()
  return self._queue:count_due(core.now()) + self._backlog:count_due(math.huge)
end

---@param entry klua.ScheduleEntry
---@return string
function Schedule:describe(entry)
  return ("%s %s"):format(self._kind, (entry.key:gsub("^/", "")))
end

---Asks for a run. An unknown key is ignored.
---@param key string
---@param urgent boolean It is not slowed down, even if it looks like an echo.
---@param version? string|true The object's new resourceVersion, if it is what changed.
function Schedule:wake(key, urgent, version)
  local entry, held = self.entries[key], self._running[key]
  version = version or true
  if not entry or values.position(entry.handled, version) then
    return
  elseif held then
    -- A write's event can overtake its reply, so only the end of the run tells whose it was.
    held[version] = held[version] or urgent
    return
  end
  local due = core.now()
  if not urgent and entry.finished_at and due < entry.finished_at + ECHO_WINDOW then
    entry.echoed, due = true, due + echo_pause(entry.echoes)
  end
  self._backlog:remove(key)
  self._queue:add(key, due)
  self._signal:notify()
end

---Takes an event of the controller's own type.
---@param key string
---@param obj? klua.Object Nil once it has gone.
---@param is_initial? boolean It is part of the first list.
function Schedule:record(key, obj, is_initial)
  local entry = self.entries[key]
  if not obj then
    self.entries[key] = nil
    local due = self._queue:remove(key) or self._backlog:remove(key)
    self.dropped = self.dropped + (due and due <= core.now() and 1 or 0)
    return
  end
  local old, new = entry and entry.object.metadata, obj.metadata
  if not entry or entry.object.metadata.uid ~= new.uid then
    old, entry = nil, { key = key, object = obj, handled = {}, failures = 0, echoes = 0 }
  end
  self.entries[key], entry.object = entry, obj
  if is_initial then
    return self._backlog:add(key, core.now())
  end
  local urgent = not old
    or old.generation ~= new.generation
    or old.deletionTimestamp ~= new.deletionTimestamp
  self:wake(key, urgent, new.resourceVersion)
end

---An object whose time has come. It is not given out again before `finish`.
---@return klua.ScheduleEntry?
---@return number due When it came; if there is none, when to ask again.
function Schedule:take()
  local from = self._queue
  local is_backlogs_turn = self._taken % BACKLOG_SHARE == BACKLOG_SHARE - 1
  if self._backlog:first() and (is_backlogs_turn or select(2, from:first()) > core.now()) then
    from = self._backlog
  end
  local key, due = from:first()
  if not key or due > core.now() then
    return nil, due
  end
  local entry = self.entries[key] --[[@as klua.ScheduleEntry]]
  from:remove(key)
  self._running[key], self._taken = {}, self._taken + 1
  local last_pause = echo_pause(entry.echoes)
  entry.echoes, entry.echoed = entry.echoed and entry.echoes + 1 or 0, false
  if last_pause < LONGEST_ECHO_PAUSE and echo_pause(entry.echoes) == LONGEST_ECHO_PAUSE then
    local format = "reconcile %s: every run is followed by a change, so it now runs every %d s; "
      .. "does it write a new value each time?"
    core.warn(format:format(self:describe(entry), LONGEST_ECHO_PAUSE))
  end
  return entry, due
end

---@param entry klua.ScheduleEntry
---@param ok boolean
---@param delay? number Seconds until the next run.
function Schedule:finish(entry, ok, delay)
  local key = entry.key
  local held = self._running[key]
  self._running[key], entry.finished_at = nil, core.now()
  entry.failures = ok and 0 or entry.failures + 1
  if delay and self:has(entry) then
    self._queue:add(key, entry.finished_at + delay)
  end
  for version, urgent in pairs(held or {}) do
    self:wake(key, urgent, version)
  end
end

---@param kind string
---@param signal klua.Signal Notified when an object may have become due.
---@return klua.Schedule
function schedule.new(kind, signal)
  return setmetatable({
    entries = {},
    dropped = 0,
    _queue = queue.new(),
    _backlog = queue.new(),
    _taken = 0,
    _running = {},
    _signal = signal,
    _kind = kind,
  }, Schedule)
end

return schedule
