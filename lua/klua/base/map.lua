-- klua.map
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local json = require "klua.native.json"
local options = require "klua.base.options"
local task = require "klua.native.task"

local M = {}

local DEFAULT_CONCURRENCY = 16
local OPTIONS = {
  concurrency = "count",
  progress = "boolean|string|function",
  on_error = { "raise", "collect" },
}

---@param item any
---@return string?
local function name_of(item)
  if type(item) == "string" then
    return #item <= 253 and item or nil
  end
  local metadata = type(item) == "table" and item.metadata
  if type(metadata) == "table" and type(metadata.name) == "string" then
    local namespace = type(metadata.namespace) == "string" and metadata.namespace .. "/" or ""
    return namespace .. metadata.name
  end
end

---Makes the error name its item. An error value of the script's own is left as it is.
---@param err any
---@param index integer
---@param item any
---@return any
local function blame(err, index, item)
  if type(err) == "string" then
    local message = err --[[@as string]]
    err = core.failure("Failed", message)
    err.where = nil
  end
  if core.is_failure(err) and err.reason ~= "Cancelled" then
    local name = name_of(item)
    err.index = index
    err.item = name and ("%d (%s)"):format(index, name) or tostring(index)
  end
  return err
end

---@param progress boolean|string|fun(done: integer, total: integer)|nil
---@return fun(done: integer, total: integer)? report
---@return klua.Progress? line
local function reporter(progress)
  if type(progress) == "function" or not progress then
    return progress or nil
  end
  local line = require("klua.base.progress").start()
  local label = type(progress) == "string" and progress .. " " or ""
  return function(done, total)
    line:update(("%s%d/%d"):format(label, done, total))
  end, line
end

---Runs `work` in `count` tasks, none of which outlives the call.
---@param count integer
---@param work fun()
---@param stop fun() Keeps `work` from starting further items.
local function run_workers(count, work, stop)
  local workers = {}
  local function cancel_all()
    stop()
    for _, worker in ipairs(workers) do
      worker:cancel()
    end
    for _, worker in ipairs(workers) do
      pcall(worker.join, worker)
    end
  end
  errors.on_error(cancel_all, function()
    for i = 1, count do
      workers[i] = task.spawn(work)
    end
    for _, worker in ipairs(workers) do
      worker:join()
    end
  end)
end

---@param list any[]
---@param fn fun(item: any, index: integer): any
---@param opts? klua.MapOpts
---@return any[] results
---@return table<integer, any>? errors
function M.map(list, fn, opts)
  if type(list) ~= "table" or (#list == 0 and next(list) ~= nil) then
    errors.invalid(
      "klua.map needs an array, got %s",
      type(list) == "table" and "a map" or type(list)
    )
  elseif type(fn) ~= "function" then
    errors.invalid("klua.map needs a function, got %s", type(fn))
  end
  local checked = options.check(opts, OPTIONS)
  local collect = checked.on_error == "collect"
  local report, line = reporter(checked.progress)
  local _ <close> = line
  local results, failures = setmetatable({}, json.array_shape), {}
  local total, started, done = #list, 0, 0
  local first_failure ---@type integer?
  local stopped = false

  local function stop()
    stopped = true
  end

  local function work()
    -- A worker ends when the items have run out, or when something has failed.
    local _ <close> = errors.finally(stop)
    while started < total and not (first_failure or stopped) do
      started = started + 1
      local index = started
      local ok, result = pcall(fn, list[index], index)
      if ok then
        results[index] = result
      else
        failures[index] = blame(result, index, list[index])
        if not collect or errors.reason(result) == "Cancelled" then
          first_failure = first_failure or index
        end
      end
      done = done + 1
      if report then
        report(done, total)
      end
    end
  end

  -- Where no other task could run, the items are taken one by one.
  if task.can_join() then
    run_workers(math.min(total, checked.concurrency or DEFAULT_CONCURRENCY), work, stop)
  else
    work()
  end
  if first_failure then
    error(failures[first_failure], 0)
  end
  return results, collect and failures or nil
end

return M
