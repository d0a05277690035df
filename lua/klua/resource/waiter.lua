-- Waits for one object or many, with one watch for each type and namespace.
local address = require "klua.resource.address"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local identity = require "klua.object.identity"
local native_watch = require "klua.native.watch"
local progress = require "klua.base.progress"
local selector = require "klua.object.selector"
local values = require "klua.base.values"
local watching = require "klua.resource.watch"

local waiter = {}

---Set by a command whose user may not know that it waits. A long wait says it, once.
---@type string?
waiter.advice = nil

---How many seconds a pod may keep failing before a wait for health gives up.
waiter.DEFAULT_PATIENCE = 30

local DEFAULT_TIMEOUT = 300
local MOST_WATCHES = 64
-- How soon a watch notices that another has met a failure.
local TICK = 0.25
-- The pods of a workload are read between these many seconds apart, and four times a second at
-- most over all the workloads of a wait.
local SOONEST_LOOK, LATEST_LOOK, LOOKS_PER_SECOND = 1, 5, 4
local SHOW_PROGRESS_AFTER, ADVISE_AFTER = 1, 5

---@class klua.Awaited
---@field target klua.Address With a uid, no other object of that name counts.
---@field object? klua.Object As last seen. One that is given is judged before any watch starts.
---@field settled? boolean
---@field why? string What the judge said last.
---@field error? klua.Error
---@field rollout? klua.Rollout
---@field looked_at? number When its pods were last read.

---Says "met", "failed" or "pending", and why. The object is nil when there is none. A third result
---is kept as the object last seen.
---@alias klua.WaitJudge fun(obj?: klua.Object, awaited: klua.Awaited): string, string?, table?

---@class klua.Wait
---@field wanted string Such as "health".
---@field judge klua.WaitJudge
---@field deadline? number Without one, the wait sets the default once it has to watch.
---@field patience? number With it, the pods of a workload are looked at too.
---@field list? klua.Awaited[]
---@field started? number
---@field left? integer
---@field has_failed? boolean
---@field line? klua.Progress

---@param wait klua.Wait
---@param awaited klua.Awaited
---@param err? klua.Error
local function settle(wait, awaited, err)
  awaited.settled, awaited.error, wait.left = true, err, wait.left - 1
  wait.has_failed = wait.has_failed or err ~= nil
end

---What the judge said last, and what holds the object's pods up.
---@param awaited klua.Awaited
---@return string?
local function explain(awaited)
  local why, of_pods = awaited.why, awaited.rollout and awaited.rollout.why
  if why and of_pods and awaited.object and awaited.object.kind ~= "Pod" then
    return ("%s; %s"):format(why, of_pods)
  end
  return why
end

---@param wait klua.Wait
---@param awaited klua.Awaited
---@return boolean is_hopeless
local function look_at_pods(wait, awaited)
  if not (wait.patience and awaited.object) then
    return false
  end
  local others_progress = false
  for _, other in ipairs(wait.list) do
    if other ~= awaited and not other.settled and not values.dig(other, "rollout", "has_fault") then
      others_progress = true
      break
    end
  end
  local rollout = require "klua.resource.rollout"
  awaited.rollout = awaited.rollout or rollout.new()
  return rollout.look(awaited.rollout, awaited.object, {
    client = awaited.target.client,
    deadline = wait.deadline or math.huge,
    patience = wait.patience,
    others_progress = others_progress,
  })
end

---Fails the wait if a pod of one of these cannot succeed.
---@param wait klua.Wait
---@param pending table<string, klua.Awaited>
local function check_pods(wait, pending)
  local backed_off = math.min((core.now() - wait.started) / 10, LATEST_LOOK)
  local interval = math.max(SOONEST_LOOK, backed_off, wait.left / LOOKS_PER_SECOND)
  for key, awaited in pairs(pending) do
    local is_due = core.now() >= (awaited.looked_at or wait.started) + interval
    if is_due and not wait.has_failed and core.now() + TICK < wait.deadline then
      local is_hopeless = look_at_pods(wait, awaited)
      awaited.looked_at = core.now()
      if is_hopeless then
        pending[key] = nil
        settle(wait, awaited, address.failure(awaited.target, "Failed", awaited.rollout.why))
      end
    end
  end
end

---@param wait klua.Wait
---@param awaited klua.Awaited
---@param obj? klua.Object
local function observe(wait, awaited, obj)
  local uid = awaited.target.uid
  if obj and uid and obj.metadata.uid ~= uid then
    obj = nil
  end
  local verdict, why, judged = wait.judge(obj, awaited)
  awaited.object, awaited.why = judged or obj, why
  if verdict == "failed" then
    look_at_pods(wait, awaited)
    settle(wait, awaited, address.failure(awaited.target, "Failed", explain(awaited) or "failed"))
  elseif verdict == "met" then
    settle(wait, awaited)
  end
end

---@param wait klua.Wait
---@param group klua.Awaited[]
---@return klua.Watch
local function open(wait, group)
  local first = group[1].target
  local collection = address.with(first, {
    name = false,
    subresource = false,
    fields = #group == 1 and selector.fields { ["metadata.name"] = first.name },
    deadline = wait.deadline,
  })
  return watching.open(collection, { metadata_only = wait.judge == waiter.is_gone })
end

