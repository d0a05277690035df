---@meta klua.native.clock
-- Private: the time of day, finer than os.time gives it (bindings/sys/clock.c).

local clock = {}

---@return number
function clock.wall() end

return clock
