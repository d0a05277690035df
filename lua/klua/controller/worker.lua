-- One object's turn: its reconcile under a time limit, and the report of a failure.
local context = require "klua.controller.context"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local events = require "klua.controller.events"
local log = require "klua.base.log"
local reconcile = require "klua.controller.reconcile"
local schedule = require "klua.controller.schedule"
local subject = require "klua.controller.subject"
local task = require "klua.native.task"
local text = require "klua.base.text"
local values = require "klua.base.values"

local worker = {}

local LONGEST_EVENT = 1024

---@class klua.Worker
---@field member klua.SessionMember
---@field subject klua.Subject
---@field log klua.log
---@field started_at number
---@field task klua.Task
---@field is_cut_short? boolean Its step was cancelled, though the script may have caught that.
---@field private _signal klua.Signal
---@field private _step? klua.Task
---@field private _deadline number Of the step.
---@field private _warn_at number
---@field private _abandoned? boolean
local Worker = {}
Worker.__index = Worker

---For a message handler: the script's part of the stack, unless the error was raised on purpose.
---@param err any
---@return string?
local function traceback_of_bug(err)
  local raiser, caller = debug.getinfo(3, "f"), debug.getinfo(4, "S")
  if errors.reason(err) or (raiser.func == error and not caller.source:find "^=%[klua%]") then
    return nil
  end
  local lines = debug.traceback(nil, 3):gsub("\n\t%[klua%] [^\n]*", "")
  return (lines:gsub("\n\t%[C%]: in function 'xpcall'[^\0]*$", ""))
end

---@class klua.RunOutcome
---@field ok boolean
---@field value any The seconds until the next run, if any; or the error.
---@field traceback? string Of a bug.
---@field timed_out? boolean

---Calls `fn` in a task of its own, since one that was cancelled has little time left for a report.
---@private
---@param fn fun(self: klua.Worker): any
---@return klua.RunOutcome? Nil once the controller is stopping it.
function Worker:_call(fn)
  if self._abandoned then
    return nil
  end
  local outcome, timeout = {}, self.member.settings.timeout
  self._deadline, self.is_cut_short = core.now() + (timeout or math.huge), false
  self._step = task.spawn(function()
    outcome.ok, outcome.value = xpcall(fn, function(err)
      outcome.traceback = traceback_of_bug(err)
      return err
    end, self)
    self._signal:notify()
  end)
  if timeout then
    self._signal:notify()
  end
  local has_ended = pcall(self._step.join, self._step)
  self._deadline = math.huge
  local was_cancelled = not outcome.ok and errors.reason(outcome.value) == "Cancelled"
  if was_cancelled then
    task.sleep(0) -- Raises if this task was cancelled along with the step.
  end
  if self._abandoned or not (has_ended or self.is_cut_short) then
    return nil
  elseif self.is_cut_short then
    local err = core.failure("Timeout", ("it was cancelled after %g s"):format(timeout))
    err.where = was_cancelled and outcome.value.where or nil
    return { ok = false, value = err, timed_out = true }
  end
  return outcome
end

---@private
---@return string
function Worker:_title()
  return "reconcile " .. self.member.schedule:describe(self.subject.entry)
end

---@param err any
---@return string
local function one_line(err)
  return (tostring(err):gsub("\n%s*", "; "))
end

---@private
---@param outcome klua.RunOutcome
function Worker:_report(outcome)
  local own, entry, err = self.member.settings, self.subject.entry, outcome.value
  local is_terminal, wording = context.is_terminal(err), one_line(err)
  local next_try = is_terminal and "no further try until it changes"
    or ("next try in %g s"):format(schedule.backoff(entry.failures + 1))
  local is_news = entry.failures == 0 or wording ~= entry.last_error
  entry.last_error = wording
  self.log.warn(
    ("%s: %s; %s"):format(self:_title(), wording, next_try),
    { traceback = is_news and outcome.traceback or nil }
  )
  -- An Event about an Event would come back to this controller, without end.
  if own.resource.kind ~= "Event" then
    local message = text.cut(text.printable(is_terminal and err.message or wording), LONGEST_EVENT)
    self:_call(function()
      events.record(
        self.subject,
        "Warning",
        is_terminal and err.reason or "ReconcileFailed",
        message
      )
    end)
  end
  local handled = own.on_error
    and self:_call(function()
      local obj = values.copy(self.subject.object)
      local ctx = context.new(self, obj)
      ctx.failures = ctx.failures + 1
      own.on_error(err, obj, ctx)
    end)
  if handled and not handled.ok then
    local line = ("%s: on_error: %s"):format(self:_title(), one_line(handled.value))
    self.log.warn(line, { traceback = handled.traceback })
  end
end

---@package
function Worker:_work()
  local member, entry = self.member, self.subject.entry
  local outcome = self:_call(reconcile.run)
  if not outcome then
    return
  end
  local ok, delay = outcome.ok, outcome.value
  if member.metrics then
    member.metrics:count_run(outcome, core.now() - self.started_at)
  end
  if not ok then
    delay = not context.is_terminal(outcome.value) and schedule.backoff(entry.failures + 1) or nil
  end
  local _ <close> = errors.finally(function()
    member.schedule:finish(entry, ok, delay)
  end)
  if not ok and member.schedule:has(entry) then
    -- An error's own __tostring may fail.
    local is_reported, problem = errors.pcall(self._report, self, outcome)
    if not is_reported then
      self.log.warn(("%s failed, and so did its report: %s"):format(self:_title(), problem))
    end
  end
end

---Warns of a slow run, and cancels one that is out of time.
---@return number due When to call it again.
function Worker:supervise()
  local now = core.now()
  if now >= self._warn_at then
    local elapsed = now - self.started_at
    self.log.warn(("%s: still running after %.1f s"):format(self:_title(), elapsed))
    self._warn_at = now + elapsed
  end
  if now >= self._deadline and not self._step.done then
    self.is_cut_short = true
    self._step:cancel()
  end
  return math.min(self._warn_at, self._deadline > now and self._deadline or math.huge)
end

---@return boolean
function Worker:is_done()
  return self.task.done and (not self._step or self._step.done)
end

function Worker:cancel()
  self._abandoned, self.is_cut_short = true, true
  if self._step then
    self._step:cancel()
  end
end

---@param member klua.SessionMember
---@param entry klua.ScheduleEntry
---@param signal klua.Signal Notified when it ends, or needs supervising sooner.
---@return klua.Worker
function worker.start(member, entry, signal)
  local own, metadata, now = member.settings, entry.object.metadata, core.now()
  local self = setmetatable({
    member = member,
    subject = subject.new(own, entry, entry.object),
    log = log.with { controller = own.name, namespace = metadata.namespace, name = metadata.name },
    started_at = now,
    _signal = signal,
    _deadline = math.huge,
    _warn_at = now + own.warn_after,
  }, Worker)
  self.task = task.spawn(function()
    local _ <close> = errors.finally(function()
      signal:notify()
    end)
    self:_work()
  end)
  return self
end

return worker
