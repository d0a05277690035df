-- Follows the logs of all the pods that a selector matches, now or later. One task watches the
-- pods, one for each container reads, and their lines meet in a short queue.
local address = require "klua.resource.address"
local conditions = require "klua.object.conditions"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local follower = require "klua.workload.log_follower"
local selector = require "klua.object.selector"
local send = require "klua.resource.send"
local stream = require "klua.workload.log_stream"
local task = require "klua.native.task"
local values = require "klua.base.values"
local watching = require "klua.resource.watch"

local QUEUE_BYTES, ENTRY_BYTES = 256 * 1024, 128
local RETRY_PAUSE = 5

---@class klua.LogMergeOpts
---@field pods klua.Address Of the collection.
---@field sources_of fun(pod: klua.Object): klua.FollowedSource[]
---@field max_streams integer
---@field subject? klua.Address A Job or a pod, with whose end the logs end.

---One container of one pod, over all its runs.
---@class klua.LogTrack
---@field source klua.FollowedSource
---@field latest? integer The last run that is known to have started.
---@field read? integer The last run that has been read.
---@field is_busy? boolean

---@class klua.LogMerge: klua.LogReader
---@field private _opts klua.LogMergeOpts
---@field private _tracks table<string, klua.LogTrack[]?> By the pod's uid.
---@field private _tasks table<klua.Task, true>
---@field private _watches klua.Watch[]
---@field private _queue string[] For each line: its text, its pod and its container.
---@field private _taken integer Of the queue's entries.
---@field private _bytes integer
---@field private _streams integer
---@field private _filled klua.Signal
---@field private _emptied klua.Signal
---@field private _is_synced? boolean The pods that come now are new.
---@field private _is_complete? boolean No more runs will come.
---@field private _is_closed? boolean
---@field private _failure? any
local Merge = {}
Merge.__index = Merge

---@private
---@param method function
---@param argument any
function Merge:_spawn(method, argument)
  local spawned
  spawned = task.spawn_background(function()
    local ok, err = pcall(method, self, argument)
    self._tasks[spawned] = nil
    if not ok then
      self._failure = self._failure or err
    end
    self._filled:notify()
  end)
  self._tasks[spawned] = true
end

---One node that is away does not end the logs of the others.
---@private
---@param source klua.FollowedSource
---@return klua.LogCursor
function Merge:_read_run(source)
  local lines <close> = follower.start(source)
  local name, container, has_warned = source.place.name, source.container, false
  while true do
    local line, err = errors.catch(follower.is_transient, lines.next, lines)
    if line then
      while self._bytes >= QUEUE_BYTES do
        self._emptied:wait()
      end
      local queue, size = self._queue, #self._queue
      queue[size + 1], queue[size + 2], queue[size + 3] = line, name, container
      self._bytes, has_warned = self._bytes + #line + ENTRY_BYTES, false
      self._filled:notify()
    elseif err then
      if not has_warned then
        core.warn(("%s: %s"):format(source.place.object, err.message))
      end
      has_warned = true
      task.sleep(RETRY_PAUSE)
    else
      return lines.cursor
    end
  end
end

---@private
---@param track klua.LogTrack
function Merge:_read_runs(track)
  local source = track.source
  repeat
    -- A node keeps the logs of the last two runs.
    local run = math.max(track.read + 1, track.latest - 1)
    if run > track.read + 1 then
      local format = "%s: %d runs of the container %s went before their logs could be read"
      core.warn(format:format(source.place.object, run - track.read - 1, source.container))
    end
    source.run = run
    source.cursor = self:_read_run(source)
    track.read, source.tail = run, nil
  until track.read >= track.latest
  track.is_busy, self._streams = false, self._streams - 1
end

---@private
---@param pod klua.Object
---@return klua.LogTrack[]
function Merge:_new_tracks(pod)
  local tracks = {}
  for position, source in ipairs(self._opts.sources_of(pod)) do
    local run = not self._is_synced and stream.run_of(pod, source.container)
    -- What starts from now on is read from its first line.
    source.tail = run and source.tail or nil
    tracks[position] = { source = source, read = (run or 0) - 1 }
  end
  return tracks
