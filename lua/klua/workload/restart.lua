-- R:restart
local address = require "klua.resource.address"
local options = require "klua.base.options"
local patch = require "klua.resource.patch"
local send = require "klua.resource.send"
local time = require "klua.base.time"
local values = require "klua.base.values"

local M = {}

local RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
local KINDS = values.set { "DaemonSet", "Deployment", "StatefulSet" }
local OPTIONS = options.merge(address.OPTIONS)
OPTIONS.subresource = nil

---The time as kubectl writes it. A second restart within that second has to differ from the first.
---@param workload klua.Object
---@return string
local function new_mark(workload)
  local now = time.now()
  local mark = time.format(now)
  local last = values.dig(workload, "spec", "template", "metadata", "annotations", RESTARTED_AT)
  if last and last:sub(1, #mark - 1) == mark:sub(1, -2) then
    return time.format(now, { digits = 6 })
  end
  return mark
end

---@param R klua.Resource
---@param ref klua.Ref
---@param opts? klua.RestartOpts
---@return klua.Object
function M.restart(R, ref, opts)
  local checked = options.check(opts, OPTIONS)
  local target = address.of_ref(R, "restart", ref, checked)
  if not (R.group == "apps" and KINDS[R.kind]) then
    address.refuse(target, "only a Deployment, a StatefulSet or a DaemonSet can be restarted")
  end
  local workload = send.current(target)
  send.check_uid(target, workload)
  if values.dig(workload, "spec", "paused") then
    address.refuse(target, "it is paused, so nothing would restart; set spec.paused to false first")
  elseif values.dig(workload, "spec", "updateStrategy", "type") == "OnDelete" then
    address.warn(
      target,
      "its update strategy is OnDelete, so a pod restarts only once it is deleted"
    )
  end
  local template = { metadata = { annotations = { [RESTARTED_AT] = new_mark(workload) } } }
  checked.timeout = options.time_left(target.deadline)
  return patch.patch(R, workload, { spec = { template = template } }, checked)
end

return M
