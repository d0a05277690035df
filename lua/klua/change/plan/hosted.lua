-- The plan that a program has for all its clients: KLUA_PLAN and klua_changes.
local gate = require "klua.resource.gate"
local guard = require "klua.system.guard"
local json = require "klua.native.json"
local plans = require "klua.change.plan"

local M = {}

---It outlasts the planning, until it is dropped.
---@type klua.Plan?
local plan

function M.stop()
  gate.plan_all(nil)
  guard.listen(nil)
  if plan then
    plan:close()
  end
end

function M.drop()
  M.stop()
  plan = nil
end

function M.begin()
  M.drop()
  local new = plans.new()
  plan = new
  gate.plan_all(new)
  guard.listen(function(call)
    new:add_request(call.name)
  end)
end

---@param is_incomplete boolean
---@return string
function M.encode(is_incomplete)
  return json.encode(plans.document(assert(plan):changes(), is_incomplete))
end

return M
