---@meta klua.native.clock
-- Private: the time of day, finer than os.time gives it, and durations (bindings/sys/clock.c).

local clock = {}

---@return number
function clock.wall() end

---@param text string
---@return integer? sign, integer seconds, integer nanoseconds
function clock.parse_duration(text) end

return clock
