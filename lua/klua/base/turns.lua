-- Lets tasks take turns at something that waits in between.
local task = require "klua.native.task"

local turns = {}

---@class klua.Turns
---@field private _freed klua.Signal
---@field private _taken? boolean
local Turns = {}
Turns.__index = Turns

---Waits until no other task has the turn. Closing the result ends it.
---@return klua.Turns
function Turns:take()
  while self._taken do
    self._freed:wait()
  end
  self._taken = true
  return self
end

function Turns:__close()
  self._taken = false
  self._freed:notify()
end

---@return klua.Turns
function turns.new()
  return setmetatable({ _freed = task.signal() }, Turns)
end

return turns
