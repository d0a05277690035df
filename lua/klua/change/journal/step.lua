-- Taking back one write: its object, and the report of what is done to that.
local address = require "klua.resource.address"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local json = require "klua.native.json"
local send = require "klua.resource.send"
local waiter = require "klua.resource.waiter"

---What an undo has done to one object.
---@class klua.UndoReport
---@field write { object?: klua.Object, what?: string, cluster: integer }
---@field written? string The object as the run left it, in JSON.
---@field first? string|false As the undo found it.
---@field last? string|false As it left it.
---@field along? klua.TakenAlong By its delete.
---@field left string[]
---@field notes string[]

---@class klua.UndoStep
---@field undo klua.Undo
---@field write klua.PastWrite
---@field target klua.Address
---@field report klua.UndoReport
local Step = {}
Step.__index = Step

---@generic T
---@param obj T The object as it is now.
---@return T
function Step:see(obj)
  self.report.last = obj and json.encode(obj) or false
  if self.report.first == nil then
    self.report.first = self.report.last
  end
  return obj
end

---@return klua.Object?
function Step:read()
  return self:see((errors.catch(send.is_absent, send.current, self.target)))
end

---`read`, which first waits for an object that is being deleted.
---@return klua.Object?
function Step:read_settled()
  local first = self.report.first
  local now, undo = self:read(), self.undo
  if not (now and now.metadata.deletionTimestamp) or undo.patience <= 0 then
    return now
  end
  local started, going = core.now(), address.with(self.target, { uid = now.metadata.uid })
  core.notice(("waiting up to %.0f s for %s to go"):format(undo.patience, self.target.object))
  errors.catch(
    "Timeout",
    waiter.insist,
    { going },
    "deletion",
    waiter.is_gone,
    started + undo.patience
  )
  undo.patience = undo.patience - (core.now() - started)
  -- What the deletion has done meanwhile is not the undo's doing.
  self.report.first = first
  return self:read()
end

---@param format string
---@param ... any
---@return false is_complete
function Step:leave(format, ...)
  table.insert(self.report.left, format:format(...))
  return false
end

---@param format string
---@param ... any
function Step:note(format, ...)
  table.insert(self.report.notes, format:format(...))
end

return Step
