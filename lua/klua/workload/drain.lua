-- kube:drain
local address = require "klua.resource.address"
local core = require "klua.native.core"
local delete = require "klua.resource.delete"
local discovery = require "klua.client.discovery"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local identity = require "klua.object.identity"
local map = require "klua.base.map"
local native_client = require "klua.native.client"
local options = require "klua.base.options"
local patch = require "klua.resource.patch"
local progress = require "klua.base.progress"
local read = require "klua.resource.read"
local rules = require "klua.workload.drain_rules"
local send = require "klua.resource.send"
local task = require "klua.native.task"
local text = require "klua.base.text"
local values = require "klua.base.values"
local write = require "klua.resource.write"

local M = {}

local DEFAULT_TIMEOUT = 300
local FIRST_PAUSE, LONGEST_PAUSE = 0.1, 2
local OPTIONS = {
  force = "boolean",
  ignore_daemonsets = "boolean",
  delete_emptydir_data = "boolean",
  disable_eviction = "boolean",
  labels = "string|table",
  grace_period = "whole",
  skip_deleted_after = "seconds",
  dry_run = "boolean",
  timeout = "seconds",
}
local REFUSALS = {
  force = "no controller would replace",
  ignore_daemonsets = "a DaemonSet runs",
  delete_emptydir_data = "would lose the data in an emptyDir",
}

---@class klua.Drain
---@field node klua.Address With the deadline of it all.
---@field Pod klua.Resource
---@field opts table Checked options.
---@field judge fun(pod: klua.Object): klua.DrainVerdict

---A pod that has to go.
---@class klua.Leaver
---@field pod klua.Object As last seen.
---@field row klua.DrainedPod
---@field is_leaving? boolean The server has taken its eviction.
---@field obstacle? string Why the server does not take it yet.
---@field error? klua.Error Why it never will.

---@param drain klua.Drain
---@param more? table
---@return table opts For one request.
local function bounded(drain, more)
  local left = options.time_left(drain.node.deadline) --[[@as number]]
  return options.merge({ timeout = math.min(left, drain.node.client.timeout) }, more)
end

---@param drain klua.Drain
---@param more table
---@return klua.Object[]
local function pods_on_node(drain, more)
  local selection = { all_namespaces = true, fields = { ["spec.nodeName"] = drain.node.name } }
  return read.list(drain.Pod, bounded(drain, options.merge(selection, more)))
end

---Raises Invalid if some pod needs an option that was not given.
---@param drain klua.Drain
---@return klua.DrainedPod[] rows
---@return klua.Leaver[] leavers
local function survey(drain)
  local rows, leavers, refused =
    setmetatable({}, { __jsontype = "array", __view = "drain" }), {}, {}
  for _, pod in ipairs(pods_on_node(drain, { labels = drain.opts.labels })) do
    local verdict, metadata = drain.judge(pod), pod.metadata
    local row = { namespace = metadata.namespace, name = metadata.name, why = verdict.why }
    table.insert(rows, row)
    if verdict.stays then
      row.action = "kept"
    else
      row.action = drain.opts.disable_eviction and "deleted" or "evicted"
      table.insert(leavers, { pod = pod, row = row })
    end
    for _, option in ipairs(verdict.needs) do
      refused[option] = values.append(refused[option] or {}, { identity.key(pod) })
    end
  end
  local problems = {}
  for position, option in ipairs(values.sorted_keys(refused)) do
    local format = "%s (%s); pass %s"
    problems[position] =
      format:format(REFUSALS[option], text.abridge(refused[option], ", "), options.spell(option))
  end
  if problems[1] then
    address.refuse(drain.node, "it has pods that\n  %s", table.concat(problems, "\n  "))
  end
  return rows, leavers
end

---@param drain klua.Drain
---@param pod klua.Object
---@param is_dry_run? boolean
local function evict(drain, pod, is_dry_run)
  local metadata = pod.metadata
  write.create(drain.Pod, {
    apiVersion = "policy/v1",
    kind = "Eviction",
    metadata = { name = metadata.name, namespace = metadata.namespace },
    deleteOptions = {
      gracePeriodSeconds = drain.opts.grace_period,
      preconditions = { uid = metadata.uid },
    },
  }, bounded(drain, { subresource = "eviction", dry_run = is_dry_run }))
