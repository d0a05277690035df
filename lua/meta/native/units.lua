---@meta klua.native.units
-- Private: the grammars of quantities and durations (bindings/value/units.c).

local units = {}

---Nothing for text that is no quantity.
---@param text string
---@return number?
function units.quantity(text) end

---In seconds. Nothing for text that is no duration.
---@param text string
---@return number?
function units.duration(text) end

return units
