-- What crd:validate and R:validate share.
local errors = require "klua.base.errors"

local verdict = {}

---@param a klua.LocatedProblem
---@param b klua.LocatedProblem
---@return boolean
local function precedes(a, b)
  if a.line ~= b.line then
    return (a.line or 0) < (b.line or 0)
  elseif a.field ~= b.field then
    return a.field < b.field
  end
  return a.message < b.message
end

---@param obj any
function verdict.check_object(obj)
  if type(obj) ~= "table" or obj[1] ~= nil then
    errors.invalid("expected an object, got %s", type(obj) == "table" and "an array" or type(obj))
  end
end

---@param checked klua.ValidateOpts
function verdict.check_options(checked)
  if checked.old and checked.partial then
    errors.invalid "`old` needs the whole object, so it cannot go with `partial`"
  elseif checked.old then
    verdict.check_object(checked.old)
  end
end

---@param schema klua.Schema
---@param subject table|klua.Document
---@param partial? boolean
---@param old? table
---@return boolean ok
---@return klua.LocatedProblem[] problems
---@return integer unchecked
function verdict.of(schema, subject, partial, old)
  local problems, unchecked = schema:validate(subject, partial and "patch" or "create", old)
  table.sort(problems, precedes)
  return #problems == 0, problems, unchecked
end

return verdict