end

---@param drain klua.Drain
---@param pod klua.Object
local function delete_pod(drain, pod)
  local how = { grace_period = drain.opts.grace_period, dry_run = drain.opts.dry_run }
  delete.delete(drain.Pod, pod, bounded(drain, how))
end

---@param drain klua.Drain
---@param leaver klua.Leaver
local function remove(drain, leaver)
  if drain.opts.disable_eviction then
    return delete_pod(drain, leaver.pod)
  elseif leaver.obstacle then
    -- So a journal, a review and --ask see the eviction once more, rather than at every try.
    evict(drain, leaver.pod, true)
  end
  evict(drain, leaver.pod, drain.opts.dry_run)
end

---What a refusal that will pass says; nil for one that will not.
---@param err klua.Error
---@return string?
local function obstacle_in(err)
  local cause = err.causes[1] or {}
  if err.code == 429 or cause.reason == "NamespaceTerminating" then
    return cause.message or err.message
  end
  -- The pod has been replaced, or the eviction's fate is open: the next list of pods tells.
  local is_open = err.reason == "Conflict"
    or err.reason == "OutcomeUnknown"
    or err.reason == "Timeout"
  return is_open and err.message or nil
end

---@param drain klua.Drain
---@param leaver klua.Leaver
local function try_to_remove(drain, leaver)
  local _, err = errors.catch(errors.any, remove, drain, leaver)
  if not err or send.is_absent(err) then
    leaver.is_leaving, leaver.obstacle = true, nil
    return
  end
  local obstacle = obstacle_in(err)
  if not obstacle and not err.code then
    -- A guard or the user has refused, or the server is away. That holds for the other pods too.
    error(err, 0)
  elseif not obstacle then
    leaver.error = err
  elseif err.code == 429 and not leaver.obstacle then
    core.warn(("Pod %s cannot be evicted yet: %s"):format(identity.key(leaver.pod), obstacle))
  end
  leaver.obstacle = err.reason == "Timeout" and leaver.obstacle or obstacle
end

---@param drain klua.Drain
---@param leavers klua.Leaver[]
local function try_each(drain, leavers)
  local due = values.filter(leavers, function(leaver)
    return not (leaver.is_leaving or leaver.error)
  end)
  errors.on_error(
    function(err)
      if errors.reason(err) then
        err.index, err.item = nil, nil
      end
    end,
    map.map,
    due,
    function(leaver)
      try_to_remove(drain, leaver)
    end
  )
end

---@param leaver klua.Leaver
---@return string
local function describe(leaver)
  local finalizers = table.concat(leaver.pod.metadata.finalizers or {}, ", ")
  local state = leaver.error and leaver.error.message
    or leaver.obstacle
    or (finalizers ~= "" and "held by the finalizers " .. finalizers)
    or "it is shutting down"
  return ("%s: %s"):format(identity.key(leaver.pod), state)
end

