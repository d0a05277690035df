-- What controllers have done, as Prometheus text under the names that controller-runtime gives it.
local context = require "klua.controller.context"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local sys = require "klua.native.sys"
local text = require "klua.base.text"

local metrics = {}

-- stylua: ignore
local RECONCILE_BOUNDS = {
  0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9, 1,
  1.25, 1.5, 1.75, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9, 10, 15, 20, 25, 30, 40, 50, 60,
}
local QUEUE_BOUNDS = { 1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1, 10, 100, 1000 }
local RESULTS = { "error", "requeue", "requeue_after", "success" }

---Its array part counts the observations up to each bound.
---@class klua.Histogram
---@field bounds number[]
---@field sum number
---@field count integer

---@param bounds number[]
---@return klua.Histogram
local function new_histogram(bounds)
  return { bounds = bounds, sum = 0, count = 0 }
end

---@param histogram klua.Histogram
---@param seconds number
local function observe(histogram, seconds)
  histogram.sum, histogram.count = histogram.sum + seconds, histogram.count + 1
  for i, bound in ipairs(histogram.bounds) do
    if seconds <= bound then
      histogram[i] = (histogram[i] or 0) + 1
    end
  end
end

---The counts of one controller.
---@class klua.Metrics
---@field results table<string, integer>
---@field terminal integer
---@field bugs integer
---@field timeouts integer
---@field reconciling klua.Histogram
---@field working klua.Histogram
---@field waiting klua.Histogram
local Metrics = {}
Metrics.__index = Metrics

---@param seconds number Since the object was due.
function Metrics:count_wait(seconds)
  observe(self.waiting, seconds)
end

---@param outcome klua.RunOutcome
---@param seconds number
function Metrics:count_run(outcome, seconds)
  local result = "success"
  if not outcome.ok then
    result = "error"
    self.terminal = self.terminal + (context.is_terminal(outcome.value) and 1 or 0)
    self.bugs = self.bugs + (outcome.traceback and 1 or 0)
    self.timeouts = self.timeouts + (outcome.timed_out and 1 or 0)
  elseif outcome.value then
    result = outcome.value == 0 and "requeue" or "requeue_after"
  end
  self.results[result] = self.results[result] + 1
  observe(self.reconciling, seconds)
  observe(self.working, seconds)
end

---@return klua.Metrics
function metrics.new()
  return setmetatable({
    results = { error = 0, requeue = 0, requeue_after = 0, success = 0 },
    terminal = 0,
    bugs = 0,
    timeouts = 0,
    reconciling = new_histogram(RECONCILE_BOUNDS),
    working = new_histogram(QUEUE_BOUNDS),
    waiting = new_histogram(QUEUE_BOUNDS),
  }, Metrics)
end

---@param name string
---@param value string
---@return string
local function label(name, value)
  local escapes = { ["\\"] = "\\\\", ['"'] = '\\"', ["\n"] = "\\n" }
  return ('%s="%s"'):format(name, (text.printable(value):gsub('[\\"\n]', escapes)))
end

---The samples of one name have to stand together, so they are gathered first.
---@class klua.MetricsPage
---@field families table<string, string[]?>
---@field order string[][]
local Page = {}
Page.__index = Page

---@param name string
---@param kind string
---@param help string
---@return string[] lines
function Page:family(name, kind, help)
  if not self.families[name] then
    self.families[name] = { ("# HELP %s %s\n# TYPE %s %s\n"):format(name, help, name, kind) }
    table.insert(self.order, self.families[name])
  end
  return self.families[name]
end

---@param name string That of a counter ends in `_total`.
---@param help string
---@param labels string
---@param value number
function Page:add(name, help, labels, value)
  local lines = self:family(name, name:find "_total$" and "counter" or "gauge", help)
  table.insert(
    lines,
    ("%s%s %s\n"):format(name, labels ~= "" and "{" .. labels .. "}" or "", value)
  )
end

