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
  local is_skipped = gate.skips(target, "not waiting for " .. target.object)
  if checked.deleted then
    waiter.until_gone(is_skipped and {} or { target }, target.deadline)
    return true
  elseif is_skipped then
    local metadata = { name = target.name, namespace = R.namespaced and target.namespace or nil }
    local stand_in = { apiVersion = R.api_version, kind = R.kind, metadata = metadata }
    return type(ref) == "table" and ref or read.find(R, stand_in) or stand_in
  end

  local function judge(obj)
    if obj then
      return goal.judge(checked, obj)
    elseif target.uid then
      return "failed", "it was deleted"
    end
    return "pending", "it does not exist"
  end
  local awaited = { target = target }
  waiter.insist(
    { awaited },
    { wanted = goal.describe(checked), judge = judge, deadline = target.deadline }
  )
  return awaited.object
end

return M
