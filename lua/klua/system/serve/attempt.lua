-- Runs a handler as a task of its own, for a limited time.
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local task = require "klua.native.task"

local M = {}

---Waits. A task that is late, or whose caller is cancelled, is cancelled and left to end by itself.
---@param deadline number
---@param fn function
---@param ... any
---@return "returned"|"raised"|"late" outcome
---@return any result_or_error
function M.attempt(deadline, fn, ...)
  local signal = task.signal()
  local outcome, result
  local running <close> = task.spawn_background(function(...)
    local ok, value = pcall(fn, ...)
    -- It may have caught its cancellation, and returned with its work half done.
    if core.now() < deadline and errors.reason(not ok and value) ~= "Cancelled" then
      outcome, result = ok and "returned" or "raised", value
    else
      outcome = "late"
    end
    signal:notify()
  end, ...)
  task.set_due(running, deadline)
  while not outcome and core.now() < deadline do
    signal:wait(deadline)
  end
  return outcome or "late", result
end

return M
