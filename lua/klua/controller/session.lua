-- One call of `run`: starting, handing objects to workers, and stopping.
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local leases = require "klua.controller.lease"
local schedule = require "klua.controller.schedule"
local settings = require "klua.controller.settings"
local sources = require "klua.controller.sources"
local sys = require "klua.native.sys"
local task = require "klua.native.task"
local values = require "klua.base.values"
local workers = require "klua.controller.worker"

local session = {}

-- With the default grace, these fit in the 5 s that a cancelled task has left.
local TIME_TO_UNWIND, TIME_TO_RELEASE, TIME_TO_SPARE = 0.5, 1, 0.5

---One controller at work.
---@class klua.SessionMember
---@field settings klua.ControllerSettings
---@field schedule klua.Schedule
---@field sources? klua.Sources
---@field workers klua.Worker[]
---@field metrics? klua.Metrics

---@class klua.Session
---@field members klua.SessionMember[]
---@field servers table<"probes"|"metrics", klua.Server>
---@field private _signal klua.Signal
---@field private _starter? klua.Task Takes the Lease and fills the caches.
---@field private _renewer? klua.Task
---@field private _lease? klua.Lease Set once there is one to release.
---@field private _leading? boolean
---@field private _stood_by? boolean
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
    lease:acquire(function()
      self._stood_by = true
    end)
    self._leading = true
    self._renewer = self:_spawn(function()
      lease:keep()
    end)
  end
end

---Types are looked up first, so that a replica shows a mistake before it has to take over.
---@private
function Session:_start()
  local first = self.members[1].settings
  if first.probes or first.metrics then
    require("klua.controller.endpoints").open(self, self.servers)
  end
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

---A replica that stands by is ready, or no rollout could go on; and it stays so as it takes over.
---@return string?
function Session:why_not_ready()
  if self._stopping then
    return "stopping"
  elseif not (self._started or self._stood_by) then
    return "starting"
  end
end

---@return boolean
function Session:is_leading()
  return self._lease ~= nil and self._lease:is_held()
end

---@private
---@return number due When an object may next be due.
function Session:_dispatch()
  local soonest = math.huge
  for _, member in ipairs(self.members) do
    while #member.workers < member.settings.workers do
      local entry, due = member.schedule:take()
      if not entry then
        soonest = math.min(soonest, due)
        break
      elseif member.metrics then
        member.metrics:count_wait(core.now() - due)
      end
      local worker = workers.start(member, entry, self._signal)
      table.insert(member.workers, worker)
      if self._lease then
        self._lease.fence:enclose(worker.task)
      end
    end
  end
  return soonest
end

---@private
---@return number due When a worker next needs it.
function Session:_supervise()
  local soonest = math.huge
  for _, member in ipairs(self.members) do
    for _, worker in ipairs(member.workers) do
      soonest = math.min(soonest, worker:supervise())
    end
  end
  return soonest
end

---@private
---@return number
function Session:_may_work_until()
  return self._leading and self._lease.held_until or math.huge
end

---Forgets the workers that are done.
---@private
---@return boolean is_busy
function Session:_reap()
  local is_busy = false
  for _, member in ipairs(self.members) do
    member.workers = values.filter(member.workers, function(worker)
      return not worker:is_done()
    end)
    is_busy = is_busy or #member.workers > 0
  end
  return is_busy
end

---Works until asked to stop, then lets the running reconciles end.
---@private
function Session:_serve()
  while (self:_reap() and not self._failure) or not self._stopping do
    local limit = self:_may_work_until()
    if core.now() >= limit then
      return self:stop(self._lease:loss())
    end
    local due = self._started and not self._stopping and self:_dispatch() or math.huge
    self._signal:wait(math.min(due, limit, self:_supervise()))
  end
end

---Lets the running reconciles end, for as long as the grace and the Lease last.
---@private
function Session:_drain()
  local grace = 0
  for _, member in ipairs(self.members) do
    grace = math.max(grace, member.settings.shutdown_grace)
  end
  local ends_at, afterwards = core.now() + grace, TIME_TO_UNWIND + TIME_TO_RELEASE + TIME_TO_SPARE
  -- A sandbox may not put off its end.
  if not pcall(sys.extend_grace, ends_at + afterwards) then
    ends_at = math.min(ends_at, core.now() + settings.DEFAULT_GRACE)
  end
  while self:_reap() and core.now() < math.min(ends_at, self:_may_work_until()) do
    self._signal:wait(math.min(ends_at, self:_may_work_until(), self:_supervise()))
  end
end

---Cancels and closes everything, without waiting.
function Session:abandon()
  self._stopping = true
  for _, server in pairs(self.servers) do
    server:close()
  end
  for _, helper in pairs { self._starter, self._renewer } do
    helper:cancel()
  end
  for _, member in ipairs(self.members) do
    for _, worker in ipairs(member.workers) do
      worker:cancel()
    end
    if member.sources then
      member.sources:close()
    end
  end
end

---@private
function Session:_shut_down()
  self._stopping = true
  self._starter:cancel()
  self:_drain()
  self:abandon()
  local deadline = core.now() + TIME_TO_UNWIND
  while self:_reap() and core.now() < deadline do
    self._signal:wait(deadline)
  end
  -- While a reconcile may still be at work outside the cluster, nobody else is invited to be.
  if self._lease and not self:_reap() then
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

---@param all klua.ControllerSettings[] The first one's Lease, probes and metrics are for all.
---@return klua.Session
function session.new(all)
  local signal, members = task.signal(), {}
  for i, own in ipairs(all) do
    members[i] = {
      settings = own,
      schedule = schedule.new(own.resource.kind, signal),
      workers = {},
      metrics = all[1].metrics and require("klua.controller.metrics").new(),
    }
  end
  return setmetatable({ members = members, servers = {}, _signal = signal }, Session)
end

return session