---Judges each change, until the group has settled, any object has failed, or the time is up.
---@param wait klua.Wait
---@param group klua.Awaited[] Of one type.
local function follow(wait, group)
  local pending, exists = {}, {}
  for _, awaited in ipairs(group) do
    pending[address.key(awaited.target)] = awaited
  end
  local function see(key, obj)
    observe(wait, pending[key], obj)
    if pending[key].settled then
      pending[key] = nil
    end
  end

  local watch <close>, err = errors.catch(errors.any, open, wait, group)
  if #group > 1 and err and err.reason == "Forbidden" then
    -- A role may grant the watch by name.
    for _, awaited in ipairs(group) do
      if not wait.has_failed then
        follow(wait, { awaited })
      end
    end
    return
  end
  local function receive()
    return { watching.receive(watch, math.min(wait.deadline, core.now() + TICK)) }
  end
  while not (err or wait.has_failed) and next(pending) and core.now() < wait.deadline do
    local received
    received, err = errors.catch(errors.any, receive)
    local event, obj = table.unpack(received or {})
    if event == "SYNCED" then
      for key in pairs(pending) do
        if not exists[key] then
          see(key, nil)
        end
      end
    elseif event and pending[identity.key(obj)] then
      local key = identity.key(obj)
      exists[key] = event ~= "DELETED"
      see(key, exists[key] and obj or nil)
    end
    -- Only when the watch is idle, so that the workloads are known as they are now.
    if wait.patience and not (event or err or native_watch.trouble(watch)) then
      check_pods(wait, pending)
    end
    local _, one = next(pending)
    if one and core.now() >= wait.started + SHOW_PROGRESS_AFTER then
      local state = native_watch.trouble(watch) or explain(one) or "no answer yet"
      local format = "waiting for %s of %d: %s: %s (%d s)"
      local waited = (core.now() - wait.started) // 1
      local line = format:format(wait.wanted, wait.left, one.target.object, state, waited)
      wait.line:update(line)
      if waiter.advice and waited >= ADVISE_AFTER then
        core.notice(("%s; %s"):format(line, waiter.advice))
        waiter.advice = nil
      end
    end
  end

  local trouble = watch and native_watch.trouble(watch)
  for _, awaited in pairs(pending) do
    if err and (err.reason ~= "Timeout" or not awaited.why) then
      return settle(wait, awaited, err)
    elseif trouble then
      awaited.why = ("%s; %s"):format(awaited.why or "nothing", trouble)
    end
  end
end

---@param awaited klua.Awaited
---@return boolean
local function is_pending(awaited)
  return not awaited.settled
end

---Returns once all are met, one has failed, or the time is up. What has not worked has an `error`.
---@param list klua.Awaited[]
---@param wait klua.Wait
function waiter.wait(list, wait)
  local plan = list[1] and gate.plan_of(list[1].target.client)
  if plan then
    for _, awaited in ipairs(list) do
      plan:skip_wait(awaited.target, wait.judge == waiter.is_gone)
    end
    return
  end
  wait.list, wait.started, wait.left = list, core.now(), #list
  for _, awaited in ipairs(list) do
    if awaited.object then
      observe(wait, awaited, awaited.object)
    end
  end
  if wait.left == 0 or wait.has_failed then
    return
  end
  wait.deadline = wait.deadline or wait.started + DEFAULT_TIMEOUT
  local line <close> = progress.start()
  wait.line = line
  local groups = values.groups(values.filter(list, is_pending), function(awaited)
    local R = awaited.target.resource
    return ("%s %s"):format(R, R.namespaced and awaited.target.namespace)
  end)
  if #groups == 1 then
    follow(wait, groups[1])
  else
    require("klua.base.map").map(groups, function(group)
      follow(wait, group)
    end, { concurrency = MOST_WATCHES })
  end
  for _, awaited in ipairs(wait.has_failed and {} or values.filter(list, is_pending)) do
    local format = "timed out after %.3g s waiting for %s; last seen: %s"
    local message =
      format:format(core.now() - wait.started, wait.wanted, explain(awaited) or "nothing")
    awaited.error = address.failure(awaited.target, "Timeout", message)
  end
end

---Without a uid, the first object that is seen is the one that has to go.
---@type klua.WaitJudge
function waiter.is_gone(obj, awaited)
  if not obj then
    return "met"
  end
  awaited.target = address.with(awaited.target, { uid = obj.metadata.uid })
  local finalizers = table.concat(obj.metadata.finalizers or {}, ", ")
  if not obj.metadata.deletionTimestamp then
    return "pending", "it exists, and is not being deleted"
  end
  return "pending",
    finalizers == "" and "it is being deleted" or "held by the finalizers " .. finalizers
end

---`wait`, which raises the first error. Returns the first object, as last seen.
---@param targets klua.Address[]
---@param wanted string
---@param judge klua.WaitJudge
---@param deadline? number
---@param patience? number
---@return klua.Object?
function waiter.insist(targets, wanted, judge, deadline, patience)
  local list = {}
  for position, target in ipairs(targets) do
    list[position] = { target = target }
  end
  waiter.wait(list, { wanted = wanted, judge = judge, deadline = deadline, patience = patience })
  for _, awaited in ipairs(list) do
    if awaited.error then
      error(awaited.error)
    end
  end
  return list[1].object
end

return waiter
