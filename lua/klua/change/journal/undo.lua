-- Takes a journal's writes back, newest first. Each step looks at the object as it is, so an undo
-- can be interrupted and repeated.
local History = require "klua.change.journal.history"
local address = require "klua.resource.address"
local cascade = require "klua.change.cascade"
local contents = require "klua.client.contents"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local facts_of = require "klua.change.facts"
local fields = require "klua.object.fields"
local gate = require "klua.resource.gate"
local infer = require "klua.change.journal.infer"
local intents = require "klua.change.intent"
local json = require "klua.native.json"
local lifecycle = require "klua.object.lifecycle"
local progress = require "klua.base.progress"
local remake = require "klua.change.journal.remake"
local revert = require "klua.change.journal.revert"
local review = require "klua.change.review"
local send = require "klua.resource.send"
local task = require "klua.native.task"
local text = require "klua.base.text"
local values = require "klua.base.values"
local waiter = require "klua.resource.waiter"

-- A request whose sender has just gone may still be on its way through the server.
local LATE_ARRIVAL = 0.5
-- For all that is still being deleted, together.
local PATIENCE = 60
local MOST_TRIES = 10
local WORTH_REPEATING = values.set { "Conflict", "AlreadyExists", "OutcomeUnknown" }
local FATAL = values.set { "Cancelled", "Unreachable", "Timeout", "Unauthorized", "ReadOnly" }

---What an undo has done to one object.
---@class klua.UndoReport
---@field write klua.PastWrite The newest.
---@field first? string|false The object as it was found, in JSON.
---@field last? string|false And as it was left.
---@field left string[]
---@field notes string[]

---@class klua.UndoStep
---@field write klua.PastWrite
---@field target klua.Address
---@field report klua.UndoReport

---@class klua.Undo
---@field private _history klua.History
---@field private _clients klua.Client[]
---@field private _force? boolean
---@field private _facts table<string, klua.TypeFacts>
---@field private _patience number
local Undo = {}
Undo.__index = Undo

---@param step klua.UndoStep
---@param obj? klua.Object
---@return klua.Object? obj
local function see(step, obj)
  step.report.last = obj and json.encode(obj) or false
  if step.report.first == nil then
    step.report.first = step.report.last
  end
  return obj
end

---@param step klua.UndoStep
---@return klua.Object?
local function read(step)
  return see(step, (errors.catch(send.is_absent, send.current, step.target)))
end

---@param step klua.UndoStep
---@param why string
---@return false
local function leave(step, why)
  table.insert(step.report.left, why)
  return false
end

---Waits if the object is being deleted. Returns it, if it is still there.
---@private
---@param step klua.UndoStep
---@param now? klua.Object
---@return klua.Object?
function Undo:_once_settled(step, now)
  if not (now and now.metadata.deletionTimestamp) then
    return now
  end
  local started, going = core.now(), address.with(step.target, { uid = now.metadata.uid })
  if self._patience > 0 then
    errors.catch(
      "Timeout",
      waiter.insist,
      { going },
      "deletion",
      waiter.is_gone,
      started + self._patience
    )
  end
  self._patience = self._patience - (core.now() - started)
  return read(step)
end

