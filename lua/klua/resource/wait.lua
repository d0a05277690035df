-- R:wait
local address = require "klua.resource.address"
local gate = require "klua.resource.gate"
local goal = require "klua.resource.goal"
local options = require "klua.base.options"
local read = require "klua.resource.read"
local waiter = require "klua.resource.waiter"

local M = {}

local OPTIONS = options.merge(goal.OPTIONS, {
  deleted = "boolean",
  namespace = "name",
  dry_run = "boolean",
  timeout = "seconds",
})

---@param R klua.Resource
---@param ref klua.Ref
---@param opts? klua.WaitOpts
---@return klua.Object|true
function M.wait(R, ref, opts)
  local checked = options.check(opts, OPTIONS)
  goal.check(checked)
  local target = address.of_ref(R, "wait for", ref, checked)
  local seen = not gate.skips(target, "not waiting for " .. target.object)
    and waiter.insist(
      { target },
      goal.describe(checked),
      goal.judge(checked, ref),
      target.deadline,
      goal.patience(checked)
    )
  if seen then
    return seen
  elseif checked.deleted then
    return true
  end
  -- A dry run or a plan has not waited.
  local metadata = { name = target.name, namespace = R.namespaced and target.namespace or nil }
  local stand_in = { apiVersion = R.api_version, kind = R.kind, metadata = metadata }
  return type(ref) == "table" and ref or read.find(R, stand_in) or stand_in
end

return M