---@param drain klua.Drain
---@param leavers klua.Leaver[] Those that are still there.
---@param reason string
---@param lead string
local function fail(drain, leavers, reason, lead)
  local lines = {}
  for position, leaver in ipairs(leavers) do
    lines[position] = describe(leaver)
  end
  local message = ("%s %s:\n  %s"):format(
    lead,
    text.count(#leavers, "pod"),
    text.abridge(lines, "\n  ")
  )
  error(address.failure(drain.node, reason, message))
end

---Raises if the server has refused any of them for good.
---@param drain klua.Drain
---@param leavers klua.Leaver[]
local function check_refusals(drain, leavers)
  local refused = values.filter(leavers, function(leaver)
    return leaver.error
  end)
  if refused[1] then
    fail(drain, refused, refused[1].error.reason, "the server refuses to remove")
  end
end

---It lists rather than watches, so that the rights that kubectl needs are enough.
---@param drain klua.Drain
---@param leavers klua.Leaver[]
---@return klua.Leaver[]
local function still_awaited(drain, leavers)
  local listed = errors.catch("Timeout", pods_on_node, drain, { metadata_only = true })
  local by_uid = {}
  for _, pod in ipairs(listed or {}) do
    by_uid[pod.metadata.uid] = pod
  end
  return values.filter(leavers, function(leaver)
    local pod = by_uid[leaver.pod.metadata.uid]
    if pod and rules.is_overdue(pod, drain.opts.skip_deleted_after) then
      leaver.row.why = rules.OVERDUE
      return false
    end
    leaver.pod = pod or leaver.pod
    return pod or not listed
  end)
end

---@param drain klua.Drain
---@param leavers klua.Leaver[]
local function empty_node(drain, leavers)
  local line <close> = progress.start()
  local total, started, pause = #leavers, core.now(), FIRST_PAUSE
  while leavers[1] do
    try_each(drain, leavers)
    leavers = still_awaited(drain, leavers)
    local hopeful = values.filter(leavers, function(leaver)
      return not leaver.error
    end)
    if not hopeful[1] then
      return check_refusals(drain, leavers)
    end
    local format, waited = "draining %s: %d/%d pods gone; %s (%d s)", (core.now() - started) // 1
    line:update(
      format:format(drain.node.name, total - #leavers, total, describe(hopeful[1]), waited)
    )
    task.sleep(math.min(pause, options.time_left(drain.node.deadline)))
    if core.now() >= drain.node.deadline then
      fail(drain, leavers, "Timeout", "timed out waiting for")
    end
    pause = math.min(pause * 1.5, LONGEST_PAUSE)
  end
end

---No pod goes, so each is tried once. A real drain would wait for those that are blocked.
---@param drain klua.Drain
---@param leavers klua.Leaver[]
local function rehearse(drain, leavers)
  try_each(drain, leavers)
  check_refusals(drain, leavers)
  local plan = gate.plan_of(drain.node.client)
  for _, leaver in ipairs(leavers) do
    if leaver.obstacle then
      leaver.row.action, leaver.row.why = "blocked", leaver.obstacle
      -- The plan has to show that the pod would go in the end.
      if plan then
        errors.catch("Forbidden", delete_pod, drain, leaver.pod)
      end
    end
    if plan then
      plan:skip_wait(address.of_ref(drain.Pod, "wait for", leaver.pod, {}), true)
    end
  end
end

---@param drain klua.Drain
---@return klua.DrainedPod[]
local function drain_cordoned(drain)
  local rows, leavers = survey(drain)
  if
    gate.skips(drain.node, "not waiting for the pods of " .. drain.node.object)
    or gate.plan_of(drain.node.client)
  then
    rehearse(drain, leavers)
  else
    empty_node(drain, leavers)
  end
  return rows
end

---@param client klua.Client
---@param ref klua.Ref
---@param opts? klua.DrainOpts
---@return klua.DrainedPod[]
function M.drain(client, ref, opts)
  native_client.check(client)
  local checked = options.check(opts, OPTIONS)
  local Node = discovery.resolve(client, "v1/Node", options.deadline(checked))
  checked.timeout = checked.timeout or DEFAULT_TIMEOUT
  local target = address.of_ref(Node, "drain", ref, checked)
  ---@type klua.Drain
  local drain = {
    node = target,
    Pod = discovery.resolve(client, "v1/Pod", target.deadline),
    opts = checked,
    judge = rules.new_judge(client, checked, target.deadline),
  }
  local node = read.get(Node, ref, bounded(drain))
  send.check_uid(target, node)
  if not values.dig(node, "spec", "unschedulable") then
    -- A drain that is refused leaves the node as it was. Pods may come until it is cordoned, so
    -- they are surveyed again.
    survey(drain)
    local how = bounded(drain, { dry_run = checked.dry_run })
    patch.patch(Node, node, { spec = { unschedulable = true } }, how)
  end
  return errors.on_error(send.after_write(target, "the node is cordoned"), drain_cordoned, drain)
end

return M
