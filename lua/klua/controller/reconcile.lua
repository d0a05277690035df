-- One run for one object: reading it, its finalizer, and the script's function.
local context = require "klua.controller.context"
local errors = require "klua.base.errors"
local schedule = require "klua.controller.schedule"
local values = require "klua.base.values"

local M = {}

---@param obj klua.Object
---@param name string
---@return integer?
local function finalizer_position(obj, name)
  return values.position(obj.metadata.finalizers or {}, name)
end

---@param current klua.Subject
---@param name string
---@param is_wanted boolean
local function set_finalizer(current, name, is_wanted)
  current:edit(function(obj)
    local position = finalizer_position(obj, name)
    if is_wanted and not (position or obj.metadata.deletionTimestamp) then
      obj.metadata.finalizers = values.append(obj.metadata.finalizers or {}, { name })
    elseif position and not is_wanted then
      table.remove(obj.metadata.finalizers, position)
    end
  end)
end

---@param fn klua.Reconcile
---@param worker klua.Worker
---@return number? delay
---@return klua.Context
local function call(fn, worker)
  local current = worker.subject
  local obj = values.copy(current.object)
  schedule.mark_handled(current.entry, obj)
  current.overtaken = false
  local ctx = context.new(worker, obj)
  local delay = fn(obj, ctx)
  if worker.is_cut_short then
    errors.raise("Cancelled", "cancelled")
  elseif delay and not (type(delay) == "number" and delay >= 0) then
    local shown = type(delay) == "number" and delay or "a " .. type(delay)
    errors.invalid("the function returned %s, not the seconds until its next run", shown)
  end
  return delay or nil, ctx
end

---After a first run the cache may lag behind what that run wrote, by whatever call. Only the server
---can tell.
---@param R klua.Resource
---@param entry klua.ScheduleEntry
---@return klua.Object?
local function read(R, entry)
  if not entry.finished_at then
    return entry.object
  end
  local obj = R:find(entry.object)
  return obj and obj.metadata.uid == entry.object.metadata.uid and obj or nil
end

---@param worker klua.Worker
---@return number? delay
function M.run(worker)
  local own, current = worker.member.settings, worker.subject
  local obj, finalizer = read(own.resource, current.entry), own.finalizer
  if not obj then
    return nil
  end
  current.object = obj
  if finalizer then
    set_finalizer(current, finalizer.name, true)
  end
  if not current.object.metadata.deletionTimestamp then
    local delay, ctx = call(own.reconcile, worker)
    if own.prune then
      context.prune(ctx, delay, worker.log)
    end
    return delay
  elseif finalizer and finalizer_position(current.object, finalizer.name) then
    local delay = call(finalizer.cleanup, worker)
    if not delay then
      set_finalizer(current, finalizer.name, false)
    end
    return delay
  end
end

return M
