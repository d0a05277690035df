---@meta klua.native.task
-- Private: tasks (bindings/task.c).

local task = {}

---@param fn function
---@param ... any
---@return klua.Task
function task.spawn(fn, ...) end

---A task that the end of the script cancels instead of waiting for.
---@param fn function
---@param ... any
---@return klua.Task
function task.spawn_background(fn, ...) end

---Cancels a task that is still computing at the deadline, when no other could run to do so. It takes
---a host's hook, which stock Lua lacks.
---@param limited klua.Task
---@param deadline number On the clock of `core.now`.
function task.set_due(limited, deadline) end

---A value that cancels the task when it is collected.
---@param tethered klua.Task
---@return userdata
function task.tether(tethered) end

---@param seconds number
function task.sleep(seconds) end

---Whether other tasks would run during a wait made here.
---@return boolean
function task.can_join() end

---Lets one task wait for another. It holds no state.
---@class klua.Signal
local Signal = {}

---Wakes every task that waits now.
function Signal:notify() end

---Waits for `notify` or the deadline, and may end early: call it in a loop on your condition.
---@param deadline? number On the clock of `core.now`.
function Signal:wait(deadline) end

---@return klua.Signal
function task.signal() end

---Lets tasks take turns at something that waits in between.
---@class klua.Turns
local Turns = {}

---Waits until no other task has the turn. Closing the result ends it.
---@return klua.Turns
function Turns:take() end

---@return klua.Turns
function task.turns() end

---A time from which some tasks send no write. It starts in the past.
---@class klua.Fence
local Fence = {}

---It also holds for calls that have started, and have yet to be sent.
---@param time number On the clock of `core.now`.
function Fence:move(time) end

---Binds the task, and those that it spawns from now on.
---@param enclosed klua.Task
function Fence:enclose(enclosed) end

---@return klua.Fence
function task.fence() end

---Whether the present task has a fence whose time has come.
---@return boolean
function task.is_fenced_off() end

return task