end

---Starts to read each run that has not been read.
---@private
---@param pod klua.Object
function Merge:_see(pod)
  local tracks = self._tracks[pod.metadata.uid] or self:_new_tracks(pod)
  self._tracks[pod.metadata.uid] = tracks
  for _, track in ipairs(tracks) do
    track.latest = stream.run_of(pod, track.source.container) or track.latest
    if track.latest and track.latest > track.read and not track.is_busy then
      if self._streams >= self._opts.max_streams then
        local format = "there are over %d containers to follow; select fewer, or raise max_streams"
        address.refuse(self._opts.pods, format, self._opts.max_streams)
      end
      track.is_busy, self._streams = true, self._streams + 1
      self:_spawn(self._read_runs, track)
    end
  end
end

---@private
---@param collection klua.Address
---@return klua.Watch
function Merge:_watch(collection)
  local watch = watching.open(collection, {})
  table.insert(self._watches, watch)
  return watch
end

---@private
function Merge:_watch_pods()
  local watch <close> = self:_watch(self._opts.pods)
  repeat
    local event, pod = watching.receive(watch)
    if event == "SYNCED" then
      self._is_synced = true
    elseif event == "DELETED" then
      self._tracks[pod.metadata.uid] = nil
    elseif event then
      self:_see(pod)
    end
  until not event
end

---@param obj klua.Object A Job or a pod.
---@return boolean
local function has_finished(obj)
  local phase = values.dig(obj, "status", "phase")
  return phase == "Succeeded"
    or phase == "Failed"
    or values.dig(conditions.condition(obj, "Complete"), "status") == "True"
    or values.dig(conditions.condition(obj, "Failed"), "status") == "True"
end

---@private
---@param subject klua.Address
function Merge:_watch_subject(subject)
  local fields, exists = selector.fields { ["metadata.name"] = subject.name }, false
  local watch <close> = self:_watch(address.with(subject, { name = false, fields = fields }))
  repeat
    local event, obj = watching.receive(watch)
    exists = event == "SYNCED" and exists or event == "ADDED" or event == "MODIFIED"
  until not exists or (obj and has_finished(obj))
  -- The watch of the pods may be behind this one.
  local list = send.request(address.with(self._opts.pods, { deadline = false }))
  for _, pod in ipairs(list.items or {}) do
    self:_see(pod)
  end
  self._is_complete = true
end

---Waits for the next line of any container.
---@return string? line
---@return string? pod
---@return string? container
function Merge:next()
  while not self._is_closed do
    local queue, taken = self._queue, self._taken
    if taken < #queue then
      self._taken = taken + 3
      return queue[taken + 1], queue[taken + 2], queue[taken + 3]
    end
    self._queue, self._taken, self._bytes = {}, 0, 0
    self._emptied:notify()
    local failure = self._failure
    if failure or (self._is_complete and self._streams == 0) then
      self:close()
      return failure and error(failure, 0)
    elseif not task.can_join() then
      address.refuse(self._opts.pods, "following several logs needs tasks, which cannot run here")
    end
    self._filled:wait()
  end
end

function Merge:close()
  self._is_closed, self._queue = true, {}
  for spawned in pairs(self._tasks) do
    spawned:cancel()
  end
  for _, watch in ipairs(self._watches) do
    watch:close()
  end
  self._filled:notify()
end

---@param opts klua.LogMergeOpts
---@return klua.LogMerge
function Merge.start(opts)
  local merge = setmetatable({
    _opts = opts,
    _tracks = {},
    _tasks = {},
    _watches = {},
    _queue = {},
    _taken = 0,
    _bytes = 0,
    _streams = 0,
    _filled = task.signal(),
    _emptied = task.signal(),
  }, Merge)
  merge:_spawn(Merge._watch_pods)
  if opts.subject then
    merge:_spawn(Merge._watch_subject, opts.subject)
  end
  return merge
end

return Merge.start