---@param name string
---@param help string
---@param labels string
---@param histogram klua.Histogram
function Page:add_histogram(name, help, labels, histogram)
  local lines, bucket = self:family(name, "histogram", help), '%s_bucket{%s,le="%s"} %d\n'
  for i, bound in ipairs(histogram.bounds) do
    table.insert(lines, bucket:format(name, labels, ("%g"):format(bound), histogram[i] or 0))
  end
  table.insert(lines, bucket:format(name, labels, "+Inf", histogram.count))
  table.insert(lines, ("%s_sum{%s} %s\n"):format(name, labels, histogram.sum))
  table.insert(lines, ("%s_count{%s} %d\n"):format(name, labels, histogram.count))
end

---@param page klua.MetricsPage
---@param member klua.SessionMember
---@param labels string
local function add_reconciles(page, member, labels)
  local counts, prefix = member.metrics, "controller_runtime_" ---@cast counts -nil
  local function add(name, help, value)
    page:add(prefix .. name, help, labels, value)
  end
  for _, result in ipairs(RESULTS) do
    local by_result = labels .. "," .. label("result", result)
    page:add(prefix .. "reconcile_total", "Runs that ended.", by_result, counts.results[result])
  end
  add("reconcile_errors_total", "Runs that failed.", counts.results.error)
  add("terminal_reconcile_errors_total", "Runs that called ctx:fail.", counts.terminal)
  add("reconcile_panics_total", "Runs that met a bug.", counts.bugs)
  add("reconcile_timeouts_total", "Runs that ran out of time.", counts.timeouts)
  add("max_concurrent_reconciles", "Workers.", member.settings.workers)
  add("active_workers", "Workers that are busy.", #member.workers)
  page:add_histogram(
    prefix .. "reconcile_time_seconds",
    "Time of a run.",
    labels,
    counts.reconciling
  )
end

---@param page klua.MetricsPage
---@param member klua.SessionMember
---@param labels string
local function add_queue(page, member, labels)
  local counts, prefix = member.metrics, "workqueue_" ---@cast counts -nil
  local function add(name, help, value)
    page:add(prefix .. name, help, labels, value)
  end
  local unfinished, longest = 0, 0
  for _, worker in ipairs(member.workers) do
    local seconds = core.now() - worker.started_at
    unfinished, longest = unfinished + seconds, math.max(longest, seconds)
  end
  local depth, results = member.schedule:count_due(), counts.results
  local retries = results.error - counts.terminal + results.requeue + results.requeue_after
  add("depth", "Objects that are due, and wait for a worker.", depth)
  add(
    "adds_total",
    "Times that an object became due.",
    counts.waiting.count + member.schedule.dropped + depth
  )
  add("retries_total", "Runs that led to another.", retries)
  add("unfinished_work_seconds", "Time so far of all runs under way.", unfinished)
  add("longest_running_processor_seconds", "Time so far of the oldest run.", longest)
  page:add_histogram(
    prefix .. "queue_duration_seconds",
    "Wait for a worker.",
    labels,
    counts.waiting
  )
  page:add_histogram(prefix .. "work_duration_seconds", "Time of a run.", labels, counts.working)
end

---@param page klua.MetricsPage
local function add_process(page)
  page:add("process_cpu_seconds_total", "Processor time used.", "", os.clock())
  local status = errors.catch(errors.any, sys.read, "/proc/self/status") or ""
  local kilobytes = tonumber(status:match "\nVmRSS:%s*(%d+)")
  if kilobytes then
    page:add("process_resident_memory_bytes", "Resident memory.", "", kilobytes * 1024)
  end
end

---@param session klua.Session
---@return string
function metrics.render(session)
  local page = setmetatable({ families = {}, order = {} }, Page)
  for _, member in ipairs(session.members) do
    local labels = label("controller", member.settings.name)
    add_reconciles(page, member, labels)
    add_queue(page, member, labels .. "," .. label("name", member.settings.name))
  end
  local election = session.members[1].settings.election
  if election then
    local labels, status = label("name", election.name), session:is_leading() and 1 or 0
    page:add("leader_election_master_status", "1 while this replica leads.", labels, status)
  end
  add_process(page)
  local parts = {}
  for i, lines in ipairs(page.order) do
    parts[i] = table.concat(lines)
  end
  return table.concat(parts)
end

return metrics
