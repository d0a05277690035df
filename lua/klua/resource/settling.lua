-- Waiting until the server has taken up a CRD. runtime/kube/request/settling.h has the timing.
local core = require "klua.native.core"
local lookup = require "klua.native.lookup"
local task = require "klua.native.task"

local settling = { TAKE_UP = lookup.TAKE_UP, PATIENCE = lookup.PATIENCE }

---Calls `is_settled` until it returns a true value, or the deadline comes. Returns its last result.
---@param deadline number
---@param is_settled fun(): any
---@return any
function settling.retry(deadline, is_settled)
  for tries = 1, math.maxinteger do
    local result, pause = is_settled(), lookup.settling_pause(tries)
    if result or core.now() + pause >= deadline then
      return result
    end
    task.sleep(pause)
  end
end

return settling