---What others have put into a Namespace or a CRD that the run made.
---@private
---@param step klua.UndoStep
---@param holder klua.Object
---@return string?
function Undo:_bystanders(step, holder)
  local objects, unlisted = contents.of(step.target.client, holder, cascade.NAMES_ONLY)
  local names = {}
  for position, obj in ipairs(lifecycle.survivors(objects, self._history.created)) do
    names[position] = intents.name_of(obj)
  end
  if names[1] then
    return ("it holds %s that the run did not make: %s"):format(
      text.count(#names, "object"),
      text.abridge(names)
    )
  end
  return unlisted[1]
    and "it may hold objects of " .. text.abridge(unlisted) .. ", which cannot be listed"
end

---@private
---@param step klua.UndoStep
---@param now? klua.Object
---@return boolean is_complete
function Undo:_delete(step, now)
  local write = step.write
  if not now or now.metadata.deletionTimestamp then
    return true
  elseif write.after and write.after.metadata.uid ~= now.metadata.uid then
    return true
  elseif not write.after and not infer.has_created(write, now) then
    return true
  end
  self._history.created[now.metadata.uid] = true
  local bystanders = not self._force and lifecycle.is_holder(now) and self:_bystanders(step, now)
  if bystanders then
    return leave(step, bystanders)
  end
  step.target.resource:delete(now)
  see(step, nil)
  if values.dig(now.metadata.finalizers, 1) then
    local format = "it goes once its finalizers are done: %s"
    table.insert(step.report.notes, format:format(table.concat(now.metadata.finalizers, ", ")))
  end
  return true
end

---@private
---@param step klua.UndoStep
---@param now? klua.Object
---@return boolean is_complete
function Undo:_remake(step, now)
  local write, target, history = step.write, step.target, self._history
  local before = write.before --[[@as klua.Object]]
  local uid = before.metadata.uid
  if history.created[uid] or before.metadata.deletionTimestamp then
    return true
  elseif lifecycle.is_derived(before) then
    table.insert(step.report.notes, "it is not made again, since the cluster does that")
    return true
  end
  now = self:_once_settled(step, now)
  if now and now.metadata.deletionTimestamp then
    return leave(step, "it is still being deleted; run undo again once it has gone")
  elseif now and now.metadata.uid == uid then
    -- The garbage collector may be about to take it, for an owner that has been made again.
    return not write.with or self:_change_back(step, now, before, now)
  end
  local is_ours = not now or now.metadata.uid == history:present_uid(uid)
  if now and not (is_ours or self._force or remake.is_copy(target, before, now)) then
    return leave(step, "another object has its name now")
  end
  if not now then
    local notes
    now, notes = remake.create(target, before)
    see(step, now)
    values.append(step.report.notes, notes)
  end
  values.append(step.report.notes, write.notes or {})
  history:mark { remade = uid, as = now.metadata.uid }
  see(step, remake.complete(target, before, now, not is_ours))
  return true
end

---@private
---@param step klua.UndoStep
---@param now klua.Object
---@param before klua.Object
---@param after klua.Object
---@return boolean is_complete
function Undo:_change_back(step, now, before, after)
  local write = step.write
  local stored, left = revert.perform(step.target, {
    before = before,
    after = after,
    now = now,
    subresource = write.subresource,
    force = self._force,
    only = write.left,
  })
  see(step, stored)
  local paths = {}
  for position, field in ipairs(left) do
    paths[position] = field.path
    leave(step, ("%s: %s"):format(fields.describe(field.path), field.why))
  end
  if left[1] then
    self._history:mark { undone = write.write, left = paths }
  end
  return not left[1]
end

---@private
---@param step klua.UndoStep
---@param now? klua.Object
---@return boolean is_complete
function Undo:_revert(step, now)
  local write, target, history = step.write, step.target, self._history
  local before, after = assert(write.before), write.after
  local version = before.metadata.resourceVersion
  if version == values.dig(after or now, "metadata", "resourceVersion") then
    return true
  elseif
    before.metadata.deletionTimestamp and not (now and now.metadata.uid == before.metadata.uid)
  then
    -- The write has let a deletion finish. If that was the run's, its own record brings it back.
    table.insert(step.report.notes, "it was being deleted")
    return true
  elseif not now or now.metadata.uid ~= history:present_uid(before.metadata.uid) then
    local why = now and "another object has its name now" or "it has been deleted since"
    return history.created[before.metadata.uid] or leave(step, why)
  end
  if not after then
    local key = ("%d %s"):format(write.cluster, target.resource)
    self._facts[key] = self._facts[key] or facts_of(target)
    after = infer.after(write, target, self._facts[key], now)
  end
  return not after or self:_change_back(step, now, before, after)
end

---Whether the write is of no account, since an earlier one's undo deletes the object. Its
---finalizers would hold that up.
---@private
---@param write klua.PastWrite
---@return boolean
function Undo:_is_moot(write)
  local before = write.before
  return before ~= nil
    and self._history.created[before.metadata.uid] == true
    and (
      intents.is_deletion(write)
      or values.equal(before.metadata.finalizers, values.dig(write.after, "metadata", "finalizers"))
    )
end

---@private
---@param write klua.PastWrite
---@param report klua.UndoReport
---@return boolean is_complete
function Undo:_take_back(write, report)
  local is_deletion = intents.is_deletion(write)
  if self:_is_moot(write) or (is_deletion and not write.before) then
    return true
  end
  local R = errors.catch("UnknownResource", function()
    return self._clients[write.cluster]:resource(write.object)
  end)
  if not R then
    report.left[#report.left + 1] = write.before and "its type is not served"
    return not write.before
  end
  local target = address.of_ref(
    R,
    "undo",
    write.object,
    { managed_fields = true, namespace = write.object.metadata.namespace }
  )
  local step = { write = write, target = target, report = report }
  self._history:with_present_owners(write.before)
  self._history:with_present_owners(write.after)
  if is_deletion then
    return self:_remake(step, read(step))
  elseif write.before and write.verb ~= "create" then
    return self:_revert(step, read(step))
  end
  -- A create that has met an object was refused, unless that went just then.
  return (write.before and not write.after) or self:_delete(step, read(step))
end

---@private
---@param write klua.PastWrite
---@param report klua.UndoReport
function Undo:_insist(write, report)
  for tries = 1, MOST_TRIES do
    local is_complete, err = errors.catch(function(err)
      return not FATAL[err.reason]
    end, self._take_back, self, write, report)
    if is_complete then
      self._history:mark { undone = write.write }
    end
    if not err then
      return
    elseif tries == MOST_TRIES or not (WORTH_REPEATING[err.reason] or (err.code or 0) >= 500) then
      return table.insert(report.left, err.message)
    end
    task.sleep(0.01 * tries)
  end
end

---@param report klua.UndoReport
---@return klua.Change?
local function change_of(report)
  local write = report.write
  local change = review.change(
    report.first and json.decode(report.first) or nil,
    report.last and json.decode(report.last) or nil,
    "restored"
  )
  if not change and (report.left[1] or report.notes[1]) then
    change = write.what and review.of_request(write.what)
      or review.change(write.object, write.object, "")
    change.action, change.unchecked = "unchanged", nil
  end
  if change then
    change.left = report.left[1] and values.distinct(report.left)
    change.notes = report.notes[1] and values.distinct(report.notes)
  end
  return change
end

---@return klua.Change[]
function Undo:run()
  local line <close> = progress.start()
  local reports, by_key = {}, {}
  for write in self._history:newest_first() do
    local key = History.key_of(write)
    if not by_key[key] then
      by_key[key] = { write = { object = write.object, what = write.what }, left = {}, notes = {} }
      table.insert(reports, by_key[key])
    end
    line:update(("taking back write %d"):format(write.write))
    if write.object then
      self:_insist(write, by_key[key])
    else
      table.insert(by_key[key].left, "klua cannot take such a request back")
    end
  end
  local changes = review.changes()
  for _, report in ipairs(reports) do
    changes[#changes + 1] = change_of(report)
  end
  return changes
end

---@param history klua.History
---@param clients klua.Client[] By the numbers of the journal's clusters.
---@param force? boolean
---@return klua.Change[]
return function(history, clients, force)
  local self =
    { _history = history, _clients = {}, _force = force, _facts = {}, _patience = PATIENCE }
  for number, client in pairs(clients) do
    self._clients[number] = gate.derive(
      client,
      { field_manager = revert.MANAGER },
      { asker = "undo" }
    )
  end
  if history.has_doubts then
    task.sleep(LATE_ARRIVAL)
  end
  return setmetatable(self, Undo):run()
end
