---@meta klua.native.display
-- Private: how much of a terminal a character takes (bindings/sys/display.c).

local display = {}

---@param code_point integer
---@return integer columns 0, 1 or 2.
function display.character_width(code_point) end

return display
