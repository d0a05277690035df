-- One run for one object: reading it, its finalizer, and the script's function.
local context = require "klua.controller.context"
local errors = require "klua.base.errors"
local schedule = require "klua.controller.schedule"
local subject = require "klua.controller.subject"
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
---@param current klua.Subject
---@param sources klua.Sources
---@return number? delay
local function call(fn, current, sources)
  local obj = values.copy(current.object)
  schedule.mark_handled(current.entry, obj)
  current.overtaken = false
  local delay = fn(obj, context.new(current, obj, sources))
  if delay and not (type(delay) == "number" and delay >= 0) then
    local shown = type(delay) == "number" and delay or "a " .. type(delay)
    errors.invalid("the function returned %s, not the seconds until its next run", shown)
  end
  return delay or nil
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

---@param own klua.ControllerSettings
---@param entry klua.ScheduleEntry
---@param sources klua.Sources
---@return number? delay
function M.run(own, entry, sources)
  local obj, finalizer = read(own.resource, entry), own.finalizer
  if not obj then
    return nil
  end
  local current = subject.new(own, entry, obj)
  if finalizer then
    set_finalizer(current, finalizer.name, true)
  end
  if not current.object.metadata.deletionTimestamp then
    return call(own.reconcile, current, sources)
  elseif finalizer and finalizer_position(current.object, finalizer.name) then
    local delay = call(finalizer.cleanup, current, sources)
    if not delay then
      set_finalizer(current, finalizer.name, false)
    end
    return delay
  end
end

return M
