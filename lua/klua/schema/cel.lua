-- klua.cel
local errors = require "klua.base.errors"
local native = require "klua.native.cel"

local M = {}

---@param expression string
---@param variables? table<string, any>
---@return any
function M.cel(expression, variables)
  if variables ~= nil and (type(variables) ~= "table" or variables[1] ~= nil) then
    errors.invalid "the variables must be a table of values by name, such as { self = obj }"
  end
  return native.evaluate(expression, variables or {})
end

return M
