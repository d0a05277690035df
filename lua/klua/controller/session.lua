-- One call of `run`: starting, handing objects to workers, and stopping.
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local leases = require "klua.controller.lease"
local reconcile = require "klua.controller.reconcile"
local schedule = require "klua.controller.schedule"
local sources = require "klua.controller.sources"
local task = require "klua.native.task"

local session = {}

-- Together these fit in the 5 s that a cancelled task has left.
local TIME_TO_FINISH, TIME_TO_UNWIND, TIME_TO_RELEASE = 3, 0.5, 1

---One controller at work.
---@class klua.SessionMember
---@field settings klua.ControllerSettings
---@field schedule klua.Schedule
---@field sources? klua.Sources
---@field busy integer

---@class klua.Session
---@field members klua.SessionMember[]
---@field private _signal klua.Signal
---@field private _workers table<klua.Task, true?>
---@field private _starter? klua.Task Takes the Lease and fills the caches.
---@field private _renewer? klua.Task
---@field private _lease? klua.Lease Set once there is one to release.
---@field private _leading? boolean
---@field private _started? boolean
---@field private _stopping? boolean
---@field private _failure? any
local Session = {}
Session.__index = Session

---@param failure? any What `run` is to raise.
function Session:stop(failure)
  self._stopping, self._failure = true, self._failure or failure
  self._signal:notify()
end

---A task whose failure stops the session.
---@private
---@param fn fun(self: klua.Session)
---@return klua.Task
function Session:_spawn(fn)
  return task.spawn(function()
    local ok, err = pcall(fn, self)
    if not ok and errors.reason(err) ~= "Cancelled" then
      self:stop(err)
    end
    self._signal:notify()
  end)
end

---@private
function Session:_elect()
  local own = self.members[1].settings
  local client = own.resource.client
  -- A plan cannot hold a Lease either.
  local scope = { client = client, dry_run = client.dry_run }
  if own.election and not gate.skips(scope, "running without the Lease " .. own.election.name) then
    local lease = leases.new(client, own.election)
    self._lease = lease
    lease:acquire()
    self._leading = true
    self._renewer = self:_spawn(function()
      lease:keep()
    end)
  end
end

---Types are looked up first, so that a replica shows a mistake before it has to take over.
---@private
function Session:_start()
  for _, member in ipairs(self.members) do
    member.sources = sources.new(member.settings, member.schedule)
  end
  self:_elect()
  for _, member in ipairs(self.members) do
    member.sources:start(function(err)
      self:stop(err)
    end)
  end
  self._started = true
end

---@private
---@param member klua.SessionMember
---@param entry klua.ScheduleEntry
function Session:_start_worker(member, entry)
  local worker
  worker = task.spawn(function()
    local ok, outcome = pcall(reconcile.run, member.settings, entry, member.sources)
    self._workers[worker], member.busy = nil, member.busy - 1
    self._signal:notify()
    if not (self._stopping and errors.reason(outcome) == "Cancelled") then
      member.schedule:finish(entry, ok, outcome)
    end
  end)
  self._workers[worker], member.busy = true, member.busy + 1
end

---@private
---@return number due When an object may next be due.
function Session:_dispatch()
  local soonest = math.huge
  for _, member in ipairs(self.members) do
    while member.busy < member.settings.workers do
      local entry, due = member.schedule:take()
      if not entry then
        soonest = math.min(soonest, due)
        break
      end
      self:_start_worker(member, entry)
    end
  end
  return soonest
end

---@private
---@return number
function Session:_may_work_until()
  return self._leading and self._lease.held_until or math.huge
end

---@private
---@return boolean
function Session:_is_busy()
  for worker in pairs(self._workers) do
    -- One that is cancelled before it starts does not take itself off.
    if not worker.done then
      return true
    end
  end
  return false
end

---Works until asked to stop, then lets the running reconciles end.
---@private
function Session:_serve()
  while not self._stopping or (self:_is_busy() and not self._failure) do
    local limit = self:_may_work_until()
    if core.now() >= limit then
      return self:stop(self._lease:loss())
    end
    local due = self._started and not self._stopping and self:_dispatch() or math.huge
    self._signal:wait(math.min(due, limit))
  end
end

---@private
---@param deadline number
function Session:_wait_for_workers(deadline)
  while self:_is_busy() and core.now() < deadline do
    self._signal:wait(deadline)
  end
end

---Cancels and closes everything, without waiting.
function Session:abandon()
  self._stopping = true
  for worker in pairs(self._workers) do
    worker:cancel()
  end
  for _, helper in pairs { self._starter, self._renewer } do
    helper:cancel()
  end
  for _, member in ipairs(self.members) do
    if member.sources then
      member.sources:close()
    end
  end
end

---@private
function Session:_shut_down()
  self._stopping = true
  self._starter:cancel()
  self:_wait_for_workers(math.min(core.now() + TIME_TO_FINISH, self:_may_work_until()))
  self:abandon()
  self:_wait_for_workers(core.now() + TIME_TO_UNWIND)
  -- While a reconcile may still write, nobody else is invited to.
  if self._lease and not self:_is_busy() then
    self._lease:release(TIME_TO_RELEASE)
  end
  task.sleep(0)
end

---Returns after `stop` or a signal. Raises what else ended it.
function Session:run()
  self._starter = self:_spawn(self._start)
  local ok, err = pcall(self._serve, self)
  ---@cast err klua.Error
  self:_shut_down()
  local is_signal = errors.reason(err) == "Cancelled" and err.message == "interrupted"
  if self._failure or not (ok or is_signal) then
    error(self._failure or err, 0)
  end
end

---@param all klua.ControllerSettings[] The first one's Lease is for all.
---@return klua.Session
function session.new(all)
  local signal, members = task.signal(), {}
  for i, own in ipairs(all) do
    members[i] = { settings = own, schedule = schedule.new(own.resource.kind, signal), busy = 0 }
  end
  return setmetatable({ members = members, _signal = signal, _workers = {} }, Session)
end

return session
