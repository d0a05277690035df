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
    outcome, result = ok and "returned" or "raised", value
    signal:notify()
  end, ...)
  task.set_due(running, deadline)
  while not outcome and core.now() < deadline do
    signal:wait(deadline)
  end
  if errors.reason(result) == "Cancelled" then
    return "late"
  end
  return outcome or "late", result
end

return M
