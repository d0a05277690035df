-- The object of one run, and the writes to it that cause no further run.
local errors = require "klua.base.errors"
local json = require "klua.native.json"
local schedule = require "klua.controller.schedule"
local values = require "klua.base.values"

local subject = {}

---@class klua.Subject
---@field settings klua.ControllerSettings
---@field entry klua.ScheduleEntry
---@field object klua.Object As last read or written. It is replaced, never changed.
---@field overtaken? boolean It holds a change that the script's function was not given.
local Subject = {}
Subject.__index = Subject

---As `R:update`, but starts from the copy at hand.
---@param edit fun(obj: klua.Object)
---@param subresource? string
function Subject:edit(edit, subresource)
  local R, edited = self.settings.resource, values.copy(self.object)
  edit(edited)
  if json.encode(edited) == json.encode(self.object) then
    return
  end
  local opts = { subresource = subresource, field_manager = self.settings.field_manager }
  local stored, conflict = errors.catch("Conflict", R.replace, R, edited, opts)
  self.overtaken = self.overtaken or conflict ~= nil
  self.object = stored or R:update(self.object, edit, opts)
  if not self.overtaken then
    schedule.mark_handled(self.entry, self.object)
  end
end

---@param own klua.ControllerSettings
---@param entry klua.ScheduleEntry
---@param obj klua.Object
---@return klua.Subject
function subject.new(own, entry, obj)
  return setmetatable({ settings = own, entry = entry, object = obj }, Subject)
end

return subject
