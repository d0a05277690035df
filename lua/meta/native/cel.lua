---@meta klua.native.cel
-- Private: CEL (bindings/value/cel.c, runtime/data/cel/cel.h).

local cel = {}

---@param expression string
---@param variables table<string, any>
---@return any
function cel.evaluate(expression, variables) end

return cel
