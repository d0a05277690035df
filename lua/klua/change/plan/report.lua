-- What a plan says of one object that it has written.
local json = require "klua.native.json"
local options = require "klua.base.options"
local review = require "klua.change.review"
local values = require "klua.base.values"

local report = {}

---@type table<klua.PlanEntry, klua.Change?>
local prepared = setmetatable({}, { __mode = "k" })

---@param obj? klua.Object
---@return string?
local function deletion_time(obj)
  return values.dig(obj, "metadata", "deletionTimestamp")
end

---@param before? klua.Object
---@param after? klua.Object
---@return klua.Change?
local function compare(before, after)
  if after and deletion_time(after) and not deletion_time(before) then
    local change = review.brief_change(before, nil, "planned")
    local note = "once its finalizers are done: " .. table.concat(after.metadata.finalizers, ", ")
    return change and options.merge(change, { notes = { note } })
  end
  return review.brief_change(before, after, "planned")
end

---Compares while both sides are at hand as tables, and the server is busy with other writes.
---@param entry klua.PlanEntry
---@param start? klua.Object What the entry's `start` holds.
---@param now? klua.Object Likewise.
---@return boolean differs The two may also differ in what a diff leaves out.
function report.prepare(entry, start, now)
  local change = compare(start, now)
  prepared[entry] = change
  return change ~= nil and change.diff ~= ""
end

---@param snapshot? klua.PlanSnapshot
---@return klua.Object? obj Without its managedFields.
local function decode(snapshot)
  return snapshot and json.decode(snapshot.text, nil, true)
end

---Nil for an object that is there neither before nor after.
---@param entry klua.PlanEntry
---@param is_brief? boolean Its `object` only says which one it is.
---@return klua.Change?
function report.change_of(entry, is_brief)
  local compared = prepared[entry] or compare(decode(entry.start), decode(entry.now))
  if not compared then
    return nil
  end
  local change = options.merge(compared, entry.along or {})
  change.cluster, change.unchecked = entry.cluster, entry.unchecked
  if change.action == "unchanged" and entry.writes > 1 then
    change.notes = { "but for a while: it is changed, and changed back" }
  end
  if not is_brief then
    local obj = assert(decode(change.action == "deleted" and entry.start or entry.now))
    obj.metadata.resourceVersion = nil
    change.object = review.masked(obj)
  end
  return change
end

return report
